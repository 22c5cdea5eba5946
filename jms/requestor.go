package jms

import (
	"context"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
)

// Requestor sends requests and waits for their replies. Any number of goroutines may share one.
type Requestor struct{ core *client.Requestor }

// CreateRequestor returns a requestor, which ends when it or the session is closed. It
// sends outside the session's transaction, so a handler can call it and wait.
func (s *Session) CreateRequestor(ctx context.Context) (*Requestor, error) {
	core, err := s.core.NewRequestor(ctx)
	if err != nil {
		return nil, failed("create a requestor", err)
	}
	return &Requestor{core}, nil
}

// Request sends m as a non-persistent message with a ReplyTo of its own, and returns the first reply. It leaves m unchanged.
//
// The request lives until the deadline of ctx, and Request then fails with [context.DeadlineExceeded]. One that
// has expired or failed is deleted, and never moves to the dead message queue. If the broker restarts, or the
// connection is interrupted for more than two seconds, the reply is lost and the error is [ErrOutcomeUnknown].
//
// The responder gives its reply the request's correlation ID or its message ID, as Spring and
// [mdb.Delivery.Reply] do. If m has a CorrelationID of its own, any reply will do, and the call is slower.
//
// Without a deadline, a call that is given up tries once to cancel its request, which can fail. A message with an
// IdempotencyKey is refused.
func (r *Requestor) Request(ctx context.Context, to Destination, m *Message) (*Message, error) {
	p := &Producer{session: r.core.Session(), priority: defaultPriority, mode: NonPersistent}
	e, err := p.envelope(ctx, to, m)
	if err == nil && e.IdempotencyKey != "" {
		err = fault.New(fault.InvalidArgument, "a request cannot have an IdempotencyKey, since its repeat would get no reply")
	}
	if err != nil {
		return nil, failed("request from "+e.Destination.String(), err)
	}
	e.Request = true
	reply, err := r.core.Request(ctx, e)
	if err != nil {
		return nil, failed("request from "+e.Destination.String(), err)
	}
	return received(reply), nil
}

// Close ends the calls that are under way with [ErrClosed]. A second call is harmless.
func (r *Requestor) Close() error {
	r.core.Close()
	return nil
}
