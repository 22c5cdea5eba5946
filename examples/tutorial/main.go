// Billing turns each order into an invoice.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const orders, invoices jms.Queue = "orders", "invoices"

type order struct {
	Item     string `json:"item"`
	Quantity int    `json:"quantity"`
}

var prices = map[string]int{"teapot": 7, "cup": 2}

func bill(ctx context.Context, d *mdb.Delivery, o order) error {
	price, listed := prices[o.Item]
	if o.Quantity <= 0 {
		return mdb.Reject(errors.New("an order needs a quantity"))
	}
	if !listed {
		return fmt.Errorf("%s has no price yet", o.Item)
	}
	invoice := jms.NewTextMessage(fmt.Sprint("pay ", o.Quantity*price))
	_, err := d.Producer.Send(ctx, invoices, invoice)
	return err
}

func newContainer() *mdb.Container {
	container := new(mdb.Container)
	container.Handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 4}, mdb.JSON(bill))
	return container
}

func main() {
	container := newContainer()
	container.Factory = &jms.ConnectionFactory{
		URL:      os.Getenv("POSTBAG_URL"),
		User:     os.Getenv("POSTBAG_USER"),
		Password: os.Getenv("POSTBAG_PASSWORD"),
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := container.Run(ctx)
	stop()
	if err != nil {
		log.Fatal(err)
	}
}
