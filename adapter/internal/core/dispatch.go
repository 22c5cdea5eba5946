package core

import (
	"log/slog"
	"slices"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// consumerSet is a queue's consumers, among which it divides its messages.
type consumerSet struct {
	queue *Queue
	open  []*Consumer
	// deliveries counts the messages that consumers hold, closed ones included.
	deliveries int
	// next is the consumer to start the next round with.
	next  int
	batch deliveryBatch
	// afterRecalls run once the consumers have returned their prefetch. Nothing is delivered meanwhile.
	afterRecalls []func(*Step)
	// nextRebalance is the earliest that prefetch is next looked at for idle consumers.
	nextRebalance int64
	// awaitedUntil is how long a consumer that lost its transport is expected back.
	awaitedUntil int64
	// missing says that the consumers were told that they miss messages.
	missing bool
}

// deliveryBatch is the messages that went to one consumer since the last flush.
type deliveryBatch struct {
	consumer *Consumer
	flush    uint64
	length   int
}

// Consumers returns the open ones. The result is valid until one opens or closes.
func (q *Queue) Consumers() []*Consumer { return q.consumers.open }

// LostConsumerDue returns the uptime until which a consumer that lost its transport is expected back.
func (q *Queue) LostConsumerDue() int64 { return q.consumers.awaitedUntil }

func (set *consumerSet) add(s *Step, c *Consumer) {
	set.open = append(set.open, c)
	set.changed(s)
}

func (set *consumerSet) remove(s *Step, c *Consumer) {
	set.open = slices.DeleteFunc(set.open, func(other *Consumer) bool { return other == c })
	set.changed(s)
}

func (set *consumerSet) changed(s *Step) {
	set.queue.core.network.ConsumersChanged(s, set.queue)
	set.queue.MarkDirty(s)
}

// process serves the local consumers, and then those at other brokers. It returns when to look again.
func (set *consumerSet) process(s *Step) (wake int64) {
	q, closing := set.queue, set.queue.core.closing
	receiving := !q.Def.ReceiveStopped && !closing
	delivering := receiving && !q.IsRecalling()
	wake = Never
	if delivering {
		set.dispatch(s)
		set.recallForPriority(s)
		wake = set.recallForIdle(s)
	}
	wake = min(wake, q.core.network.Forward(s, q, delivering))
	recallsEnd := set.recallDeadline(s)
	if !closing {
		// A probe waits while a message may be on its way, from the store or from another consumer.
		certain := !receiving || (!q.fetching && !q.scanning && recallsEnd == Never)
		for _, c := range set.open {
			if len(c.probes) > 0 {
				c.answerProbes(s, certain)
			}
		}
	}
	return min(wake, recallsEnd)
}

// dispatch deals the ready messages: first one to each consumer that is idle,
// then round by round to all that have credit.
func (set *consumerSet) dispatch(s *Step) {
	messages := set.queue.Messages
	if messages.Counts().Ready == 0 {
		return
	}
	set.continueBatch(s)
	var space [16]int
	candidates, first := space[:0], set.next
	for offset := range set.open {
		i := (first + offset) % len(set.open)
		c := set.open[i]
		if c.hasCredit() && (!c.isIdle() || set.startBatch(s, i)) {
			candidates = append(candidates, i)
		}
		if messages.Counts().Ready == 0 {
			return
		}
	}
	for len(candidates) > 0 {
		candidates = slices.DeleteFunc(candidates, func(i int) bool { return !set.startBatch(s, i) })
	}
}

// startBatch offers a message to the consumer at an index, and reports whether it took one.
func (set *consumerSet) startBatch(s *Step, i int) bool {
	if !set.open[i].offer(s) {
		return false
	}
	set.next = i + 1
	set.batch = deliveryBatch{consumer: set.open[i], flush: set.queue.core.env.Flushes()}
	return true
}

// continueBatch gives the next few messages to the consumer that has one on its
// way already, if its credit shows it to be quick. They then share a frame,
// which costs far more than it takes to handle them.
func (set *consumerSet) continueBatch(s *Step) {
	const maxLength, quickCredit = 32, 256
	c := set.batch.consumer
	if c == nil || c.closed || set.batch.flush != set.queue.core.env.Flushes() {
		return
	}
	for set.batch.length < maxLength && c.upTo >= c.sent+quickCredit && c.offer(s) {
		set.batch.length++
	}
}

// offer delivers a consumer's next message, if it has credit and there is one.
func (c *Consumer) offer(s *Step) bool {
	if !c.hasCredit() {
		return false
	}
	messages := c.queue.Messages
	it := messages.Next(c.reader)
	if it == nil {
		return false
	}
	if it.Body == nil {
		c.queue.FetchBodies(s, messages.ReadyFrom(it))
		return false
	}
	c.deliver(s, it)
	return true
}

// warnOfMissing tells the consumers, once, that their queue is too far behind.
func (set *consumerSet) warnOfMissing(s *Step) {
	if set.missing {
		return
	}
	set.missing = true
	s.Log(slog.LevelWarn, "a non-durable subscriber is too far behind, and misses messages", "subscription", set.queue.String())
	warning := fault.New(fault.Full, "%s is too far behind, and misses messages until it catches up (max_memory)", set.queue)
	for _, c := range set.open {
		c.conn.emit(s, &wire.Warning{Err: *fault.Flatten(warning)})
	}
}
