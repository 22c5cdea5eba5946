package broker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Survey describes the replicas, the links and the network.
func (b *Broker) Survey(ctx context.Context) (s wire.Serving, err error) {
	for _, peer := range b.DescribePeers() {
		s.Peers = append(s.Peers, wire.LinkInfo{Peer: peer.Name, Up: peer.Up, Problem: peer.Problem})
	}
	b.do(func() { s.Bridges, s.Brokers = b.describeBridges(), b.describeBrokers() })
	if b.store != nil {
		s.Replicas, err = b.store.Replicas(ctx)
	}
	return s, err
}

// describeBridges leaves out one that is down, once nothing depends on it.
func (b *Broker) describeBridges() (bridges []wire.BridgeInfo) {
	const mostWanted = 8
	for _, peer := range slices.Sorted(maps.Keys(b.net.bridges)) {
		br, wanted := b.net.bridges[peer], map[string]bool{}
		for _, d := range br.draws {
			wanted[d.Queue] = true
		}
		if br.link != nil || br.sender.InDoubt() > 0 || br.forwarded+br.received > 0 {
			bridges = append(bridges, wire.BridgeInfo{
				Peer: peer, Up: br.link != nil, Forwarded: br.forwarded, Received: br.received, InDoubt: br.sender.InDoubt(),
				Wanted: slices.Sorted(maps.Keys(wanted))[:min(len(wanted), mostWanted)], Waiting: br.waiting(),
			})
		}
	}
	return bridges
}

func (br *bridge) waiting() string {
	if br.link != nil && br.link.site.siteStops != (siteStops{}) {
		return "an operator has stopped sending or receiving"
	}
	return br.sender.Waiting
}

func (b *Broker) describeBrokers() (brokers []wire.RemoteInfo) {
	names := slices.AppendSeq(b.net.Brokers(), maps.Keys(b.net.outboxes))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		way := b.net.WayTo(name, message.Destination{})
		info := wire.RemoteInfo{Name: name, Hops: way.Hops, Via: way.Via, Subscriptions: b.net.Subscriptions(name)}
		if q := b.net.outboxes[name]; q != nil {
			info.Backlog = q.Counts().Depth
		}
		if info != (wire.RemoteInfo{Name: name}) {
			brokers = append(brokers, info)
		}
	}
	return brokers
}

// forgetBroker gives up whatever cannot get to a broker now.
func (c *Conn) forgetBroker(r Request, name string) ([]byte, error) {
	b := c.broker
	br, outbox := b.net.bridges[name], b.net.outboxes[name]
	doubtful, present := map[uint64]forwarded{}, b.net.Reaches(name)
	if br != nil && br.link == nil {
		doubtful = maps.Collect(br.sender.Doubtful())
	}
	switch {
	case br == nil && outbox == nil && b.net.Subscriptions(name) == 0 && !present:
		return nil, fault.New(fault.InvalidDestination, "this broker keeps nothing for one of that name")
	case len(doubtful) > 0 && b.deletesFailedTransfers():
		return nil, errWouldDelete
	}
	done := wire.Forgotten{Abandoned: len(doubtful)}
	for _, number := range slices.Sorted(maps.Keys(doubtful)) {
		br.sender.Abandon(number, b.uptime)
		b.failTransfer(doubtful[number].queue, doubtful[number].item, message.InDoubt,
			fmt.Sprintf("possibly delivered: it was forwarded to broker %q, and an operator gave that up", name))
	}
	// What is left when every route has run dry has no way.
	if outbox != nil && (!present || !slices.ContainsFunc(outbox.routes, func(d *draw) bool { return !d.starved })) {
		for _, it := range slices.Collect(outbox.From(0)) {
			if it.State() == queue.Ready {
				b.settle(outbox, it)
				done.Deleted++
			}
		}
	}
	if forgot := b.net.Forget(name); present && !forgot && done == (wire.Forgotten{}) {
		return nil, fault.New(fault.InUse, "it is part of the network now, and nothing for it is held up")
	}
	if b.net.stirred = true; br != nil && br.link == nil {
		br.forwarded, br.received = 0, 0
	}
	b.Logger.Warn("an operator gave up a broker of the network", "broker", name, "abandoned", done.Abandoned, "deleted", done.Deleted)
	c.done(r, true)
	return wire.Result(done), nil
}
