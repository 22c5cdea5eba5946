package core

import (
	"fmt"
	"log/slog"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// change gives a subscription the topic and selector that a consumer wants. A
// non-durable one that cannot keep its backlog is deleted instead.
func (sub *subscription) change(s *Step, wanted *SubscriptionDefinition, filter *Selector, open *wire.OpenConsumer) error {
	q, existing := sub.queue, sub.def()
	sameSource := slices.Equal(existing.topics(), wanted.topics()) && existing.NoLocal == wanted.NoLocal
	switch {
	case sameSource && sub.find(filter) != nil:
		return nil
	case sameSource && open.KeepBacklog:
		return sub.addSelector(s, filter, !open.Resume)
	case wanted.Durable && open.KeepBacklog:
		return fault.New(fault.InUse|fault.IllegalState,
			"%s exists, and cannot move to topic %q: choose another name, or drain it and run postbag subscription delete", q, wanted.Topic)
	case wanted.Durable && open.Resume:
		return fault.New(fault.InUse, "%s was given other terms while this consumer was away", q)
	case q.checkUnused() != nil:
		return fmt.Errorf("change the topic, selector or no-local flag of %s: %w", q, q.checkUnused())
	case wanted.Durable:
		return sub.startAfresh(s, wanted, filter)
	}
	q.core.Catalog.Delete(s, q)
	return nil
}

// startAfresh sends the whole backlog on its way to the DMQ. The move may take many
// steps, so the definition says which messages it covers, and recovery resumes it.
func (sub *subscription) startAfresh(s *Step, wanted *SubscriptionDefinition, filter *Selector) error {
	q, c := sub.queue, sub.queue.core
	if err := c.network.CheckRoomToAnnounce(); err != nil {
		return err
	}
	if err := sub.checkRoomForBacklog(); err != nil {
		return err
	}
	if depth := q.Messages.Counts().Depth; depth > 0 {
		s.Log(slog.LevelWarn, "a durable subscription starts afresh, because it was opened with another topic, selector or no-local flag",
			"subscription", q.String(), "messages", depth, "to_dmq", c.deadLetters.usable() != nil)
	}
	c.subscriptions.remove(sub)
	wanted.Owner = sub.def().Owner
	wanted.DiscardThrough = q.lastSeq
	q.Def.Subscription = wanted
	sub.selectors = []*selectorUse{{selector: filter}}
	c.subscriptions.add(sub)
	q.Redefine(s)
	return nil
}

// checkRoomForBacklog passes if there is no DMQ.
func (sub *subscription) checkRoomForBacklog() error {
	q, deadLetters := sub.queue, sub.queue.core.deadLetters
	counts := q.Messages.Counts()
	if counts.Depth == 0 || deadLetters.usable() == nil {
		return nil
	}
	if err := deadLetters.checkRoom(counts.Depth, counts.Bytes); err != nil {
		return fmt.Errorf("%s cannot be changed, because the dead message queue has no room for its %d messages: %w", q, counts.Depth, err)
	}
	return nil
}

// discardBacklog reports whether it has finished. Until then nothing may be delivered.
func (sub *subscription) discardBacklog(s *Step) bool {
	last := sub.def().DiscardThrough
	if sub.discarded > last {
		return true
	}
	if !sub.queue.visitFrom(&sub.discarded, last, func(it *queue.Item) { sub.discard(s, it) }) {
		return false
	}
	sub.discarded = last + 1
	return true
}

func (sub *subscription) discard(s *Step, it *queue.Item) {
	if it.State() != queue.PendingDead {
		sub.queue.MarkDead(s, it, message.SubscriptionChanged)
	}
}

// checkBacklog discards the next batch of messages that only a retired selector matched.
func (sub *subscription) checkBacklog(s *Step) {
	q, def := sub.queue, sub.def()
	if def.CheckThrough == 0 || sub.checking {
		return
	}
	items := oneRead(q.between(sub.checked+1, def.CheckThrough))
	if len(items) == 0 {
		// Until they have moved, a restart must find the discarded messages again.
		if q.dead.isEmpty() {
			def.CheckThrough = 0
			sub.applySelectors(s)
		}
		return
	}
	sub.checking = true
	sub.checked = items[len(items)-1].Seq
	q.withBodies(s, items, func(s *Step) {
		for _, it := range items {
			// One that is in flight is with a consumer whose selector is still in use.
			waiting := !q.deleted && it.State() != queue.Gone && it.State() != queue.InFlight
			if waiting && !sub.accepts(q.Envelope(it), nil) {
				sub.discard(s, it)
			}
		}
		q.core.env.Later(func(s *Step) {
			sub.checking = false
			q.MarkDirty(s)
		})
	})
}
