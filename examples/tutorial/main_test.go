package main

import (
	"testing"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/jmstest"
)

func TestBilling(t *testing.T) {
	broker := jmstest.Start(t)
	broker.Run(newContainer())

	broker.Send(orders, jms.NewTextMessage(`{"item": "teapot", "quantity": 3}`))
	if text, _ := broker.Receive(invoices).Text(); text != "pay 21" {
		t.Errorf("the invoice says %q", text)
	}

	broker.Send(orders, jms.NewTextMessage(`{"item": "unicorn", "quantity": 1}`))
	if dead := broker.WaitDead(dmq.Filter{Origin: orders}); dead.Deliveries != 10 {
		t.Errorf("it died after %d deliveries: %s", dead.Deliveries, dead.Detail)
	}
}
