package broker

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// death is a message that is to leave its queue for the DMQ.
type death struct {
	item  *queue.Item
	cause message.Cause
}

// bury moves the next batch of a queue's dying messages. Each batch waits for
// the one before to be stored, so a million expiries cannot swamp the journal.
func (b *Broker) bury(q *destination) {
	if q.burying || len(q.dying) == 0 {
		return
	}
	items := oneRead(func(yield func(*queue.Item) bool) {
		for _, d := range q.dying {
			if !yield(d.item) {
				return
			}
		}
	})
	batch := q.dying[:len(items)]
	if q.dying = q.dying[len(items):]; len(q.dying) == 0 {
		q.dying = nil
	}
	q.burying = true
	b.withBodies(q, items, func() {
		for _, d := range batch {
			if !q.deleted && d.item.State() == queue.Dying {
				b.move(q, d)
			}
		}
		b.whenStored(func() {
			go b.do(func() {
				q.burying = false
				b.stir(q)
			})
		})
	})
}

// buryAtOnce finishes the moves of a queue that is about to end. It is
// volatile, so the bodies are at hand.
func (b *Broker) buryAtOnce(q *destination) {
	for _, it := range slices.Collect(q.From(0)) {
		b.condemn(q.key(it))
	}
	for _, d := range slices.Concat(q.dying, q.stuck) {
		if d.item.State() == queue.Dying {
			b.move(q, d)
		}
	}
}

// hasDMQ is false for a dead message queue that is named and does not exist.
func (b *Broker) hasDMQ() bool { return b.store != nil && b.named[b.DMQ] != nil }

// isTransient reports whether a message is for a temporary queue or a non-durable subscription, here or at another broker.
func (b *Broker) isTransient(q *destination, e *message.Envelope) bool {
	if q.Outbox == "" {
		return q.isVolatile()
	}
	return !slices.Contains(b.net.Recipients(e), network.Recipient{Broker: q.Outbox, Durable: true})
}

// dmqFor returns the DMQ, or why it cannot take a message.
func (b *Broker) dmqFor(it *queue.Item) (*destination, error) {
	dmq := b.named[b.DMQ]
	switch {
	case b.store == nil:
		return nil, errors.New("the non-persistent adapter has no dead message queue")
	case b.DMQ == "":
		return nil, errors.New("no dead message queue is named")
	case dmq == nil:
		return nil, fmt.Errorf("the dead message queue %q does not exist", b.DMQ)
	}
	if err := cmp.Or(dmq.room(1, int64(it.Size)), b.store.AdmitQueue(dmq.id)); err != nil {
		return nil, err
	}
	return dmq, b.store.AdmitSettling(int64(it.Size))
}

// move is one turn's work, so a crash finds the message in exactly one queue.
func (b *Broker) move(q *destination, d death) {
	it := d.item
	e := b.envelopeOf(q, it)
	if d.cause == message.Expired && b.isTransient(q, e) {
		b.settle(q, it)
		b.whenStored(b.Counters.transientExpired)
		return
	}
	if d.cause == message.Expired {
		d.cause = q.whyExpired(it, e)
	}
	past := it.Past()
	if d.cause == message.Rejected && past.Exhausted {
		d.cause = message.MaxDeliveries
	}
	dmq, refusal := b.dmqFor(it)
	switch {
	case refusal == nil:
		e.Death = &message.Death{
			Cause: d.cause, Detail: past.Detail, Deliveries: past.Deliveries, Time: b.now, Expiration: q.ownExpiry(it, e),
		}
		if s := q.Subscription; s != nil {
			e.Death.Subscription, e.Death.ClientID, e.Death.Durable, e.Death.Shared = s.Name, s.ClientID, s.Durable, s.Shared
		}
		if q.Outbox != "" {
			e.Death.Subscription, e.Death.ClientID, e.Death.Durable = q.Outbox, outboxClientID, true
		}
		b.settle(q, it)
		b.enqueue(dmq, pack(e))
		b.whenStored(func() { b.Counters.died(d.cause) })
	case past.Transit != nil && !b.deletesFailedTransfers(), d.cause == message.SubscriptionChanged && b.hasDMQ():
		b.stick(q, d, e.ID, refusal)
	case d.cause == message.Expired || d.cause == message.SubscriptionChanged || b.store == nil || past.Transit != nil:
		b.settle(q, it)
		b.Logger.Warn("a message was deleted", "from", q.String(), "id", e.ID, "cause", d.cause, "reason", refusal)
		b.whenStored(func() { b.Counters.deleted(d.cause) })
	default:
		b.spare(q, it, refusal)
		b.note(q, it)
	}
}
