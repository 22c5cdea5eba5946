package broker

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/wire"
)

// DescribePeers returns the figures of every link and transfer, in order of name.
func (b *Broker) DescribePeers() (peers []wire.PeerInfo) {
	b.do(func() { peers = (&survey{broker: b}).peers() })
	return peers
}

func (b *Broker) transferStatus(status *wire.TransferStatus) ([]byte, error) {
	peers := (&survey{b, *status, wire.MaxListed}).peers()
	if len(peers) == 0 && status.Name != "" {
		return nil, errNoSuchTransfer
	}
	return wire.Result(peers), nil
}

// survey is one TransferStatus under way, which may list so many more messages.
type survey struct {
	broker *Broker
	wire.TransferStatus
	budget int
}

func (s *survey) peers() []wire.PeerInfo {
	peers := []wire.PeerInfo{}
	for _, name := range slices.Sorted(maps.Keys(s.broker.sites)) {
		site, whole := s.broker.sites[name], s.Name == "" || s.Name == name
		info := wire.PeerInfo{
			Name: name, Up: site.link != nil, Problem: site.problem, SendStopped: site.SendStopped, ReceiveStopped: site.ReceiveStopped,
		}
		allowed := s.broker.Peering.Check(name) == nil
		if !allowed {
			info.Problem = "it is not among link.peers"
		} else if !info.Up {
			info.Problem = cmp.Or(info.Problem, "there has been no link since this broker started")
		}
		for _, q := range inOrderOfName(site.outbound, func(q *destination) string { return q.Name }) {
			if whole || q.Name == s.Name {
				info.Outbound = append(info.Outbound, s.outbound(q))
			}
		}
		for _, q := range inOrderOfName(site.inbound, func(q *destination) string { return q.Receiving.Source }) {
			if r := q.Receiving; (whole || r.Source == s.Name || r.Target == s.Name) && (!r.Gone || q.Counts().Depth > 0) {
				info.Inbound = append(info.Inbound, s.inbound(q))
			}
		}
		unfinished := len(info.Outbound) > 0 || slices.ContainsFunc(info.Inbound, func(in wire.InboundInfo) bool { return in.Held+in.Stuck > 0 })
		if (allowed || unfinished) && (whole || len(info.Outbound)+len(info.Inbound) > 0) {
			peers = append(peers, info)
		}
	}
	return peers
}

func inOrderOfName(channels map[uint64]*destination, name func(*destination) string) []*destination {
	return slices.SortedFunc(maps.Values(channels), func(x, y *destination) int {
		return cmp.Or(cmp.Compare(name(x), name(y)), cmp.Compare(x.id, y.id))
	})
}

func (s *survey) outbound(q *destination) wire.OutboundInfo {
	out, settings := q.sender, q.Settings.Transfer
	channel := wire.Channel{
		Source: q.Name, Target: settings.Queue, InOrder: settings.InOrder, Closed: out.Sealed(), Waiting: out.Waiting,
		Position: wire.Position{Group: out.Group.Number, Number: out.Floor()},
	}
	if channel.Position.Number == transfer.Finished {
		channel.Position = wire.Position{}
	}
	if q.ReceiveStopped || out.site.SendStopped {
		channel.Waiting = "an operator has stopped sending"
	}
	s.complete(&channel, q, wire.InDoubt, out.Doubtful())
	return wire.OutboundInfo{Channel: channel, Backlog: q.Counts().Depth, InDoubt: out.InDoubt()}
}

func (s *survey) inbound(q *destination) wire.InboundInfo {
	in := q.receiver
	position, open := in.Position()
	channel := wire.Channel{
		Source: q.Receiving.Source, Target: q.Receiving.Target, InOrder: in.InOrder(),
		Position: position, Closed: !open, Waiting: in.blocked,
	}
	if open {
		channel.Waiting = cmp.Or(in.blocked, in.waiting)
	}
	s.complete(&channel, q, wire.Held, in.Held())
	return wire.InboundInfo{Channel: channel, Held: in.Holding()}
}

// complete adds what both ends have alike.
func (s *survey) complete(channel *wire.Channel, q *destination, state wire.TransitState, numbered iter.Seq2[uint64, *queue.Item]) {
	channel.Stuck, channel.OldestAge = len(q.stuck), s.broker.oldestAge(q)
	list := func(it *queue.Item, state wire.TransitState, at wire.Position) bool {
		if len(channel.Messages) >= s.Messages || s.budget == 0 {
			return false
		}
		s.budget--
		channel.Messages = append(channel.Messages, wire.TransitInfo{
			ID: it.History.Transit.ID, State: state, Position: at, Cause: it.History.Transit.Cause, Detail: it.History.Detail,
			Age: max(time.Duration(s.broker.now-it.Arrived), 0),
		})
		return true
	}
	numbered(func(number uint64, it *queue.Item) bool {
		return list(it, state, wire.Position{Group: channel.Position.Group, Number: number})
	})
	slices.Values(q.stuck)(func(d death) bool { return list(d.item, wire.Stuck, wire.Position{}) })
}
