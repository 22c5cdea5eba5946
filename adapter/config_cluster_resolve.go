package adapter

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/discovery"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/internal/message"
)

var haModes = []HAMode{Database, SharedStore, DatabaseLease, Replicated, External}

const (
	defaultLease   = 5 * time.Second
	minLease       = time.Second
	maxReplicas    = 5
	defaultMaxHops = 4
)

// given returns the modes that each setting which has a value applies to.
func (h HAConfig) given() map[string][]HAMode {
	given := map[string][]HAMode{}
	note := func(key string, isSet bool, modes ...HAMode) {
		if isSet {
			given["ha."+key] = modes
		}
	}
	note("node", h.Node != "", haModes...)
	note("dsn", h.DSN != "", Database, DatabaseLease)
	note("lease", h.Lease != 0, Database, DatabaseLease, External)
	note("listen", h.Listen != "", Replicated)
	note("nodes", len(h.Nodes) > 0, Replicated)
	note("secret", h.Secret != "", Replicated)
	note("url", h.URL != "", External)
	note("credentials", h.Credentials != "", External)
	note("replicas", h.Replicas != 0, External)
	return given
}

// idleSettings returns those that the mode does not use.
func (h HAConfig) idleSettings() []string {
	given := h.given()
	maps.DeleteFunc(given, func(_ string, modes []HAMode) bool { return slices.Contains(modes, h.Mode) })
	return slices.Sorted(maps.Keys(given))
}

// idleSettings adds those outside ha.
func (c Config) idleSettings() []string {
	idle := c.HA.idleSettings()
	if c.HA.Mode == Database && c.Sync == SyncPeriodic {
		idle = append(idle, "sync")
	}
	return idle
}

func (c Config) checkHA() error {
	h := c.HA
	switch idle := h.idleSettings(); {
	case h.Mode == "" && len(idle) > 0:
		return fmt.Errorf("ha.mode is required with %s: choose one of %q", idle[0], haModes)
	case h.Mode == "":
		return nil
	case !slices.Contains(haModes, h.Mode):
		return inSetting("ha.mode", checkChoice(h.Mode, haModes...))
	case c.NonPersistent:
		return errors.New("ha.mode needs a store to take over, and persistent is false")
	case h.Node != "" && checkBrokerName(h.Node) != nil:
		return inSetting("ha.node", checkBrokerName(h.Node))
	case h.Lease != 0 && h.Lease < minLease:
		return fmt.Errorf("ha.lease is %v, and the least is %v", h.Lease, minLease)
	case h.usesDatabase() && h.DSN == "":
		return fmt.Errorf("ha.dsn is required with %s", h.Mode)
	case h.usesDatabase():
		return inSetting("ha.dsn", ha.CheckDSN(h.DSN))
	case h.Mode == Replicated:
		return c.checkReplicated()
	case h.Mode == External:
		return h.checkExternal()
	}
	return nil
}

func (c Config) checkReplicated() error {
	h := c.HA
	for _, key := range []string{"ha.node", "ha.listen", "ha.nodes", "ha.secret"} {
		if h.given()[key] == nil {
			return fmt.Errorf("%s is required with replicated", key)
		}
	}
	if len(h.Nodes) != 3 && len(h.Nodes) != maxReplicas {
		return fmt.Errorf("ha.nodes lists %d; replication needs three or five nodes, this one included", len(h.Nodes))
	}
	for i, address := range h.Nodes {
		if err := checkPeerAddress(address); err != nil {
			return inSetting("ha.nodes", err)
		}
		if slices.Contains(h.Nodes[:i], address) {
			return fmt.Errorf("ha.nodes lists %s twice", address)
		}
	}
	if err := checkAddress(h.Listen); err != nil {
		return inSetting("ha.listen", err)
	}
	// Only where neither side has a name or a wildcard is a mistake certain.
	own, err := netip.ParseAddrPort(h.Listen)
	mayBeOwn := func(address string) bool {
		listed, err := netip.ParseAddrPort(address)
		return err != nil || listed == own
	}
	switch _, port, _ := net.SplitHostPort(h.Listen); {
	case port == "0" || h.Listen == c.Listen || h.Listen == c.Link.Listen:
		return fmt.Errorf("ha.listen %s needs a fixed port of its own", h.Listen)
	case err == nil && !own.Addr().IsUnspecified() && !slices.ContainsFunc(h.Nodes, mayBeOwn):
		return fmt.Errorf("ha.listen %s is not among ha.nodes; if its address is translated, listen on 0.0.0.0", h.Listen)
	case c.TLS.onlyDials():
		return errors.New("tls.ca alone asks for no certificate at ha.listen: set tls.cert and tls.key too")
	}
	return nil
}

