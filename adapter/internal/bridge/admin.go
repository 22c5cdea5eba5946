package bridge

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// DescribeBridges leaves out one that is down, once nothing depends on it.
func (n *Network) DescribeBridges() (bridges []wire.BridgeInfo) {
	const mostWanted = 8
	for _, br := range ordered.Values(n.bridges) {
		sender := br.transmitter.Sender
		if br.link == nil && sender.InDoubt() == 0 && br.forwarded+br.received == 0 {
			continue
		}
		wanted := map[string]bool{}
		for _, c := range br.consumers {
			wanted[c.terms.Queue] = true
		}
		info := wire.BridgeInfo{
			Peer: br.peer, Up: br.link != nil, Forwarded: br.forwarded, Received: br.received, InDoubt: sender.InDoubt(),
			Wanted: ordered.Keys(wanted)[:min(len(wanted), mostWanted)], Waiting: sender.Waiting,
		}
		if br.link != nil && br.link.Peer.Stops != (peers.Stops{}) {
			info.Waiting = "an operator has stopped sending or receiving"
		}
		bridges = append(bridges, info)
	}
	return bridges
}

// DescribeBrokers returns the other members that are in reach, or that something waits for.
func (n *Network) DescribeBrokers() (brokers []wire.RemoteInfo) {
	m := n.topology()
	names := slices.AppendSeq(m.Brokers(), maps.Keys(n.outboxes))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		route := m.RouteTo(name, message.Destination{})
		info := wire.RemoteInfo{
			Name: name, Hops: route.Hops, Via: route.Via, Subscriptions: m.Subscriptions(name), Backlog: n.Outbox(name).Messages.Counts().Depth,
		}
		if info != (wire.RemoteInfo{Name: name}) {
			brokers = append(brokers, info)
		}
	}
	return brokers
}

// forget gives up whatever cannot get to a broker now.
func (n *Network) forget(c *core.Conn, s *core.Step, r core.Request, request *wire.ForgetBroker) ([]byte, error) {
	name, m := request.Name, n.topology()
	br, o, present := n.bridges[name], n.outboxes[name], m.Reaches(name)
	if br == nil && o == nil && m.Subscriptions(name) == 0 && !present {
		return nil, fault.New(fault.InvalidDestination, "this broker keeps nothing for one of that name")
	}
	var done wire.Forgotten
	isDown := br != nil && br.link == nil
	if isDown {
		inDoubt := maps.Collect(br.transmitter.Sender.Doubtful())
		detail := fmt.Sprintf("possibly delivered: it was forwarded to broker %q, and an operator gave that up", name)
		if err := br.transmitter.Abandon(s, inDoubt, func(uint64) string { return detail }); err != nil {
			return nil, err
		}
		done.Abandoned = len(inDoubt)
	}
	// What is left when every route is idle has no route.
	if o != nil && (!present || !slices.ContainsFunc(o.routes, func(c *remoteConsumer) bool { return !c.idle })) {
		done.Deleted = o.deleteReady(s)
	}
	hadInterests := m.Forget(name)
	if present && !hadInterests && done == (wire.Forgotten{}) {
		return nil, fault.New(fault.InUse, "it is part of the network now, and nothing for it is held up")
	}
	n.dirty = true
	if isDown {
		br.forwarded, br.received = 0, 0
	}
	s.Log(slog.LevelWarn, "an operator gave up a broker of the network", "broker", name, "abandoned", done.Abandoned, "deleted", done.Deleted)
	return c.AppliedWith(s, r, wire.Result(done)), nil
}

func (o *outbox) deleteReady(s *core.Step) (deleted int) {
	for _, it := range slices.Collect(o.queue.Messages.From(0)) {
		if it.State() == queue.Ready {
			o.queue.Settle(s, it)
			deleted++
		}
	}
	return deleted
}
