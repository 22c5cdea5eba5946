package adapter

import (
	"strings"
	"testing"
	"time"
)

var threeNodes = []string{"127.0.0.1:6222", "127.0.0.1:6223", "127.0.0.1:6224"}

func clusteredConfig() Config {
	return Config{
		Link: LinkConfig{Secret: "hush", Peers: []PeerConfig{{Name: "osaka", Address: "masterslave:(a:1,b:1)"}}},
		Network: NetworkConfig{
			Discovery: []string{"static:(127.0.0.1:7423,127.0.0.1:7424)", "multicast://default?group=shop"},
			Allow:     []string{"10.0.0.0/8", "::1"}, MaxHops: 2, Include: []string{"eu.>"}, Exclude: []string{"topic://eu.*"},
		},
		HA: HAConfig{Mode: Replicated, Node: "n1", Listen: threeNodes[0], Nodes: threeNodes, Secret: "hush"},
	}
}

func TestLoadConfigReadsClusters(t *testing.T) {
	flat := []string{
		"link.secret=hush", "network.discovery=static:(127.0.0.1:7423,127.0.0.1:7424); multicast://default?group=shop",
		"network.allow=10.0.0.0/8, ::1", "network.max_hops=2", "network.include=eu.>", "network.exclude=topic://eu.*",
		"ha.mode=Replicated", "ha.node=n1", "ha.listen=127.0.0.1:6222", "ha.nodes=" + strings.Join(threeNodes, ", "), "ha.secret=hush",
	}
	const peer = "link.peers.0.name=osaka\nlink.peers.0.address=masterslave:(a:1,b:1)\n"
	assertLoads(t, writeConfigFile(t, "properties", peer+strings.Join(flat, "\r\n")), clusteredConfig())
	assertLoads(t, writeConfigFile(t, "yaml", `
link: {secret: hush, peers: [{name: osaka, address: "masterslave:(a:1,b:1)"}]}
network:
  discovery:
    - static:(127.0.0.1:7423,127.0.0.1:7424)
    - multicast://default?group=shop
  allow: [10.0.0.0/8, "::1"]
  max_hops: 2
  include: eu.>
  exclude: ["topic://eu.*"]
ha: {mode: replicated, node: n1, listen: 127.0.0.1:6222, nodes: [127.0.0.1:6222, 127.0.0.1:6223, 127.0.0.1:6224], secret: hush}
`), clusteredConfig())
	for _, setting := range flat {
		key, value, _ := strings.Cut(setting, "=")
		t.Setenv("POSTBAG_"+strings.ToUpper(strings.ReplaceAll(key, ".", "_")), value)
	}
	assertLoads(t, writeConfigFile(t, "properties", peer), clusteredConfig())
}

func TestABadClusterSettingFailsTheStartAndNamesItself(t *testing.T) {
	for want, spoil := range map[string]func(*Config){
		"ha.mode is required":        func(c *Config) { c.HA.Mode = "" },
		`ha.mode: "raft"`:            func(c *Config) { c.HA.Mode = "raft" },
		"ha.mode needs a store":      func(c *Config) { *c = Config{NonPersistent: true, HA: c.HA} },
		"ha.node is required":        func(c *Config) { c.HA.Node = "" },
		"ha.secret is required":      func(c *Config) { c.HA.Secret = "" },
		"ha.nodes lists 2":           func(c *Config) { c.HA.Nodes = threeNodes[:2] },
		"127.0.0.1:6222 twice":       func(c *Config) { c.HA.Nodes = append(threeNodes[:2:2], threeNodes[0]) },
		`ha.nodes: "n3"`:             func(c *Config) { c.HA.Nodes = append(threeNodes[:2:2], "n3") },
		"is not among ha.nodes":      func(c *Config) { c.HA.Listen = "127.0.0.1:6225" },
		"a fixed port of its own":    func(c *Config) { c.Listen = c.HA.Listen },
		"ha.dsn is required":         func(c *Config) { c.HA = HAConfig{Mode: DatabaseLease} },
		"ha.dsn: it is not":          func(c *Config) { c.HA = HAConfig{Mode: DatabaseLease, DSN: "jdbc:postgresql://u:hush@db/x"} },
		"ha.lease is 1ms":            func(c *Config) { c.HA = HAConfig{Mode: External, URL: "a", Lease: time.Millisecond} },
		"ha.url is required":         func(c *Config) { c.HA = HAConfig{Mode: External} },
		"ha.url: URL 2":              func(c *Config) { c.HA = HAConfig{Mode: External, URL: "a,nats://u:hush@b:port"} },
		"link.secret is required":    func(c *Config) { c.Link = LinkConfig{} },
		"no way to another broker":   func(c *Config) { c.Link.Peers, c.Network.Discovery = nil, nil },
		"network.discovery: \"ldap:": func(c *Config) { c.Network.Discovery = []string{"ldap://a"} },
		"mDNS has one address":       func(c *Config) { c.Network.Discovery = []string{"multicast://239.255.2.3:6155"} },
		"maxReconnectDelay is":       func(c *Config) { c.Network.Discovery = []string{"static:(a:1)?maxReconnectDelay=1s"} },
		`network.allow: "example"`:   func(c *Config) { c.Network.Allow = []string{"example"} },
		"network.max_hops is 33":     func(c *Config) { c.Network.MaxHops = 33 },
		"network.exclude":            func(c *Config) { c.Network.Exclude = []string{"queue://a*"} },
		"Address (address)":          func(c *Config) { c.Link.Peers[0].Address = "masterslave:(a:1,b)" },
	} {
		config := clusteredConfig()
		if _, err := config.resolved(); err != nil {
			t.Fatal(err)
		}
		spoil(&config)
		_, err := config.resolved()
		assertConfigError(t, err, want)
		if err != nil && strings.Contains(err.Error(), "hush") {
			t.Errorf("a secret is in %v", err)
		}
	}
}
