package jms_test

import (
	"context"
	"fmt"
	"os"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// newSession returns one on a broker of its own, and what ends both.
func newSession(ctx context.Context) (session *jms.Session, end func()) {
	dir, err := os.MkdirTemp("", "postbag")
	check(err)
	broker, err := adapter.Start(ctx, adapter.Config{DataDir: dir})
	check(err)
	session, err = broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	check(err)
	return session, func() {
		check(session.Close())
		check(broker.Close())
		check(os.RemoveAll(dir))
	}
}

func ExampleDestination_pattern() {
	ctx := context.Background()
	session, end := newSession(ctx)
	defer end()

	consumer, err := session.CreateConsumer(ctx, jms.Queue("orders.>"))
	check(err)
	_, err = session.CreateProducer().Send(ctx, jms.Queue("orders.eu"), jms.NewTextMessage("one teapot"))
	check(err)
	message, err := consumer.Receive(ctx)
	check(err)
	fmt.Println(message.Destination())
	// Output: orders.eu
}

func ExampleMessage_OriginalDestination() {
	ctx := context.Background()
	session, end := newSession(ctx)
	defer end()

	consumer, err := session.CreateConsumer(ctx, jms.Queue("Consumer.billing.VirtualTopic.orders"))
	check(err)
	_, err = session.CreateProducer().Send(ctx, jms.Topic("VirtualTopic.orders"), jms.NewTextMessage("one teapot"))
	check(err)
	message, err := consumer.Receive(ctx)
	check(err)
	fmt.Println(message.OriginalDestination(), "to", message.Destination())
	// Output: VirtualTopic.orders to Consumer.billing.VirtualTopic.orders
}

func ExampleWithExclusive() {
	ctx := context.Background()
	session, end := newSession(ctx)
	defer end()

	active, err := session.CreateConsumer(ctx, jms.Queue("ledger"), jms.WithExclusive())
	check(err)
	standby, err := session.CreateConsumer(ctx, jms.Queue("ledger"), jms.WithExclusive())
	check(err)
	_, err = session.CreateProducer().Send(ctx, jms.Queue("ledger"), jms.NewTextMessage("entry"))
	check(err)

	_, err = standby.ReceiveNoWait(ctx)
	fmt.Println("while the first is open:", err)
	check(active.Close())
	_, err = standby.Receive(ctx)
	fmt.Println("after it has closed:", err)
	// Output:
	// while the first is open: no message
	// after it has closed: <nil>
}

func ExampleWithConsumerPriority() {
	ctx := context.Background()
	session, end := newSession(ctx)
	defer end()

	// This one is served first whenever it is ready for a message.
	_, err := session.CreateConsumer(ctx, jms.Queue("orders"), jms.WithConsumerPriority(10))
	check(err)
	overflow, err := session.CreateConsumer(ctx, jms.Queue("orders"))
	check(err)
	_, err = session.CreateProducer().Send(ctx, jms.Queue("orders"), jms.NewTextMessage("one teapot"))
	check(err)

	// It is not receiving just now, so the other gets the message.
	message, err := overflow.Receive(ctx)
	check(err)
	fmt.Println(message.Text())
	// Output: one teapot <nil>
}

func ExampleProducer_Schedule() {
	ctx := context.Background()
	session, end := newSession(ctx)
	defer end()

	// Every process may do this at start-up: there is one schedule of the name.
	for range 2 {
		check(session.CreateProducer().Schedule(ctx, "nightly-report", "CRON_TZ=Asia/Tokyo 0 3 * * *", jms.Queue("reports"), jms.NewTextMessage("sales")))
	}
	for schedule, err := range admin.New(session).Schedules(ctx) {
		check(err)
		fmt.Println(schedule.ID, "at", schedule.Due.UTC().Format("15:04 MST"))
	}
	// Output: nightly-report at 18:00 UTC
}

func ExampleProducer_Unschedule() {
	ctx := context.Background()
	session, end := newSession(ctx)
	defer end()

	producer := session.CreateProducer()
	check(producer.Schedule(ctx, "nightly-report", "0 3 * * *", jms.Queue("reports"), jms.NewTextMessage("sales")))
	fmt.Println(producer.Unschedule(ctx, "nightly-report"))
	fmt.Println(producer.Unschedule(ctx, "nightly-report")) // there is none now, which is no error
	// Output:
	// <nil>
	// <nil>
}
