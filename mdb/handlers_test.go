package mdb_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func TestH1_RetryAfterSetsTheDelayIsChargedAndHoldsUpItsGroup(t *testing.T) {
	r := newRig(t, adapter.Config{MaxDeliveryNum: 2})
	ids := map[string]bool{}
	r.container.HandleFunc(hourly, func(_ context.Context, d *mdb.Delivery) error {
		r.note(textOf(d.Message))
		if textOf(d.Message) != "a:1" {
			return nil
		}
		ids[d.Message.ID()] = true
		return fmt.Errorf("pay: %w", mdb.RetryAfter(errors.New("busy"), 5*time.Hour))
	})
	r.send("a:1", "a:2", "b:1")
	r.Run(r.container)
	r.expect("a:1", "b:1")
	r.Advance(4 * time.Hour)
	r.expect()
	r.Advance(time.Hour)
	r.expect("a:1", "a:2")
	equal(t, "the dead", r.dead(), []string{"a:1 max_deliveries 2 pay: busy"})
	equal(t, "the IDs", ids, map[string]bool{r.WaitDead(dmq.Filter{}).Message.ID(): true})
}

func TestH1_ASnoozeIsNotChargedAndLeavesTheDelaysAndTheLastErrorAlone(t *testing.T) {
	r := newRig(t, adapter.Config{MaxDeliveryNum: 3, Queues: []adapter.QueueConfig{{Name: "orders", TTL: 100 * time.Hour}}})
	r.container.HandleFunc(hourly, func(ctx context.Context, d *mdb.Delivery) error {
		r.note(textOf(d.Message))
		switch count := d.Message.DeliveryCount(); {
		case count <= 5:
			return errors.Join(invoice(ctx, d), mdb.Snooze(time.Minute))
		case count <= 7:
			return errors.New("declined")
		}
		return mdb.Snooze(1000 * time.Hour)
	})
	r.send("a:1", "a:2")
	r.Run(r.container)
	r.expect("a:1")
	for range 5 {
		equal(t, "the failures in the log", r.logged("a handler failed"), 0)
		r.Advance(time.Minute)
		r.expect("a:1")
	}
	r.Advance(time.Hour)
	r.expect("a:1")
	r.Advance(time.Hour)
	r.expect()
	r.Advance(time.Hour)
	r.expect("a:1")
	equal(t, "the invoices", r.drain(invoices), nil)
	r.Advance(100 * time.Hour)
	equal(t, "the dead", r.dead(), []string{"a:1 expired 8 declined", "a:2 expired 0"})
}

func TestNonsenseIsAnInvalidArgument(t *testing.T) {
	t.Parallel()
	reason := errors.New("busy")
	fails(t, mdb.Snooze(-1), jms.ErrInvalidArgument, "negative")
	fails(t, mdb.RetryAfter(reason, -1), jms.ErrInvalidArgument, "busy")
	fails(t, mdb.RetryAfter(reason, 1), reason, "busy")
	batch := func(context.Context, *mdb.Batch) error { return nil }
	for mention, register := range map[string]func(*mdb.Container){
		"Size -1":        func(c *mdb.Container) { c.HandleBatch(hourly, mdb.BatchSpec{Size: -1}, batch) },
		"Size 10001":     func(c *mdb.Container) { c.HandleBatch(hourly, mdb.BatchSpec{Size: 10_001}, batch) },
		"Wait":           func(c *mdb.Container) { c.HandleBatch(hourly, mdb.BatchSpec{Wait: -1}, batch) },
		"handler is nil": func(c *mdb.Container) { c.HandleBatch(hourly, mdb.BatchSpec{}, nil) },
		"is nil":         func(c *mdb.Container) { c.Handle(hourly, mdb.JSON[int](nil)) },
		"nil":            func(c *mdb.Container) { c.HandleFunc(hourly, nil) },
		"middleware":     func(c *mdb.Container) { c.HandleFunc(hourly, invoice); c.Use(nil) },
		"returned nil": func(c *mdb.Container) {
			c.HandleFunc(hourly, invoice)
			c.Use(func(mdb.Handler) mdb.Handler { return nil })
		},
	} {
		// Run must fail before it connects, so its context may have ended.
		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		container := &mdb.Container{Factory: &jms.ConnectionFactory{URL: "not a URL"}}
		register(container)
		fails(t, container.Run(ctx), jms.ErrInvalidArgument, mention)
	}
}

func TestABodyThatIsNotJSONIsRejected(t *testing.T) {
	r := newRig(t, adapter.Config{})
	r.container.Handle(hourly, mdb.JSON(func(_ context.Context, _ *mdb.Delivery, counts []int) error {
		r.note(fmt.Sprint(counts))
		return nil
	}))
	r.send("[1, 2]", "teapot", "[3]")
	r.Run(r.container)
	r.expect("[1 2]", "[3]")
	equal(t, "the rejected", textOf(r.WaitDead(dmq.Filter{Cause: dmq.Rejected}).Message), "teapot")
}

func TestMiddlewareWrapsOnceInItsOrderAndLeavesBatchesOut(t *testing.T) {
	r := newRig(t, adapter.Config{})
	named := func(name string) func(mdb.Handler) mdb.Handler {
		return func(next mdb.Handler) mdb.Handler {
			return mdb.HandlerFunc(func(ctx context.Context, d *mdb.Delivery) error {
				r.note(name)
				return next.OnMessage(ctx, d)
			})
		}
	}
	r.container.Use(named("first"), named("second"))
	r.container.HandleFunc(hourly, invoice)
	r.container.HandleBatch(mdb.ActivationSpec{Destination: invoices}, mdb.BatchSpec{}, func(context.Context, *mdb.Batch) error {
		r.note("batch")
		return nil
	})
	r.container.Use(named("third"))

	ready := r.container.Ready()
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- r.container.Run(ctx) }()
	<-ready
	equal(t, "the consumers", []int{r.queue(orders).Consumers, r.queue(invoices).Consumers}, []int{1, 1})
	stop()
	ok(t, <-ended)

	r.Run(r.container)
	r.send("teapot")
	r.expect("first", "second", "third", "batch")
}

func TestReplyFollowsItsRequest(t *testing.T) {
	r := newRig(t, adapter.Config{MaxDeliveryNum: 1})
	reply := jms.NewTextMessage("12.50")
	r.container.HandleFunc(hourly, func(ctx context.Context, d *mdb.Delivery) error { return d.Reply(ctx, reply) })
	r.Run(r.container)

	id := r.Send(orders, &jms.Message{ReplyTo: invoices}).MessageID
	got := r.Receive(invoices)
	equal(t, "the first reply", []any{got.CorrelationID, got.DeliveryMode()}, []any{id, jms.Persistent})
	_, err := r.session.CreateProducer().WithDeliveryMode(jms.NonPersistent).Send(t.Context(), orders, &jms.Message{ReplyTo: invoices, CorrelationID: "mine"})
	ok(t, err)
	got = r.Receive(invoices)
	equal(t, "the second reply", []any{got.CorrelationID, got.DeliveryMode()}, []any{"mine", jms.NonPersistent})
	equal(t, "the handler's own message", reply.CorrelationID, "")

	id = r.Send(orders, jms.NewTextMessage("mute")).MessageID
	equal(t, "the dead", r.dead(), []string{"mute max_deliveries 1 invalid destination: reply to " + id + ": the request has no ReplyTo"})
}
