package jms_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "postbag")
	check(err)
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary directory

	broker, err := adapter.Start(ctx, adapter.Config{DataDir: dir})
	check(err)
	defer broker.Close()
	session, err := broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	check(err)
	defer session.Close()

	_, err = session.CreateProducer().Send(ctx, jms.Queue("greetings"), jms.NewTextMessage("hello, world"))
	check(err)
	consumer, err := session.CreateConsumer(ctx, jms.Queue("greetings"))
	check(err)
	message, err := consumer.Receive(ctx)
	check(err)
	text, err := message.Text()
	check(err)
	fmt.Println(text)
	// Output: hello, world
}
