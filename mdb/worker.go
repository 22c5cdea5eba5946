package mdb

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/tracing"
	"github.com/postbag/postbag/jms"
)

// grace is how long a handler has to return after its time is up.
const grace = time.Second

var errInterrupted = fault.New(fault.RolledBack, "the connection was interrupted, so the broker took the message back and will deliver it again")

// worker is one of a pool's sessions.
type worker struct {
	*pool
	session  *jms.Session
	consumer *jms.Consumer
	// transport ends with the last delivery's transport. connected is the handlers' context until then.
	transport, connected context.Context
	outlastedDrain       bool
}

// listen takes messages until listening ends. The handlers' contexts outlive it.
func (w *worker) listen(listening, handling context.Context, logger *slog.Logger) error {
	logger = logger.With("handler", w.spec.name(), "destination", w.spec.Destination)
	listener := client.Listener{Commit: true}
	listener.Delay, listener.MaxDelay = w.spec.delays()
	listener.Handle = func(_ context.Context, d *client.Delivery) error {
		w.followTransport(handling, d.TransportContext())
		err := w.handle(handling, d.Stored, logger)
		w.outlastedDrain = handling.Err() != nil
		if err != nil {
			logger.Warn("a handler failed", "id", d.ID, "delivery", d.Count, "error", err)
		}
		return err
	}
	return jmsHook.Consumer(w.consumer).Listen(listening, listener)
}

// followTransport makes the handlers' context end with a transport.
func (w *worker) followTransport(handling, transport context.Context) {
	if w.transport == transport {
		return
	}
	connected, interrupt := context.WithCancelCause(handling)
	context.AfterFunc(transport, func() { interrupt(errInterrupted) })
	w.transport = transport
	w.connected = connected
}

// handle runs the handler on a goroutine of its own, so that one which outstays its
// time can be given up. After an interruption it is awaited, since MaxSessions still holds.
func (w *worker) handle(handling context.Context, m client.Stored, logger *slog.Logger) error {
	ctx := tracing.Extract(client.ForHandler(w.connected), m.Envelope)
	inTime := handling
	if w.spec.Timeout > 0 {
		var cancel, stopWaiting context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.spec.Timeout)
		defer cancel()
		inTime, stopWaiting = context.WithTimeout(handling, w.spec.Timeout)
		defer stopWaiting()
	}
	permit := new(client.Permit)
	defer permit.Revoke()
	delivery := &Delivery{Message: jmsHook.Message(m), Producer: jmsHook.Producer(w.session, permit)}
	returned := make(chan struct{})
	verdict := client.ErrGoexit
	go func() {
		defer close(returned)
		verdict = client.Recovering(logger, func() error { return w.handler.OnMessage(ctx, delivery) })
	}()
	select {
	case <-returned:
		return verdict
	case <-inTime.Done():
	}
	select {
	case <-returned:
		return verdict
	case <-time.After(grace):
	}
	select {
	case <-returned:
		return verdict
	case w.strays <- struct{}{}:
		go func() { <-returned; <-w.strays }()
	case <-handling.Done():
	}
	return fmt.Errorf("the handler was still running %v after its context ended: %w", grace, inTime.Err())
}
