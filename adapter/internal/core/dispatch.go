package core

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/ordered"
)

// offersPerCheck is how many offers pass between two looks at the budget.
const offersPerCheck = 64

// deliveryBatch is the messages that went to one consumer since the last flush.
type deliveryBatch struct {
	consumer *Consumer
	flush    uint64
	length   int
}

// process serves the local consumers, and then those at other brokers. It returns when to look again.
func (set *consumerSet) process(s *Step) (wake int64) {
	q, closing := set.queue, set.queue.core.closing
	receiving := !q.Def.ReceiveStopped && !closing
	delivering := receiving && !q.IsRecalling()
	set.round++
	wake = Never
	finished := true
	if delivering {
		finished = set.dispatch(s)
		set.recallForPriority(s)
		wake = set.recallForIdle(s)
	}
	wake = min(wake, q.core.network.Forward(s, q, delivering))

	recallsEnd := set.recallDeadline(s)
	if !closing {
		for c := range set.probing.All {
			// A probe waits while a message may be on its way, from the store or from another consumer.
			c.answerProbes(s, !receiving || (finished && !c.links.pool.isUndecided() && recallsEnd == Never))
		}
	}
	return min(wake, recallsEnd)
}

// dealing is one call of dispatch.
type dealing struct {
	set    *consumerSet
	offers int
	paused bool
}

// dispatch deals the ready messages: first one to each consumer that is idle, then
// round by round to all that have credit. It reports whether it has finished.
func (set *consumerSet) dispatch(s *Step) bool {
	d := dealing{set: set}
	if d.isOver() {
		return true
	}
	set.continueBatch(s)

	var idleSpace, busySpace [8]*consumerPool
	withIdle, withBusy := idleSpace[:0], busySpace[:0]
	for turns := set.active.Len(); turns > 0 && set.active.Len() > 0 && !d.isOver(); turns-- {
		pool := set.active.First()
		set.active.PushBack(&pool.turn)
		if d.offer(s, pool, &pool.idle) {
			withIdle = append(withIdle, pool)
		}
		if set.active.Has(&pool.turn) {
			withBusy = append(withBusy, pool)
		}
	}
	for len(withIdle) > 0 {
		withIdle = slices.DeleteFunc(withIdle, func(pool *consumerPool) bool { return !d.offer(s, pool, &pool.idle) })
	}
	for len(withBusy) > 0 {
		withBusy = slices.DeleteFunc(withBusy, func(pool *consumerPool) bool { return !d.offer(s, pool, &pool.busy) })
	}
	return !d.paused
}

func (d *dealing) isOver() bool {
	messages := d.set.queue.Messages
	return d.paused || messages.Counts().Ready == 0 || messages.IsHeldUp()
}

// offer gives a message to the one among some of a pool's consumers whose turn it is, and reports whether there was one.
func (d *dealing) offer(s *Step, pool *consumerPool, among *ordered.List[*Consumer]) bool {
	if among.Len() == 0 || pool.isUndecided() || d.isOver() {
		return false
	}
	d.offers++
	d.paused = d.offers%offersPerCheck == 0 && d.set.queue.pause()

	c := among.First()
	if !c.offer(s) {
		c = pool.ownerAmong(among)
		if c == nil || !c.offer(s) {
			pool.refile()
			return false
		}
	}
	if pool.busy.Has(&c.links.turn) {
		pool.busy.PushBack(&c.links.turn)
	}
	if d.set.active.Has(&pool.turn) {
		d.set.active.PushBack(&pool.turn)
	}
	d.set.batch = deliveryBatch{consumer: c, flush: d.set.queue.core.env.Flushes()}
	return true
}

// ownerAmong returns a consumer that holds a message group with more messages, which no other can take.
func (pool *consumerPool) ownerAmong(among *ordered.List[*Consumer]) *Consumer {
	for reader := range pool.view.Owners {
		if c := pool.members[reader]; c != nil && among.Has(&c.links.turn) {
			return c
		}
	}
	return nil
}

// continueBatch gives the next few messages to the consumer that has one on its
// way already, if its credit shows it to be quick. They then share a frame,
// which costs far more than it takes to handle them.
func (set *consumerSet) continueBatch(s *Step) {
	const maxLength, quickCredit = 32, 256
	c := set.batch.consumer
	if c == nil || c.closed || set.batch.flush != set.queue.core.env.Flushes() {
		return
	}
	for set.batch.length < maxLength && c.upTo >= c.sent+quickCredit && c.offer(s) {
		set.batch.length++
	}
}

// offer delivers a consumer's next message, if it has credit and there is one.
func (c *Consumer) offer(s *Step) bool {
	if !c.hasCredit() {
		return false
	}
	q := c.queue
	pauses := q.pauses
	switch it := q.Messages.Next(c.reader); {
	case it != nil && it.Body != nil:
		c.deliver(s, it)
		return true
	case it != nil:
		q.FetchBodies(s, q.Messages.ReadAhead(c.reader, it))
	case q.pauses == pauses:
		return false
	}
	c.links.pool.undecidedIn = q.consumers.round
	return false
}
