package core

import (
	"cmp"
	"log/slog"
	"time"

	"github.com/postbag/postbag/internal/message"
)

// minIdleUptime is how long one instance of the broker must have seen a queue idle, unless the policy asks for
// less. So consumers have time to come back after an outage, or after the clock is set.
const minIdleUptime = 10 * time.Minute

// deleteIfIdle applies delete_when_idle to a queue that created itself, or to a durable subscription. It returns when to look again.
func (q *Queue) deleteIfIdle(s *Step) (wake int64) {
	span, isSubscription := q.Policy.DeleteWhenIdle, q.Def.Subscription != nil
	isIdle := span > 0 && !q.transient && (q.Def.AutoCreated || isSubscription) && len(q.consumers.open) == 0 && q.consumers.deliveries.Len() == 0
	if !isIdle {
		q.idleFrom = 0
		q.setIdleSince(s, 0)
		return Never
	}
	q.idleFrom = cmp.Or(q.idleFrom, s.Uptime)
	q.setIdleSince(s, cmp.Or(q.Def.IdleSince, s.Wall))
	if due := max(s.UptimeAt(message.After(q.Def.IdleSince, span)), q.idleFrom+int64(min(span, minIdleUptime))); s.Uptime < due {
		return due
	}

	depth := q.Messages.Counts().Depth
	if q.Def.SendStopped || q.Def.ReceiveStopped || q.isNeededByBranch() || (depth > 0 && !isSubscription) {
		return Never
	}
	if isSubscription {
		s.Log(slog.LevelWarn, "a durable subscription is deleted, because it has had no consumer for too long (delete_when_idle)",
			"subscription", q.String(), "messages", depth)
		s.countTimes(Count{Event: IdleDeleted}, depth)
	}
	q.core.Catalog.Delete(s, q)
	return Never
}

func (q *Queue) setIdleSince(s *Step, wall int64) {
	if q.Def.IdleSince != wall {
		q.Def.IdleSince = wall
		q.Redefine(s)
	}
}
