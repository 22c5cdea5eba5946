package integration

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func TestU1_OrdersOutlastAThreeSecondOutageOnDefaultSettings(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	back := time.Now().Add(3 * time.Second)
	var failures atomic.Int64
	r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		if time.Now().Before(back) {
			failures.Add(1)
			return errors.New("the database is down")
		}
		return forward(ctx, d)
	})
	r.send(orders, numbered(100)...)
	r.awaitDepth(orders, 0)
	equal(t, "invoices", sorted(r.drain(invoices)), numbered(100))
	// At once, and a second later. The third attempt is three seconds after the first.
	if n := failures.Load(); n == 0 || n > 200 {
		t.Fatalf("there were %d failures", n)
	}
}

func TestU4_ASlowHandlerKeepsItsMessageFarBeyondTheLease(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		entered, finish := make(chan int, 8), make(chan bool)
		r.handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 2}, func(ctx context.Context, d *mdb.Delivery) error {
			entered <- d.Message.DeliveryCount()
			<-finish
			return forward(ctx, d)
		})
		r.send(orders, "slow")
		await(r, entered, "the handler")
		_, rival := r.consumer(jms.AutoAcknowledge, orders)
		_, err := rival.ReceiveTimeout(r.ctx, 2*wire.Lease)
		close(finish)
		fails(r, err, jms.ErrNoMessage)
		r.awaitDepth(orders, 0)
		equal(r, "further calls", len(entered), 0)
		equal(r, "invoices", r.drain(invoices), []string{"slow"})
	})
}

func TestU5_AnIdleWorkerTakesOverAnothersPrefetch(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		slow := numbered(8)
		r.inBulk(func(p *jms.Producer) {
			for range 200 {
				r.sendWith(p, orders, "quick")
			}
			r.sendWith(p, orders, slow...)
		})
		stuck, finish := make(chan bool, len(slow)), make(chan bool)
		defer close(finish)
		_, first := r.consumer(jms.AutoAcknowledge, orders)
		r.listen(first, func(_ context.Context, m *jms.Message) error {
			if textOf(m) != "quick" {
				stuck <- true
				<-finish
			}
			return nil
		})
		await(r, stuck, "the first worker")
		eventually(r, "it has prefetched", func() bool { return r.info(orders).InFlight > 1 })
		_, second := r.consumer(jms.AutoAcknowledge, orders)
		for _, text := range slow[1:] {
			m := must(second.Receive(r.ctx))(r)
			equal(r, "the count of "+text, m.DeliveryCount(), 1)
		}
	})
}

func TestU6_MessagesThatWaitOutADelayHoldNothingUp(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.fill(orders, numbered(2000))
	r.handle(mdb.ActivationSpec{Destination: orders, RedeliveryDelay: time.Hour}, func(ctx context.Context, d *mdb.Delivery) error {
		if textOf(d.Message) != "new" {
			return errPoison
		}
		return forward(ctx, d)
	})
	eventually(t, "all wait", func() bool { return r.info(orders).Delayed == 2000 })
	r.restart()
	r.send(orders, "new")
	_, consumer := r.consumer(jms.AutoAcknowledge, invoices)
	r.expect(consumer, 1, "new")
	equal(t, "still waiting", r.info(orders).Delayed, 2000)
}

func TestU7_LoweringTheLimitMovesAWaitingMessage(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, "poison", "fresh")
	session, consumer := r.consumer(jms.Transacted, orders)
	r.failTimes(session, consumer, "poison", 1, 4)
	ok(t, session.Close())
	r.config.MaxDeliveryNum = 2
	r.restart()
	equal(t, "deliveries", r.awaitDead(1)[0].Deliveries, 4)
	equal(t, "what is left", r.drain(orders), []string{"fresh"})
}

func TestU10_ShutdownWaitsForRunningHandlersAndReturnsTheRestUncounted(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		texts := numbered(300)
		r.fill(orders, texts)
		entered, finish := make(chan bool, len(texts)), make(chan bool)
		container := &mdb.Container{Factory: r.factory()}
		container.HandleFunc(mdb.ActivationSpec{Destination: orders, MaxSessions: 4}, func(ctx context.Context, d *mdb.Delivery) error {
			if textOf(d.Message) >= texts[100] {
				entered <- true
				<-finish
			}
			return forward(ctx, d)
		})
		ctx, shutDown := context.WithCancel(r.ctx)
		ended := background(func() error { return container.Run(ctx) })
		for range 4 {
			await(r, entered, "four handlers")
		}
		shutDown()
		before := r.info(invoices).Depth
		equal(r, "Run has returned", len(ended), 0)
		close(finish)
		ok(r, await(r, ended, "Run"))

		done := r.drain(invoices)
		equal(r, "completed", len(done), before+4)
		_, consumer := r.consumer(jms.DupsOKAcknowledge, orders)
		for len(done) < len(texts) {
			m := r.receive(consumer)
			equal(r, "the count", m.DeliveryCount(), 1)
			done = append(done, textOf(m))
		}
		equal(r, "all", sorted(done), texts)
	})
}

