package jmstest

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

// WaitIdle waits until the consumers have nothing left to do: no message is
// being handled, is waiting for a retry or its delivery time, or is on its way
// to the dead message queue. Messages for which no consumer is open do not count.
func (b *Broker) WaitIdle() {
	b.t.Helper()
	if !poll(timeout, func() bool { return !b.isBusy() }) {
		b.t.Fatalf("jmstest: the broker is still busy after %v%s", timeout, b.state())
	}
}

func (b *Broker) isBusy() bool {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	queues, err := jmsHook.Session(b.session).Queues(ctx, wire.ListQueues{All: true, Busy: true})
	b.check(err)
	return slices.ContainsFunc(queues, func(q wire.QueueInfo) bool { return q.Busy })
}

// WaitDead waits until the dead message queue has an entry that matches, and
// returns the oldest. The entry stays there.
func (b *Broker) WaitDead(filter dmq.Filter) (found *dmq.Entry) {
	b.t.Helper()
	if !poll(timeout, func() bool { found = b.firstDead(filter); return found != nil }) {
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
	return report.String()
}
