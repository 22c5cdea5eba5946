package mdb_test

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/jmstest"
	"github.com/postbag/postbag/mdb"
)

const orders = jms.Queue("orders")

// logLines passes on each line that is logged.
type logLines chan string

func (l logLines) Write(line []byte) (int, error) {
	l <- string(line)
	return len(line), nil
}

func TestWarningsAndErrorsGoToTheDefaultLogger(t *testing.T) {
	lines := make(logLines, 100)
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(lines, nil)))

	broker := jmstest.StartWith(t, adapter.Config{DeadMessageQueue: "missing"})
	container := new(mdb.Container)
	container.HandleFunc(mdb.ActivationSpec{Destination: orders, RedeliveryDelay: time.Hour}, func(context.Context, *mdb.Delivery) error {
		panic("no such customer")
	})
	broker.Run(container)
	broker.Send(orders, jms.NewTextMessage("order"))
	for _, want := range []string{
		`level=WARN msg="the dead message queue does not exist`,
		`level=ERROR msg="a handler panicked" handler=orders`,
		`level=WARN msg="a handler failed" handler=orders`,
	} {
		select {
		case line := <-lines:
			if !strings.Contains(line, want) {
				t.Fatalf("the log has %q, want %q", line, want)
			}
		case <-time.After(time.Minute):
			t.Fatalf("%q was not logged", want)
		}
	}
}

func TestRunFailsIfHandlersOutlastTheDrainTimeout(t *testing.T) {
	broker := jmstest.Start(t)
	broker.Send(orders, jms.NewTextMessage("order"))
	ctx, shutDown := context.WithCancel(t.Context())
	container := &mdb.Container{Factory: broker.ConnectionFactory(), DrainTimeout: time.Millisecond}
	container.HandleFunc(mdb.ActivationSpec{Name: "billing", Destination: orders}, func(ctx context.Context, _ *mdb.Delivery) error {
		shutDown()
		<-ctx.Done()
		return ctx.Err()
	})
	err := container.Run(ctx)
	if !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "DrainTimeout") || !strings.Contains(err.Error(), "billing") {
		t.Fatalf("Run returned %v", err)
	}
}
