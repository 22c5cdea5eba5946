package mdb_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

// once has a message die at its first charge, so that the DMQ shows who was charged.
var once = adapter.Config{MaxDeliveryNum: 1}

// runBatches sends the texts, and runs a handler whose first batch has them all. Each call is noted, and invoices every message.
func (r *rig) runBatches(spec mdb.ActivationSpec, texts []string, handler func(context.Context, *mdb.Batch) error) {
	r.send(texts...)
	r.container.HandleBatch(spec, mdb.BatchSpec{Size: len(texts), Wait: 300 * time.Millisecond}, func(ctx context.Context, b *mdb.Batch) error {
		r.note(strings.Join(textsOf(b), " "))
		for _, d := range b.Deliveries {
			if err := invoice(ctx, d); err != nil {
				return err
			}
		}
		return handler(ctx, b)
	})
	r.Run(r.container)
}

func textsOf(b *mdb.Batch) (texts []string) {
	for _, d := range b.Deliveries {
		texts = append(texts, textOf(d.Message))
	}
	return texts
}

func numbered(count int) (texts []string) {
	for i := range count {
		texts = append(texts, strconv.Itoa(i))
	}
	return texts
}

func succeed(context.Context, *mdb.Batch) error { return nil }

func TestH2_BatchesFillToTheirSize(t *testing.T) {
	r := newRig(t, adapter.Config{})
	r.send(numbered(10_000)...)
	r.container.HandleBatch(hourly, mdb.BatchSpec{Size: 5000, Wait: time.Hour}, func(_ context.Context, b *mdb.Batch) error {
		r.note(fmt.Sprint(len(b.Deliveries), " from ", textOf(b.Deliveries[0].Message)))
		return nil
	})
	r.Run(r.container)
	r.expect("5000 from 0", "5000 from 5000")
}

func TestH2_FailChargesOnlyItsMessageAndDropsItsSends(t *testing.T) {
	r := newRig(t, once)
	r.runBatches(hourly, []string{"good", "bad", "rejected", "snoozed", "fine"}, func(_ context.Context, b *mdb.Batch) error {
		slices.Reverse(b.Deliveries)
		for i, d := range b.Deliveries {
			verdicts := map[string]error{"bad": errors.New("declined"), "rejected": mdb.Reject(errors.New("never")), "snoozed": mdb.Snooze(time.Hour)}
			if !d.Message.Redelivered() {
				b.Fail(i, verdicts[textOf(d.Message)])
			}
		}
		return nil
	})
	r.expect("good bad rejected snoozed fine")
	equal(t, "the invoices", r.drain(invoices), []string{"good", "fine"})
	equal(t, "the dead", slices.Sorted(slices.Values(r.dead())), []string{"bad max_deliveries 1 declined", "rejected rejected 1 never"})
	equal(t, "the failures in the log", r.logged("a handler failed"), 2)
	r.Advance(time.Hour)
	equal(t, "the later invoices", r.drain(invoices), []string{"snoozed"})
}

func TestH2_SmallerBatchesFindTheMessageAtFault(t *testing.T) {
	timed := hourly
	timed.Timeout = 500 * time.Millisecond
	for detail, fail := range map[string]func(context.Context, *mdb.Batch) error{
		"no such customer":          func(context.Context, *mdb.Batch) error { return errors.New("no such customer") },
		"panic: bug":                func(context.Context, *mdb.Batch) error { panic("bug") },
		"context deadline exceeded": func(ctx context.Context, _ *mdb.Batch) error { <-ctx.Done(); return ctx.Err() },
		"invalid argument: Batch.Fail was given the index 9 in a batch of 1, for: lost": func(_ context.Context, b *mdb.Batch) error {
			b.Fail(9, errors.New("lost"))
			return nil
		},
	} {
		t.Run(detail[:5], func(t *testing.T) {
			r := newRig(t, once)
			r.runBatches(timed, numbered(4), func(ctx context.Context, b *mdb.Batch) error {
				if slices.Contains(textsOf(b), "2") {
					return fail(ctx, b)
				}
				return nil
			})
			r.expect("0 1 2 3", "0 1", "2 3", "2", "3")
			equal(t, "the invoices", r.drain(invoices), []string{"0", "1", "3"})
			equal(t, "the dead", r.dead(), []string{"2 max_deliveries 1 " + detail})
		})
	}
}

