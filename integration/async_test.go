package integration

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

func TestJ16_TheAsynchronousWindowIsBoundedAndOutlastsARestart(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	session := r.session(jms.AutoAcknowledge)
	r.kill()
	outcomes := make(chan error, 1024)
	send := func(ctx context.Context, text string) error {
		return session.CreateProducer().SendAsync(ctx, orders, r.text(text), func(_ jms.Receipt, err error) { outcomes <- err })
	}
	for _, text := range numbered(1024) {
		ok(t, send(r.ctx, text))
	}
	brief, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
	defer cancel()
	fails(t, send(brief, "one too many"), jms.ErrUnavailable)
	r.start()
	for range 1024 {
		ok(t, await(t, outcomes, "a callback"))
	}
	equal(t, "the queue", r.drain(orders), numbered(1024))

	r.kill()
	ok(t, send(r.ctx, "never stored"))
	ok(t, session.Close())
	equal(t, "callbacks by the end of Close", len(outcomes), 1)
	if <-outcomes == nil {
		t.Fatal("a send to a dead broker succeeded")
	}
}

func TestJ16_CloseAwaitsCallbacksThoughAListenerIsRunning(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	session, finish := r.busySession(jms.AutoAcknowledge)
	defer finish()
	var completed atomic.Int32
	for range 500 {
		ok(t, session.CreateProducer().SendAsync(r.ctx, orders, r.text("x"), func(jms.Receipt, error) { completed.Add(1) }))
	}
	ok(t, session.Close())
	equal(t, "callbacks", completed.Load(), 500)
}

func TestACallbackMaySendThoughTheWindowIsFull(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	const count = 3000
	producer, followed := r.session(jms.AutoAcknowledge).CreateProducer(), make(chan error, count)
	for range count {
		ok(t, producer.SendAsync(r.ctx, orders, r.text("x"), func(jms.Receipt, error) {
			followed <- producer.SendAsync(r.ctx, invoices, new(jms.Message), nil)
		}))
	}
	for range count {
		ok(t, await(t, followed, "a callback"))
	}
	r.awaitDepth(invoices, count)
}

func TestACallbackThatMisbehavesDoesNotWedgeItsSession(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	session := r.session(jms.Transacted)
	var nested error
	for _, misdeed := range []func(){runtime.Goexit, func() { panic("oops") }, func() { nested = session.Commit(r.ctx) }} {
		ok(t, session.CreateProducer().SendAsync(r.ctx, orders, r.text("x"), func(jms.Receipt, error) { misdeed() }))
	}
	ok(t, session.Commit(r.ctx))
	fails(t, nested, jms.ErrIllegalState, "callback")
	equal(t, "depth", r.info(orders).Depth, 3)
}

func TestACommitThatACloseOvertakesDoesNotClaimSuccess(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	session := r.session(jms.Transacted)
	var committed <-chan error
	closed := make(chan error)
	ok(t, session.CreateProducer().SendAsync(r.ctx, orders, r.text("x"), func(jms.Receipt, error) {
		committed = background(func() error { return session.Commit(r.ctx) })
		_ = errorOf(session.CreateBrowser(r.ctx, orders)) // a round trip, in which the commit begins to wait
		closed <- session.Close()
	}))
	ok(t, await(t, closed, "the close"))
	if await(t, committed, "the commit") == nil {
		t.Fatal("the commit of a transaction that was dropped succeeded")
	}
}
