package core

import (
	"log/slog"
	"slices"

	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// maxBacklog is the limit of a non-durable subscription, unless a policy says otherwise.
const maxBacklog = 1 << 30

// MaxBacklog is the limit of what waits for non-durable subscribers. Without a store to spill to, it is a quarter of the budget.
func (d *Sending) MaxBacklog() int64 {
	if d.core.options.Persistent {
		return maxBacklog
	}
	return min(d.core.options.MaxMemory/4, maxBacklog)
}

// neverRefuses reports whether a full queue goes without a message, instead of holding up its topic.
func (q *Queue) neverRefuses() bool {
	return q.Policy.WhenFull == routing.Drop || (q.Policy.WhenFull == routing.Fail && q.Def.isNonDurable())
}

// isOverrun reports whether a non-durable subscription has missed a message, and so gets no other before it is closed.
func (q *Queue) isOverrun() bool {
	sub, isSubscription := q.kind.(*subscription)
	return isSubscription && sub.missed > 0 && q.Policy.WhenFull == routing.Fail
}

// passOverSlow marks as missed the copies for non-durable subscriptions that hold much of the space which has run out.
func (d *Sending) passOverSlow(targets []Target) (found bool) {
	for i, t := range targets {
		if !t.Missed && t.Queue.transient && t.Queue.neverRefuses() && t.Queue.Weight() > min(d.core.options.MaxMemory, maxBacklog)/16 {
			targets[i].Missed = true
			found = true
		}
	}
	return found
}

func (q *Queue) miss(s *Step) {
	s.count(Missed, "")
	if sub, isSubscription := q.kind.(*subscription); isSubscription {
		sub.missed++
		q.MarkDirty(s)
	} else if q.core.Sending.missedLog.allows(s) {
		s.Log(slog.LevelWarn, "the non-durable subscribers of another broker are too far behind, and miss messages", "in", q.String())
	}
}

// reportMissed warns the consumers once, under when_full: drop. Otherwise it closes them.
func (sub *subscription) reportMissed(s *Step) {
	q := sub.queue
	switch {
	case sub.missed == 0:
	case q.Policy.WhenFull != routing.Drop && len(q.consumers.open) == 0: // one that is reconnecting must hear of it too
	case q.Policy.WhenFull != routing.Drop:
		sub.closeOverrun(s)
	case !sub.warned:
		sub.warned = true
		if q.core.Sending.missedLog.allows(s) {
			s.Log(slog.LevelWarn, "a subscription is full, and misses messages (when_full: drop)", "subscription", q.String())
		}
		warning := fault.New(fault.Full, "%s is full, and misses messages until it has room (when_full: drop)", q)
		for _, a := range q.consumers.open {
			a.consumer.conn.emit(s, &wire.Warning{Err: *fault.Flatten(warning)})
		}
	case q.Messages.Counts().Depth == 0:
		sub.missed, sub.warned = 0, false
	}
}

func (sub *subscription) closeOverrun(s *Step) {
	q := sub.queue
	counts := q.Messages.Counts()
	waiting := counts.Depth - counts.InFlight
	lost := waiting + sub.missed
	sub.missed = 0
	s.Log(slog.LevelWarn, "a non-durable subscriber was closed, because it was too far behind", "subscription", q.String(), "lost", lost, "bytes", counts.Bytes)
	s.count(SubscriberClosed, "")
	s.countTimes(Count{Event: Missed}, waiting)

	cause := fault.New(fault.Full|fault.Closed, "%s was closed, because it was too far behind: it lost %d messages", q, lost)
	q.core.subscriptions.remove(sub)
	for _, a := range slices.Clone(q.consumers.open) {
		c := a.consumer
		c.conn.emit(s, &wire.Warning{Err: *fault.Flatten(cause), Closed: c.id})
		c.close(s)
	}
	q.consumers.awaitedUntil = 0
	q.startPurge(s, &purge{purgeProgress: purgeProgress{Last: q.lastSeq}})
}
