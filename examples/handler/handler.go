// Package handler is a Message-driven Bean with its unit tests. Run them with
//
//	go test ./examples/handler
package handler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

// The queues that Billing works between.
const (
	Orders   = jms.Queue("orders")
	Invoices = jms.Queue("invoices")
)

// Spec is the same in production and in the tests.
var Spec = mdb.ActivationSpec{Destination: Orders, RedeliveryDelay: time.Minute, MaxRedeliveryDelay: time.Hour}

// Order is the body of a message in Orders.
type Order struct {
	Item     string `json:"item"`
	Quantity int    `json:"quantity"`
}

// Billing turns an order into an invoice.
type Billing struct{ Prices map[string]int }

// Bill is a handler for mdb.JSON.
func (b Billing) Bill(ctx context.Context, d *mdb.Delivery, order Order) error {
	price, listed := b.Prices[order.Item]
	switch {
	case order.Quantity <= 0:
		return mdb.Reject(errors.New("an order needs a quantity above zero"))
	case !listed:
		return fmt.Errorf("%s has no price yet", order.Item)
	}
	_, err := d.Producer.Send(ctx, Invoices, jms.NewTextMessage(fmt.Sprint("pay ", order.Quantity*price)))
	return err
}
