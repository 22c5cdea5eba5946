// Pubsub publishes to a topic with two subscribers: one that selects, and a
// durable one that is away at the time.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

const sales = jms.Topic("sales")

func main() {
	ctx := context.Background()
	broker := must(adapter.Start(ctx, adapter.Config{NonPersistent: true}))
	defer broker.Close()
	session := must(broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge))
	defer session.Close()

	alerts := must(session.CreateConsumer(ctx, sales, jms.WithSelector("total >= 100")))
	must(session.CreateSharedDurableConsumer(ctx, sales, "audit")).Close()

	for _, total := range []int{12, 250, 40} {
		sale := jms.NewTextMessage(fmt.Sprint("a sale of ", total))
		must(session.CreateProducer().Send(ctx, sales, must(sale, sale.SetProperty("total", total))))
	}

	printAll(ctx, "alerts", alerts)
	printAll(ctx, "audit", must(session.CreateSharedDurableConsumer(ctx, sales, "audit")))
}

func printAll(ctx context.Context, name string, consumer *jms.Consumer) {
	for {
		m, err := consumer.ReceiveNoWait(ctx)
		if errors.Is(err, jms.ErrNoMessage) {
			return
		}
		fmt.Printf("%s: %s\n", name, must(must(m, err).Text()))
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
