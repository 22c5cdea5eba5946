package broker

import (
	"cmp"
	"fmt"
	"iter"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// change gives a subscription the topic and selector that a consumer wants. A
// non-durable one that cannot keep its backlog is deleted instead.
func (b *Broker) change(q *destination, wanted *subscription, selector *compiled, open *wire.OpenConsumer) error {
	existing := q.Subscription
	sameSource := existing.Topic == wanted.Topic && existing.NoLocal == wanted.NoLocal
	switch {
	case sameSource && q.filter.find(selector) != nil:
		return nil
	case sameSource && open.KeepBacklog:
		return b.addSelector(q, selector, !open.Resume)
	case wanted.Durable && open.KeepBacklog:
		return fault.New(fault.InUse|fault.IllegalState,
			"%s exists, and cannot move to topic %q: choose another name, or drain it and run postbag subscription delete", q, wanted.Topic)
	case wanted.Durable && open.Resume:
		return fault.New(fault.InUse, "%s was given other terms while this consumer was away", q)
	case q.unused() != nil:
		return fmt.Errorf("change the topic, selector or no-local flag of %s: %w", q, q.unused())
	case wanted.Durable:
		return b.startAfresh(q, wanted, selector)
	}
	b.deleteQueue(q)
	return nil
}

// startAfresh sends the whole backlog on its way to the DMQ. The move may take many
// turns, so the definition says which messages it covers, and recovery resumes it.
func (b *Broker) startAfresh(q *destination, wanted *subscription, selector *compiled) error {
	if err := cmp.Or(b.roomToAnnounce(), b.roomForBacklog(q)); err != nil {
		return err
	}
	if depth := q.Counts().Depth; depth > 0 {
		b.Logger.Warn("a durable subscription starts afresh, because it was opened with another topic, selector or no-local flag",
			"subscription", q.String(), "messages", depth, "to_dmq", b.hasDMQ())
	}
	b.unlistSubscription(q)
	wanted.Owner, wanted.DiscardThrough = q.Subscription.Owner, q.lastSeq
	q.Subscription, q.filter = wanted, newFilter(selector)
	b.listSubscription(q)
	b.redefine(q)
	b.discardBacklog(q)
	return nil
}

func (b *Broker) roomForBacklog(q *destination) error {
	counts := q.Counts()
	if !b.hasDMQ() || counts.Depth == 0 {
		return nil
	}
	dmq := b.named[b.DMQ]
	err := cmp.Or(dmq.room(counts.Depth, counts.Bytes), b.store.AdmitQueue(dmq.id), b.store.AdmitSettling(min(counts.Bytes, readBytes)))
	if err != nil {
		return fmt.Errorf("%s cannot be changed, because the dead message queue has no room for its %d messages: %w", q, counts.Depth, err)
	}
	return nil
}

func (b *Broker) discardBacklog(q *destination) {
	for _, it := range slices.Collect(q.between(1, q.Subscription.DiscardThrough)) {
		b.discard(q, it)
	}
}

func (b *Broker) discard(q *destination, it *queue.Item) {
	if it.State() != queue.Dying {
		q.Doom(it)
		q.dying = append(q.dying, death{it, message.SubscriptionChanged})
		b.stir(q)
	}
}

func (q *destination) between(first, last uint64) iter.Seq[*queue.Item] {
	return func(yield func(*queue.Item) bool) {
		for it := range q.From(first) {
			if it.Seq > last || !yield(it) {
				return
			}
		}
	}
}

// checkBacklog discards the next batch of messages that only a retired selector matched.
func (b *Broker) checkBacklog(q *destination) {
	s, f := q.Subscription, q.filter
	if s == nil || s.CheckThrough == 0 || f.checking {
		return
	}
	items := oneRead(q.between(f.checked+1, s.CheckThrough))
	if len(items) == 0 {
		// Until they have moved, a restart must find the discarded messages again.
		if len(q.dying)+len(q.stuck) == 0 && !q.burying {
			s.CheckThrough = 0
			b.applySelectors(q)
		}
		return
	}
	f.checking, f.checked = true, items[len(items)-1].Seq
	b.withBodies(q, items, func() {
		for _, it := range items {
			// One that is out is with a consumer whose selector is still in use.
			waiting := !q.deleted && it.State() != queue.Gone && it.State() != queue.Out
			if waiting && !q.filter.accepts(b.envelopeOf(q, it)) {
				b.discard(q, it)
			}
		}
		go b.do(func() {
			f.checking = false
			b.stir(q)
		})
	})
}
