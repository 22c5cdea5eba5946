package broker

import (
	"github.com/postbag/postbag/adapter/internal/assembly"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/peers"
)

// Link is the broker's end of a transport to a peer.
type Link struct {
	broker *Broker
	// link is nil if the broker had stopped, and then no step uses it.
	link *peers.Link
}

// LinkUp says that a peer has proved who it is.
func (b *Broker) LinkUp(peer string, transport PeerTransport) *Link {
	l := &Link{broker: b}
	b.step(func(s *core.Step) { l.link = b.rules.Peers.LinkUp(s, peer, transport) })
	return l
}

// LinkProblem records why there is no link to a peer.
func (b *Broker) LinkProblem(peer, problem string) {
	b.step(func(*core.Step) { b.rules.Peers.NoteProblem(peer, problem) })
}

// Down says that the transport has ended.
func (l *Link) Down(cause error) {
	l.broker.step(func(s *core.Step) { l.broker.rules.Peers.LinkDown(s, l.link, cause) })
}

// Batches takes the peer's messages. Its clock is behind this broker's by skew. After an error, the transport must end.
func (l *Link) Batches(packets [][]byte, skew int64) error {
	if store := l.broker.store; store != nil {
		for _, packet := range packets {
			store.Pace(int64(len(packet)))
		}
	}
	return l.receive(packets, assembly.DecodeBatch, skew)
}

// Reports takes what the peer says about this broker's messages. After an error, the transport must end.
func (l *Link) Reports(packets [][]byte) error {
	if err := l.receive(packets, assembly.DecodeReport, 0); err != nil {
		return err
	}
	l.broker.step(func(s *core.Step) { l.broker.rules.LinkDrained(s, l.link) })
	return nil
}

// receive decodes without the lock, and then takes as few steps as leaves the lock to others as well.
func (l *Link) receive(packets [][]byte, decode func([]byte) (assembly.Packet, error), skew int64) (err error) {
	b := l.broker
	decoded := make([]assembly.Packet, len(packets))
	for i, packet := range packets {
		decoded[i], err = decode(packet)
		if err != nil {
			return err
		}
	}
	for len(decoded) > 0 && err == nil && b.ctx.Err() == nil {
		b.step(func(s *core.Step) {
			for {
				err = b.rules.Receive(s, l.link, decoded[0], skew)
				decoded = decoded[1:]
				if err != nil || len(decoded) == 0 || b.env.OverBudget() {
					return
				}
			}
		})
	}
	return err
}
