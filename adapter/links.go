package adapter

import (
	"cmp"
	"path/filepath"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/link"
)

// LinkAddress returns the host:port that peers dial, with the port that was
// chosen. It is "" when Config.Link.Listen was.
func (b *Broker) LinkAddress() string { return b.config.Link.Listen }

func (b *Broker) startLinks(to *broker.Broker) (*link.Hub, error) {
	c := b.config
	o := link.Options{
		Name: c.Name, Listen: c.Link.Listen, ListenTLS: b.certificates.listening, DialTLS: b.certificates.dialling,
		Dir: filepath.Join(c.DataDir, "links"), Handler: linkHandler{to}, Logger: c.Logger,
	}
	if c.peering().Open {
		o.OpenSecret = c.Link.Secret
	}
	for _, peer := range c.Link.Peers {
		o.Peers = append(o.Peers, link.Peer{Name: peer.Name, Address: peer.Address, Secret: cmp.Or(peer.Secret, c.Link.Secret)})
	}
	return link.Start(o)
}

// linkHandler joins the links to the broker.
type linkHandler struct{ broker *broker.Broker }

func (h linkHandler) Up(peer string, s *link.Session) link.Receiver {
	return h.broker.LinkUp(peer, s)
}

func (h linkHandler) Problem(peer, problem string) { h.broker.LinkProblem(peer, problem) }
