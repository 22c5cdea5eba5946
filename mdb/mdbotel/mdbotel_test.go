package mdbotel_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"testing"

	"github.com/google/go-cmp/cmp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/jmstest"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/mdbotel"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleMiddleware() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	broker, err := adapter.Start(ctx, adapter.Config{NonPersistent: true})
	check(err)
	defer broker.Close()
	session, err := broker.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	check(err)
	defer session.Close()
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	checkout, parent := provider.Tracer("shop").Start(ctx, "checkout")
	_, err = session.CreateProducer().Send(checkout, jms.Queue("orders"), jms.NewTextMessage("teapot"))
	check(err)

	container := &mdb.Container{Factory: broker.ConnectionFactory()}
	container.Use(mdbotel.Middleware(provider))
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("orders")}, func(context.Context, *mdb.Delivery) error {
		stop()
		return nil
	})
	check(container.Run(ctx))
	span := spans.Ended()[0]
	fmt.Println(span.Name(), span.SpanKind(), span.Parent().SpanID() == parent.SpanContext().SpanID())
	// Output: process orders consumer true
}

func TestH1_AFailureOrAPanicMarksItsSpanAndASnoozeDoesNot(t *testing.T) {
	t.Parallel()
	broker := jmstest.Start(t)
	spans := tracetest.NewSpanRecorder()
	container := &mdb.Container{Factory: broker.ConnectionFactory()}
	container.Factory.Logger = slog.New(slog.DiscardHandler)
	container.Use(mdbotel.Middleware(nil), mdbotel.Middleware(sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))))
	container.HandleFunc(mdb.ActivationSpec{Name: "billing", Destination: jms.Queue("orders"), RedeliveryDelay: -1}, func(ctx context.Context, d *mdb.Delivery) error {
		switch d.Message.DeliveryCount() {
		case 1:
			return errors.New("declined")
		case 2:
			panic("bug")
		case 3:
			return fmt.Errorf("busy: %w", mdb.Snooze(0))
		}
		_, err := d.Producer.Send(ctx, jms.Queue("invoices"), new(jms.Message))
		return err
	})
	broker.Run(container)
	broker.Send(jms.Queue("orders"), new(jms.Message))
	invoice := broker.Receive("invoices")
	var got []string
	for _, span := range spans.Ended() {
		got = append(got, fmt.Sprint(span.Name(), " ", span.Status()))
	}
	want := []string{"process billing {Error declined}", "process billing {Error the handler panicked}", "process billing {Unset }", "process billing {Unset }"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatal(diff)
	}
	last := spans.Ended()[3].SpanContext()
	if got, want := invoice.Property("traceparent"), fmt.Sprintf("00-%s-%s-01", last.TraceID(), last.SpanID()); got != want {
		t.Fatalf("the invoice's parent is %v, want %s", got, want)
	}
}
