package integration

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const ordersWaitingForRoom = `postbag_queue_waiting_for_room{queue="orders"}`

// withSmallInvoices lets a single charged failure kill a message.
func withSmallInvoices(maxMessages int) adapter.Config {
	return adapter.Config{HTTP: anyPort, MaxDeliveryNum: 1, Queues: []adapter.QueueConfig{{Name: "orders"}, {Name: "invoices", MaxMessages: maxMessages}}}
}

func (r *rig) awaitMetric(series string, value float64) {
	r.Helper()
	eventually(r, fmt.Sprint(series, " is ", value), func() bool { return r.metric(series) == value })
}

func TestS6_AMessageWaitsUnchargedUntilAFullQueueHasRoom(t *testing.T) {
	r := parallelRig(t, overTCP, withSmallInvoices(2))
	texts := numbered(40)
	r.fill(orders, texts)
	var calls atomic.Int64
	r.handle(mdb.ActivationSpec{Destination: orders, RedeliveryDelay: time.Hour}, func(ctx context.Context, d *mdb.Delivery) error {
		calls.Add(1)
		return forward(ctx, d)
	})
	r.awaitMetric(ordersWaitingForRoom, 38)
	_, rival := r.consumer(jms.AutoAcknowledge, orders)
	fails(t, errorOf(rival.ReceiveTimeout(r.ctx, time.Second)), jms.ErrNoMessage)
	ok(t, rival.Close())
	equal(t, "calls while it is full", calls.Load(), 40)

	_, consumer := r.consumer(jms.AutoAcknowledge, invoices)
	r.expect(consumer, 1, texts...)
	equal(t, "calls in all", calls.Load(), 40+38)
	r.awaitMetric(ordersWaitingForRoom, 0)
}

func TestS6_AMessageWaitsUnchargedUntilAStoppedQueueIsStarted(t *testing.T) {
	t.Parallel()
	for name, serve := range map[string]func(*rig){
		"the handler returns the error": func(r *rig) { r.handle(mdb.ActivationSpec{Destination: orders}, forward) },
		"the handler keeps only its text": func(r *rig) {
			r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
				if err := forward(ctx, d); err != nil {
					return fmt.Errorf("forward: %s", err.Error())
				}
				return nil
			})
		},
		"the handler sends on another connection": func(r *rig) {
			producer := r.session(jms.AutoAcknowledge).CreateProducer()
			r.handle(mdb.ActivationSpec{Destination: orders, RedeliveryDelay: -1}, func(ctx context.Context, d *mdb.Delivery) error {
				return errorOf(producer.Send(ctx, invoices, d.Message))
			})
		},
		"a listener commits by itself": func(r *rig) {
			s, consumer := r.consumer(jms.Transacted, orders)
			r.listen(consumer, func(ctx context.Context, m *jms.Message) error {
				if _, err := s.CreateProducer().Send(ctx, invoices, m); err != nil {
					return err
				}
				return s.Commit(ctx)
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, withSmallInvoices(0))
			serve(r)
			// The first is refused as it is committed, and the second as it is sent.
			r.send(orders, "before")
			r.awaitDepth(invoices, 1)
			ok(t, r.command(&wire.StopQueue{Name: "invoices", Send: true, Stopped: true}))
			r.send(orders, "first", "second")
			r.awaitMetric(ordersWaitingForRoom, 2)
			ok(t, r.command(&wire.StopQueue{Name: "invoices", Send: true}))
			r.awaitDepth(orders, 0)
			equal(t, "invoices", sorted(r.drain(invoices)), []string{"before", "first", "second"})
		})
	}
}

func TestS6_AGroupWaitsForItsMessageAndOthersDoNot(t *testing.T) {
	r := parallelRig(t, overTCP, withSmallInvoices(1))
	r.send(invoices, "in the way")
	for _, m := range [][2]string{{"forward", "a"}, {"after", "a"}, {"other", "b"}} {
		r.post(r.producer(), orders, r.text(m[0], "JMSXGroupID", m[1]))
	}
	handled := make(chan string, 8)
	r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		handled <- textOf(d.Message)
		if textOf(d.Message) == "forward" {
			return forward(ctx, d)
		}
		return nil
	})
	next := func() string { return await(t, handled, "the handler") }
	equal(t, "while it is full", []string{next(), next()}, []string{"forward", "other"})
	r.awaitMetric(ordersWaitingForRoom, 1)
	ok(t, r.command(&wire.PurgeQueue{Name: "invoices"}))
	equal(t, "afterwards", []string{next(), next()}, []string{"forward", "after"})
}

func TestS6_AWaitEndsWithExpiryDeletionOrARestart(t *testing.T) {
	r := parallelRig(t, overTCP, withSmallInvoices(1))
	r.send(invoices, "in the way")
	r.handle(mdb.ActivationSpec{Destination: orders}, forward)
	r.send(orders, "lasting")
	r.sendWith(r.producer().WithTimeToLive(time.Second), orders, "brief")
	equal(t, "the cause", r.awaitDead(1)[0].Cause, dmq.Expired)
	r.restart()
	r.awaitMetric(ordersWaitingForRoom, 1)
	ok(t, r.command(&wire.DeleteQueue{Name: "invoices"}))
	r.awaitDepth(orders, 0)
	equal(t, "invoices", r.drain(invoices), []string{"lasting"})
}

func TestS6_AMessageWaitsForMemory(t *testing.T) {
	config := withSmallInvoices(0)
	config.NonPersistent, config.MaxMemory = true, 100<<10
	r := parallelRig(t, overTCP, config)
	large := strings.Repeat("x", 80<<10)
	r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		return errorOf(d.Producer.Send(ctx, invoices, r.text(large)))
	})
	r.send(orders, "a", "b, which takes the reserve", "c")
	r.awaitMetric(ordersWaitingForRoom, 1)
	_, consumer := r.consumer(jms.AutoAcknowledge, invoices)
	r.expect(consumer, 1, large, large, large)
}

