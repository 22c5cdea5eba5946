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
	handling = context.WithValue(handling, nameKey{}, w.spec.name())
	if w.batch != nil {
		return w.listenForBatches(listening, handling, logger)
	}
	listener := client.Listener{Backoff: w.spec.backoff(), Commit: true}
	listener.Handle = func(_ context.Context, d *client.Delivery) error {
		err := w.handle(handling, d, logger)
		if err != nil {
			logFailure(logger, d, err)
		}
		return err
	}
	return jmsHook.Consumer(w.consumer).Listen(listening, listener)
}

func logFailure(logger *slog.Logger, d *client.Delivery, err error) {
	if client.OutcomeOf(err) != client.Snoozed {
		logger.Warn("a handler failed", "id", d.ID, "delivery", d.Count, "error", err)
	}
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

func (w *worker) handle(handling context.Context, d *client.Delivery, logger *slog.Logger) error {
	w.followTransport(handling, d.TransportContext())
	permit := new(client.Permit)
	defer permit.Revoke()
	delivery := &Delivery{Message: jmsHook.Message(d.Stored), Producer: jmsHook.Producer(w.session, permit)}
	return w.call(handling, logger, func(ctx context.Context) error {
		return w.handler.OnMessage(tracing.Extract(ctx, d.Envelope), delivery)
	})
}

// call runs the handler on a goroutine of its own, so that one which outstays its
// time can be given up. After an interruption it is awaited, since MaxSessions still holds.
func (w *worker) call(handling context.Context, logger *slog.Logger, handler func(context.Context) error) error {
	defer func() { w.outlastedDrain = handling.Err() != nil }()
	ctx := client.ForHandler(w.connected)
	inTime := handling
	if w.spec.Timeout > 0 {
		var cancel, stopWaiting context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, w.spec.Timeout)
		defer cancel()
		inTime, stopWaiting = context.WithTimeout(handling, w.spec.Timeout)
		defer stopWaiting()
	}
	returned := make(chan struct{})
	verdict := client.ErrGoexit
	go func() {
		defer close(returned)
		verdict = client.Recovering(logger, func() error { return handler(ctx) })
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
