package core

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
)

// consumerSet is a queue's consumers, among which it divides its messages. Its lists
// hold those that may need something, so that a step costs nothing for the others.
type consumerSet struct {
	queue *Queue
	open  []*Consumer
	// deliveries counts the messages that consumers hold, closed ones included.
	deliveries int

	pools map[*queue.View]*consumerPool
	// active holds the pools that have credit and may have a message, in the order of their turns.
	active ordered.List[*consumerPool]
	// idle counts the consumers whose application is waiting.
	idle int
	// recalled is in the order of the recalls.
	prefetching, recalled, probing ordered.List[*Consumer]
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

// consumerPool is the consumers that have one selector.
type consumerPool struct {
	set     *consumerSet
	view    *queue.View
	members map[*queue.Reader]*Consumer
	// idle and busy hold those that have credit, in the order of their turns.
	idle, busy ordered.List[*Consumer]
	turn       ordered.Link[*consumerPool]
	// undecidedIn is the last round in which it had to wait for bodies, or ran out of time.
	undecidedIn uint64
}

// consumerLinks are a consumer's places in its pool and its set.
type consumerLinks struct {
	pool *consumerPool
	// index is its place among the open ones.
	index                                int
	turn, prefetching, recalled, probing ordered.Link[*Consumer]
}

// Consumers returns the open ones. The result is valid until one opens or closes.
func (q *Queue) Consumers() []*Consumer { return q.consumers.open }

// LostConsumerDue returns the uptime until which a consumer that lost its transport is expected back.
func (q *Queue) LostConsumerDue() int64 { return q.consumers.awaitedUntil }

func (set *consumerSet) add(s *Step, c *Consumer, filter queue.Filter) {
	links := &c.links
	links.index = len(set.open)
	links.turn.Value, links.prefetching.Value, links.recalled.Value, links.probing.Value = c, c, c, c
	set.open = append(set.open, c)
	set.joinPool(c, filter)
	set.changed(s)
}

func (set *consumerSet) remove(s *Step, c *Consumer) {
	c.refile()
	set.leavePool(c)
	last := len(set.open) - 1
	set.open[last].links.index = c.links.index
	set.open[c.links.index] = set.open[last]
	set.open = slices.Delete(set.open, last, last+1)
	set.changed(s)
}

func (set *consumerSet) changed(s *Step) {
	set.queue.core.network.ConsumersChanged(s, set.queue)
	set.queue.MarkDirty(s)
}

// joinPool gives a consumer its reader.
func (set *consumerSet) joinPool(c *Consumer, filter queue.Filter) {
	q := set.queue
	c.reader = q.Messages.NewReader(filter)
	view := c.reader.View()
	pool := set.pools[view]
	if pool == nil {
		pool = &consumerPool{set: set, view: view, members: map[*queue.Reader]*Consumer{}}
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
	pool.members[c.reader] = c
	c.links.pool = pool
	c.refile()
}

func (set *consumerSet) leavePool(c *Consumer) {
	pool := c.links.pool
	pool.file(c, nil)
	delete(pool.members, c.reader)
	if len(pool.members) == 0 {
		pool.view.OnWake = nil
		delete(set.pools, pool.view)
	}
	set.queue.Messages.CloseReader(c.reader)
}

// refile follows any change to a consumer's credit, prefetch, recall or probes.
func (c *Consumer) refile() {
	set, links := &c.queue.consumers, &c.links
	switch pool := links.pool; {
	case c.closed || !c.hasCredit():
		pool.file(c, nil)
	case c.isIdle():
		pool.file(c, &pool.idle)
	default:
		pool.file(c, &pool.busy)
	}
	set.prefetching.Set(&links.prefetching, !c.closed && c.sent > c.taken && c.deliveries.Len() > 0)
	set.recalled.Set(&links.recalled, !c.closed && c.recalledAt != 0)
	set.probing.Set(&links.probing, len(c.probes) > 0)
}

// file puts a consumer in one of the pool's lists, or with nil in neither.
func (pool *consumerPool) file(c *Consumer, in *ordered.List[*Consumer]) {
	pool.set.idle -= pool.idle.Len()
	if in == nil {
		c.links.turn.Remove()
	} else {
		in.Set(&c.links.turn, true)
	}
	pool.set.idle += pool.idle.Len()
	pool.refile()
}

func (pool *consumerPool) refile() {
	pool.set.active.Set(&pool.turn, pool.idle.Len()+pool.busy.Len() > 0 && !pool.view.IsAsleep())
}

func (pool *consumerPool) isUndecided() bool { return pool.undecidedIn == pool.set.round }
