package broker

import (
	"context"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/wire"
)

// Name returns the name that the broker has among its peers.
func (b *Broker) Name() string { return b.rules.Peers.Options.Self }

// Describe returns the figures of every queue and subscription, in order of name.
func (b *Broker) Describe() (queues []wire.QueueInfo) {
	listing := b.rules.Core.Catalog.NewListing(wire.ListQueues{All: true})
	var batch []wire.QueueInfo
	for finished := false; !finished && b.ctx.Err() == nil; {
		b.step(func(s *core.Step) {
			finished = listing.Continue(s, func(q wire.QueueInfo) { batch = append(batch, q) })
		})
		queues = append(queues, batch...) // without the lock, since a long list is slow to grow
		batch = batch[:0]
	}
	return queues
}

// WaitingProducers counts them by what they wait for, and gives the size of their messages.
func (b *Broker) WaitingProducers() (by map[wire.Resource]int, bytes int64) {
	b.step(func(*core.Step) { by, bytes = b.rules.Core.WaitingProducers() })
	return by, bytes
}

// DescribePeers returns the figures of every link and transfer, in order of name.
func (b *Broker) DescribePeers() (found []wire.PeerInfo) {
	b.step(func(s *core.Step) { found = b.rules.Channels.Describe(s) })
	return found
}

// Survey describes the replicas, the links and the network.
func (b *Broker) Survey(ctx context.Context) (serving wire.Serving, err error) {
	for _, peer := range b.DescribePeers() {
		serving.Peers = append(serving.Peers, wire.LinkInfo{Peer: peer.Name, Up: peer.Up, Problem: peer.Problem})
	}
	b.step(func(*core.Step) {
		serving.Bridges = b.rules.Network.DescribeBridges()
		serving.Brokers = b.rules.Network.DescribeBrokers()
	})
	if b.store != nil {
		serving.Replicas, err = b.store.Replicas(ctx)
	}
	return serving, err
}

// Holdings is what the broker keeps beside its queues.
type Holdings struct {
	// WaitingSchedules are due, and wait for room.
	Schedules, WaitingSchedules int
	IdempotencyKeys             int
	// Prepared counts the XA branches, and OldestPrepared is for how long the first has been.
	Prepared       int
	OldestPrepared time.Duration
}

// Holdings counts them.
func (b *Broker) Holdings() (h Holdings) {
	b.step(func(s *core.Step) {
		h.Prepared, h.OldestPrepared = b.rules.Core.PreparedBranches(s)
		h.Schedules, h.WaitingSchedules = b.rules.Core.Schedules()
		h.IdempotencyKeys = b.rules.Core.IdempotencyKeys()
	})
	return h
}
