package jmstest

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func TestOnlyAdvanceReachesTomorrowsReminder(t *testing.T) {
	t.Parallel()
	broker := Start(t)
	var reminded atomic.Int32
	container := &mdb.Container{Factory: broker.ConnectionFactory()}
	container.Factory.Logger = slog.New(slog.DiscardHandler)
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("work"), RedeliveryDelay: time.Minute}, func(_ context.Context, d *mdb.Delivery) error {
		if d.Message.Type == "payment" {
			return errors.New("declined")
		}
		reminded.Add(1)
		return nil
	})
	broker.Run(container)
	expect := func(want int32) {
		t.Helper()
		broker.WaitIdle()
		if reminded.Load() != want {
			t.Fatalf("%d reminders came, want %d", reminded.Load(), want)
		}
	}
	for _, delay := range []time.Duration{50 * time.Millisecond, 24 * time.Hour} {
		_, err := broker.session.CreateProducer().WithDeliveryDelay(delay).Send(t.Context(), jms.Queue("work"), new(jms.Message))
		broker.check(err)
	}
	expect(1)

	broker.Send(jms.Queue("work"), &jms.Message{Type: "payment"})
	if entry := broker.WaitDead(dmq.Filter{}); entry.Deliveries != 10 {
		t.Fatalf("it died after %d deliveries", entry.Deliveries)
	}
	expect(1)
	broker.Advance(23 * time.Hour)
	expect(1)
	broker.Restart()
	broker.Advance(51 * time.Minute) // WaitDead has moved it by nine
	expect(2)
}

func TestTheClockDoesNotMoveBack(t *testing.T) {
	t.Parallel()
	r := recorder{t, make(chan string)}
	go Start(r).Advance(-time.Second)
	if failure := <-r.failure; !strings.Contains(failure, "invalid argument") {
		t.Fatal(failure)
	}
}
