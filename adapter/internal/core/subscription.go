package core

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/message"
)

// subscription is the Kind of a queue that gets a topic's messages.
type subscription struct {
	queue *Queue
	// listed says that it gets new messages. A non-durable one stays a while longer, until its deliveries are settled.
	listed bool
	// creator is for no-local. It is nil after a restart.
	creator *connection
	// selectors are oldest first. There are several while old and new handlers run together:
	// it stores what any matches, and each consumer gets what its own does.
	selectors []*selectorUse
	// version rises with each change of them, so that readers share no scan across one.
	version int
	// checked is how far checkBacklog has got, and checking says that it has a batch under way.
	checked  uint64
	checking bool
	// discarded is the next number for discardBacklog.
	discarded uint64
	// missed counts the copies that it had no room for, since it was last empty.
	missed int
	// warned says that its consumers have been told of those.
	warned bool
	// offeredIn is the last fan-out that came to it. A composite may match a topic twice.
	offeredIn uint64
	// unsent holds the advisories that are yet to be made into messages.
	unsent []advisory
}

func (sub *subscription) def() *SubscriptionDefinition { return sub.queue.Def.Subscription }

// isEndedSubscription reports whether q gets no more messages, and only waits for its deliveries to be settled.
func (q *Queue) isEndedSubscription() bool {
	sub, isSubscription := q.kind.(*subscription)
	return isSubscription && !sub.listed
}

func (*subscription) Traits() Traits { return Traits{} }

func (sub *subscription) Load() error {
	def := sub.def()
	// A non-persistent message may have had the last number, which must not be used again.
	sub.queue.lastSeq = max(sub.queue.lastSeq, def.DiscardThrough, def.CheckThrough)
	for _, text := range def.selectors() {
		compiled, err := CompileSelector(text)
		if err != nil {
			return err
		}
		sub.selectors = append(sub.selectors, &selectorUse{selector: compiled})
	}
	return nil
}

// resume follows the recovery of its messages.
func (sub *subscription) resume(s *Step) {
	if len(sub.selectors) > 1 {
		for _, use := range sub.selectors {
			use.lostUntil = s.After(keepLostSelector)
		}
	}
}

func (sub *subscription) Index(s *Step, it *queue.Item, r *store.Row) {
	sub.queue.indexForConsumers(s, it, r)
}
func (sub *subscription) Recover(s *Step, it *queue.Item, inFlight bool) {
	sub.queue.RecoverDelivery(s, it, inFlight)
}
func (sub *subscription) Expire(s *Step, it *queue.Item) { sub.queue.expireUnheld(s, it) }
func (sub *subscription) Close(*Step)                    { sub.queue.core.subscriptions.remove(sub) }

func (sub *subscription) Process(s *Step) (wake int64) {
	if !sub.sendAdvisories(s) {
		return Never
	}
	sub.reportMissed(s)
	wake = min(sub.endIfAbandoned(s), sub.queue.deleteIfIdle(s))
	if sub.queue.deleted || !sub.discardBacklog(s) {
		return Never
	}
	wake = min(wake, sub.retireSelectors(s))
	sub.checkBacklog(s)
	return min(wake, sub.queue.consumers.process(s))
}

func (sub *subscription) CompleteDeath(_ *queue.Item, _ *message.Envelope, d *message.Death) bool {
	def := sub.def()
	d.Subscription, d.ClientID = def.Name, def.ClientID
	d.Durable, d.Shared = def.Durable, def.Shared
	return true
}

// accepts reports whether it gets a message. The publisher is nil if that is at another broker.
func (sub *subscription) accepts(e *message.Envelope, publisher *Conn) bool {
	if def := sub.def(); def.NoLocal && publisher != nil {
		if sub.creator == publisher.connection || (def.Durable && def.ClientID == publisher.clientID) {
			return false
		}
	}
	return slices.ContainsFunc(sub.selectors, func(use *selectorUse) bool { return use.selector.Accepts(e, 1) })
}

// endIfAbandoned ends a non-durable subscription that has no consumer. It returns when to look again.
func (sub *subscription) endIfAbandoned(s *Step) (wake int64) {
	q := sub.queue
	switch {
	case sub.def().Durable || len(q.consumers.open) > 0:
	case s.Uptime < q.consumers.awaitedUntil:
		return q.consumers.awaitedUntil
	case q.consumers.deliveries.Len() > 0:
		q.core.subscriptions.remove(sub)
	default:
		q.core.Catalog.Delete(s, q)
	}
	return Never
}
