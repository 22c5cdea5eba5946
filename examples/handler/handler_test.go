package handler

import (
	"testing"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/jmstest"
	"github.com/postbag/postbag/mdb"
)

// order runs the handler on a real broker, and sends it one order.
func order(t *testing.T, o Order) *jmstest.Broker {
	broker := jmstest.Start(t)
	container := new(mdb.Container)
	container.Handle(Spec, mdb.JSON(Billing{Prices: map[string]int{"teapot": 7}}.Bill))
	broker.Run(container)

	m, err := jms.NewJSONMessage(o)
	if err != nil {
		t.Fatal(err)
	}
	broker.Send(Orders, m)
	return broker
}

func TestAnInvoiceSurvivesARestart(t *testing.T) {
	broker := order(t, Order{"teapot", 3})
	broker.WaitIdle()
	broker.Restart()
	if text, _ := broker.Receive(Invoices).Text(); text != "pay 21" {
		t.Errorf("the invoice says %q", text)
	}
}

func TestAnEmptyOrderIsRejected(t *testing.T) {
	if entry := order(t, Order{"teapot", 0}).WaitDead(dmq.Filter{Origin: Orders}); entry.Cause != dmq.Rejected {
		t.Errorf("it died as %s: %s", entry.Cause, entry.Detail)
	}
}

// Its retries take four hours by the broker's clock, which WaitDead moves.
func TestAnItemWithoutAPriceIsGivenUp(t *testing.T) {
	if entry := order(t, Order{"unicorn", 1}).WaitDead(dmq.Filter{Origin: Orders}); entry.Deliveries != 10 {
		t.Errorf("it died after %d deliveries: %s", entry.Deliveries, entry.Detail)
	}
}
