// Requestreply asks a service for prices, and waits for each answer.
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const prices = jms.Queue("prices")

// quote replies where the request says, with the correlation ID that its sender expects.
func quote(ctx context.Context, d *mdb.Delivery) error {
	item, err := d.Message.Text()
	if err != nil {
		return mdb.Reject(err)
	}
	return d.Reply(ctx, jms.NewTextMessage(fmt.Sprintf("%s costs %d", item, 3*len(item))))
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
	requestor := must(session.CreateRequestor(ctx))
	for _, item := range []string{"a teapot", "a cup"} {
		// A request that nobody has taken by this deadline is deleted.
		asking, cancel := context.WithTimeout(ctx, 10*time.Second)
		reply := must(requestor.Request(asking, prices, jms.NewTextMessage(item)))
		cancel()
		fmt.Println(must(reply.Text()))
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
