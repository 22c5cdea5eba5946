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

// recall asks a consumer for its prefetch, if it may have any.
func (c *Consumer) recall(s *Step) {
	if c.closed || c.recalledAt != 0 {
		return
	}
	if newest, _, found := c.deliveries.Max(); found && newest > c.taken {
		c.recalledAt = s.Uptime
		c.refile()
		c.conn.emit(s, &wire.Recall{Consumer: c.id})
	}
}

// afterRecall takes back all of the queue's prefetch, then runs a function.
func (set *consumerSet) afterRecall(s *Step, run func(*Step)) {
	for c := range set.prefetching.All {
		c.recall(s)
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
	for c := range set.recalled.All {
		if at := c.recalledAt + int64(recallTimeout); at > s.Uptime {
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
	for c := range set.prefetching.All {
		lowest := slices.IndexFunc(c.lastOfPriority[:], func(number uint64) bool { return number > c.taken })
		if lowest < 0 || c.hasCredit() || c.recalledAt != 0 {
			continue
		}
		switch it := messages.NextAbove(c.reader, uint8(lowest)); {
		case it == nil:
		case it.Body == nil:
			set.queue.FetchBodies(s, messages.ReadAhead(c.reader, it))
		default:
			c.recall(s)
		}
	}
}

// recallForIdle takes back prefetch that an idle consumer could work on. It returns when to look again.
func (set *consumerSet) recallForIdle(s *Step) (wake int64) {
	if set.idle == 0 || set.prefetching.Len() == 0 {
		return Never
	}
	minAge := rebalanceAfter
	for c := range set.probing.All {
		if c.isIdle() {
			minAge = 0
		}
	}
	if minAge > 0 && s.Uptime < set.nextRebalance {
		return set.nextRebalance
	}
	set.nextRebalance = s.After(rebalanceAfter)
	wake = Never
	for c := range set.prefetching.All {
		switch d := c.firstWantedByIdle(); {
		case d == nil:
		case s.Uptime >= d.recallableAt(minAge):
			c.recall(s)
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
	for c := range q.consumers.prefetching.All {
		c.deliveries.Ascend(c.taken+1, func(_ uint64, d *delivery) bool {
			switch due := d.recallableAt(minAge); {
			case !wanted(d.item):
			case due > s.Uptime:
				wake = min(wake, due)
			default:
				c.recall(s)
			}
			return false
		})
	}
	return wake
}

// recallableAt returns when a prefetched message may be taken back for another consumer.
func (d *delivery) recallableAt(minAge time.Duration) int64 {
	if d.number == d.consumer.lastIsolated {
		minAge = rebalanceIsolatedAfter
	}
	return d.sentAt + int64(minAge)
}

// firstWantedByIdle returns the oldest prefetched message that one of the idle
// consumers might take, or be waiting behind.
func (c *Consumer) firstWantedByIdle() (wanted *delivery) {
	if c.taken == c.sent || c.recalledAt != 0 {
		return nil
	}
	messages, set := c.queue.Messages, &c.queue.consumers
	busyGroups := map[string]bool{}
	c.deliveries.Scan(func(number uint64, d *delivery) bool {
		switch group := d.item.Group(); {
		case number <= c.taken && group != "":
			busyGroups[group] = true
		case number <= c.taken || busyGroups[group]:
		case (group != "" || messages.Serial) && messages.Counts().Ready > 0 && !c.queue.IsFetching(), // it may be in the way of another
			messages.MayBeWanted(d.item, set.hasIdle):
			wanted = d
		}
		return wanted == nil
	})
	return wanted
}

// hasIdle reports whether a view has an idle consumer, for which no body is being read.
func (set *consumerSet) hasIdle(view *queue.View) bool {
	pool := set.pools[view]
	return pool != nil && pool.idle.Len() > 0 && !pool.isUndecided()
}
