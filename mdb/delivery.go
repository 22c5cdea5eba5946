package mdb

import (
	"cmp"
	"context"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms"
)

// Delivery is one call's message and transaction.
type Delivery struct {
	Message *jms.Message

	// Producer's sends commit atomically with the acknowledgement of Message. It
	// stops working when the handler returns.
	Producer *jms.Producer
}

// Reply sends a message with the Producer to the request's ReplyTo. The reply has the request's
// correlation ID or else its message ID, as in Spring, and is non-persistent if the request was.
// Reply leaves the given message unchanged. A request without a ReplyTo gives [jms.ErrInvalidDestination].
func (d *Delivery) Reply(ctx context.Context, reply *jms.Message) error {
	switch {
	case d.Message == nil || d.Producer == nil:
		return fault.New(fault.IllegalState, "reply: the delivery has no Message or no Producer")
	case reply == nil:
		return fault.New(fault.InvalidArgument|fault.MessageFormat, "reply to %s: the message is nil", d.Message.ID())
	case d.Message.ReplyTo == nil:
		return fault.New(fault.InvalidDestination, "reply to %s: the request has no ReplyTo", d.Message.ID())
	}
	correlated := *reply
	correlated.CorrelationID = cmp.Or(d.Message.CorrelationID, d.Message.ID())
	_, err := d.Producer.WithDeliveryMode(d.Message.DeliveryMode()).Send(ctx, d.Message.ReplyTo, &correlated)
	return err
}

// JSON returns a handler that decodes each body with [jms.Message.DecodeJSON], and
// passes the value on. A message whose body does not decode is rejected: see [Reject].
func JSON[T any](handler func(context.Context, *Delivery, T) error) Handler {
	if handler == nil {
		return nil // Run reports it
	}
	return HandlerFunc(func(ctx context.Context, d *Delivery) error {
		var body T
		if err := d.Message.DecodeJSON(&body); err != nil {
			return Reject(err)
		}
		return handler(ctx, d, body)
	})
}
