// Command traffic is a client for the tests of deploying and upgrading. It runs until SIGTERM, and prints a
// line for each message. The upgrade tests build it against the first release, so it may use only that API.
//
//	traffic URL send QUEUE
//	traffic URL forward QUEUE TO
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func main() {
	running, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
	defer stop()
	err := errors.New("usage: traffic URL send QUEUE, or traffic URL forward QUEUE TO")
	switch args := os.Args[1:]; {
	case len(args) == 3 && args[1] == "send":
		err = send(running, &jms.ConnectionFactory{URL: args[0]}, jms.Queue(args[2]))
	case len(args) == 4 && args[1] == "forward":
		err = forward(running, &jms.ConnectionFactory{URL: args[0]}, jms.Queue(args[2]), jms.Queue(args[3]))
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "traffic:", err)
		os.Exit(1)
	}
}

// send never retries: a send must wait out a restart or a takeover by itself.
func send(running context.Context, factory *jms.ConnectionFactory, to jms.Queue) error {
	session, err := factory.CreateSession(running, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	defer session.Close()
	producer := session.CreateProducer()
	pace := time.Tick(5 * time.Millisecond) // it leaves the processors to the brokers
	for n := 0; running.Err() == nil; n++ {
		text := fmt.Sprintf("m%06d", n)
		// The signal does not interrupt a send, so that none ends in doubt.
		if _, err := producer.Send(context.WithoutCancel(running), to, jms.NewTextMessage(text)); err != nil {
			return fmt.Errorf("send %s: %w", text, err)
		}
		fmt.Println(text)
		<-pace
	}
	return nil
}

func forward(running context.Context, factory *jms.ConnectionFactory, from, to jms.Queue) error {
	container := &mdb.Container{Factory: factory}
	container.HandleFunc(mdb.ActivationSpec{Destination: from}, func(ctx context.Context, d *mdb.Delivery) error {
		_, err := d.Producer.Send(ctx, to, d.Message)
		fmt.Println("handled")
		return err
	})
	return container.Run(running)
}
