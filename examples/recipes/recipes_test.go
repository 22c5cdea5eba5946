package recipes

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/jmstest"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/mdbotel"
)

const orders, invoices, quotes, reminders, payments jms.Queue = "orders", "invoices", "quotes", "reminders", "payments"

type Order struct {
	ID    string `json:"id"`
	Total int    `json:"total"`
}

// kitchen has what every recipe takes for granted.
type kitchen struct {
	*testing.T
	broker    *jmstest.Broker
	container *mdb.Container
	session   *jms.Session
}

func newKitchen(t *testing.T) (kitchen, *mdb.Container, context.Context) {
	broker, container := jmstest.Start(t), new(mdb.Container)
	return kitchen{t, broker, container, broker.Session(jms.AutoAcknowledge)}, container, t.Context()
}

func (k kitchen) check(err error) {
	k.Helper()
	if err != nil {
		k.Fatal(err)
	}
}

func (k kitchen) expect(m *jms.Message, want string) {
	k.Helper()
	if text, _ := m.Text(); text != want {
		k.Fatalf("got %q, want %q", text, want)
	}
}

func TestJSON(t *testing.T) {
	k, container, ctx := newKitchen(t)
	producer := k.session.CreateProducer()

	container.Handle(mdb.ActivationSpec{Destination: orders},
		mdb.JSON(func(ctx context.Context, d *mdb.Delivery, order Order) error {
			_, err := d.Producer.Send(ctx, invoices, jms.NewTextMessage(fmt.Sprint("pay ", order.Total)))
			return err
		}))
	send := func() error {
		message, err := jms.NewJSONMessage(Order{ID: "A-1", Total: 21})
		if err != nil {
			return err
		}
		message.IdempotencyKey = "A-1" // a repeat within an hour makes no second order
		_, err = producer.Send(ctx, orders, message)
		return err
	}

	k.broker.Run(container)
	k.check(errors.Join(send(), send()))
	k.broker.WaitIdle()
	k.broker.Send(invoices, jms.NewTextMessage("the end"))
	k.expect(k.broker.Receive(invoices), "pay 21")
	k.expect(k.broker.Receive(invoices), "the end")
}

var errThrottled, errClosedForTheNight, errNoSuchCard = errors.New("throttled"), errors.New("closed"), errors.New("no such card")

func TestRetries(t *testing.T) {
	k, container, _ := newKitchen(t)
	outcomes := []error{errors.New("down"), errThrottled, errClosedForTheNight, errNoSuchCard}
	charge := func(_ context.Context, m *jms.Message) error { return outcomes[m.DeliveryCount()-1] }

	spec := mdb.ActivationSpec{Destination: payments, RedeliveryDelay: 5 * time.Second, MaxRedeliveryDelay: time.Hour}
	container.HandleFunc(spec, func(ctx context.Context, d *mdb.Delivery) error {
		err := charge(ctx, d.Message)
		switch {
		case errors.Is(err, errThrottled):
			return mdb.RetryAfter(err, 30*time.Second) // a failure, with a delay of your own
		case errors.Is(err, errClosedForTheNight):
			return mdb.Snooze(time.Hour) // no failure, so it can repeat for ever
		case errors.Is(err, errNoSuchCard):
			return mdb.Reject(err) // straight to the dead message queue
		}
		return err // any other error waits 5 s, then 10 s, then 20 s
	})

	k.broker.Run(container)
	k.broker.Send(payments, jms.NewTextMessage("A-1"))
	if dead := k.broker.WaitDead(dmq.Filter{}); dead.Cause != dmq.Rejected || dead.Deliveries != len(outcomes) {
		t.Errorf("it died as %s, after %d deliveries", dead.Cause, dead.Deliveries)
	}
}

