package jmstest

import (
	"fmt"
	"strings"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

// WaitIdle waits until the consumers have nothing left to do: no message is being handled or is on its
// way to the dead message queue, and no sqltx outbox has rows for a relay that uses [Broker.ConnectionFactory].
// Messages for which no consumer is open do not count.
//
// It never moves the clock. It waits out the retries and delivery delays that end within 25 seconds
// of the call. Later ones, such as tomorrow's reminder, stay where they are until [Broker.Advance].
func (b *Broker) WaitIdle() {
	b.t.Helper()
	horizon := time.Now().Add(timeout * 5 / 6) // the rest is for their handlers
	if !poll(timeout, func() bool { return b.isIdle(horizon) }) {
		b.t.Fatalf("jmstest: the broker is still busy after %v%s", timeout, b.state())
	}
}

// isIdle looks at the broker before and after the outboxes, because work passes between them.
func (b *Broker) isIdle(horizon time.Time) bool {
	b.t.Helper()
	before := b.activity()
	if before.isBusyBy(horizon) {
		return false
	}
	if waiting, err := b.hasBacklog(); waiting || err != nil {
		return false
	}
	after := b.activity()
	return !after.isBusyBy(horizon) && after.changes == before.changes
}

func (b *Broker) hasBacklog() (bool, error) {
	ctx, cancel := b.context()
	defer cancel()
	return b.outboxes.HasBacklog(ctx)
}

// activity is that of all the queues and subscriptions.
type activity struct {
	wire.Activity
	// changes counts the messages that were added and removed.
	changes uint64
}

func (a activity) isBusyBy(horizon time.Time) bool {
	return a.Now || (a.NextDue > 0 && a.NextDue <= max(time.Until(horizon), time.Millisecond))
}

func (b *Broker) activity() (all activity) {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	queues, err := jmsHook.Session(b.session).Queues(ctx, wire.ListQueues{All: true, Busy: true})
	b.check(err)
	for _, q := range queues {
		if q.Busy != nil {
			all.Now = all.Now || q.Busy.Now
			all.NextDue = sooner(all.NextDue, q.Busy.NextDue)
			all.NextRetry = sooner(all.NextRetry, q.Busy.NextRetry)
			all.changes += q.Added + q.Removed
		}
	}
	return all
}

// sooner takes 0 for never.
func sooner(x, y time.Duration) time.Duration {
	if x == 0 || y == 0 {
		return max(x, y)
	}
	return min(x, y)
}

// WaitDead waits until the dead message queue has an entry that matches, and
// returns the oldest. The entry stays there.
//
// It does not wait out a retry's delay or a snooze: it moves the clock to the next one, as [Broker.Advance] does.
// So a handler can be tested with its production spec. It moves the clock for no delivery delay or expiry.
func (b *Broker) WaitDead(filter dmq.Filter) (found *dmq.Entry) {
	b.t.Helper()
	// A running handler may be about to reject the message. One that is blocked must not stop the clock.
	const handlersWithin = time.Second
	moved := time.Now()
	isFound := poll(timeout, func() bool {
		a := b.activity()
		found = b.firstDead(filter)
		if found == nil && a.NextRetry > 0 && (!a.Now || time.Since(moved) > handlersWithin) {
			b.Advance(a.NextRetry)
			moved = time.Now()
		}
		return found != nil
	})
	if !isFound {
		b.t.Fatalf("jmstest: no dead message matches %+v after %v%s", filter, timeout, b.state())
	}
	return found
}

func (b *Broker) firstDead(filter dmq.Filter) *dmq.Entry {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	for entry, err := range dmq.New(b.session).List(ctx, filter) {
		b.check(err)
		return entry
	}
	return nil
}

func poll(limit time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

func (b *Broker) queues() []admin.Queue {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	queues, err := admin.New(b.session).AllQueues(ctx)
	b.check(err)
	return queues
}

func (b *Broker) consumers() (count int) {
	b.t.Helper()
	for _, q := range b.queues() {
		count += q.Consumers
	}
	return count
}

// state says where the messages are, for a failure's report.
func (b *Broker) state() string {
	b.t.Helper()
	var report strings.Builder
	for _, q := range b.queues() {
		name := fmt.Sprintf("queue %q", q.Name)
		if q.Subscription != nil {
			name = fmt.Sprintf("subscription %q to topic %q", q.Name, q.Subscription.Topic)
		}
		if q.Depth > 0 {
			fmt.Fprintf(&report, "\n%s: %d messages, %d in flight, %d delayed, %d consumers", name, q.Depth, q.InFlight, q.Delayed, q.Consumers)
		}
	}
	if waiting, err := b.hasBacklog(); err != nil {
		fmt.Fprintf(&report, "\nan outbox cannot be read: %v", err)
	} else if waiting {
		report.WriteString("\nan outbox has rows that its relay has not sent")
	}
	return report.String()
}