func TestH2_AfterAnErrorTheUnnamedMessagesRunAgain(t *testing.T) {
	r := newRig(t, once)
	r.runBatches(hourly, numbered(3), func(_ context.Context, b *mdb.Batch) error {
		if at := slices.Index(textsOf(b), "1"); at >= 0 {
			b.Fail(at, errors.New("declined"))
			return errors.New("stopped early")
		}
		return nil
	})
	r.expect("0 1 2", "0 2")
	equal(t, "the invoices", r.drain(invoices), []string{"0", "2"})
	equal(t, "the dead", r.dead(), []string{"1 max_deliveries 1 declined"})
}

func TestH2_ABatchThatFailsForAllIsBoundedAndWaitsAsUsual(t *testing.T) {
	r := newRig(t, adapter.Config{MaxDeliveryNum: 2})
	r.runBatches(hourly, numbered(32), func(context.Context, *mdb.Batch) error { return errors.New("down") })
	equal(t, "the calls", len(r.noted()), 63)
	equal(t, "the dead", r.dead(), nil)
	r.Advance(time.Hour)
	equal(t, "the dead", len(r.dead()), 32)
}

func TestH2_ASnoozeAppliesToTheWholeBatch(t *testing.T) {
	r := newRig(t, once)
	r.runBatches(hourly, numbered(3), func(context.Context, *mdb.Batch) error { return mdb.Snooze(time.Minute) })
	r.expect("0 1 2")
	r.Advance(time.Minute)
	r.expect("0 1 2")
	equal(t, "the invoices and the dead", append(r.drain(invoices), r.dead()...), nil)
}

func TestH2_LaterMessagesOfAFailedOnesGroupReturnUncharged(t *testing.T) {
	for _, named := range []bool{true, false} {
		t.Run(fmt.Sprint("named ", named), func(t *testing.T) {
			r := newRig(t, adapter.Config{MaxDeliveryNum: 2})
			r.runBatches(hourly, []string{"a:1", "a:2", "b:1", "a:3", "b:2", "a:4"}, func(_ context.Context, b *mdb.Batch) error {
				at := slices.Index(textsOf(b), "a:2")
				if at >= 0 && !named {
					return errors.New("declined")
				}
				if at >= 0 {
					b.Fail(at, errors.New("declined"))
				}
				return nil
			})
			r.send("a:5")
			equal(t, "the invoices", r.drain(invoices), []string{"a:1", "b:1", "b:2"})
			r.Advance(time.Hour)
			equal(t, "the later invoices", r.drain(invoices), []string{"a:3", "a:4", "a:5"})
			equal(t, "the dead", r.dead(), []string{"a:2 max_deliveries 2 declined"})
		})
	}
}

func TestH2_AFailedDeliverysCancelsAreDropped(t *testing.T) {
	r := newRig(t, once)
	const reminders = jms.Queue("reminders")
	ids := map[string]string{}
	for _, text := range []string{"good", "bad"} {
		ids[text] = r.Send(reminders, jms.NewTextMessage(text)).MessageID
	}
	r.runBatches(hourly, []string{"good", "bad"}, func(ctx context.Context, b *mdb.Batch) error {
		own, err := b.Deliveries[0].Producer.Send(ctx, reminders, jms.NewTextMessage("sent by good"))
		for i, d := range b.Deliveries {
			err = errors.Join(err, d.Producer.Cancel(ctx, reminders, ids[textOf(d.Message)]))
			if textOf(d.Message) == "bad" {
				err = errors.Join(err, d.Producer.Cancel(ctx, reminders, own.MessageID))
				b.Fail(i, errors.New("declined"))
			}
		}
		return err
	})
	equal(t, "the reminders", r.drain(reminders), []string{"bad", "sent by good"})
	equal(t, "the invoices", r.drain(invoices), []string{"good"})
}

func TestH2_AFailedDeliverysCancelDoesNotStandInForAnothers(t *testing.T) {
	r := newRig(t, once)
	const reminders = jms.Queue("reminders")
	id := r.Send(reminders, jms.NewTextMessage("pay")).MessageID
	r.runBatches(hourly, []string{"bad", "good"}, func(ctx context.Context, b *mdb.Batch) error {
		for i, d := range b.Deliveries {
			if err := d.Producer.Cancel(ctx, reminders, id); err != nil && !errors.Is(err, jms.ErrNoMessage) {
				return err
			}
			if textOf(d.Message) == "bad" {
				b.Fail(i, errors.New("declined"))
			}
		}
		return nil
	})
	r.WaitIdle()
	equal(t, "the reminders", r.queue(reminders).Depth, 0)
}

