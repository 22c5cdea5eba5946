package channel

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/wire"
)

// Describe returns the figures of every link and transfer, in order of name.
func (t *Channels) Describe(s *core.Step) []wire.PeerInfo {
	return (&survey{channels: t, step: s}).describePeers()
}

func (t *Channels) status(_ *core.Conn, s *core.Step, _ core.Request, request *wire.TransferStatus) ([]byte, error) {
	found := (&survey{t, s, *request, wire.MaxListed}).describePeers()
	if len(found) == 0 && request.Name != "" {
		return nil, errNoSuchTransfer
	}
	return wire.Result(found), nil
}

// survey is one TransferStatus under way, which may list budget more messages.
type survey struct {
	channels *Channels
	step     *core.Step
	request  wire.TransferStatus
	budget   int
}

func (v *survey) describePeers() []wire.PeerInfo {
	found := []wire.PeerInfo{}
	for _, p := range v.channels.peers.All() {
		whole := v.request.Name == "" || v.request.Name == p.Name
		allowed := v.channels.peers.Options.Check(p.Name) == nil
		info := v.describePeer(p, whole)
		if !allowed {
			info.Problem = "it is not among link.peers"
		}
		unfinished := len(info.Outbound) > 0 || slices.ContainsFunc(info.Inbound, func(in wire.InboundInfo) bool { return in.Held+in.Stuck > 0 })
		if (allowed || unfinished) && (whole || len(info.Outbound)+len(info.Inbound) > 0) {
			found = append(found, info)
		}
	}
	return found
}

func (v *survey) describePeer(p *peers.Peer, whole bool) wire.PeerInfo {
	info := wire.PeerInfo{Name: p.Name, Up: p.Link != nil, Problem: p.Problem, SendStopped: p.Stops.Send, ReceiveStopped: p.Stops.Receive}
	if !info.Up {
		info.Problem = cmp.Or(info.Problem, "there has been no link since this broker started")
	}
	channels, name := v.channels.of(p), v.request.Name
	senders := slices.SortedFunc(maps.Values(channels.senders), func(x, y *sender) int { return cmp.Compare(x.queue.Def.Name, y.queue.Def.Name) })
	for _, out := range senders {
		if whole || out.queue.Def.Name == name {
			info.Outbound = append(info.Outbound, v.describeSender(out))
		}
	}
	buffers := slices.SortedFunc(maps.Values(channels.buffers), func(x, y *reorderBuffer) int {
		return cmp.Or(cmp.Compare(x.def().Source, y.def().Source), cmp.Compare(x.queue.ID, y.queue.ID))
	})
	for _, in := range buffers {
		def := in.def()
		if (whole || def.Source == name || def.Target == name) && (!def.Gone || in.queue.Messages.Counts().Depth > 0) {
			info.Inbound = append(info.Inbound, v.describeBuffer(in))
		}
	}
	return info
}

func (v *survey) describeSender(out *sender) wire.OutboundInfo {
	q, state := out.queue, out.transmitter.Sender
	settings := q.Def.Settings.Transfer
	info := wire.Channel{Source: q.Def.Name, Target: settings.Queue, InOrder: settings.InOrder, Closed: state.Sealed(), Waiting: state.Waiting}
	if state.Floor() != transfer.Finished {
		info.Position = out.position(state.Floor())
	}
	if q.Def.ReceiveStopped || out.peer.Stops.Send {
		info.Waiting = "an operator has stopped sending"
	}
	v.complete(&info, q, wire.InDoubt, func(yield func(uint64, *queue.Item) bool) {
		state.Doubtful()(func(number uint64, m peers.InDoubt) bool { return yield(number, m.Item) })
	})
	return wire.OutboundInfo{Channel: info, Backlog: q.Messages.Counts().Depth, InDoubt: state.InDoubt()}
}

func (v *survey) describeBuffer(in *reorderBuffer) wire.InboundInfo {
	position, open := in.sequencer.Position()
	info := wire.Channel{
		Source: in.def().Source, Target: in.def().Target, InOrder: in.sequencer.InOrder(),
		Position: position, Closed: !open, Waiting: in.blockedBy,
	}
	if open {
		info.Waiting = cmp.Or(in.blockedBy, in.senderWaitsFor)
	}
	v.complete(&info, in.queue, wire.Held, in.sequencer.Held())
	return wire.InboundInfo{Channel: info, Held: in.sequencer.Holding()}
}

// complete adds what both ends have alike.
func (v *survey) complete(info *wire.Channel, q *core.Queue, state wire.TransitState, numbered iter.Seq2[uint64, *queue.Item]) {
	count, stuck := q.Stuck()
	info.Stuck = count
	info.OldestAge = q.OldestAge(v.step)
	add := func(it *queue.Item, state wire.TransitState, at wire.Position) bool {
		if len(info.Messages) >= v.request.Messages || v.budget == 0 {
			return false
		}
		v.budget--
		info.Messages = append(info.Messages, wire.TransitInfo{
			ID: it.History.Transit.ID, State: state, Position: at, Cause: it.History.Transit.Cause, Detail: it.History.Detail.String(),
			Age: max(time.Duration(v.step.Wall-it.Arrived), 0),
		})
		return true
	}
	numbered(func(number uint64, it *queue.Item) bool {
		return add(it, state, wire.Position{Group: info.Position.Group, Number: number})
	})
	stuck(func(it *queue.Item) bool { return add(it, wire.Stuck, wire.Position{}) })
}
