// Package handler is a Message-driven Bean with its unit tests. Run them with
//
//	go test ./examples/handler
package handler

import (
	"context"
	"errors"
	"fmt"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

// The queues that Billing works between.
const (
	Orders   = jms.Queue("orders")
	Invoices = jms.Queue("invoices")
)

// Billing turns an order into an invoice.
type Billing struct{ UnitPrice int }

// OnMessage implements mdb.Handler.
func (b Billing) OnMessage(ctx context.Context, d *mdb.Delivery) error {
	quantity, err := jms.As[int](d.Message.Property("quantity"))
	if err != nil || quantity <= 0 {
		return mdb.Reject(errors.New("an order needs a quantity above zero"))
	}
	_, err = d.Producer.Send(ctx, Invoices, jms.NewTextMessage(fmt.Sprint("pay ", quantity*b.UnitPrice)))
	return err
}
