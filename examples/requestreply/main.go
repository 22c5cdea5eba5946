// Requestreply asks a service for prices, and gets each answer on a temporary queue.
package main

import (
	"context"
	"fmt"
	"log"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const prices = jms.Queue("prices")

// quote replies where the request says, under the request's ID.
func quote(ctx context.Context, d *mdb.Delivery) error {
	item, err := d.Message.Text()
	if err != nil {
		return mdb.Reject(err)
	}
	reply := jms.NewTextMessage(fmt.Sprintf("%s costs %d", item, 3*len(item)))
	reply.CorrelationID = d.Message.ID()
	_, err = d.Producer.Send(ctx, d.Message.ReplyTo, reply)
	return err
}

func main() {
	ctx, stop := context.WithCancel(context.Background())
	broker := must(adapter.Start(ctx, adapter.Config{NonPersistent: true}))
	defer broker.Close()

	service := &mdb.Container{Factory: broker.ConnectionFactory()}
	service.HandleFunc(mdb.ActivationSpec{Destination: prices}, quote)
	stopped := make(chan error)
	go func() { stopped <- service.Run(ctx) }()

	session := must(broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge))
	defer session.Close()
	replies := must(session.CreateTemporaryQueue(ctx))
	consumer := must(session.CreateConsumer(ctx, replies))
	for _, item := range []string{"a teapot", "a cup"} {
		request := jms.NewTextMessage(item)
		request.ReplyTo = replies
		receipt := must(session.CreateProducer().Send(ctx, prices, request))
		reply := must(consumer.Receive(ctx))
		fmt.Printf("%s (answers this request: %v)\n", must(reply.Text()), reply.CorrelationID == receipt.MessageID)
	}
	stop()
	must(service, <-stopped)
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}
