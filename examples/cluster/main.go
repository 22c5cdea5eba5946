// Cluster runs three replicated nodes, each in a process of its own, and kills the
// master while orders flow. Every order still gets exactly one invoice.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const (
	orders, invoices = jms.Queue("orders"), jms.Queue("invoices")
	count            = 600
)

func main() {
	run := demonstrate
	if isNode() {
		run = serve
	}
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func demonstrate(out io.Writer) error {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	nodes, err := startNodes(ctx)
	if err != nil {
		return err
	}
	defer nodes.stop()
	fmt.Fprintln(out, "three nodes have started")

	// The application knows of the cluster only by this URL.
	factory := &jms.ConnectionFactory{URL: "failover:(" + nodes.urls + ")"}
	container := &mdb.Container{Factory: factory}
	container.HandleFunc(mdb.ActivationSpec{Destination: orders, MaxSessions: 4}, func(ctx context.Context, d *mdb.Delivery) error {
		_, err := d.Producer.Send(ctx, invoices, d.Message)
		return err
	})
	work, ctx := errgroup.WithContext(ctx)
	work.Go(func() error { return container.Run(ctx) })
	work.Go(func() error {
		defer cancel()
		session, err := factory.CreateSession(ctx, jms.AutoAcknowledge)
		if err != nil {
			return err
		}
		defer session.Close()
		if err := placeOrders(ctx, out, session, nodes); err != nil {
			return err
		}
		return checkInvoices(ctx, out, session)
	})
	return work.Wait()
}

func placeOrders(ctx context.Context, out io.Writer, session *jms.Session, nodes *cluster) error {
	for number := 1; number <= count; number++ {
		if _, err := session.CreateProducer().Send(ctx, orders, jms.NewTextMessage(fmt.Sprint("order ", number))); err != nil {
			return err
		}
		switch number {
		case count / 2:
			fmt.Fprintf(out, "%d orders are confirmed; killing the master, and waiting some seconds for the election\n", number)
			if err := nodes.killMaster(ctx); err != nil {
				return err
			}
		case count/2 + 1:
			fmt.Fprintln(out, "another node has taken over")
		}
	}
	return nil
}

func checkInvoices(ctx context.Context, out io.Writer, session *jms.Session) error {
	consumer, err := session.CreateConsumer(ctx, invoices)
	if err != nil {
		return err
	}
	invoiced, total := map[string]bool{}, 0
	for timeout := time.Minute; ; total++ {
		if len(invoiced) == count {
			timeout = time.Second // one too many would come now
		}
		message, err := consumer.ReceiveTimeout(ctx, timeout)
		if errors.Is(err, jms.ErrNoMessage) {
			fmt.Fprintf(out, "%d invoices for %d of the %d orders\n", total, len(invoiced), count)
			return nil
		}
		if err != nil {
			return err
		}
		text, err := message.Text()
		if err != nil {
			return err
		}
		invoiced[text] = true
	}
}
