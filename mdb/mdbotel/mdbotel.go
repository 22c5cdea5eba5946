// Package mdbotel gives each call of a handler an OpenTelemetry span:
//
//	container.Use(mdbotel.Middleware(provider))
package mdbotel

import (
	"context"
	"fmt"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/mdb"
)

const scope = "github.com/postbag/postbag/mdb/mdbotel"

var mdbHook = hook.Open(new(mdb.Container))

// Middleware starts a consumer span named "process" and the handler's name. Its parent is the span that
// sent the message, and the handler's sends carry it on. An error or a panic sets the span's
// status to Error, and a snooze does not. A nil provider means the global one.
func Middleware(provider trace.TracerProvider) func(mdb.Handler) mdb.Handler {
	if provider == nil {
		provider = otel.GetTracerProvider()
	}
	tracer := provider.Tracer(scope)
	return func(next mdb.Handler) mdb.Handler {
		return mdb.HandlerFunc(func(ctx context.Context, d *mdb.Delivery) error {
			ctx, span := tracer.Start(ctx, "process "+mdbHook.HandlerName(ctx), trace.WithSpanKind(trace.SpanKindConsumer), trace.WithAttributes(
				attribute.String("messaging.system", "postbag"),
				attribute.String("messaging.operation.name", "process"),
				attribute.String("messaging.operation.type", "process"),
				attribute.String("messaging.destination.name", fmt.Sprint(d.Message.Destination())),
				attribute.String("messaging.message.id", d.Message.ID()),
				attribute.Int("messaging.postbag.delivery_count", d.Message.DeliveryCount()),
			))
			defer span.End()
			err := client.ErrNoReturn
			defer func() { describe(span, err) }()
			err = next.OnMessage(ctx, d)
			return err
		})
	}
}

func describe(span trace.Span, err error) {
	outcome := client.OutcomeOf(err)
	span.SetAttributes(attribute.String("messaging.postbag.outcome", string(outcome)))
	if outcome == client.Failed || outcome == client.Rejected {
		span.RecordError(err)
		span.SetStatus(codes.Error, err.Error())
	}
}
