package integration

import (
	"context"
	"errors"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

// busySession returns a session whose listener runs until finish.
func (r *rig) busySession(mode jms.SessionMode) (_ *jms.Session, finish func()) {
	r.Helper()
	const work = jms.Queue("work")
	r.send(work, "long")
	session, consumer := r.consumer(mode, work)
	entered, release := make(chan bool, 1), make(chan bool)
	r.listen(consumer, func(context.Context, *jms.Message) error {
		entered <- true
		<-release
		return nil
	})
	await(r, entered, "the listener")
	return session, sync.OnceFunc(func() { close(release) })
}

func TestJ7_AListenerCanStillCommitOnceListensContextHasEnded(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, "order")
	session, consumer := r.consumer(jms.Transacted, orders)
	listening, shutDown := context.WithCancel(r.ctx)
	var err error
	ok(t, consumer.Listen(listening, func(ctx context.Context, m *jms.Message) error {
		shutDown()
		<-ctx.Done()
		err = errors.Join(errorOf(session.CreateProducer().Send(ctx, invoices, m)), session.Commit(ctx))
		return err
	}))
	ok(t, err)
	equal(t, "the queues", [][]string{r.drain(orders), r.drain(invoices)}, [][]string{nil, {"order"}})
}

func TestJ7_CloseEndsAListenThatAwaitsItsTurn(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	session, finish := r.busySession(jms.AutoAcknowledge)
	defer finish()
	r.send(orders, "waiting")
	consumer := must(session.CreateConsumer(r.ctx, orders))(t)
	ended := background(func() error { return consumer.Listen(r.ctx, func(context.Context, *jms.Message) error { return nil }) })
	eventually(t, "it has its message", func() bool { return r.info(orders).InFlight == 1 })
	ok(t, consumer.Close())
	ok(t, await(t, ended, "Listen"))
}

func TestJ7_CloseWakesASendThoughTheConnectionLivesOn(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	session := must(r.session(jms.AutoAcknowledge).CreateSession(r.ctx, jms.AutoAcknowledge))(t)
	r.drain(orders)
	r.proxy.LoseAnswers()
	sent := background(func() error { return r.trySend(session.CreateProducer(), orders) })
	r.awaitDepth(orders, 1)
	r.stop()
	ok(t, session.Close())
	fails(t, await(t, sent, "the send"), jms.ErrOutcomeUnknown)
}

func TestU1_AListenerWhoseCommitIsRefusedWaitsBeforeItTriesAgain(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{Queues: []adapter.QueueConfig{{Name: "invoices", MaxBytes: 1}}})
	r.send(orders, "too large")
	session, consumer := r.consumer(jms.Transacted, orders)
	calls := make(chan time.Time, 16)
	r.listen(consumer, func(ctx context.Context, m *jms.Message) error {
		calls <- time.Now()
		return errors.Join(errorOf(session.CreateProducer().Send(ctx, invoices, m)), session.Commit(ctx))
	})
	if first := await(t, calls, "a call"); await(t, calls, "another").Sub(first) < time.Second {
		t.Fatal("the message came back at once")
	}
}

func TestARejectionConcernsOneMessageOfATransaction(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, "good", "bad")
	_, consumer := r.consumer(jms.Transacted, orders)
	stop := r.listen(consumer, func(_ context.Context, m *jms.Message) error {
		if textOf(m) == "bad" {
			return mdb.Reject(errPoison)
		}
		return nil
	})
	r.awaitDepth(orders, 1)
	stop()
	equal(t, "the dead one", textOf(r.awaitDead(1)[0].Message), "bad")
}

func TestANilPointerAsAnErrorIsAFailureLikeAnyOther(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{MaxDeliveryNum: 1})
	r.send(orders, "order")
	r.handle(mdb.ActivationSpec{Destination: orders}, func(context.Context, *mdb.Delivery) error { return (*os.PathError)(nil) })
	r.awaitDead(1)
}

func TestD5_AnInterruptionChargesNothingToTheMessagesAroundIt(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{MaxDeliveryNum: 1})
	r.send(orders, "a", "b")
	r.send(invoices, "c", "d")
	manual, first := r.consumer(jms.ClientAcknowledge, orders)
	transacted, second := r.consumer(jms.Transacted, invoices)
	r.expect(first, 1, "a")
	r.expect(second, 1, "c")
	r.restart()

	// What was received again is all that is held, so it can be acknowledged.
	r.expect(first, 2, "a")
	r.expect(first, 1, "b")
	ok(t, manual.Acknowledge(r.ctx))
	equal(t, "depth", r.info(orders).Depth, 0)

	// A transaction has done its work twice, so it must start again.
	r.expect(second, 2, "c")
	r.expect(second, 1, "d")
	fails(t, transacted.Commit(r.ctx), jms.ErrRolledBack)
	r.expect(second, 3, "c")

	// The clean stop did not use up the crash that is free.
	r.proxy.Cut()
	r.expect(must(r.operator().CreateConsumer(r.ctx, invoices, jms.WithSelector("JMSXDeliveryCount = 4")))(t), 4, "c")
	r.awaitDead(0)
}

func TestD3_AReceiveWhoseAcknowledgementIsUnansweredEndsByTheExpiry(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.fill(orders, numbered(20))
	r.sendWith(r.producer().WithTimeToLive(2*time.Second), orders, "perishable")
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	r.expect(consumer, 1, numbered(20)...)
	r.proxy.SetTarget("")
	r.proxy.LoseRequests()
	// It may not have been prefetched, on a slow machine.
	if m, err := consumer.ReceiveTimeout(r.ctx, 100*time.Millisecond); err == nil && time.Since(m.Expiration()) > time.Second {
		t.Fatalf("it was handed over %v after its expiry", time.Since(m.Expiration()))
	}
}

// The broker recalls a message that is slow on its way, since the other listener is idle.
func TestIdleListenersDoNotPassALargeMessageBackAndForth(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{Queues: []adapter.QueueConfig{{Name: string(orders)}}})
	r.proxy.Throttle(20 << 20)
	sizes := make(chan int, 1)
	r.handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 2}, func(_ context.Context, d *mdb.Delivery) error {
		body, err := d.Message.Bytes()
		sizes <- len(body)
		return err
	})
	eventually(t, "both listen", func() bool { return r.info(orders).Consumers == 2 })
	r.post(r.producer(), orders, jms.NewBytesMessage(make([]byte, 6<<20)))
	equal(t, "the size", await(t, sizes, "the message"), 6<<20)
}
