package adapter

import (
	"strings"
	"testing"
	"time"
)

func linkedConfig() Config {
	return Config{
		Name: "tokyo", TLS: TLSConfig{Cert: "a.pem", Key: "a.key", CA: "ca.pem"},
		Link: LinkConfig{Listen: "127.0.0.1:7422", Secret: "007", Peers: []PeerConfig{
			{Name: "osaka", Address: "127.0.0.1:7423"}, {Name: "kobe", Secret: "own", Queues: []string{"orders", "eu.>"}},
		}},
		Queues: []QueueConfig{{Name: "to.osaka", Transfer: TransferConfig{
			Peer: "osaka", Queue: "orders", QoS: ExactlyOnce, Lifetime: 10 * time.Minute,
			ResendInterval: 2 * time.Second, ResendCount: 3, LongResendInterval: time.Minute,
		}}},
	}
}

const linkedYAML = `name: tokyo
tls: {cert: a.pem, key: a.key, ca: ca.pem}
Link:
  listen: 127.0.0.1:7422
  secret: 007
  peers:
    - {name: osaka, address: 127.0.0.1:7423}
    - {name: kobe, secret: own, queues: [orders, eu.>]}
queues:
  - name: to.osaka
    transfer: {peer: osaka, queue: orders, qos: EXACTLY_ONCE, lifetime: 10m, resend_interval: 2s, resend_count: 3, long_resend_interval: 1m}
`

func TestLoadConfigReadsLinksAndTransfers(t *testing.T) {
	for format, text := range map[string]string{
		"yaml": linkedYAML,
		"toml": `name = "tokyo"
tls = {cert = "a.pem", key = "a.key", ca = "ca.pem"}
[link]
listen = "127.0.0.1:7422"
secret = "007"
peers = [{name = "osaka", address = "127.0.0.1:7423"}, {name = "kobe", secret = "own", queues = ["orders", "eu.>"]}]
[[queues]]
name = "to.osaka"
transfer = {peer = "osaka", queue = "orders", qos = "exactly_once", lifetime = "10m", resend_interval = "2s", resend_count = 3, long_resend_interval = "1m"}
`,
		"properties": strings.Join([]string{
			"RMSystemName=tokyo", "tls.cert=a.pem", "TLS.key=a.key", "tls.ca=ca.pem", "link.listen=127.0.0.1:7422", "link.secret=007 ",
			"link.peers.1.name=osaka", "link.peers.1.address=127.0.0.1:7423",
			"link.peers.2.name=kobe", "link.peers.2.secret=own", "link.peers.2.queues=orders, eu.>",
			"queues.0.name=to.osaka", "queues.0.transfer.peer=osaka", "queues.0.transfer.queue=orders", "queues.0.transfer.qos=exactly_once",
			"queues.0.transfer.lifetime=10m", "queues.0.transfer.resend_interval=2s", "queues.0.transfer.resend_count=3",
			"queues.0.transfer.long_resend_interval=1m",
		}, "\r\n"),
	} {
		t.Run(format, func(t *testing.T) { assertLoads(t, writeConfigFile(t, format, text), linkedConfig()) })
	}
}

func TestEnvironmentOverridesOneKeyOfASection(t *testing.T) {
	t.Setenv("POSTBAG_LINK_SECRET", "from the environment")
	want := linkedConfig()
	want.Link.Secret = "from the environment"
	assertLoads(t, writeConfigFile(t, "yaml", linkedYAML), want)
}

func TestABadSecretIsNotShown(t *testing.T) {
	for _, c := range [][2]string{
		{"yaml", `link: {secret: " hunter2"}`}, {"yaml", "link: {secret: hunter2, SECRET: b}"},
		{"properties", `link.secret="hunter2"`}, {"properties", "link.secret=hunter2\nlink.secret=b"},
	} {
		if _, err := LoadConfig(writeConfigFile(t, c[0], c[1])); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gave the error %v", c[1], err)
		}
	}
}

func TestStartNamesWhatIsWrongWithALink(t *testing.T) {
	for cause, spoil := range map[string]func(*Config){
		"there is no secret":       func(c *Config) { c.Link.Secret = "" },
		"is required":              func(c *Config) { c.Link.Secret, c.Link.Peers = "", nil },
		"neither can dial":         func(c *Config) { c.Link.Listen = "" },
		"listed twice":             func(c *Config) { c.Link.Peers[1].Name = "osaka" },
		"own name":                 func(c *Config) { c.Name = "osaka" },
		"the peer's host and port": func(c *Config) { c.Link.Peers[0].Address = ":7423" },
		"not among link.peers":     func(c *Config) { c.Queues[0].Transfer.Peer = "kyoto" },
		"both a peer and a queue":  func(c *Config) { c.Queues[0].Transfer.Queue = "" },
		"nobody receives":          func(c *Config) { c.Queues[0].Mode = Serial },
		"Transfer.QoS":             func(c *Config) { c.Queues[0].Transfer.QoS = "twice" },
		"go together":              func(c *Config) { c.TLS.Key = "" },
		"also needs tls.cert":      func(c *Config) { c.TLS.Cert, c.TLS.Key = "", "" },
		"open a.pem":               func(*Config) {},
	} {
		c := linkedConfig()
		c.DataDir = t.TempDir()
		spoil(&c)
		_, err := Start(t.Context(), c)
		assertConfigError(t, err, cause)
	}
}
