package adapter

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/jms"
)

// exhaust fails a message as often as it may, and returns how waiting for it
// at the dead message queue ends.
func exhaust(t *testing.T, faults broker.Faults, wait time.Duration) error {
	t.Helper()
	t.Parallel()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	const limit = 3
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	b, err := start(ctx, Config{DataDir: t.TempDir(), MaxDeliveryNum: limit}, faults, nil)
	check(err)
	defer b.Close()
	session, err := b.ConnectionFactory().CreateSession(ctx, jms.ClientAcknowledge)
	check(err)
	defer session.Close()
	_, err = session.CreateProducer().Send(ctx, jms.Queue("orders"), jms.NewTextMessage("poison"))
	check(err)
	consumer, err := session.CreateConsumer(ctx, jms.Queue("orders"))
	check(err)
	for range limit {
		_, err := consumer.Receive(ctx)
		check(errors.Join(err, session.Recover(ctx)))
	}
	if _, err := consumer.ReceiveNoWait(ctx); !errors.Is(err, jms.ErrNoMessage) {
		t.Fatalf("at its limit, a receive gave %v", err)
	}
	dead, err := session.CreateConsumer(ctx, jms.Queue("DMQ"))
	check(err)
	_, err = dead.ReceiveTimeout(ctx, wait)
	return err
}

func TestD5_TheAdvisoryMovesAMessageWithTheSweepOff(t *testing.T) {
	if err := exhaust(t, broker.Faults{NoSweep: true}, 30*time.Second); err != nil {
		t.Fatal(err)
	}
}

func TestD5_TheSweepMovesAMessageWhoseAdvisoryIsDropped(t *testing.T) {
	if err := exhaust(t, broker.Faults{DropAdvisories: true}, 30*time.Second); err != nil {
		t.Fatal(err)
	}
}

// Otherwise the two tests above would prove nothing.
func TestD5_NothingElseMovesAMessageAtItsLimit(t *testing.T) {
	if err := exhaust(t, broker.Faults{NoSweep: true, DropAdvisories: true}, 3*time.Second); !errors.Is(err, jms.ErrNoMessage) {
		t.Fatalf("got %v, want no message", err)
	}
}