func TestH2_S6_OnlyTheMessagesWhoseSendsDoNotFitWaitForRoom(t *testing.T) {
	r := newRig(t, adapter.Config{MaxDeliveryNum: 1, Queues: []adapter.QueueConfig{{Name: "invoices", MaxMessages: 3, MaxBytes: 50}}})
	huge := strings.Repeat("x", 51)
	r.runBatches(hourly, []string{"0", huge, "1", "2", "3", "4"}, succeed)
	equal(t, "the calls", len(r.noted()), 1)
	equal(t, "the messages that wait for room", r.queue(orders).WaitingForRoom, 2)
	for _, want := range numbered(5) {
		equal(t, "the invoice", textOf(r.Receive(invoices)), want)
	}
	equal(t, "the dead", len(r.dead()), 1)
	equal(t, "the dead message", textOf(r.WaitDead(dmq.Filter{}).Message), huge)
}

func TestH2_ABatchPastTheLimitsOfATransactionChargesNobody(t *testing.T) {
	r := newRig(t, once)
	r.runBatches(hourly, numbered(2), func(ctx context.Context, b *mdb.Batch) error {
		for i, d := range b.Deliveries {
			var err error
			// Only the first call has to reach the limit.
			for sends := 0; sends < 60_000 && err == nil && len(b.Deliveries) > 1; sends++ {
				err = invoice(ctx, d)
			}
			b.Fail(i, err)
		}
		return nil
	})
	r.expect("0 1", "0", "1")
	equal(t, "the invoices", r.drain(invoices), numbered(2))
}

func TestH2_U10_AHalfFilledBatchReturnsUncounted(t *testing.T) {
	r := newRig(t, once)
	r.send(numbered(2)...)
	r.container.HandleBatch(hourly, mdb.BatchSpec{Size: 3, Wait: time.Hour}, succeed)
	ctx, stop := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() { ended <- r.container.Run(ctx) }()
	r.await("the batch has two", func() bool { return r.queue(orders).InFlight == 2 })
	stop()
	ok(t, <-ended)
	for _, want := range numbered(2) {
		m := r.Receive(orders)
		equal(t, "the message", []any{textOf(m), m.DeliveryCount()}, []any{want, 1})
	}
}

func TestH2_D3_AMessageThatExpiresWhileItsBatchFillsIsLeftOut(t *testing.T) {
	r := newRig(t, once)
	r.container.HandleBatch(hourly, mdb.BatchSpec{Size: 3, Wait: time.Second}, func(_ context.Context, b *mdb.Batch) error {
		r.note(strings.Join(textsOf(b), " "))
		return nil
	})
	r.Run(r.container)
	_, err := r.session.CreateProducer().WithTimeToLive(500*time.Millisecond).Send(t.Context(), orders, jms.NewTextMessage("brief"))
	ok(t, err)
	r.send("lasting")
	r.expect("lasting")
	equal(t, "the dead", r.dead(), []string{"brief expired 0"})
}

func TestH2_ASerialQueuesMessageDoesNotWaitForOthers(t *testing.T) {
	r := newRig(t, adapter.Config{Queues: []adapter.QueueConfig{{Name: "orders", Mode: adapter.Serial}}})
	r.send(numbered(3)...)
	r.container.HandleBatch(hourly, mdb.BatchSpec{Size: 3, Wait: time.Hour}, func(_ context.Context, b *mdb.Batch) error {
		r.note(strings.Join(textsOf(b), " "))
		return nil
	})
	r.Run(r.container)
	r.expect("0", "1", "2")
}

func TestH2_AMessageThatUsesUpTheTimeoutIsChargedAlone(t *testing.T) {
	r := newRig(t, once)
	timed := hourly
	timed.Timeout = 500 * time.Millisecond
	r.runBatches(timed, numbered(4), func(ctx context.Context, b *mdb.Batch) error {
		for i, d := range b.Deliveries {
			if textOf(d.Message) == "1" {
				<-ctx.Done()
			}
			b.Fail(i, ctx.Err())
		}
		return nil
	})
	equal(t, "the dead", r.dead(), []string{"1 max_deliveries 1 context deadline exceeded"})
	equal(t, "the invoices", r.drain(invoices), []string{"0", "2", "3"})
}

func TestH2_TheFailureOfAReplacedDeliveryIsNotLost(t *testing.T) {
	r := newRig(t, once)
	r.runBatches(hourly, []string{"good", "bad"}, func(_ context.Context, b *mdb.Batch) error {
		if at := slices.Index(textsOf(b), "bad"); at >= 0 {
			b.Deliveries[at] = new(*b.Deliveries[at])
			b.Fail(at, errors.New("declined"))
		}
		return nil
	})
	equal(t, "the invoices", r.drain(invoices), []string{"good"})
	equal(t, "the dead", len(r.dead()), 1)
}
