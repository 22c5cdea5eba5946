package core

import (
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/wire"
)

// stateOf gives a message's state in an operator's words.
func (q *Queue) stateOf(it *queue.Item) wire.State {
	past := it.Past()
	switch state := it.State(); {
	case state == queue.PendingDead:
		return wire.StatePendingDead
	case q.preparedBy(it) != nil:
		return wire.StatePrepared
	case q.holderOf(it) != nil:
		return wire.StateInFlight
	case state == queue.InFlight || past.Transit != nil:
		return wire.StateInDoubt
	case state == queue.Blocked || (state == queue.Waiting && past.Deliveries > 0):
		return wire.StateRetrying
	case state == queue.Waiting:
		return wire.StateDelayed
	}
	return wire.StateReady
}

// holderOf returns the connection that has received a message, or whose open transaction cancels it. That may be none.
func (q *Queue) holderOf(it *queue.Item) *Conn {
	holder, _ := q.holdOf(it)
	return holder
}

// holdOf also returns the uptime since when.
func (q *Queue) holdOf(it *queue.Item) (holder *Conn, since int64) {
	if d, delivered := q.holders[it].(*delivery); delivered {
		return d.to.consumer.conn, d.sentAt
	}
	if k := q.core.cancelled[it]; k != nil {
		return k.conn, k.heldAt
	}
	return nil, 0
}

func (c *Conn) statusOf(s *Step, q *Queue, it *queue.Item) wire.MessageStatus {
	past := it.Past()
	status := wire.MessageStatus{State: q.stateOf(it), Size: int(it.Size), Detail: past.Detail.String(), PossiblyProcessed: past.MaybeDelivered}
	holder, since := q.holdOf(it)
	switch {
	case holder != nil:
		status.HeldFor = time.Duration(s.Uptime - since)
		if c.maySeeConsumerOf(holder, q) {
			status.Holder = new(holder.identity())
		}
	case q.preparedBy(it) != nil:
		status.HeldFor = q.preparedBy(it).age(s)
	case it.State() == queue.Waiting:
		status.Due = past.Due
	}
	return status
}

// longestHold returns for how long a consumer has had the oldest of the queue's messages in flight.
func (q *Queue) longestHold(s *Step) time.Duration {
	if q.consumers.deliveries.Len() == 0 {
		return 0
	}
	return q.consumers.deliveries.First().heldFor(s)
}

// isUnattended reports whether messages are ready, and no consumer at any broker could take them.
func (q *Queue) isUnattended() bool {
	needsConsumer := !q.traits.DMQ && !q.traits.Transfers && !q.core.Catalog.routes.IsOwnQueue(q.Def.destination(), q.Def.HoldsMarker)
	return needsConsumer && q.Messages.Counts().Ready > 0 && len(q.consumers.open) == 0 && !q.core.network.HasRemoteConsumers(q)
}
