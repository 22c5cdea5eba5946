package core

import (
	"cmp"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// errDeclared refuses a change that the next reload or restart would undo.
var errDeclared = fault.New(fault.IllegalState, "the configuration declares the queue: change its settings there, and run postbag reload")

func (c *Conn) updateQueue(s *Step, r Request, update *wire.UpdateQueue) error {
	q, err := c.core.Catalog.Existing(update.Name)
	if err != nil {
		return err
	}
	if _, isDeclared := c.core.Catalog.declared[update.Name]; isDeclared {
		return errDeclared
	}
	settings, err := q.updatedSettings(update.Update)
	if err != nil {
		return err
	}
	if !q.Def.ForNetwork {
		q.Def.AutoCreated = false // or delete_when_idle would undo the change
	}
	q.changeSettings(s, settings)
	c.Applied(s, r)
	return nil
}

// updatedSettings returns what an operator's update would make of the queue's own settings, or why it is refused.
func (q *Queue) updatedSettings(update wire.QueueUpdate) (wire.QueueSettings, error) {
	before := q.Def.Settings
	after := update.AppliedTo(before)
	switch {
	case after.IsTransfer() && !before.IsTransfer():
		return after, fault.New(fault.InvalidArgument, "it is not a transfer queue, so it has no lifetime and does not resend")
	case q.traits.DMQ && (after.TTL != before.TTL || after.MaxDeliveryNum != before.MaxDeliveryNum):
		return after, fault.New(fault.InvalidArgument, "it is the dead message queue, so ttl and max_delivery_num do not apply")
	}
	return after, q.checkSettings(after)
}

// checkSettings reports why the queue cannot change to them while the broker runs.
func (q *Queue) checkSettings(settings wire.QueueSettings) error {
	before, after := q.Def.Settings.Transfer, settings.Transfer
	if err := cmp.Or(before.CheckChange(after), settings.CheckLimits(), settings.CheckTransfer()); err != nil {
		return err
	}
	if depth := q.Messages.Counts().Depth; before.Lifetime != after.Lifetime && depth > 0 { // each message's deadline is in the index
		return fault.New(fault.InUse|fault.IllegalState, "its lifetime can change only while it is empty, and its depth is %d", depth)
	}
	return nil
}

// changeSettings stores settings that checkSettings has passed, and puts them into effect. It serves any kind of queue.
func (q *Queue) changeSettings(s *Step, settings wire.QueueSettings) {
	q.Def.Settings = settings
	q.Redefine(s)
}

// refreshPolicy follows a change of the queue's definition, or of the configuration.
func (q *Queue) refreshPolicy(s *Step) {
	before := q.Policy
	q.applyPolicy()
	after := q.Policy
	if after == before {
		return
	}
	if after.MaxMessages != before.MaxMessages || after.MaxBytes != before.MaxBytes || after.WhenFull != before.WhenFull {
		q.limitsChanged(s, before)
	}
	if after.Exclusive != before.Exclusive {
		q.consumers.findCandidates()
	}
	if after.Serial && !before.Serial {
		q.consumers.afterRecall(s, func(*Step) {})
	}
	if isLowered(before.DeliveryLimit, after.DeliveryLimit) && q.Messages.Counts().Depth > 0 {
		// The prefetch comes back first, since it may hold such messages too.
		q.consumers.afterRecall(s, func(*Step) { q.nextToCheckAgainstLimit = 1 })
	}
	q.consumers.changed(s)
}

// isLowered compares two limits, of which 0 is none.
func isLowered[N int | int64](before, after N) bool {
	return after > 0 && (before == 0 || after < before)
}

// limitsChanged has whatever waits for room in the queue try again: it may now fit, never fit, or be refused.
func (q *Queue) limitsChanged(s *Step, before routing.Policy) {
	key, after := waitKey{in: wire.QueueLimits, queue: q.ID}, q.Policy
	q.core.parking.reconsider(key)
	if isLowered(before.MaxMessages, after.MaxMessages) || isLowered(before.MaxBytes, after.MaxBytes) || before.WhenFull != after.WhenFull {
		q.core.roomWaits.reconsider(key)
	}
	for _, watcher := range q.roomWatchers {
		watcher.queue.MarkDirty(s)
	}
	if sub, isSubscription := q.kind.(*subscription); isSubscription && before.WhenFull == routing.Drop && after.WhenFull != routing.Drop {
		sub.missed, sub.warned = 0, false // it was allowed to miss those, and must not be closed for them
	}
}

// applyLoweredLimit moves the waiting messages that are past the delivery limit to the DMQ. It reports whether it has finished.
func (q *Queue) applyLoweredLimit(s *Step) bool {
	if q.nextToCheckAgainstLimit == 0 {
		return true
	}
	limit := q.Policy.DeliveryLimit
	finished := limit == 0 || q.visitFrom(&q.nextToCheckAgainstLimit, q.lastSeq, func(it *queue.Item) {
		state := it.State()
		waits := state == queue.Ready || state == queue.Waiting || (state == queue.Blocked && q.core.roomWaits.isBlocking(it))
		if waits && int(it.Past().Failures) >= limit {
			q.core.roomWaits.end(it)
			q.retryOrDeadLetter(s, it)
		}
	})
	if finished {
		q.nextToCheckAgainstLimit = 0
	}
	return finished
}
