// Transaction receives a payment and sends a debit and a credit, all or nothing.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

const (
	payments = jms.Queue("payments")
	debits   = jms.Queue("debits")
	credits  = jms.Queue("credits")
)

func main() {
	ctx := context.Background()
	broker := must(adapter.Start(ctx, adapter.Config{NonPersistent: true}))
	defer broker.Close()
	session := must(broker.ConnectionFactory().CreateSession(ctx, jms.Transacted))
	defer session.Close()
	producer := session.CreateProducer()
	consumer := must(session.CreateConsumer(ctx, payments))
	report := func(step string, err error) {
		must(step, err)
		fmt.Printf("%-11s payments %d, debits %d, credits %d\n", step+":",
			count(ctx, session, payments), count(ctx, session, debits), count(ctx, session, credits))
	}
	book := func() {
		payment := must(consumer.Receive(ctx))
		must(producer.Send(ctx, debits, payment))
		must(producer.Send(ctx, credits, payment))
	}

	must(producer.Send(ctx, payments, jms.NewTextMessage("20 from savings to current")))
	report("start", session.Commit(ctx))
	book()
	report("roll back", session.Rollback(ctx))
	book()
	report("commit", session.Commit(ctx))
}

func count(ctx context.Context, session *jms.Session, queue jms.Queue) (n int) {
	for m, err := range must(session.CreateBrowser(ctx, queue)).Messages(ctx) {
		must(m, err)
		n++
	}
	return n
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
