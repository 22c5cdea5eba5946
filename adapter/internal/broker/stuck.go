package broker

import (
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// retryEvery is how often a transfer looks again at what it waits for, in case
// nothing tells it: room in the DMQ, or on the disk.
const retryEvery = 500 * time.Millisecond

// failTransfer sends a message on its way to the DMQ. The failure is stored
// with the verdict, because the move itself may come much later.
func (b *Broker) failTransfer(q *destination, it *queue.Item, cause message.Cause, detail string) {
	transit := *it.History.Transit
	transit.Number, transit.Cause = 0, cause
	q.Doom(it)
	it.History = &queue.History{Detail: message.CutDetail(detail), Transit: &transit}
	b.note(q, it)
	q.dying = append(q.dying, death{it, cause})
	b.stir(q)
	b.failureLog.Do(func() {
		b.Logger.Warn("a transfer failed", "in", q.String(), "id", transit.ID, "cause", cause, "detail", detail)
	})
}

// deletesFailedTransfers is false for a DMQ that is named and missing, which may yet be created.
func (b *Broker) deletesFailedTransfers() bool { return b.AutoDelete && b.DMQ == "" }

// ownExpiry returns a message's expiry, leaving aside the communication lifetime.
func (q *destination) ownExpiry(it *queue.Item, e *message.Envelope) int64 {
	switch {
	case q.sender != nil:
		return sooner(e.Expiration(), deadline(it.Arrived, q.Settings.TTL))
	case q.receiver != nil:
		return it.History.Transit.Expires
	}
	return it.Expires
}

// whyExpired tells which of its two deadlines has ended a message that was not transmitted.
func (q *destination) whyExpired(it *queue.Item, e *message.Envelope) message.Cause {
	if q.sender == nil || it.Expires != q.lifetimeEnd(it) || it.Expires == q.ownExpiry(it, e) {
		return message.Expired
	}
	it.History = &queue.History{
		Detail:  "its communication lifetime ended before it could be transmitted",
		Transit: &queue.Transit{ID: e.ID, Cause: message.TransferExpired},
	}
	return message.TransferExpired
}

// stick leaves a message that must not be delivered where it is, until the DMQ can take it.
func (b *Broker) stick(q *destination, d death, id string, reason error) {
	if len(q.stuck) == 0 {
		what := "a message whose transfer failed"
		if d.cause == message.SubscriptionChanged {
			what = "a message of a changed subscription"
		}
		b.Logger.Warn(what+" stays where it is, until the dead message queue can take it", "in", q.String(), "id", id, "reason", reason)
	}
	q.stuck = append(q.stuck, d)
	if d.item.Past().Transit != nil {
		b.note(q, d.item)
	}
	b.stir(q)
}

// retryStuck gives the DMQ as many as fit, and returns when to try again.
func (b *Broker) retryStuck(q *destination) (wake int64) {
	if len(q.stuck) == 0 {
		return queue.Never
	}
	if b.uptime < q.retryAt {
		return q.retryAt
	}
	q.retryAt = b.after(retryEvery)
	dmq := b.named[b.DMQ]
	if dmq == nil || !dmq.fits(1, 0) || len(q.dying) > 0 || b.store.AdmitQueue(dmq.id) != nil || b.store.AdmitSettling(int64(q.stuck[0].item.Size)) != nil {
		return q.retryAt
	}
	messages, bytes := 0, int64(0)
	q.stuck = slices.DeleteFunc(q.stuck, func(d death) bool {
		if !dmq.fits(messages+1, bytes+int64(d.item.Size)) {
			return false
		}
		messages, bytes = messages+1, bytes+int64(d.item.Size)
		q.dying = append(q.dying, d)
		return true
	})
	b.stir(q)
	return q.retryAt
}