func TestADrainGivesUpOnAHandlerThatNeverReturns(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, "stuck")
	entered, finish := make(chan error), make(chan bool)
	defer close(finish)
	container := &mdb.Container{Factory: r.factory(), DrainTimeout: time.Millisecond}
	container.HandleFunc(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		entered <- forward(ctx, d)
		<-finish
		return nil
	})
	ctx, shutDown := context.WithCancel(r.ctx)
	ended := background(func() error { return container.Run(ctx) })
	ok(t, await(t, entered, "the handler"))
	shutDown()
	fails(t, await(t, ended, "Run"), context.DeadlineExceeded, "DrainTimeout")
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	r.expect(consumer, 2, "stuck")
	equal(t, "invoices", r.drain(invoices), nil)
}

func TestATimeoutFailsTheDeliveryAndDropsItsSends(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, "order")
	retried, lateSend := make(chan bool), make(chan error, 1)
	spec := mdb.ActivationSpec{Destination: orders, Timeout: 500 * time.Millisecond, RedeliveryDelay: -1}
	r.handle(spec, func(ctx context.Context, d *mdb.Delivery) error {
		err := forward(r.ctx, d)
		switch d.Message.DeliveryCount() {
		case 1:
			<-ctx.Done()
			return ctx.Err()
		case 2: // ignores its context, and wakes during the next delivery
			<-retried
			lateSend <- forward(r.ctx, d)
		default:
			close(retried)
		}
		return err
	})
	fails(t, await(t, lateSend, "the late send"), jms.ErrIllegalState)
	r.awaitDepth(orders, 0)
	equal(t, "invoices", r.drain(invoices), []string{"order"})
}

func TestTheRedeliveryDelayDoublesUpToItsMaximum(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{MaxDeliveryNum: 40})
	r.send(orders, "poison")
	calls := make(chan time.Time, 40)
	// Without the maximum, forty deliveries would take for ever.
	spec := mdb.ActivationSpec{Destination: orders, RedeliveryDelay: 10 * time.Millisecond, MaxRedeliveryDelay: 40 * time.Millisecond}
	r.handle(spec, func(context.Context, *mdb.Delivery) error {
		calls <- time.Now()
		return errPoison
	})
	r.awaitDead(1)
	previous := <-calls
	for _, least := range []time.Duration{10, 20, 40, 40} {
		next := <-calls
		if waited := next.Sub(previous); waited < least*time.Millisecond {
			t.Fatalf("it came back after %v, want %d ms", waited, least)
		}
		previous = next
	}
}

func TestAContainerWaitsForItsBroker(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, "order")
	r.stop()
	waiting := make(chan error, 8)
	container := &mdb.Container{Factory: r.factory()}
	container.Factory.OnException = func(err error) { waiting <- err }
	container.HandleFunc(mdb.ActivationSpec{Destination: orders}, forward)
	r.run(container.Run)
	fails(t, await(t, waiting, "the report"), jms.ErrUnavailable)
	r.start()
	r.awaitDepth(orders, 0)
}

func TestAWrongSpecFailsRunAndNamesItself(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{NoAutoCreate: true})
	for mention, c := range map[string]struct {
		spec mdb.ActivationSpec
		kind error
	}{
		"Destination":    {mdb.ActivationSpec{}, jms.ErrInvalidArgument},
		"MaxSessions":    {mdb.ActivationSpec{Destination: orders, MaxSessions: -1}, jms.ErrInvalidArgument},
		"Timeout":        {mdb.ActivationSpec{Destination: orders, Timeout: -1}, jms.ErrInvalidArgument},
		"Durable":        {mdb.ActivationSpec{Destination: orders, Durable: true}, jms.ErrInvalidArgument},
		"position":       {mdb.ActivationSpec{Destination: orders, Selector: "a ="}, jms.ErrInvalidSelector},
		"does not exist": {mdb.ActivationSpec{Destination: orders}, jms.ErrInvalidDestination},
	} {
		container := &mdb.Container{Factory: r.factory()}
		c.spec.Name = "billing"
		container.HandleFunc(c.spec, forward)
		fails(t, container.Run(r.ctx), c.kind, "billing", mention)
	}
}
