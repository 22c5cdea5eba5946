// Orders is a whole Postbag application in one process: a broker, a shop that
// sends orders, handlers that turn them into invoices, and an operator who
// repairs what ended in the dead message queue.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const (
	orders   = jms.Queue("orders")
	invoices = jms.Queue("invoices")
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	dir, err := os.MkdirTemp("", "postbag-orders-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir) //nolint:errcheck // a temporary directory

	fmt.Fprintln(out, "Starting a broker in this process. A message may fail 3 times.")
	broker, err := adapter.Start(ctx, adapter.Config{DataDir: dir, MaxDeliveryNum: 3})
	if err != nil {
		return err
	}
	defer broker.Close()
	session, err := broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	defer session.Close()

	s := &shop{out: out, session: session}
	if err := s.takeOrders(ctx); err != nil {
		return err
	}

	container := &mdb.Container{Factory: broker.ConnectionFactory()}
	container.HandleFunc(mdb.ActivationSpec{
		Destination: orders, MaxSessions: 2, RedeliveryDelay: 100 * time.Millisecond,
	}, s.bill)
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- container.Run(running) }()
	err = s.watch(ctx)
	stop()
	return errors.Join(err, <-stopped)
}

type shop struct {
	out        io.Writer
	session    *jms.Session
	teapotSold atomic.Bool
}

func (s *shop) takeOrders(ctx context.Context) error {
	fmt.Fprintln(s.out, "\nThe shop takes five orders while billing is down:")
	const offerLasts = 200 * time.Millisecond
	for i, item := range []string{"kettle", "teapot", "cups", "ice cream", "tray"} {
		producer := s.session.CreateProducer()
		note := ""
		if item == "ice cream" {
			producer = producer.WithTimeToLive(offerLasts)
			note = fmt.Sprintf(", good for %v only", offerLasts)
		}
		order := jms.NewTextMessage(item)
		order.CorrelationID = fmt.Sprint("order ", i+1)
		if _, err := producer.Send(ctx, orders, order); err != nil {
			return err
		}
		fmt.Fprintf(s.out, "  %s: %s%s\n", order.CorrelationID, item, note)
	}
	time.Sleep(2 * offerLasts)
	return nil
}

// bill is the Message-driven Bean. Its invoice and the order's acknowledgement
// commit together, so each order gets exactly one.
func (s *shop) bill(ctx context.Context, d *mdb.Delivery) error {
	item, err := d.Message.Text()
	if err != nil {
		return mdb.Reject(err)
	}
	if item == "teapot" && !s.teapotSold.Load() {
		return fmt.Errorf("the price list has no %s", item)
	}
	invoice := jms.NewTextMessage(item)
	invoice.CorrelationID = d.Message.CorrelationID
	_, err = d.Producer.Send(ctx, invoices, invoice)
	return err
}

// watch follows the invoices and the dead message queue to the end of the story.
func (s *shop) watch(ctx context.Context) error {
	consumer, err := s.session.CreateConsumer(ctx, invoices)
	if err != nil {
		return err
	}
	fmt.Fprintln(s.out, "\nBilling starts, and its handlers turn orders into invoices:")
	if err := s.printInvoices(ctx, consumer, 3); err != nil {
		return err
	}

	dead := dmq.New(s.session)
	entries, err := awaitDead(ctx, dead, 2)
	if err != nil {
		return err
	}
	fmt.Fprintln(s.out, "\nThe other two are in the dead message queue (DMQ):")
	var poison *dmq.Entry
	for _, e := range entries {
		fmt.Fprintf(s.out, "  %s: %s after %d deliveries", e.Message.CorrelationID, e.Cause, e.Deliveries)
		if e.Cause == dmq.MaxDeliveries {
			poison = e
			fmt.Fprintf(s.out, " (poison: %s)", e.Detail)
		}
		fmt.Fprintln(s.out)
	}

	fmt.Fprintf(s.out, "\nAn operator mends the price list and re-registers %s:\n", poison.Message.CorrelationID)
	s.teapotSold.Store(true)
	if _, err := dead.Reregister(ctx, poison.ID); err != nil {
		return err
	}
	if err := s.printInvoices(ctx, consumer, 1); err != nil {
		return err
	}
	fmt.Fprintln(s.out, "\nFour orders are invoiced, once each. The expired one waits in the DMQ.")
	return nil
}

func (s *shop) printInvoices(ctx context.Context, consumer *jms.Consumer, count int) error {
	for range count {
		invoice, err := consumer.Receive(ctx)
		if err != nil {
			return err
		}
		item, err := invoice.Text()
		if err != nil {
			return err
		}
		fmt.Fprintf(s.out, "  invoice for %s: %s\n", invoice.CorrelationID, item)
	}
	return nil
}

func awaitDead(ctx context.Context, dead *dmq.Client, count int) ([]*dmq.Entry, error) {
	for {
		var entries []*dmq.Entry
		for entry, err := range dead.List(ctx, dmq.Filter{Origin: orders}) {
			if err != nil {
				return nil, err
			}
			entries = append(entries, entry)
		}
		if len(entries) >= count {
			return entries, nil
		}
		time.Sleep(20 * time.Millisecond)
	}
}
