package broker

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// sweepEvery is both the sweep's period, and how long it leaves to an advisory.
const sweepEvery = time.Second

const crashDetail = "the process that held the message ended, or lost its connection, before settling it"

func (c *Conn) fail(fail *wire.Fail) {
	b, detail := c.broker, message.CutDetail(fail.Detail)
	room := fail.Awaits
	for _, name := range fail.Deliveries {
		h := c.handover(name)
		if h == nil {
			continue // a commit whose outcome the client never heard has settled it
		}
		h.end()
		past := h.item.Past()
		deliveries := uint32(min(max(fail.Extra, -1), math.MaxInt16) + 1)
		hopeless := h.consumer.queue.waitsForItself(room)
		past.Deliveries += deliveries
		if !fail.Uncharged || hopeless {
			past.Failures += deliveries
		}
		past.Due = message.After(b.now, max(fail.Delay, 0))
		past.Rejected, past.Exhausted = fail.Reject, fail.Exhausted
		if detail != "" {
			past.Detail = detail
		}
		b.record(h.consumer.queue, h.item, past)
		if room != nil && !hopeless {
			b.awaitRoom(h.consumer.queue, h.item, *room)
			room = &wire.Room{In: room.In, Queue: room.Queue, Settling: room.Settling} // the transaction needs it once, not for each message
		}
	}
}

// lose counts a hand-over that ended without a verdict. Nobody knows whether
// application code saw the first, so it is not charged; it makes the message
// a suspect, whose later hand-overs are journalled as they happen.
func (b *Broker) lose(q *destination, it *queue.Item, crashed bool) {
	past := it.Past()
	past.Deliveries++
	if past.Excused && crashed {
		past.Failures++
		past.Crashed = true
		if past.Detail == "" {
			past.Detail = crashDetail
		}
	}
	past.MaybeDelivered, past.Excused = true, past.Excused || crashed
	b.record(q, it, past)
}

func (b *Broker) record(q *destination, it *queue.Item, history queue.History) {
	q.Doom(it) // out of the queue's order, which depends on the history
	b.endWait(it)
	history.DeliveryTime = it.Past().DeliveryTime
	it.History = &history
	b.judge(q, it)
	b.note(q, it)
}

func (b *Broker) note(q *destination, it *queue.Item) {
	if it.Stored {
		c := codec.Writer(nil)
		codeHistory(it.History, c)
		b.journal(&store.SetHistory{Key: q.key(it), History: c.Data()})
	}
}

// judge sends a message with a history back into its queue, or on its way to
// the DMQ.
func (b *Broker) judge(q *destination, it *queue.Item) {
	b.stir(q)
	failures, limit := int(it.History.Failures), b.deliveryLimit(q)
	key := q.key(it)
	cause := message.MaxDeliveries
	if it.History.Rejected && !q.isDMQ {
		cause = message.Rejected
	} else if limit == 0 || failures < limit {
		if limit > 0 && failures > 0 && b.failures != nil {
			b.failures.Record(key, failures, limit)
		}
		q.Return(it, b.now)
		return
	}
	if b.store != nil {
		if _, err := b.dmqFor(it); err != nil {
			b.spare(q, it, err)
			return
		}
	}
	q.Doom(it)
	if cause == message.Rejected || b.failures == nil {
		q.dying = append(q.dying, death{it, cause})
		return
	}
	b.exhausted[key] = b.uptime
	b.failures.Record(key, failures, limit)
}

// spare leaves a message in its queue because the DMQ cannot take it. Its next
// failure tries again.
func (b *Broker) spare(q *destination, it *queue.Item, reason error) {
	b.Logger.Warn("a failed message stays in its queue, because it cannot move to the dead message queue",
		"in", q.String(), "deliveries", it.History.Deliveries, "reason", reason)
	b.forgetFailures(q, it)
	it.History.Rejected = false
	q.Return(it, b.now)
	b.stir(q)
}

func (b *Broker) onAdvisories(keys []store.Key) {
	if b.Faults.DropAdvisories {
		return
	}
	b.do(func() {
		for _, key := range keys {
			b.condemn(key)
		}
	})
}

// sweep finishes the moves whose advisory was lost.
func (b *Broker) sweep() {
	if b.Faults.NoSweep {
		return
	}
	var overdue []store.Key
	for key, since := range b.exhausted {
		if b.uptime-since >= int64(sweepEvery) {
			overdue = append(overdue, key)
		}
	}
	slices.SortFunc(overdue, func(x, y store.Key) int { return cmp.Compare(x.Seq, y.Seq) })
	for _, key := range overdue {
		b.condemn(key)
	}
}

// condemn starts the move of a message at its limit, once.
func (b *Broker) condemn(key store.Key) {
	if _, awaited := b.exhausted[key]; awaited {
		delete(b.exhausted, key)
		q := b.queues[key.Queue]
		q.dying = append(q.dying, death{q.Get(key.Seq), message.MaxDeliveries})
		b.stir(q)
	}
}
