package core

import (
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// rebalanceAfter is how long a prefetched message may sit while another
	// consumer is idle. Less would disturb consumers that are merely busy.
	rebalanceAfter = 20 * time.Millisecond
	// rebalanceIsolatedAfter replaces that for a message that waits for a client's isolation
	// lock, and outlasts the lock's own timeout. A move would cost it its place, so it might never run.
	rebalanceIsolatedAfter = 15 * time.Second
	// recallTimeout is how long others wait for a client that does not answer.
	// Its messages stay its own until it answers or its lease ends.
	recallTimeout = 2 * time.Second
)

// recall asks a consumer for its prefetch, if it may have any of this queue's. It gives back that of all its queues.
func (a *Attachment) recall(s *Step) {
	c, set := a.consumer, &a.queue.consumers
	if a.detached || set.recalled.Has(&a.recalled) || a.held == 0 || a.lastSent <= c.taken {
		return
	}
	if newest, _, _ := c.deliveries.Max(); newest <= c.taken {
		return
	}
	if c.recalledAt == 0 {
		c.recalledAt = s.Uptime
		c.conn.emit(s, &wire.Recall{Consumer: c.id})
	}
	c.recalledBy = append(c.recalledBy, a)
	set.recalled.PushBack(&a.recalled)
	a.refile()
}

func (c *Consumer) endRecall(s *Step) {
	c.recalledAt = 0
	for _, a := range c.recalledBy {
		a.refile()
		a.queue.MarkDirty(s)
	}
	c.recalledBy = nil
}

// afterRecall takes back all of the queue's prefetch, then runs a function.
func (set *consumerSet) afterRecall(s *Step, run func(*Step)) {
	for a := range set.prefetching.All {
		a.recall(s)
	}
	set.afterRecalls = append(set.afterRecalls, run)
	set.queue.MarkDirty(s)
}

// IsRecalling reports whether an operator's request waits for the prefetch to come back.
func (q *Queue) IsRecalling() bool { return len(q.consumers.afterRecalls) > 0 }

func (set *consumerSet) finishRecall(s *Step) {
	if len(set.afterRecalls) > 0 && set.recallDeadline(s) == Never {
		set.runAfterRecall(s)
	}
}

func (set *consumerSet) runAfterRecall(s *Step) {
	waiting := set.afterRecalls
	set.afterRecalls = nil
	for _, run := range waiting {
		run(s)
	}
}

// recallDeadline returns when the first unanswered recall times out, or Never if none is worth waiting for.
func (set *consumerSet) recallDeadline(s *Step) int64 {
	for a := range set.recalled.All {
		if at := a.consumer.recalledAt + int64(recallTimeout); at > s.Uptime {
			return at
		}
	}
	return Never
}

// recallForPriority empties the buffers that a more urgent message cannot enter.
func (set *consumerSet) recallForPriority(s *Step) {
	messages := set.queue.Messages
	if set.prefetching.Len() == 0 || !messages.HasUrgent() {
		return
	}
	for a := range set.prefetching.All {
		c := a.consumer
		lowest := slices.IndexFunc(c.lastOfPriority[:], func(number uint64) bool { return number > c.taken })
		if lowest < 0 || c.hasCredit() || c.recalledAt != 0 {
			continue
		}
		switch it := messages.NextAbove(a.reader, uint8(lowest)); {
		case it == nil:
		case it.Body == nil:
			set.queue.FetchBodies(s, messages.ReadAhead(a.reader, it))
		default:
			a.recall(s)
		}
	}
}

// recallForIdle takes back prefetch that an idle consumer could work on. It returns when to look again.
func (set *consumerSet) recallForIdle(s *Step) (wake int64) {
	// The queue is not told when a consumer that has others too becomes idle.
	mayHaveIdle := set.shared.Len() > 0 && len(set.open) > 1
	if set.prefetching.Len() == 0 || (set.idle == 0 && !mayHaveIdle) {
		return Never
	}
	minAge := rebalanceAfter
	for a := range set.awaiting.All {
		if c := a.consumer; len(c.probes) > 0 && c.isIdle() && a.isServed() {
			minAge = 0
		}
	}
	if minAge > 0 && s.Uptime < set.nextRebalance {
		return set.nextRebalance
	}
	set.nextRebalance = s.After(rebalanceAfter)
	wake = Never
	if mayHaveIdle {
		wake = set.nextRebalance
	}
	for a := range set.shared.All {
		a.refile()
	}
	if set.idle == 0 {
		return wake
	}
	for a := range set.prefetching.All {
		switch d := a.firstWantedByIdle(); {
		case d == nil:
		case s.Uptime >= d.recallableAt(minAge):
			a.recall(s)
		default:
			wake = set.nextRebalance
		}
	}
	return wake
}

// RecallWanted takes back a consumer's prefetch if its oldest message is wanted
// elsewhere, and has sat for minAge. It returns when to look again.
func (q *Queue) RecallWanted(s *Step, minAge time.Duration, wanted func(*queue.Item) bool) (wake int64) {
	wake = Never
	for a := range q.consumers.prefetching.All {
		a.consumer.deliveries.Ascend(a.consumer.taken+1, func(_ uint64, d *delivery) bool {
			switch due := d.recallableAt(minAge); {
			case d.to != a:
				return true
			case !wanted(d.item):
			case due > s.Uptime:
				wake = min(wake, due)
			default:
				a.recall(s)
			}
			return false
		})
	}
	return wake
}

// recallableAt returns when a prefetched message may be taken back for another consumer.
func (d *delivery) recallableAt(minAge time.Duration) int64 {
	if d.number == d.to.consumer.lastIsolated {
		minAge = rebalanceIsolatedAfter
	}
	return d.sentAt + int64(minAge)
}

// firstWantedByIdle returns the oldest prefetched message that one of the idle
// consumers might take, or be waiting behind.
func (a *Attachment) firstWantedByIdle() (wanted *delivery) {
	c, q := a.consumer, a.queue
	if c.taken == c.sent || c.recalledAt != 0 {
		return nil
	}
	messages := q.Messages
	busyGroups := map[string]bool{}
	c.deliveries.Scan(func(number uint64, d *delivery) bool {
		switch group := d.item.Group(); {
		case d.to != a:
		case number <= c.taken && group != "":
			busyGroups[group] = true
		case number <= c.taken || busyGroups[group]:
		case (group != "" || messages.Serial) && messages.Counts().Ready > 0 && !q.IsFetching(), // it may be in the way of another
			messages.MayBeWanted(d.item, a.hasIdleRival):
			wanted = d
		}
		return wanted == nil
	})
	return wanted
}

// hasIdleRival reports whether a view has an idle consumer of no lower priority, for which no body is being read.
func (a *Attachment) hasIdleRival(view *queue.View) bool {
	pool := a.queue.consumers.pools[view]
	return pool != nil && pool.idle.Len() > 0 && !pool.isUndecided() && pool.tier.priority >= a.pool.tier.priority
}
