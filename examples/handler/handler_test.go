package handler

import (
	"testing"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/jmstest"
	"github.com/postbag/postbag/mdb"
)

// order runs the handler on a real broker, and sends it one order.
func order(t *testing.T, quantity int) *jmstest.Broker {
	broker := jmstest.Start(t)
	container := new(mdb.Container)
	container.Handle(mdb.ActivationSpec{Destination: Orders}, Billing{UnitPrice: 7})
	broker.Run(container)

	m := jms.NewTextMessage("teapots")
	if err := m.SetProperty("quantity", quantity); err != nil {
		t.Fatal(err)
	}
	broker.Send(Orders, m)
	return broker
}

func TestAnInvoiceSurvivesARestart(t *testing.T) {
	broker := order(t, 3)
	broker.WaitIdle()
	broker.Restart()
	if text, _ := broker.Receive(Invoices).Text(); text != "pay 21" {
		t.Errorf("the invoice says %q", text)
	}
}

func TestAnEmptyOrderIsRejected(t *testing.T) {
	if entry := order(t, 0).WaitDead(dmq.Filter{Origin: Orders}); entry.Cause != dmq.Rejected {
		t.Errorf("it died as %s: %s", entry.Cause, entry.Detail)
	}
}
