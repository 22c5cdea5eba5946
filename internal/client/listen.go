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
	Backoff
	// Commit has a transacted session commit after each success.
	Commit bool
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
	return c.listen(ctx, 0, func(waiting context.Context) { c.handleNext(ctx, waiting, &t) })
}

// listen calls next whenever there is a message. batchSize is 0 for single messages.
func (c *Consumer) listen(ctx context.Context, batchSize int, next func(waiting context.Context)) error {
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
	for c.awaitHead(ctx, batchSize) {
		if err := c.session.roomToHold(); err != nil {
			return err
		}
		next(waiting)
	}
	if !c.closed && ctx.Err() == nil {
		return c.broken()
	}
	return nil
}

func (c *Consumer) stopListening() {
	c.listening = false
	c.lacking = 0
	c.release()
	if c.conn.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		c.conn.flush(ctx)
	}
}

// awaitHead reports whether there is a message, rather than an end to listening.
func (c *Consumer) awaitHead(ctx context.Context, batchSize int) bool {
	c.pace.asked()
	c.lacking = batchSize
	for !c.closed && ctx.Err() == nil && c.conn.ctx.Err() == nil && !c.hasEnded() {
		if c.head(time.Now()) != nil {
			return true
		}
		c.awaitChange(ctx)
	}
	return false
}

// awaitChange tells the broker that the listener is idle, and waits.
func (c *Consumer) awaitChange(ctx context.Context) {
	c.waiters++
	c.stopWaiting()
	c.conn.sleep(ctx, &c.changed)
	c.waiters--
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
	if d := c.takeHead(ctx, isolated); d != nil {
		c.run(ctx, t, d)
	}
}

// takeHead returns the next message, claimed, or nil. isolated says whether the caller has the isolation lock to itself.
func (c *Consumer) takeHead(ctx context.Context, isolated bool) *Delivery {
	now := time.Now()
	d := c.head(now)
	if d == nil || (d.isolated && !isolated) || ctx.Err() != nil {
		return nil
	}
	c.pop(now)
	c.stopWaiting()
	if !c.claim(ctx, d) {
		return nil
	}
	return d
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
	marked := s.startListener(ctx, t.delaysOf(d))
	failure := &Verdict{Detail: ErrGoexit.Error()}
	defer func() {
		c.settle(marked, t, d, failure)
		s.endListener()
	}()
	c.conn.unlocked(func() {
		asListener(func() {
			failure = verdictOn(Recovering(logger, func() error { return t.Handle(marked, d) }), logger)
		})
	})
}

// startListener returns a context that is marked as the running listener's.
func (s *Session) startListener(listening context.Context, delays delays) context.Context {
	s.running = &listenerCall{listening: listening, delays: delays}
	return context.WithValue(listening, listenerKey{s}, s.running)
}

func (s *Session) endListener() {
	s.running = nil
	s.idle.raise()
	if s.closed {
		s.conn.unlocked(s.tearDown)
	}
}

func (c *Consumer) settle(ctx context.Context, t *Listener, d *Delivery, failure *Verdict) {
	s := c.session
	switch {
	case failure != nil:
		delayed := s.running.delays.apply(*failure)
		verdict := s.applyShortage(delayed)
		if s.unhold(d) {
			s.giveBack([]*Delivery{d}, verdict)
		}
		if s.mode == Transacted {
			s.discard()
			s.giveBack(s.takeHeld(), Verdict{Delay: delayed.Delay, Uncharged: verdict.shortage != nil || verdict.snoozed})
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
	if d.maybeDelivered {
		s.storeVerdicts(ctx)
	}
}

// storeVerdicts waits for the broker. The next message may kill the process, and must not take them with it.
func (s *Session) storeVerdicts(ctx context.Context) {
	_ = s.perform(ctx, &call{command: &wire.Ping{}, onlyNow: true})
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