func (h HAConfig) checkExternal() error {
	switch {
	case h.URL == "":
		return errors.New("ha.url is required with external")
	case h.Replicas < 0 || h.Replicas > maxReplicas:
		return fmt.Errorf("ha.replicas is %d; use 1 to %d", h.Replicas, maxReplicas)
	}
	// The NATS client's own complaint would repeat a password.
	for i, server := range strings.Split(h.URL, ",") {
		server = strings.TrimSpace(server)
		if !strings.Contains(server, "://") {
			server = "nats://" + server
		}
		if u, err := url.Parse(server); err != nil || u.Hostname() == "" {
			return fmt.Errorf("ha.url: URL %d is not of the form nats://user:password@host:4222", i+1)
		}
	}
	return nil
}

func (h HAConfig) usesDatabase() bool { return h.Mode == Database || h.Mode == DatabaseLease }

func (h HAConfig) lease() time.Duration { return cmp.Or(h.Lease, defaultLease) }

func (c Config) identity() ha.Identity {
	host, _ := os.Hostname() // it is only shown, and compared with itself
	return ha.Identity{Broker: c.Name, Node: cmp.Or(c.HA.Node, fmt.Sprintf("%s/%d", host, os.Getpid())), Host: host, Listen: c.Listen}
}

func (n NetworkConfig) enabled() bool {
	return len(n.Discovery)+len(n.Allow)+len(n.Include)+len(n.Exclude) > 0 || n.MaxHops != 0
}

func (n NetworkConfig) clone() NetworkConfig {
	return NetworkConfig{slices.Clone(n.Discovery), slices.Clone(n.Allow), n.MaxHops, slices.Clone(n.Include), slices.Clone(n.Exclude)}
}

func (c Config) checkNetwork() error {
	n := c.Network
	switch {
	case !n.enabled():
		return nil
	case c.NonPersistent:
		return errors.New("the non-persistent adapter has no links, and so no network")
	case c.Link.Secret == "":
		return errors.New("link.secret is required, because discovery gives addresses and no trust")
	case len(n.Discovery) == 0 && !c.Link.enabled():
		return errors.New("there is no way to another broker: set network.discovery or link.listen")
	case n.MaxHops < 0 || n.MaxHops > network.MaxHops:
		return fmt.Errorf("network.max_hops is %d; use 1 to %d", n.MaxHops, network.MaxHops)
	case max(len(n.Include), len(n.Exclude)) > network.MaxPatterns:
		return fmt.Errorf("network.include and network.exclude each take at most %d patterns", network.MaxPatterns)
	}
	return cmp.Or(
		inSetting("network.discovery", checkEach(n.Discovery, checkDiscovery)), inSetting("network.allow", checkEach(n.Allow, checkNetwork)),
		inSetting("network.include", checkEach(n.Include, message.CheckKindPattern)), inSetting("network.exclude", checkEach(n.Exclude, message.CheckKindPattern)))
}

func checkEach(texts []string, check func(string) error) error {
	for _, text := range texts {
		if err := check(text); err != nil {
			return err
		}
	}
	return nil
}

func parseNetwork(text string) (netip.Prefix, error) {
	if address, err := netip.ParseAddr(text); err == nil {
		return address.Unmap().Prefix(address.Unmap().BitLen())
	}
	return netip.ParsePrefix(text)
}

func checkNetwork(text string) error {
	if _, err := parseNetwork(text); err != nil {
		return fmt.Errorf("%q is not an IP address, or a network such as 10.0.0.0/8", text)
	}
	return nil
}

// filter returns nil if every address is allowed.
func (n NetworkConfig) filter() func(netip.Addr) bool {
	if len(n.Allow) == 0 {
		return nil
	}
	return func(address netip.Addr) bool {
		return slices.ContainsFunc(n.Allow, func(text string) bool {
			allowed, _ := parseNetwork(text) // it was checked
			return allowed.Contains(address.Unmap().WithZone(""))
		})
	}
}

func (c Config) networking() broker.Networking {
	n := broker.Networking{
		Member: c.peering().Open, Active: c.Network.enabled(), MaxHops: cmp.Or(c.Network.MaxHops, defaultMaxHops),
		Filter: network.Filter{Include: c.Network.Include, Exclude: c.Network.Exclude},
	}
	for _, peer := range c.Link.Peers {
		if len(peer.Queues) > 0 || (peer.Secret != "" && peer.Secret != c.Link.Secret) {
			n.Outsiders = append(n.Outsiders, peer.Name)
		}
	}
	return n
}

func checkDiscovery(url string) error {
	_, err := discovery.Parse(url)
	return err
}