func TestS6_AFullQueueOfAnotherBrokerIsNotCharged(t *testing.T) {
	r := parallelRig(t, overTCP, withSmallInvoices(0))
	other := newRig(t, overTCP, withSmallInvoices(1))
	other.send(invoices, "in the way")
	producer, refusals := other.producer(), make(chan error, 1)
	r.handle(mdb.ActivationSpec{Destination: orders, RedeliveryDelay: 10 * time.Millisecond}, func(ctx context.Context, d *mdb.Delivery) error {
		_, err := producer.Send(ctx, invoices, d.Message)
		if d.Message.DeliveryCount() == 3 {
			refusals <- err
		}
		return err
	})
	r.send(orders, "order")
	fails(t, await(t, refusals, "the third delivery"), jms.ErrFull)
	_, consumer := other.consumer(jms.AutoAcknowledge, invoices)
	other.expect(consumer, 1, "in the way", "order")
}

func TestS6_AMessageThatWasReceivedWithoutAListenerWaitsToo(t *testing.T) {
	t.Parallel()
	for mode, giveUp := range map[jms.SessionMode]func(*jms.Session, context.Context) error{
		jms.Transacted: (*jms.Session).Commit, jms.ClientAcknowledge: (*jms.Session).Recover,
	} {
		t.Run(fmt.Sprint(mode), func(t *testing.T) {
			r := parallelRig(t, overTCP, withSmallInvoices(1))
			r.send(invoices, "in the way")
			r.send(orders, "order")
			s, consumer := r.consumer(mode, orders)
			_, err := s.CreateProducer().Send(r.ctx, invoices, r.receive(consumer))
			fails(t, errors.Join(err, giveUp(s, r.ctx)), jms.ErrFull)
			r.expectNone(consumer)
			r.drain(invoices)
			r.expect(consumer, 2, "order")
		})
	}
}

func TestU13_ABacklogThatFillsTheMemoryCanStillBeForwarded(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{NonPersistent: true, MaxMemory: 100 << 10})
	large, sent := strings.Repeat("x", 10<<10), 0
	for errorOf(r.producer().WithDeliveryMode(jms.NonPersistent).Send(r.ctx, orders, jms.NewTextMessage(large))) == nil {
		sent++
	}
	r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		return errorOf(d.Producer.WithDeliveryMode(jms.NonPersistent).Send(ctx, invoices, jms.NewTextMessage(large+large)))
	})
	_, consumer := r.consumer(jms.AutoAcknowledge, invoices)
	r.expect(consumer, 1, slices.Repeat([]string{large + large}, sent)...)
}

func TestS6_AnAttemptThatHasSentOutsideItsTransactionIsCharged(t *testing.T) {
	r := parallelRig(t, overTCP, withSmallInvoices(1))
	producer := r.session(jms.AutoAcknowledge).CreateProducer()
	r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		return errors.Join(errorOf(producer.Send(ctx, invoices, d.Message)), errorOf(producer.Send(ctx, invoices, d.Message)))
	})
	r.send(orders, "order")
	equal(t, "the cause", r.awaitDead(1)[0].Cause, dmq.MaxDeliveries)
}

func TestS6_AQueueWhoseMessagesAllWaitForRoomInItGetsGoingAgain(t *testing.T) {
	r := parallelRig(t, overTCP, withSmallInvoices(3))
	r.send(invoices, "split", "split", "split")
	r.handle(mdb.ActivationSpec{Destination: invoices}, func(_ context.Context, d *mdb.Delivery) error {
		if textOf(d.Message) == "split" {
			r.sendWith(d.Producer, invoices, "part", "part")
		}
		return nil
	})
	r.awaitDepth(invoices, 0)
	r.awaitDead(1)
}

func TestS6_ASendThatCanNeverFitIsCharged(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{
		MaxDeliveryNum: 2, Queues: []adapter.QueueConfig{{Name: "invoices", MaxMessages: 2, MaxBytes: 100}},
	})
	r.handle(mdb.ActivationSpec{Destination: orders, RedeliveryDelay: -1}, func(ctx context.Context, d *mdb.Delivery) error {
		switch textOf(d.Message) {
		case "max_messages":
			r.sendWith(d.Producer, invoices, "one", "two", "three")
		case "max_bytes":
			r.sendWith(d.Producer, invoices, strings.Repeat("x", 101))
		}
		return nil
	})
	r.send(orders, "max_messages", "max_bytes")
	for _, entry := range r.awaitDead(2) {
		if entry.Cause != dmq.MaxDeliveries || !strings.Contains(entry.Detail, textOf(entry.Message)) {
			t.Errorf("%s died of %s: %s", textOf(entry.Message), entry.Cause, entry.Detail)
		}
	}
}

func TestARefusedCommitCreatesNoQueue(t *testing.T) {
	r := parallelRig(t, overTCP, withSmallInvoices(1))
	r.send(invoices, "in the way")
	s := r.session(jms.Transacted)
	r.sendWith(s.CreateProducer(), jms.Queue("new"), "one", "two")
	r.sendWith(s.CreateProducer(), invoices, "refused")
	fails(t, s.Commit(r.ctx), jms.ErrFull)
	equal(t, "the queues", r.namesSeenBy(root), []string{"DMQ", "invoices", "orders"})

	r.sendWith(s.CreateProducer(), jms.Queue("new"), "one", "two")
	ok(t, s.Commit(r.ctx))
	equal(t, "the new queue", r.drain("new"), []string{"one", "two"})
}
