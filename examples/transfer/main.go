// Transfer runs two sites. Tokyo goes on taking orders while Osaka is down, and
// they arrive there once and in order when it is back.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"path/filepath"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "postbag-transfer-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // it is scratch

	secret := rand.Text()
	osakaConfig := adapter.Config{
		Name: "osaka", DataDir: filepath.Join(dir, "osaka"),
		Link: adapter.LinkConfig{
			Listen: "127.0.0.1:0", Secret: secret,
			Peers: []adapter.PeerConfig{{Name: "tokyo", Queues: []string{"orders"}}},
		},
	}
	osaka, err := adapter.Start(ctx, osakaConfig)
	if err != nil {
		return err
	}
	defer osaka.Close()
	osakaConfig.Link.Listen = osaka.LinkAddress() // it comes back on the same port

	tokyo, err := adapter.Start(ctx, adapter.Config{
		Name: "tokyo", DataDir: filepath.Join(dir, "tokyo"),
		Link: adapter.LinkConfig{Secret: secret, Peers: []adapter.PeerConfig{{Name: "osaka", Address: osaka.LinkAddress()}}},
		Queues: []adapter.QueueConfig{{
			Name:     "to.osaka",
			Transfer: adapter.TransferConfig{Peer: "osaka", Queue: "orders", QoS: adapter.InOrder, Lifetime: 10 * time.Minute},
		}},
	})
	if err != nil {
		return err
	}
	defer tokyo.Close()

	if err := errors.Join(send(ctx, out, tokyo, 1, 2), receive(ctx, out, osaka, 2), osaka.Close()); err != nil {
		return err
	}
	fmt.Fprintln(out, "osaka is down")
	if err := send(ctx, out, tokyo, 3, 4, 5); err != nil {
		return err
	}
	back, err := adapter.Start(ctx, osakaConfig)
	if err != nil {
		return err
	}
	defer back.Close()
	fmt.Fprintln(out, "osaka is back")
	return receive(ctx, out, back, 3)
}

func send(ctx context.Context, out io.Writer, tokyo *adapter.Broker, orders ...int) error {
	session, err := tokyo.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	defer session.Close()
	for _, number := range orders {
		text := fmt.Sprint("order ", number)
		if _, err := session.CreateProducer().Send(ctx, jms.Queue("to.osaka"), jms.NewTextMessage(text)); err != nil {
			return err
		}
		fmt.Fprintln(out, "tokyo sent", text)
	}
	return nil
}

func receive(ctx context.Context, out io.Writer, osaka *adapter.Broker, count int) error {
	session, err := osaka.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	defer session.Close()
	consumer, err := session.CreateConsumer(ctx, jms.Queue("orders"))
	if err != nil {
		return err
	}
	for range count {
		message, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		text, err := message.Text()
		if err != nil {
			return err
		}
		fmt.Fprintln(out, "osaka received", text)
	}
	return nil
}