func TestRequestAndReply(t *testing.T) {
	k, container, ctx := newKitchen(t)
	session := k.session

	container.HandleFunc(mdb.ActivationSpec{Destination: quotes}, func(ctx context.Context, d *mdb.Delivery) error {
		return d.Reply(ctx, jms.NewTextMessage("7 euros"))
	})

	k.broker.Run(container)

	requestor, err := session.CreateRequestor(ctx) // once, for all goroutines
	k.check(err)

	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	reply, err := requestor.Request(ctx, quotes, jms.NewTextMessage("teapot"))

	k.check(err)
	k.expect(reply, "7 euros")
}

func TestReminders(t *testing.T) {
	k, container, ctx := newKitchen(t)
	producer := k.session.CreateProducer()

	receipt, err := producer.WithDeliveryDelay(24*time.Hour).Send(ctx, reminders, jms.NewTextMessage("please pay"))
	k.check(err)

	container.HandleFunc(mdb.ActivationSpec{Destination: payments}, func(ctx context.Context, d *mdb.Delivery) error {
		err := d.Producer.Cancel(ctx, reminders, receipt.MessageID)
		if errors.Is(err, jms.ErrNoMessage) {
			return nil // too late: the reminder has gone out
		}
		return err
	})

	err = producer.Schedule(ctx, "daily-reminder", "CRON_TZ=Asia/Tokyo 0 9 * * *", reminders, jms.NewTextMessage("good morning"))

	k.check(err)
	k.broker.Run(container)
	k.broker.Send(payments, jms.NewTextMessage("paid"))
	k.broker.WaitIdle()
	k.broker.Advance(25 * time.Hour)
	k.expect(k.broker.Receive(reminders), "good morning")
}

func TestBatches(t *testing.T) {
	k, container, _ := newKitchen(t)
	index := func(_ context.Context, m *jms.Message) error {
		if text, _ := m.Text(); text == "bad" {
			return mdb.Reject(errors.New("unreadable"))
		}
		return nil
	}

	batch := mdb.BatchSpec{Size: 100, Wait: 50 * time.Millisecond}
	container.HandleBatch(mdb.ActivationSpec{Destination: orders}, batch, func(ctx context.Context, b *mdb.Batch) error {
		for i, d := range b.Deliveries {
			b.Fail(i, index(ctx, d.Message)) // nil is no failure
		}
		return nil
	})

	for _, text := range []string{"good", "bad", "good"} {
		k.broker.Send(orders, jms.NewTextMessage(text))
	}
	k.broker.Run(container)
	k.expect(k.broker.WaitDead(dmq.Filter{}).Message, "bad")
}

func TestTracing(t *testing.T) {
	k, container, ctx := newKitchen(t)
	spans, producer := tracetest.NewSpanRecorder(), k.session.CreateProducer()
	tracerProvider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	container.Use(mdbotel.Middleware(tracerProvider))

	ctx, span := tracerProvider.Tracer("shop").Start(ctx, "checkout")
	defer span.End()
	_, err := producer.Send(ctx, orders, jms.NewTextMessage("teapot"))

	k.check(err)
	container.HandleFunc(mdb.ActivationSpec{Destination: orders}, func(context.Context, *mdb.Delivery) error { return nil })
	k.broker.Run(container)
	k.broker.WaitIdle()
	if ended := spans.Ended(); len(ended) != 1 || ended[0].Parent().SpanID() != span.SpanContext().SpanID() {
		t.Errorf("the handler's spans are %v", ended)
	}
}

func TestAReminderComesAfterADay(t *testing.T) {
	broker := jmstest.Start(t) // a real broker, which ends with the test
	container := new(mdb.Container)
	container.HandleFunc(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		_, err := d.Producer.WithDeliveryDelay(24*time.Hour).Send(ctx, reminders, d.Message)
		return err
	})
	broker.Run(container)

	broker.Send(orders, jms.NewTextMessage("teapot"))
	broker.WaitIdle()
	broker.Restart()
	broker.Advance(24 * time.Hour)
	if text, _ := broker.Receive(reminders).Text(); text != "teapot" {
		t.Errorf("the reminder says %q", text)
	}
}
