package channel

import (
	"log/slog"
	"slices"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/wire"
)

// Channels is the transfers to and from all peers. It is the core's Transfers.
type Channels struct {
	core   *core.Core
	peers  *peers.Registry
	dmq    string
	byPeer map[*peers.Peer]*peerChannels
}

// peerChannels is one peer's channels, by their IDs.
type peerChannels struct {
	senders map[uint64]*sender
	buffers map[uint64]*reorderBuffer
	// waiting holds the senders that wait for room on the link.
	waiting []*sender
}

// New registers the transfers' commands. dmq names the dead message queue.
func New(c *core.Core, registry *peers.Registry, dmq string) *Channels {
	t := &Channels{core: c, peers: registry, dmq: dmq, byPeer: map[*peers.Peer]*peerChannels{}}
	t.registerCommands()
	return t
}

// Start is part of the first step.
func (t *Channels) Start(s *core.Step) {
	for _, p := range t.peers.All() {
		if t.peers.Options.Check(p.Name) == nil {
			continue
		}
		for _, out := range ordered.Values(t.of(p).senders) {
			s.Log(slog.LevelWarn, "a transfer queue's peer is not among link.peers, so its messages wait", "queue", out.queue.Def.Name, "peer", p.Name)
		}
	}
}

// CheckQueue implements core.Transfers.
func (t *Channels) CheckQueue(q wire.CreateQueue) error { return t.peers.Options.CheckQueue(q, t.dmq) }

// of returns an empty set, which must not be added to, for a peer that has no channel.
func (t *Channels) of(p *peers.Peer) *peerChannels {
	if found := t.byPeer[p]; found != nil {
		return found
	}
	return new(peerChannels)
}

func (t *Channels) addChannel(name string) (*peers.Peer, *peerChannels) {
	p := t.peers.AddChannel(name)
	if t.byPeer[p] == nil {
		t.byPeer[p] = &peerChannels{senders: map[uint64]*sender{}, buffers: map[uint64]*reorderBuffer{}}
	}
	return p, t.byPeer[p]
}

func (t *Channels) channelRemoved(p *peers.Peer) {
	if left := t.of(p); len(left.senders)+len(left.buffers) == 0 {
		delete(t.byPeer, p)
	}
	t.peers.RemoveChannel(p)
}

// LinkUp has each sender start over, and asks whether the peer still has each of its channels.
func (t *Channels) LinkUp(s *core.Step, p *peers.Peer) {
	for _, out := range ordered.Values(t.of(p).senders) {
		out.transmitter.Sender.Connect(s.Uptime)
		out.queue.MarkDirty(s)
	}
	for _, in := range ordered.Values(t.of(p).buffers) {
		if !in.def().Gone {
			p.Link.SendReport(s, (&transfer.Report{Channel: in.def().Channel, RollCall: true}).Encode())
		}
	}
}

// LinkDown changes nothing: what is in doubt stays so.
func (*Channels) LinkDown(*core.Step, *peers.Peer) {}

// StopsChanged implements peers.Observer.
func (t *Channels) StopsChanged(s *core.Step, p *peers.Peer) {
	for _, out := range ordered.Values(t.of(p).senders) {
		out.queue.MarkDirty(s)
	}
	for _, in := range ordered.Values(t.of(p).buffers) {
		in.queue.MarkDirty(s)
	}
}

// LinkDrained lets the senders that wait for room on a link go on. Another goes first
// each time, so that none has the link to itself.
func (t *Channels) LinkDrained(s *core.Step, l *peers.Link) {
	channels := t.of(l.Peer)
	if len(channels.waiting) == 0 {
		return
	}
	for _, out := range slices.Concat(channels.waiting[1:], channels.waiting[:1]) {
		out.waiting = false
		out.queue.MarkDirty(s)
	}
	channels.waiting = nil
}

// ReceiveReport takes what a peer says about this broker's messages.
func (t *Channels) ReceiveReport(s *core.Step, l *peers.Link, r *transfer.Report) {
	switch out := t.of(l.Peer).senders[r.Channel]; {
	case out == nil && r.RollCall && l.Backlog() < 2*peers.MaxBacklog:
		l.SendBatch(s, (&transfer.Batch{Channel: r.Channel, Gone: true}).Encode())
	case out != nil && !r.RollCall:
		out.receiveReport(s, r)
	}
}
