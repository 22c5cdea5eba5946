package mdb_test

import (
	"context"
	"fmt"
	"log"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleActivationSpec_exclusive() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	broker, err := adapter.Start(ctx, adapter.Config{NonPersistent: true})
	check(err)
	defer broker.Close()
	session, err := broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	check(err)
	defer session.Close()
	_, err = session.CreateProducer().Send(ctx, jms.Queue("ledger"), jms.NewTextMessage("entry"))
	check(err)

	// Of all processes that run this, one gets the queue's messages, and the others stand by.
	container := &mdb.Container{Factory: broker.ConnectionFactory()}
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("ledger"), Exclusive: true}, func(_ context.Context, d *mdb.Delivery) error {
		defer stop()
		text, err := d.Message.Text()
		fmt.Println(text)
		return err
	})
	check(container.Run(ctx))
	// Output: entry
}
