package broker

import (
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// shareAfter is how long a prefetched message may sit while another
	// consumer is idle. Less would disturb consumers that are merely busy.
	shareAfter = 20 * time.Millisecond
	// shareLoneAfter replaces that for a message at a client's gate, and outlasts the
	// gate's own patience. A move would cost it its place, so it might never run.
	shareLoneAfter = 15 * time.Second
	// recallPatience is how long others wait for a client that does not answer.
	// Its messages stay its own until it answers or its lease ends.
	recallPatience = 2 * time.Second
)

// recall asks a consumer for its prefetch, if it may have any.
func (b *Broker) recall(c *consumer) {
	if c.closed || c.recalledAt != 0 {
		return
	}
	if newest, _, ok := c.handovers.Max(); ok && newest > c.taken {
		c.recalledAt = b.uptime
		c.conn.emit(&wire.Recall{Consumer: c.id})
	}
}

// afterRecall takes back all of a queue's prefetch, then runs a function.
// Nothing is delivered in between.
func (b *Broker) afterRecall(q *destination, run func()) {
	for _, c := range q.consumers {
		b.recall(c)
	}
	q.recalled = append(q.recalled, run)
	b.stir(q)
}

func (b *Broker) runRecalled(q *destination) {
	waiting := q.recalled
	q.recalled = nil
	for _, run := range waiting {
		run()
	}
}

// recallDeadline returns when patience with the recalls under way runs out,
// or Never when there are none worth waiting for.
func (q *destination) recallDeadline(uptime int64) int64 {
	deadline := queue.Never
	for _, c := range q.consumers {
		if at := c.recalledAt + int64(recallPatience); c.recalledAt != 0 && at > uptime {
			deadline = min(deadline, at)
		}
	}
	return deadline
}

// recallForPriority empties the buffers that a more urgent message cannot enter.
func (b *Broker) recallForPriority(q *destination) {
	if q.Counts().Ready == 0 {
		return
	}
	for _, c := range q.consumers {
		lowest := slices.IndexFunc(c.lastOfPriority[:], func(number uint64) bool { return number > c.taken })
		if lowest < 0 || c.hasCredit() || c.recalledAt != 0 {
			continue
		}
		if it := q.NextAbove(c.reader, uint8(lowest)); it != nil {
			if it.Body == nil {
				b.load(q, q.ReadyFrom(it))
			} else {
				b.recall(c)
			}
		}
	}
}

// recallForIdle takes back prefetch that an idle consumer could work on. It
// returns when to look again.
func (b *Broker) recallForIdle(q *destination) int64 {
	if len(q.consumers) < 2 || q.Counts().Out == 0 || q.loading {
		return queue.Never
	}
	var idle []*consumer
	patience := int64(shareAfter)
	for _, c := range q.consumers {
		if c.isIdle() {
			idle = append(idle, c)
		}
		if len(c.probes) > 0 && c.isIdle() {
			patience = 0
		}
	}
	if len(idle) == 0 {
		return queue.Never
	}
	if patience > 0 && b.uptime < q.nextShare {
		return q.nextShare
	}
	q.nextShare = b.after(shareAfter)
	again := queue.Never
	for _, c := range q.consumers {
		if h := c.firstWantedBy(idle); h == nil {
			continue
		} else if b.uptime >= h.sharedAt(patience) {
			b.recall(c)
		} else {
			again = q.nextShare
		}
	}
	return again
}

// sharedAt returns when a prefetched message may be taken back for another consumer.
func (h *handover) sharedAt(patience int64) int64 {
	if h.number == h.consumer.lone {
		patience = int64(shareLoneAfter)
	}
	return h.at + patience
}

// firstWantedBy returns the oldest prefetched message that one of the idle
// consumers might take, or be waiting behind.
func (c *consumer) firstWantedBy(idle []*consumer) (wanted *handover) {
	if c.taken == c.sent || c.recalledAt != 0 {
		return nil
	}
	busyGroups := map[string]bool{}
	c.handovers.Scan(func(number uint64, h *handover) bool {
		switch group := h.item.Group(); {
		case number <= c.taken && group != "":
			busyGroups[group] = true
		case number <= c.taken || busyGroups[group]:
		case (group != "" || c.queue.Serial) && c.queue.Counts().Ready > 0, // it may be in the way of another
			slices.ContainsFunc(idle, func(other *consumer) bool { return other.reader.MayMatch(h.item) }):
			wanted = h
		}
		return wanted == nil
	})
	return wanted
}
