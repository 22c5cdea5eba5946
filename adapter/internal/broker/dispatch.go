package broker

import (
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// maxSleep bounds how late a deadline is noticed after the clock is set.
const maxSleep = 10 * time.Second

// tend does whatever a queue's state calls for, and sets its timer.
func (b *Broker) tend(q *destination) {
	q.Advance(b.now, func(it *queue.Item) { b.expired(q, it) })
	b.bury(q)
	wake := q.recallDeadline(b.uptime)
	if wake == queue.Never {
		b.runRecalled(q)
	}
	var abandoned int64
	if !q.deleted {
		abandoned = b.endIfAbandoned(q)
	}
	if q.deleted {
		return
	}
	retiring := b.retireSelectors(q)
	b.checkBacklog(q)
	open := !q.ReceiveStopped && !b.closing
	dealing := open && len(q.recalled) == 0
	if dealing {
		b.dispatch(q)
		b.recallForPriority(q)
		wake = min(b.recallForIdle(q), q.recallDeadline(b.uptime))
	}
	wake = min(wake, b.forward(q, dealing))
	// A probe waits while a message may be on its way, from the disk or from
	// another consumer.
	certain := !open || (!q.loading && !q.scanning && q.recallDeadline(b.uptime) == queue.Never)
	for _, c := range q.consumers {
		if len(c.probes) > 0 && !b.closing {
			c.answerProbes(func(p probe) bool { return certain || c.sent > p.after })
		}
	}
	b.releaseWaitersOf(q)
	wake = min(wake, b.tendTransfer(q), abandoned, retiring, b.uptimeAt(q.NextDeadline()))
	if wake < q.timerAt {
		sleep := min(time.Duration(wake-b.uptime), maxSleep)
		q.timerAt = b.after(sleep)
		q.timer.Reset(sleep)
	}
}

// tendTransfer does a queue's part in transfers, and returns when it next has work.
func (b *Broker) tendTransfer(q *destination) (wake int64) {
	for waiter := range q.awaitedBy {
		if !q.SendStopped && q.fits(1, waiter.receiver.wanted) {
			delete(q.awaitedBy, waiter)
			b.stir(waiter)
		}
	}
	switch wake = b.retryStuck(q); {
	case q.sender != nil:
		return min(wake, b.transmit(q))
	case q.receiver != nil:
		return min(wake, b.tendReceiver(q))
	}
	return wake
}

// pauseScan keeps a selector on a deep queue from holding up everybody else.
func (b *Broker) pauseScan(q *destination) bool {
	if !b.overtime() {
		return false
	}
	if !q.scanning {
		q.scanning = true
		go b.do(func() {
			q.scanning = false
			b.stir(q)
		})
	}
	return true
}

func (b *Broker) expired(q *destination, it *queue.Item) {
	switch h := q.handovers[it]; {
	case q.receiver != nil:
		b.failHeld(q, it, message.TransferExpired, expiredWhileHeld)
	case q.sender != nil && it.State() == queue.Out:
		q.sender.AskAgain(b.uptime) // no timeout settles a message in doubt
	case isForwarded(it): // the neighbour has its expiry too
	case h == nil:
		q.dying = append(q.dying, death{it, message.Expired})
	case h.number > h.consumer.taken:
		b.recall(h.consumer) // it may be sitting in the buffer of an idle client
	}
}

// dispatch deals the ready messages: first one to each consumer that is idle,
// then round by round to all that have credit.
func (b *Broker) dispatch(q *destination) {
	if q.Counts().Ready == 0 {
		return
	}
	b.continueRun(q)
	start := q.nextConsumer
	offer := func(i int) bool {
		if !b.offer(q.consumers[i]) {
			return false
		}
		q.nextConsumer = i + 1
		q.run = run{consumer: q.consumers[i], flush: b.flushes.Load()}
		return true
	}
	var seats [16]int
	playing := seats[:0]
	for turn := range q.consumers {
		i := (start + turn) % len(q.consumers)
		if c := q.consumers[i]; c.hasCredit() && (!c.isIdle() || offer(i)) {
			playing = append(playing, i)
		}
		if q.Counts().Ready == 0 {
			return
		}
	}
	for len(playing) > 0 {
		playing = slices.DeleteFunc(playing, func(i int) bool { return !offer(i) })
	}
}

// run is the messages that went to one consumer since the last flush.
type run struct {
	consumer *consumer
	flush    uint64
	length   int
}

// continueRun gives the next few messages to the consumer that has one on its
// way already, if its credit shows it to be quick. They then share a frame,
// which costs far more than it takes to handle them.
func (b *Broker) continueRun(q *destination) {
	const maxRun, quickCredit = 32, 256
	r := &q.run
	for r.consumer != nil && !r.consumer.closed && r.flush == b.flushes.Load() && r.length < maxRun &&
		r.consumer.upTo >= r.consumer.sent+quickCredit && b.offer(r.consumer) {
		r.length++
	}
}

// offer delivers a consumer's next message, if it has credit and there is one.
func (b *Broker) offer(c *consumer) bool {
	if !c.hasCredit() {
		return false
	}
	it := c.queue.Next(c.reader)
	if it == nil {
		return false
	}
	if it.Body == nil {
		b.load(c.queue, c.queue.ReadyFrom(it))
		return false
	}
	b.deliver(c, it)
	return true
}
