package client

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

// The delays before a failed message returns, unless others are chosen.
const (
	DefaultRedeliveryDelay    = time.Second
	DefaultMaxRedeliveryDelay = time.Minute
)

// Listener is application code, and what to do with its verdicts.
type Listener struct {
	Handle func(context.Context, *Delivery) error
	// Delay follows the first failure, and doubles up to MaxDelay.
	Delay, MaxDelay time.Duration
	// Commit has a transacted session commit after each success.
	Commit bool
}

// Rejection is a handler's error that sends its message straight to the DMQ.
type Rejection struct{ Reason error }

func (r *Rejection) Error() string { return r.Reason.Error() }
func (r *Rejection) Unwrap() error { return r.Reason }

func (t *Listener) delayAfter(d *Delivery) time.Duration {
	delay := t.Delay
	for count := uint32(1); count < d.Count && delay > 0 && delay < t.MaxDelay; count++ {
		delay += min(delay, t.MaxDelay-delay)
	}
	return min(delay, t.MaxDelay)
}

// verdictOn returns nil for success. An error's methods are application code too.
func verdictOn(err error, logger *slog.Logger) *Verdict {
	if err == nil {
		return nil
	}
	v := &Verdict{Detail: fmt.Sprint(err)}
	_ = Recovering(logger, func() error {
		_, v.Reject = errors.AsType[*Rejection](err)
		_, v.Uncharged = errors.AsType[*Blameless](err)
		v.shortage, _ = errors.AsType[*shortage](err)
		return nil
	})
	return v
}

// Recovering runs application code, and returns its panic as an error.
func Recovering(logger *slog.Logger, run func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			err = fmt.Errorf("panic: %v", value)
			logger.Error("a handler panicked", "error", err, "stack", string(debug.Stack()))
		}
	}()
	return run()
}

// Listen hands messages to a listener until ctx ends or the consumer closes. It
// fails if the connection is given up, or the broker closes the consumer.
func (c *Consumer) Listen(ctx context.Context, t Listener) error {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	if err := c.mayReceive(); err != nil && (c.closed || c.listening) {
		return err
	}
	// Closing ends the wait for the locks, but not the context of a running listener.
	waiting, stopWaiting := context.WithCancel(ctx)
	defer stopWaiting()
	c.listening = true
	c.interrupt = stopWaiting
	c.changed.raise()
	defer c.stopListening()
	for c.awaitHead(ctx) {
		if err := c.session.roomToHold(); err != nil {
			return err
		}
		c.handleNext(ctx, waiting, &t)
	}
	if !c.closed && ctx.Err() == nil {
		return c.broken()
	}
	return nil
}

func (c *Consumer) stopListening() {
	c.listening = false
	c.release()
	if c.conn.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		c.conn.flush(ctx)
	}
}

// awaitHead reports whether there is a message, rather than an end to listening.
func (c *Consumer) awaitHead(ctx context.Context) bool {
	c.pace.asked()
	for !c.closed && ctx.Err() == nil && c.conn.ctx.Err() == nil && !c.hasEnded() {
		if c.head(time.Now()) != nil {
			return true
		}
		c.waiters++
		c.stopWaiting()
		c.conn.sleep(ctx, &c.changed)
		c.waiters--
	}
	return false
}

// handleNext waits until the listener may run, and gives it the message that is
// next by then. Until that moment the message can still be recalled.
func (c *Consumer) handleNext(ctx, waiting context.Context, t *Listener) {
	s, isolated := c.session, c.buffer[0].isolated
	unlock := c.lockForListener(waiting, isolated)
	if unlock == nil {
		return
	}
	defer func() { <-s.listenerLock }()
	defer unlock()
	now := time.Now()
	d := c.head(now)
	if d == nil || (d.isolated && !isolated) || ctx.Err() != nil {
		return
	}
	c.pop(now)
	c.stopWaiting()
	if c.claim(ctx, d) {
		c.run(ctx, t, d)
	}
}

// lockForListener returns nil if waiting ends first. It keeps the connection's lock unless it has to
// wait, and only then answers a recall that came with the message.
func (c *Consumer) lockForListener(waiting context.Context, isolated bool) (unlock func()) {
	listenerLock := c.session.listenerLock
	select {
	case listenerLock <- struct{}{}:
		unlock = isolation.tryLock(isolated)
		if unlock != nil {
			return unlock
		}
		<-listenerLock
	default:
	}
	c.stopWaiting()
	c.conn.unlocked(func() {
		select {
		case listenerLock <- struct{}{}:
			unlock = isolation.lock(waiting, isolated)
		case <-waiting.Done():
		}
	})
	return unlock
}

// ErrGoexit is the verdict on a handler that neither returned nor panicked.
var ErrGoexit = errors.New("the handler ended its goroutine")

func (c *Consumer) run(ctx context.Context, t *Listener, d *Delivery) {
	s, logger := c.session, c.conn.options.Logger
	s.hold(d)
	s.running = &listenerCall{listening: ctx, delay: t.delayAfter(d)}
	marked := context.WithValue(ctx, listenerKey{s}, s.running)
	failure := &Verdict{Detail: ErrGoexit.Error()}
	defer func() {
		c.settle(marked, t, d, failure)
		s.running = nil
		s.idle.raise()
		if s.closed {
			c.conn.unlocked(s.tearDown)
		}
	}()
	c.conn.unlocked(func() {
		asListener(func() {
			failure = verdictOn(Recovering(logger, func() error { return t.Handle(marked, d) }), logger)
		})
	})
}

func (c *Consumer) settle(ctx context.Context, t *Listener, d *Delivery, failure *Verdict) {
	s := c.session
	switch {
	case failure != nil:
		failure.Delay = s.running.delay
		verdict := s.applyShortage(*failure)
		if s.unhold(d) {
			s.giveBack([]*Delivery{d}, verdict)
		}
		if s.mode == Transacted {
			s.discard()
			s.giveBack(s.takeHeld(), Verdict{Delay: s.running.delay, Uncharged: verdict.shortage != nil})
		}
	case t.Commit:
		if s.commitHandled(ctx, d) {
			return
		}
	case s.mode == AutoAcknowledge || s.mode == DupsOKAcknowledge:
		if s.unhold(d) {
			c.conn.ackLazily(d)
		}
	}
	// The next message may kill the process, and must not take this verdict with it.
	if d.maybeDelivered {
		_ = s.perform(ctx, &call{command: &wire.Ping{}, onlyNow: true})
	}
}

// commitHandled commits a handler's work. A refusal counts as its failure, unless it is for lack of room.
func (s *Session) commitHandled(ctx context.Context, d *Delivery) bool {
	s.awaitCallbacks(ctx)
	held := s.takeHeld()
	err := s.tryCommit(ctx, held)
	if err == nil {
		return true
	}
	s.giveBack(held, s.refusal(err))
	s.conn.unlocked(func() {
		s.conn.options.Logger.Warn("a handler's work was not committed", "id", d.ID, "error", err)
	})
	return false
}
