package client

import (
	"context"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// The window of a session's asynchronous sends. One larger message passes alone.
const (
	asyncMessages = 1024
	asyncBytes    = 16 << 20
	// callbackTimeout is how long Close waits for the last callbacks.
	callbackTimeout = time.Second
)

// asyncSends are the sends whose callbacks have yet to run, in order.
type asyncSends struct {
	queue []asyncSend
	bytes int
	// started and completed count the sends, and their callbacks that have returned.
	started, completed uint64
	changed            signal
	// calling says that a callback is running.
	calling bool
}

type asyncSend struct {
	*call
	size     int
	deadline time.Time
	done     func(firstID string, err error)
}

func (a *asyncSends) fits(size, windows int) bool {
	return len(a.queue) == 0 || (len(a.queue) < windows*asyncMessages && a.bytes+size <= windows*asyncBytes)
}

func (a *asyncSends) insideCallback() bool { return a.calling && calledFrom(asCallback) }

// awaitRoom gives a callback a second window, since it cannot wait for itself.
func (s *Session) awaitRoom(ctx context.Context, size int) error {
	a := &s.async
	if !a.fits(size, 1) && a.insideCallback() {
		if a.fits(size, 2) {
			return nil
		}
		return fault.New(fault.LimitExceeded, "callbacks have filled twice the window of %d sends or %d MiB", asyncMessages, asyncBytes>>20)
	}
	for !a.fits(size, 1) && ctx.Err() == nil && !s.closed {
		s.conn.sleep(ctx, &a.changed)
	}
	return nil
}

// SendAsync is Send with a callback. It waits only for room in the window.
// The deadline of ctx goes on applying to the send; its cancellation does not.
func (s *Session) SendAsync(ctx context.Context, e *message.Envelope, permit *Permit, done func(firstID string, err error)) error {
	data := e.Encode()
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.exit()
	send := asyncSend{size: len(data), done: done}
	a := &s.async
	send.deadline, _ = ctx.Deadline()
	switch err := s.awaitRoom(ctx, send.size); {
	case err != nil:
		return err
	case s.closed && !s.insideListener(ctx):
		return errSessionClosed
	case ctx.Err() != nil:
		return s.conn.unavailable(ctx.Err())
	case s.mode != Transacted:
		send.call = s.conn.start(s.sendCall(ctx, e, data))
	default:
		if err := s.enlist(ctx, e, data, permit); err != nil {
			return err
		}
		send.call = &call{ended: true}
	}
	if a.started == a.completed {
		go s.complete()
	}
	a.queue = append(a.queue, send)
	a.bytes += send.size
	a.started++
	return nil
}

// complete runs the callbacks, one at a time, until none is left.
func (s *Session) complete() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	a := &s.async
	defer func() {
		if a.calling { // it ended the goroutine, as t.Fatal does
			a.called()
			if len(a.queue) > 0 {
				go s.complete()
			}
		}
	}()
	for len(a.queue) > 0 {
		send := a.queue[0]
		err := s.awaitAsync(send)
		a.queue[0], a.queue = asyncSend{}, a.queue[1:]
		a.bytes -= send.size
		a.calling = true
		s.conn.unlocked(func() {
			asCallback(func() {
				_ = Recovering(s.conn.options.Logger, func() error { send.done(send.firstID(), err); return nil }) // it is logged
			})
		})
		a.called()
	}
}

func (a *asyncSends) called() {
	a.calling = false
	a.completed++
	a.changed.raise()
}

func (s *Session) awaitAsync(send asyncSend) error {
	if send.ended || send.deadline.IsZero() {
		return s.conn.await(context.Background(), send.call)
	}
	ctx, cancel := context.WithDeadline(context.Background(), send.deadline)
	defer cancel()
	return s.conn.await(ctx, send.call)
}

// awaitCallbacks waits for the callbacks of the sends made so far.
func (s *Session) awaitCallbacks(ctx context.Context) {
	if s.async.insideCallback() {
		return
	}
	for started := s.async.started; s.async.completed < started && ctx.Err() == nil; {
		s.conn.sleep(ctx, &s.async.changed)
	}
}

// finishAsync gives every send its outcome, or says that it has none.
func (s *Session) finishAsync(ctx context.Context) {
	s.awaitCallbacks(ctx)
	if ctx.Err() == nil {
		return
	}
	for _, send := range s.async.queue {
		s.conn.abandon(send.call, errSessionClosed)
	}
	last, cancel := context.WithTimeout(context.Background(), callbackTimeout)
	defer cancel()
	s.awaitCallbacks(last)
}
