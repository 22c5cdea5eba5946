// Package jmstest gives a test a real broker in one line:
//
//	broker := jmstest.Start(t)
//
// The broker runs in the test's process, opens no socket, and ends with the
// test. Its methods fail the test instead of returning errors, so they are for
// the test's own goroutine. One that waits gives up after 30 seconds.
package jmstest

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

var (
	jmsHook     = hook.Open(jms.Session{})
	mdbHook     = hook.Open(new(mdb.Container))
	adapterHook = hook.Open(adapter.Broker{})
)

// timeout is a variable for this package's own tests.
var timeout = 30 * time.Second

// Broker is one test's broker.
type Broker struct {
	t       testing.TB
	config  adapter.Config
	running *adapter.Broker
	// dial is nil during a restart.
	dial     atomic.Pointer[client.Dial]
	session  *jms.Session
	outboxes hook.Outboxes
	// ahead is how far Advance has moved the clock.
	ahead time.Duration
}

// Start returns a running broker with the default settings.
func Start(t testing.TB) *Broker {
	t.Helper()
	return StartWith(t, adapter.Config{})
}

// StartWith is [Start] with settings. Unless they say otherwise, the data is in
// a temporary directory and nothing waits for the disk.
func StartWith(t testing.TB, config adapter.Config) *Broker {
	t.Helper()
	if config.DataDir == "" {
		config.DataDir = t.TempDir()
	}
	config.Sync = cmp.Or(config.Sync, adapter.SyncPeriodic)
	b := &Broker{t: t, config: config}
	b.start()
	t.Cleanup(func() { b.check(b.running.Close()) })
	b.session = b.Session(jms.AutoAcknowledge)
	return b
}

func (b *Broker) check(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatalf("jmstest: %v", err)
	}
}

// context is not the test's own, which has ended by the time of its cleanups.
func (b *Broker) context() (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.Background(), timeout)
}

func (b *Broker) start() {
	b.t.Helper()
	running, err := adapter.Start(context.Background(), b.config)
	b.check(err)
	b.running = running
	b.dial.Store(new(jmsHook.Options(running.ConnectionFactory()).InProcess))
}

// ConnectionFactory returns a new factory, whose sessions outlast a [Broker.Restart].
func (b *Broker) ConnectionFactory() *jms.ConnectionFactory {
	factory := jmsHook.InProcess(func() (net.Conn, error) {
		dial := b.dial.Load()
		if dial != nil {
			if conn, err := (*dial)(); err == nil || b.dial.Load() == dial {
				return conn, err
			}
		}
		return nil, fault.New(fault.Unavailable, "the test's broker is restarting")
	})
	jmsHook.ListOutboxes(factory, &b.outboxes)
	return factory
}

// Session returns a session that is closed when the test ends.
func (b *Broker) Session(mode jms.SessionMode) *jms.Session {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	session, err := b.ConnectionFactory().CreateSession(ctx, mode)
	b.check(err)
	b.t.Cleanup(func() { b.check(session.Close()) })
	return session
}

// Run runs a container until the test ends, and returns once its handlers are
// subscribed. A container without a Factory is given this broker's.
func (b *Broker) Run(container *mdb.Container) {
	b.t.Helper()
	if container.Factory == nil {
		container.Factory = b.ConnectionFactory()
	}
	started := mdbHook.NextReady(container)
	ended := make(chan error, 1)
	ctx, stop := context.WithCancel(context.Background())
	go func() { ended <- container.Run(ctx) }()
	select {
	case <-started:
		b.t.Cleanup(func() {
			stop()
			if err := <-ended; errors.Is(err, context.DeadlineExceeded) {
				b.t.Logf("jmstest: %v", err) // a test may leave a handler blocked on purpose
			} else {
				b.check(err)
			}
		})
	case err := <-ended:
		stop()
		b.check(err)
	case <-time.After(timeout):
		stop()
		b.check(errors.Join(errors.New("the container did not start"), <-ended))
	}
}

// Send sends a message with the default settings.
func (b *Broker) Send(to jms.Destination, m *jms.Message) jms.Receipt {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	receipt, err := b.session.CreateProducer().Send(ctx, to, m)
	b.check(err)
	return receipt
}

// Receive waits for a queue's next message, and acknowledges it.
func (b *Broker) Receive(from jms.Queue) *jms.Message {
	b.t.Helper()
	ctx, cancel := b.context()
	defer cancel()
	consumer, err := b.session.CreateConsumer(ctx, from)
	b.check(err)
	defer consumer.Close()
	m, err := consumer.Receive(ctx)
	if err != nil {
		b.t.Fatalf("jmstest: no message came to queue %q: %v%s", from, err, b.state())
	}
	return m
}

// Restart stops the broker and starts it on the same data. It returns once the
// consumers that were open have reconnected.
func (b *Broker) Restart() {
	b.t.Helper()
	before := b.consumers()
	b.dial.Store(nil)
	b.check(b.running.Close())
	b.start()
	// One that was closed meanwhile never comes back.
	const reconnectWithin = 2 * time.Second
	poll(reconnectWithin, func() bool { return b.consumers() >= before })
}
