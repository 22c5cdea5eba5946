package core

import (
	"cmp"
	"log/slog"
	"math"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// maxTokens bounds the messages whose advisory is awaited. Further ones move without one.
	maxTokens = 10_000
	// keepBodyFor is the longest retry delay through which a body stays in memory.
	keepBodyFor = 10 * time.Second
)

// awaitedAdvisory is a message at its limit, and the uptime since when.
type awaitedAdvisory struct {
	queue *Queue
	since int64
}

const crashDetail = "the process that held the message ended, or lost its connection, before settling it"

// fail takes back messages that application code saw.
func (c *Conn) fail(s *Step, _ Request, fail *wire.Fail) error {
	detail := c.core.details.Of(message.CutDetail(fail.Detail))
	deliveries := uint32(min(max(fail.Extra, -1), math.MaxInt16) + 1)
	room := fail.Awaits
	for _, id := range fail.Deliveries {
		d := c.delivery(id)
		if d == nil {
			continue // a commit whose outcome the client never heard has settled it
		}
		d.end(s)
		history := d.item.Past()
		history.Deliveries += deliveries
		hopeless := d.to.queue.waitsForItself(room)
		if (!fail.Uncharged && d.number > d.to.consumer.unchargedThrough) || hopeless {
			history.Failures += deliveries
		}
		history.Due = message.After(s.Wall, max(fail.Delay, 0))
		history.Rejected = fail.Reject
		history.Exhausted = fail.Exhausted
		history.Detail = cmp.Or(detail, history.Detail)
		d.to.queue.RecordDeliveries(s, d.item, history)
		if room != nil && !hopeless {
			c.core.roomWaits.begin(s, d.to.queue, d.item, *room)
			room = &wire.Room{In: room.In, Queue: room.Queue, Settling: room.Settling} // the transaction needs it once, not for each message
		}
	}
	return nil
}

// countLostDelivery counts a delivery that ended without an answer. Nobody knows whether
// application code saw the first, so it is not charged. It sets MaybeDelivered, and a
// client must claim each later delivery before application code sees it.
func (q *Queue) countLostDelivery(s *Step, it *queue.Item, crashed bool) {
	history := it.Past()
	history.Deliveries++
	if history.Excused && crashed {
		history.Failures++
		history.Crashed = true
		history.Detail = cmp.Or(history.Detail, queue.Detail{Base: crashDetail})
	}
	history.MaybeDelivered = true
	history.Excused = history.Excused || crashed
	q.RecordDeliveries(s, it, history)
}

// RecordDeliveries gives a message a new history, and acts on it.
func (q *Queue) RecordDeliveries(s *Step, it *queue.Item, history queue.History) {
	q.Messages.MarkDead(it) // out of the queue's order, which depends on the history
	q.core.roomWaits.end(it)
	history.DeliveryTime = it.Past().DeliveryTime
	it.History = &history
	q.retryOrDeadLetter(s, it)
	q.StoreHistory(s, it)
}

// RecoverDelivery treats the last instance's end as a crash of all its consumers, unless an outage
// caused it. It checks each count against the limit that is in force now.
func (q *Queue) RecoverDelivery(s *Step, it *queue.Item, inFlight bool) {
	if !inFlight {
		q.retryOrDeadLetter(s, it)
		return
	}
	q.consumers.awaitedUntil = s.After(wire.ReconnectGrace)
	q.countLostDelivery(s, it, !q.core.options.FollowsOutage)
}

// retryOrDeadLetter sends a message with a history back into its queue, or on its way to the DMQ.
func (q *Queue) retryOrDeadLetter(s *Step, it *queue.Item) {
	c := q.core
	failures, limit := int(it.History.Failures), q.Policy.DeliveryLimit
	rejected := it.History.Rejected && !q.traits.DMQ
	if !rejected && (limit == 0 || failures < limit) {
		q.Requeue(s, it)
		if it.Stored && it.History.Due-s.Wall > int64(keepBodyFor) {
			c.bodies.drop(it)
		}
		return
	}
	if c.options.Persistent {
		if err := c.deadLetters.checkRoom(1, int64(it.Size)); err != nil && !q.isRequest(it) {
			q.keepDeliverable(s, it, err)
			return
		}
	}
	switch {
	case rejected:
		q.MarkDead(s, it, message.Rejected)
	case c.failures == nil:
		q.MarkDead(s, it, message.MaxDeliveries)
	case len(c.deadLetters.atLimit) >= maxTokens:
		q.MarkDead(s, it, message.MaxDeliveries)
		s.count(MoveStartedBySweep, "")
	default:
		q.Messages.MarkDead(it)
		q.MarkDirty(s)
		c.deadLetters.atLimit[q.key(it)] = awaitedAdvisory{q, s.Uptime}
		c.failures.Record(q.key(it), failures, limit)
	}
}

// isRequest reports whether a message is known to be a Requestor's, which needs no room in the DMQ. One that has spilled may not be known.
func (q *Queue) isRequest(it *queue.Item) bool { return it.Body != nil && q.Envelope(it).Request }

// keepDeliverable leaves a message in its queue because the DMQ cannot take it. Its next failure tries again.
func (q *Queue) keepDeliverable(s *Step, it *queue.Item, reason error) {
	s.Log(slog.LevelWarn, "a failed message stays in its queue, because it cannot move to the dead message queue",
		"in", q.String(), "deliveries", it.History.Deliveries, "reason", reason)
	q.core.deadLetters.forgetFailures(q, it)
	it.History.Rejected = false
	q.Requeue(s, it)
}

// OnLimitReached takes the FailureCounter's advisories.
func (c *Core) OnLimitReached(s *Step, keys []store.Key) {
	for _, key := range keys {
		if c.deadLetters.startMove(s, key) {
			s.count(MoveStartedByAdvisory, "")
		}
	}
}

// SweepLimits starts the moves whose advisory was lost. Call it every MaintainEvery.
func (c *Core) SweepLimits(s *Step) {
	var overdue []store.Key
	for key, t := range c.deadLetters.atLimit {
		if s.Uptime-t.since >= int64(MaintainEvery) {
			overdue = append(overdue, key)
		}
	}
	slices.SortFunc(overdue, func(x, y store.Key) int { return cmp.Or(cmp.Compare(x.Seq, y.Seq), cmp.Compare(x.Queue, y.Queue)) })
	for _, key := range overdue {
		c.deadLetters.startMove(s, key)
		s.count(MoveStartedBySweep, "")
	}
}

// startMove marks a message at its limit as dead, unless that has been done.
func (d *deadLetters) startMove(s *Step, key store.Key) bool {
	t, awaited := d.atLimit[key]
	if !awaited {
		return false
	}
	delete(d.atLimit, key)
	t.queue.MarkDead(s, t.queue.Messages.Get(key.Seq), message.MaxDeliveries)
	return true
}

func (d *deadLetters) forgetFailures(q *Queue, it *queue.Item) {
	if d.core.failures != nil && it.Past().Failures > 0 {
		delete(d.atLimit, q.key(it))
		d.core.failures.Forget(q.key(it))
	}
}
