package core

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
)

// consumerSet is a queue's consumers, among which it divides its messages. Its lists
// hold those that may need something, so that a step costs nothing for the others.
type consumerSet struct {
	queue *Queue
	open  []*Attachment
	// deliveries are those that consumers hold, closed ones included, oldest first.
	deliveries ordered.List[*delivery]

	pools map[*queue.View]*consumerPool
	// tiers are in order of priority, the highest first.
	tiers []*tier
	// idle counts the consumers whose application is waiting.
	idle int
	// recalled is in the order of the recalls. awaiting holds those whose probe or visit ends with a dispatch.
	prefetching, recalled, awaiting ordered.List[*Attachment]
	// shared holds those whose consumers have other queues too, and so may be filed by an earlier state.
	shared           ordered.List[*Attachment]
	wildcardsVersion uint64

	// candidates are the open exclusive consumers, in the order in which they are served.
	candidates []*Attachment
	// exclusive, if set, is the only one that is served. None is while another broker has the exclusive consumer.
	exclusive          *Attachment
	exclusiveElsewhere bool

	// round counts the times that it was processed.
	round uint64
	batch deliveryBatch

	// afterRecalls run once the consumers have returned their prefetch. Nothing is delivered meanwhile.
	afterRecalls []func(*Step)
	// nextRebalance is the earliest that prefetch is next looked at for idle consumers.
	nextRebalance int64
	// awaitedUntil is how long a consumer that lost its transport is expected back.
	awaitedUntil int64
}

// tier is the pools of one priority.
type tier struct {
	priority int8
	pools    int
	// active holds those that have credit and may have a message, in the order of their turns.
	active ordered.List[*consumerPool]
}

// consumerPool is the consumers that have one selector and one priority.
type consumerPool struct {
	set     *consumerSet
	tier    *tier
	view    *queue.View
	members map[*queue.Reader]*Attachment
	// idle and busy hold those that have credit, in the order of their turns.
	idle, busy ordered.List[*Attachment]
	turn       ordered.Link[*consumerPool]
	// undecidedIn is the last round in which it had to wait for bodies, or ran out of time.
	undecidedIn uint64
}

// Consumers returns the open ones. The result is valid until one opens or closes.
func (q *Queue) Consumers() []*Attachment { return q.consumers.open }

// LostConsumerDue returns the uptime until which a consumer that lost its transport is expected back.
func (q *Queue) LostConsumerDue() int64 { return q.consumers.awaitedUntil }

func (set *consumerSet) add(s *Step, a *Attachment) {
	a.index = len(set.open)
	set.open = append(set.open, a)
	set.shared.Set(&a.shared, a.consumer.several)
	if a.Standing().Exclusive {
		set.addCandidate(a)
	}
	tiers := len(set.tiers)
	set.joinPool(a)
	switch {
	case tiers > 1:
		a.consumer.rank(s)
	case len(set.tiers) > 1:
		for _, other := range set.open {
			other.consumer.rank(s)
		}
	}
	set.changed(s)
}

func (set *consumerSet) remove(s *Step, a *Attachment) {
	a.refile()
	a.shared.Remove()
	set.leavePool(a)
	set.candidates = slices.DeleteFunc(set.candidates, func(other *Attachment) bool { return other == a })
	last := len(set.open) - 1
	set.open[last].index = a.index
	set.open[a.index] = set.open[last]
	set.open = slices.Delete(set.open, last, last+1)
	set.changed(s)
}

// named counts the consumers that have named the queue, and have not come to it by a pattern.
func (set *consumerSet) named() (count int) {
	for _, a := range set.open {
		if !a.byPattern {
			count++
		}
	}
	return count
}

func (set *consumerSet) changed(s *Step) {
	set.queue.core.network.ConsumersChanged(s, set.queue)
	set.queue.MarkDirty(s)
}

// joinPool gives a consumer its reader.
func (set *consumerSet) joinPool(a *Attachment) {
	q := set.queue
	a.reader = q.Messages.NewReader(a.filter())
	view := a.reader.View()
	pool := set.pools[view]
	if pool == nil {
		pool = &consumerPool{set: set, tier: set.joinTier(a.Standing().Priority), view: view, members: map[*queue.Reader]*Attachment{}}
		pool.turn.Value = pool
		view.OnWake = func() {
			pool.refile()
			q.MarkDirty(&q.core.step)
		}
		if set.pools == nil {
			set.pools = map[*queue.View]*consumerPool{}
		}
		set.pools[view] = pool
	}
	pool.members[a.reader] = a
	a.pool = pool
	a.refile()
}

func (set *consumerSet) joinTier(priority int8) *tier {
	at, found := slices.BinarySearchFunc(set.tiers, priority, func(t *tier, priority int8) int { return cmp.Compare(priority, t.priority) })
	if !found {
		set.tiers = slices.Insert(set.tiers, at, &tier{priority: priority})
	}
	set.tiers[at].pools++
	return set.tiers[at]
}

func (set *consumerSet) leavePool(a *Attachment) {
	pool := a.pool
	pool.file(a, nil)
	delete(pool.members, a.reader)
	if len(pool.members) == 0 {
		pool.view.OnWake = nil
		delete(set.pools, pool.view)
		pool.tier.pools--
		set.tiers = slices.DeleteFunc(set.tiers, func(t *tier) bool { return t.pools == 0 })
	}
	set.queue.Messages.CloseReader(a.reader)
}

// file puts a consumer in one of the pool's lists, or with nil in neither.
func (pool *consumerPool) file(a *Attachment, in *ordered.List[*Attachment]) {
	pool.set.idle -= pool.idle.Len()
	if in == nil {
		a.turn.Remove()
	} else {
		in.Set(&a.turn, true)
	}
	pool.set.idle += pool.idle.Len()
	pool.refile()
}

func (pool *consumerPool) refile() {
	pool.tier.active.Set(&pool.turn, pool.idle.Len()+pool.busy.Len() > 0 && !pool.view.IsAsleep())
}

func (pool *consumerPool) isUndecided() bool { return pool.undecidedIn == pool.set.round }
