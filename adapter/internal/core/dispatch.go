package core

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/ordered"
)

// offersPerCheck is how many offers pass between two looks at the budget.
const offersPerCheck = 64

// deliveryBatch is the messages that went to one consumer since the last flush.
type deliveryBatch struct {
	to     *Attachment
	flush  uint64
	length int
}

// process serves the local consumers, and then those at other brokers, unless these have a higher priority. It returns when to look again.
func (set *consumerSet) process(s *Step) (wake int64) {
	q, closing := set.queue, set.queue.core.closing
	receiving := !q.Def.ReceiveStopped && !closing
	set.round++
	if q.Def.HoldsMarker {
		set.detachWildcards(s)
	}
	set.chooseExclusive(s)
	delivering := receiving && !q.IsRecalling() && !set.awaitsTakeover(s)
	wake = Never
	finished := true
	if delivering && len(set.tiers) > 0 {
		q.core.network.ForwardAbove(s, q, set.tiers[0].priority)
		finished = set.dispatch(s)
		set.recallForPriority(s)
		wake = set.recallForIdle(s)
	}
	wake = min(wake, q.core.network.Forward(s, q, delivering))
	recallsEnd := set.recallDeadline(s)
	if !closing && set.awaiting.Len() > 0 {
		for _, a := range slices.Collect(set.awaiting.All) {
			// A probe waits while a message may be on its way, from the store or from another consumer.
			a.afterDispatch(s, !receiving || (finished && !a.pool.isUndecided()), receiving && recallsEnd != Never)
		}
	}
	return min(wake, recallsEnd)
}

// dealing is one call of dispatch.
type dealing struct {
	set    *consumerSet
	offers int
	paused bool
	// undecided says that a pool must wait for bodies, or for more time.
	undecided bool
}

// dispatch deals the ready messages, to a lower priority only what the higher ones leave. It reports whether it has finished.
func (set *consumerSet) dispatch(s *Step) bool {
	d := dealing{set: set}
	if d.isOver() {
		return true
	}
	if len(set.tiers) == 1 {
		set.continueBatch(s)
	}
	for _, t := range set.tiers {
		if d.undecided {
			return false
		}
		d.deal(s, t)
	}
	return !d.paused
}

// deal gives one message to each consumer that is idle, and then goes round by round through all that have credit.
func (d *dealing) deal(s *Step, t *tier) {
	var idleSpace, busySpace [8]*consumerPool
	withIdle, withBusy := idleSpace[:0], busySpace[:0]
	for turns := t.active.Len(); turns > 0 && t.active.Len() > 0 && !d.isOver(); turns-- {
		pool := t.active.First()
		t.active.PushBack(&pool.turn)
		if d.offer(s, pool, &pool.idle) {
			withIdle = append(withIdle, pool)
		}
		if t.active.Has(&pool.turn) {
			withBusy = append(withBusy, pool)
		}
	}
	for len(withIdle) > 0 {
		withIdle = slices.DeleteFunc(withIdle, func(pool *consumerPool) bool { return !d.offer(s, pool, &pool.idle) })
	}
	for len(withBusy) > 0 {
		withBusy = slices.DeleteFunc(withBusy, func(pool *consumerPool) bool { return !d.offer(s, pool, &pool.busy) })
	}
}

func (d *dealing) isOver() bool {
	messages := d.set.queue.Messages
	return d.paused || messages.Counts().Ready == 0 || messages.IsHeldUp()
}

// offer gives a message to the one among some of a pool's consumers whose turn it is, and reports whether there was one.
func (d *dealing) offer(s *Step, pool *consumerPool, among *ordered.List[*Attachment]) bool {
	for among.Len() > 0 && !pool.belongs(among.First(), among) {
		among.First().refile()
	}
	if among.Len() == 0 || pool.isUndecided() || d.isOver() {
		return false
	}
	d.offers++
	d.paused = d.offers%offersPerCheck == 0 && d.set.queue.pause()
	a := among.First()
	if !a.offer(s) {
		a = pool.offerToOwner(s, among)
		if a == nil {
			d.undecided = d.undecided || pool.isUndecided()
			pool.refile()
			return false
		}
	}
	if pool.busy.Has(&a.turn) {
		pool.busy.PushBack(&a.turn)
	}
	if active := &pool.tier.active; active.Has(&pool.turn) {
		active.PushBack(&pool.turn)
	}
	d.set.batch = deliveryBatch{to: a, flush: d.set.queue.core.env.Flushes()}
	return true
}

// belongs is false for a consumer that another of its queues has served, or has asked for its prefetch, since it was filed.
func (pool *consumerPool) belongs(a *Attachment, among *ordered.List[*Attachment]) bool {
	c := a.consumer
	return !c.several || (c.hasCredit() && (among == &pool.busy || c.isIdle()))
}

// offerToOwner delivers a message that only its group's owner can take, and returns that consumer or nil.
// In a serial queue it may have to try each, since only the owner of the first message takes one.
func (pool *consumerPool) offerToOwner(s *Step, among *ordered.List[*Attachment]) *Attachment {
	for reader := range pool.view.Owners {
		switch a := pool.members[reader]; {
		case a == nil || !among.Has(&a.turn):
		case !pool.belongs(a, among):
			a.refile()
		case a.offer(s):
			return a
		case pool.isUndecided():
			return nil
		}
	}
	return nil
}

// continueBatch gives the next few messages to the consumer that has one on its
// way already, if its credit shows it to be quick. They then share a frame,
// which costs far more than it takes to handle them.
func (set *consumerSet) continueBatch(s *Step) {
	const maxLength, quickCredit = 32, 256
	a := set.batch.to
	if a == nil || !a.isServed() || set.batch.flush != set.queue.core.env.Flushes() {
		return
	}
	for set.batch.length < maxLength && a.consumer.upTo >= a.consumer.sent+quickCredit && a.offer(s) {
		set.batch.length++
	}
}

// offer delivers a consumer's next message, if it has credit and there is one.
func (a *Attachment) offer(s *Step) bool {
	if !a.consumer.hasCredit() {
		return false
	}
	q := a.queue
	pauses := q.pauses
	switch it := q.Messages.Next(a.reader); {
	case it != nil && it.Body == nil:
		q.FetchBodies(s, a.readAhead(it))
	case it != nil && a.byPattern && q.isMarker(s, it):
	case it != nil:
		a.deliver(s, it)
		return true
	case q.pauses == pauses:
		return false
	}
	a.pool.undecidedIn = q.consumers.round
	return false
}
