package adapter

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/discovery"
	"github.com/postbag/postbag/adapter/internal/link"
	"github.com/postbag/postbag/adapter/internal/node"
	"github.com/postbag/postbag/internal/memlimit"
)

// The listeners, as TLSConfig.OneWay names them.
const (
	forClients        = node.ForClients
	forHTTP           = node.ForHTTP
	forOpenWire       = node.ForOpenWire
	forStomp          = node.ForStomp
	forStompWebSocket = node.ForStompWebSocket
)

var listeners = []string{forClients, forHTTP, forOpenWire, forStomp, forStompWebSocket, node.ForLinks, node.ForRoutes}

func checkListener(name string) error { return checkChoice(strings.ToLower(name), listeners...) }

// hasNoServer reports whether clients connect to an external cluster.
func (c Config) hasNoServer() bool { return c.HA.Mode == External && c.Listen == "" }

// forNode translates a resolved Config. It reads no file.
func (c Config) forNode() node.Config {
	return node.Config{
		Identity:       c.identity(),
		DataDir:        c.DataDir,
		Listen:         c.Listen,
		HTTP:           c.HTTP,
		OpenWire:       c.OpenWire,
		Stomp:          c.Stomp,
		StompWebSocket: c.StompWebSocket,
		StompOrigins:   slices.Clone(c.StompOrigins),
		HTTPExposed:    isExposed(c.HTTP),
		NonPersistent:  c.NonPersistent,
		SyncPeriodic:   c.Sync == SyncPeriodic,
		HA:             c.HA.forNode(),
		Links:          c.links(),
		Settings:       c.nodeSettings(),
		Logger:         c.Logger,
	}
}

func (c Config) nodeSettings() node.Settings {
	return node.Settings{Accounts: c.accounts(), Broker: c.brokerOptions(), HTTPHosts: c.HTTPHosts, TLS: node.TLSFiles(c.TLS)}
}

func (h HAConfig) forNode() node.HA {
	return node.HA{
		Mode: node.Mode(h.Mode), DSN: h.DSN, Lease: h.lease(),
		Listen: h.Listen, Nodes: h.Nodes, Secret: h.Secret,
		URL: h.URL, Credentials: h.Credentials, Replicas: h.Replicas,
	}
}

func (c Config) links() *node.Links {
	if !c.hasLinks() {
		return nil
	}
	links := &node.Links{Listen: c.Link.Listen, Allows: c.Network.filter()}
	if c.peering().Open {
		links.OpenSecret = c.Link.Secret
	}
	for _, peer := range c.Link.Peers {
		addresses, _ := peerAddresses(peer.Address) // they were checked
		links.Peers = append(links.Peers, link.Peer{Name: peer.Name, Addresses: addresses, Secret: cmp.Or(peer.Secret, c.Link.Secret)})
	}
	for _, url := range c.Network.Discovery {
		spec, _ := discovery.Parse(url) // likewise
		links.Discovery = append(links.Discovery, spec)
	}
	return links
}

func (c Config) brokerOptions() broker.Options {
	o := broker.Options{
		DMQ:               c.DeadMessageQueue,
		CreateDMQ:         c.DeadMessageQueue == defaultDeadMessageQueue,
		AutoCreate:        !c.NoAutoCreate,
		AutoDelete:        c.AutoDeleteMessage,
		MaxDeliveryNum:    c.MaxDeliveryNum,
		MaxMemory:         c.MaxMemory,
		IdempotencyWindow: c.IdempotencyWindow,
		MemoryLimit:       memlimit.Bytes(),
		Policies:          c.rules(),
		Peering:           c.peering(),
		Network:           c.networking(),
	}
	for _, q := range c.Queues {
		o.Queues = append(o.Queues, q.declaration())
	}
	return o
}
