package node

import (
	"path/filepath"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/discovery"
	"github.com/postbag/postbag/adapter/internal/link"
)

// links is an instance's connections to other brokers. A standby has none, so they follow the master.
type links struct {
	hub       *link.Hub
	connector *discovery.Connector
}

func (n *Node) startLinks(to *broker.Broker) (*links, error) {
	c := n.config
	o := link.Options{
		Name:       to.Name(),
		Listen:     n.LinkAddress(),
		Peers:      c.Links.Peers,
		OpenSecret: c.Links.OpenSecret,
		Allows:     c.Links.Allows,
		ListenTLS:  n.certificates.listening(ForLinks),
		DialTLS:    n.certificates.dialling,
		Dir:        filepath.Join(n.backend.scratchDir(), "links"),
		Handler:    linkHandler{to},
		Logger:     c.Logger,
	}
	hub, err := link.Start(o)
	if err != nil {
		return nil, err
	}
	n.linkAddress.Store(new(hub.Addr()))
	if hub.Addr() != "" {
		c.Logger.Info("listening for peers", "link", hub.Addr())
	}
	connector, err := discovery.Start(discovery.Options{
		Specs: c.Links.Discovery, Own: hub.Addr(), Allows: o.Allows, Connect: hub.Connect, Encrypted: o.DialTLS() != nil, Logger: c.Logger,
	})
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
