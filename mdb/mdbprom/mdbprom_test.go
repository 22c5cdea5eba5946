package mdbprom_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/jmstest"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/mdbprom"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleMetrics() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	broker, err := adapter.Start(ctx, adapter.Config{NonPersistent: true})
	check(err)
	defer broker.Close()
	session, err := broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	check(err)
	defer session.Close()
	_, err = session.CreateProducer().Send(ctx, jms.Queue("orders"), jms.NewTextMessage("teapot"))
	check(err)

	metrics := mdbprom.New()
	registry := prometheus.NewRegistry()
	registry.MustRegister(metrics)
	container := &mdb.Container{Factory: broker.ConnectionFactory()}
	container.Use(metrics.Middleware)
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("orders")}, func(context.Context, *mdb.Delivery) error {
		stop()
		return nil
	})
	check(container.Run(ctx))

	families, err := registry.Gather()
	check(err)
	for _, family := range families {
		fmt.Println(family.GetName(), family.GetMetric()[0].GetLabel()[0].GetValue())
	}
	// Output:
	// postbag_handler_calls_total orders
	// postbag_handler_duration_seconds orders
	// postbag_handler_running orders
}

func TestH1_EachOutcomeIsCountedAndASnoozeIsNoFailure(t *testing.T) {
	t.Parallel()
	broker := jmstest.Start(t)
	metrics := mdbprom.New()
	container := &mdb.Container{Factory: broker.ConnectionFactory()}
	container.Factory.Logger = slog.New(slog.DiscardHandler)
	container.Use(metrics.Middleware)
	calls := 0
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("orders.*"), RedeliveryDelay: -1}, func(context.Context, *mdb.Delivery) error {
		calls++
		if calls == 1 {
			panic("bug")
		}
		return []error{mdb.RetryAfter(errors.New("busy"), 0), mdb.Snooze(0), mdb.Reject(nil), nil}[calls-2]
	})
	broker.Run(container)
	broker.Send(jms.Queue("orders.eu"), new(jms.Message))
	broker.Send(jms.Queue("orders.us"), new(jms.Message))
	broker.WaitIdle()
	want := `# HELP postbag_handler_calls_total Calls of a handler that have ended, by outcome.
# TYPE postbag_handler_calls_total counter
postbag_handler_calls_total{handler="orders.*",outcome="failed"} 2
postbag_handler_calls_total{handler="orders.*",outcome="ok"} 1
postbag_handler_calls_total{handler="orders.*",outcome="rejected"} 1
postbag_handler_calls_total{handler="orders.*",outcome="snoozed"} 1
# HELP postbag_handler_running Calls of a handler that are under way.
# TYPE postbag_handler_running gauge
postbag_handler_running{handler="orders.*"} 0
`
	if err := testutil.CollectAndCompare(metrics, strings.NewReader(want), "postbag_handler_calls_total", "postbag_handler_running"); err != nil {
		t.Fatal(err)
	}
}

func TestTheZeroValueWorks(t *testing.T) {
	var metrics mdbprom.Metrics
	handler := metrics.Middleware(mdb.HandlerFunc(func(context.Context, *mdb.Delivery) error { return nil }))
	check(handler.OnMessage(t.Context(), new(mdb.Delivery)))
	if count := testutil.CollectAndCount(&metrics); count != 3 {
		t.Errorf("it has %d series, want 3", count)
	}
}
