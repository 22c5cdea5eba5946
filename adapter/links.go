package adapter

import (
	"cmp"
	"path/filepath"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/discovery"
	"github.com/postbag/postbag/adapter/internal/link"
)

// LinkAddress returns the host:port that peers dial, with the port that was chosen
// when this node first served. It is "" when Config.Link.Listen was.
func (b *Broker) LinkAddress() string { return *b.linkAddress.Load() }

// links is a run's ways to other brokers. A standby has none, so they follow the master.
type links struct {
	hub       *link.Hub
	connector *discovery.Connector
}

func (b *Broker) startLinks(to *broker.Broker) (*links, error) {
	c, dir := b.config, b.config.DataDir
	if b.external != nil {
		dir = b.external.scratch
	}
	o := link.Options{
		Name: to.Name(), Listen: b.LinkAddress(), ListenTLS: b.certificates.listening(forLinks), DialTLS: b.certificates.dialling(),
		Allows: c.Network.filter(), Dir: filepath.Join(dir, "links"), Handler: linkHandler{to}, Logger: c.Logger,
	}
	if c.peering().Open {
		o.OpenSecret = c.Link.Secret
	}
	for _, peer := range c.Link.Peers {
		addresses, _ := peerAddresses(peer.Address) // they were checked
		o.Peers = append(o.Peers, link.Peer{Name: peer.Name, Addresses: addresses, Secret: cmp.Or(peer.Secret, c.Link.Secret)})
	}
	hub, err := link.Start(o)
	if err != nil {
		return nil, err
	}
	b.linkAddress.Store(new(hub.Addr()))
	if hub.Addr() != "" {
		c.Logger.Info("listening for peers", "link", hub.Addr())
	}
	finding := discovery.Options{Own: hub.Addr(), Allows: o.Allows, Connect: hub.Connect, Encrypted: o.DialTLS != nil, Logger: c.Logger}
	for _, url := range c.Network.Discovery {
		spec, _ := discovery.Parse(url) // likewise
		finding.Specs = append(finding.Specs, spec)
	}
	connector, err := discovery.Start(finding)
	if err != nil {
		hub.Close()
		return nil, err
	}
	return &links{hub, connector}, nil
}

func (l *links) close() {
	l.connector.Stop()
	l.hub.Close()
	l.connector.Wait()
}

// linkHandler joins the links to the broker.
type linkHandler struct{ broker *broker.Broker }

func (h linkHandler) Up(peer string, s *link.Session) link.Receiver {
	return h.broker.LinkUp(peer, s)
}

func (h linkHandler) Problem(peer, problem string) { h.broker.LinkProblem(peer, problem) }
