// Package tracing carries W3C trace context in a message's properties, as
// traceparent and tracestate, to and from OpenTelemetry's span context.
package tracing

import (
	"context"
	"maps"
	"reflect"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"

	"github.com/postbag/postbag/internal/message"
)

const parentProperty, stateProperty = "traceparent", "tracestate"

// Inject returns a message's properties with the trace of ctx, if it has one.
// It keeps a traceparent that the application has set, as opposed to received.
func Inject(ctx context.Context, properties map[string]any, received *message.Envelope) map[string]any {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return properties
	}
	if own := properties[parentProperty]; own != nil && (received == nil || !reflect.DeepEqual(own, received.Property(parentProperty))) {
		return properties
	}
	carrier, traced := propagation.MapCarrier{}, map[string]any{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	maps.Copy(traced, properties)
	delete(traced, stateProperty)
	for name, value := range carrier {
		traced[name] = value
	}
	return traced
}

// Extract returns ctx with the message's trace as the remote parent, if it has a valid one.
func Extract(ctx context.Context, e *message.Envelope) context.Context {
	parent, _ := e.Property(parentProperty).(string)
	if parent == "" {
		return ctx
	}
	state, _ := e.Property(stateProperty).(string)
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{parentProperty: parent, stateProperty: state})
}
