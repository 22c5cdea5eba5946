package client

import (
	"context"
	"time"

	"github.com/postbag/postbag/internal/message"
)

// The window of a session's asynchronous sends. One larger message passes alone.
const (
	asyncMessages = 1024
	asyncBytes    = 16 << 20
	// callbackPatience is how long Close waits for the last callbacks.
	callbackPatience = time.Second
)

// asyncSends are the sends whose callbacks have yet to run, in order.
type asyncSends struct {
	queue []asyncSend
	bytes int
	// started and completed count the sends, and their callbacks that have returned.
	started, completed uint64
	changed            signal
}

type asyncSend struct {
	*call
	size     int
	deadline time.Time
	done     func(error)
}

func (a *asyncSends) fits(size int) bool {
	return len(a.queue) == 0 || (len(a.queue) < asyncMessages && a.bytes+size <= asyncBytes)
}

// SendAsync is Send with a callback. It waits only for room in the window.
// The deadline of ctx goes on applying to the send; its cancellation does not.
func (s *Session) SendAsync(ctx context.Context, e *message.Envelope, permit *Permit, done func(error)) error {
	data := e.Encode()
	if err := s.enter(ctx); err != nil {
		return err
	}
	defer s.exit()
	send, a := asyncSend{size: len(data), done: done}, &s.async
	send.deadline, _ = ctx.Deadline()
	for !a.fits(send.size) && ctx.Err() == nil && !s.closed {
		s.conn.sleep(ctx, &a.changed)
	}
	switch {
	case s.closed && !s.insideListener(ctx):
		return errSessionClosed
	case ctx.Err() != nil:
		return s.conn.unavailable(ctx.Err())
	case s.mode != Transacted:
		send.call = s.conn.start(sendCall(e, data))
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
	for a := &s.async; len(a.queue) > 0; {
		send := a.queue[0]
		err := s.awaitAsync(send)
		// The room is freed first, so that a callback can send again.
		a.queue[0], a.queue = asyncSend{}, a.queue[1:]
		a.bytes -= send.size
		s.conn.unlocked(func() {
			_ = Recovering(s.conn.options.Logger, func() error { send.done(err); return nil }) // it is logged
		})
		a.completed++
		a.changed.raise()
	}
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
	for started := s.async.started; s.async.completed < started && ctx.Err() == nil; {
		s.conn.sleep(ctx, &s.async.changed)
	}
}

// finishAsync gives every send its outcome, or says that it has none.
func (s *Session) finishAsync(ctx context.Context) {
	if s.awaitCallbacks(ctx); ctx.Err() == nil {
		return
	}
	for _, send := range s.async.queue {
		s.conn.abandon(send.call, errSessionClosed)
	}
	last, cancel := context.WithTimeout(context.Background(), callbackPatience)
	defer cancel()
	s.awaitCallbacks(last)
}
