package mdb_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

// newContainer returns a container and a session, on a broker whose queue "orders" has the texts.
func newContainer(texts ...string) (container *mdb.Container, session *jms.Session, end func()) {
	ctx := context.Background()
	broker, err := adapter.Start(ctx, adapter.Config{NonPersistent: true})
	check(err)
	factory := broker.ConnectionFactory()
	factory.Logger = slog.New(slog.DiscardHandler)
	session, err = factory.CreateSession(ctx, jms.AutoAcknowledge)
	check(err)
	for _, text := range texts {
		_, err = session.CreateProducer().Send(ctx, jms.Queue("orders"), jms.NewTextMessage(text))
		check(err)
	}
	return &mdb.Container{Factory: factory}, session, func() { check(errors.Join(session.Close(), broker.Close())) }
}

func ExampleJSON() {
	container, _, end := newContainer(`{"item": "teapot", "count": 2}`)
	defer end()
	ctx, stop := context.WithCancel(context.Background())

	type order struct {
		Item  string
		Count int
	}
	container.Handle(mdb.ActivationSpec{Destination: jms.Queue("orders")}, mdb.JSON(func(_ context.Context, _ *mdb.Delivery, o order) error {
		fmt.Println(o.Count, o.Item)
		stop()
		return nil
	}))
	check(container.Run(ctx))
	// Output: 2 teapot
}

func ExampleHandlerFunc() {
	var handler mdb.Handler = mdb.HandlerFunc(func(_ context.Context, d *mdb.Delivery) error {
		fmt.Println(d.Message.Type)
		return nil
	})
	check(handler.OnMessage(context.Background(), &mdb.Delivery{Message: &jms.Message{Type: "order"}}))
	// Output: order
}

func ExampleContainer_Use() {
	container, _, end := newContainer("teapot")
	defer end()
	ctx, stop := context.WithCancel(context.Background())

	container.Use(func(next mdb.Handler) mdb.Handler {
		return mdb.HandlerFunc(func(ctx context.Context, d *mdb.Delivery) error {
			err := next.OnMessage(ctx, d)
			fmt.Println(d.Message.Destination(), "gave", err)
			return err
		})
	})
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("orders")}, func(context.Context, *mdb.Delivery) error {
		stop()
		return nil
	})
	check(container.Run(ctx))
	// Output: orders gave <nil>
}

func ExampleContainer_Ready() {
	container, session, end := newContainer()
	defer end()
	ctx, stop := context.WithCancel(context.Background())

	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Topic("news")}, func(_ context.Context, d *mdb.Delivery) error {
		fmt.Println(d.Message.Type)
		stop()
		return nil
	})
	ended := make(chan error, 1)
	go func() { ended <- container.Run(ctx) }()
	select {
	case <-container.Ready(): // any earlier, the topic would have had no subscriber
		_, err := session.CreateProducer().Send(context.Background(), jms.Topic("news"), &jms.Message{Type: "opened"})
		check(err)
		check(<-ended)
	case err := <-ended:
		check(err)
	}
	// Output: opened
}

func ExampleRetryAfter() {
	container, _, end := newContainer("teapot")
	defer end()
	ctx, stop := context.WithCancel(context.Background())

	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("orders"), RedeliveryDelay: time.Hour}, func(_ context.Context, d *mdb.Delivery) error {
		if !d.Message.Redelivered() {
			return mdb.RetryAfter(errors.New("the payment service is busy"), 10*time.Millisecond)
		}
		fmt.Println("paid at delivery", d.Message.DeliveryCount())
		stop()
		return nil
	})
	check(container.Run(ctx))
	// Output: paid at delivery 2
}

func ExampleSnooze() {
	container, _, end := newContainer("teapot")
	defer end()
	ctx, stop := context.WithCancel(context.Background())

	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("orders")}, func(_ context.Context, d *mdb.Delivery) error {
		if inStock := d.Message.DeliveryCount() == 20; !inStock {
			return mdb.Snooze(time.Millisecond) // the limit of 10 deliveries does not apply
		}
		fmt.Println("shipped at delivery", d.Message.DeliveryCount())
		stop()
		return nil
	})
	check(container.Run(ctx))
	// Output: shipped at delivery 20
}

func ExampleDelivery_Reply() {
	container, session, end := newContainer()
	defer end()
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)

	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("quotes")}, func(ctx context.Context, d *mdb.Delivery) error {
		return d.Reply(ctx, jms.NewTextMessage("12.50"))
	})
	ended := make(chan error)
	go func() { ended <- container.Run(ctx) }()

	requestor, err := session.CreateRequestor(ctx)
	check(err)
	reply, err := requestor.Request(ctx, jms.Queue("quotes"), jms.NewTextMessage("teapot"))
	check(err)
	fmt.Println(reply.Text())
	stop()
	check(<-ended)
	// Output: 12.50 <nil>
}

// The handler does not say which message is at fault, so it is given smaller batches.
func ExampleContainer_HandleBatch() {
	container, _, end := newContainer("teapot", "unicorn", "cup", "saucer")
	defer end()
	ctx, stop := context.WithCancel(context.Background())

	container.HandleBatch(mdb.ActivationSpec{Destination: jms.Queue("orders")}, mdb.BatchSpec{Size: 4, Wait: time.Minute},
		func(_ context.Context, b *mdb.Batch) error {
			var items []string
			for _, d := range b.Deliveries {
				item, err := d.Message.Text()
				if err != nil || item == "unicorn" {
					return errors.New("no such item")
				}
				items = append(items, item)
			}
			fmt.Println("stored", items)
			if items[len(items)-1] == "saucer" {
				stop()
			}
			return nil
		})
	check(container.Run(ctx))
	// Output:
	// stored [teapot]
	// stored [cup saucer]
}

func ExampleBatch_Fail() {
	container, _, end := newContainer("teapot", "unicorn", "cup")
	defer end()
	ctx, stop := context.WithCancel(context.Background())

	container.HandleBatch(mdb.ActivationSpec{Destination: jms.Queue("orders")}, mdb.BatchSpec{Size: 3, Wait: time.Minute},
		func(_ context.Context, b *mdb.Batch) error {
			for i, d := range b.Deliveries {
				item, err := d.Message.Text()
				if err != nil || item == "unicorn" {
					b.Fail(i, mdb.Reject(errors.New("no such item")))
					continue
				}
				fmt.Println("stored", item)
			}
			stop()
			return nil
		})
	check(container.Run(ctx))
	// Output:
	// stored teapot
	// stored cup
}

// A batch that is not full is handed over once its first message has waited.
func ExampleBatchSpec() {
	container, _, end := newContainer("teapot")
	defer end()
	ctx, stop := context.WithCancel(context.Background())

	container.HandleBatch(mdb.ActivationSpec{Destination: jms.Queue("orders")}, mdb.BatchSpec{Size: 100, Wait: 10 * time.Millisecond},
		func(_ context.Context, b *mdb.Batch) error {
			fmt.Println("a batch of", len(b.Deliveries))
			stop()
			return nil
		})
	check(container.Run(ctx))
	// Output: a batch of 1
}
