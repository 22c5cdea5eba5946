package client

import (
	"context"
	"errors"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// lastLook is how long a receive whose time is up waits to hear that there is nothing.
const lastLook = 500 * time.Millisecond

var errListening = fault.New(fault.IllegalState, "the consumer has a listener")

// Receive waits for a message until ctx ends.
func (c *Consumer) Receive(ctx context.Context) (*Delivery, error) {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	d, err := c.receive(ctx, ctx, false)
	if d == nil && err == nil {
		err = c.interrupted(ctx)
	}
	return d, err
}

// ReceiveWithin waits for a message for so long, and then asks whether one is on its way.
func (c *Consumer) ReceiveWithin(ctx context.Context, wait time.Duration) (*Delivery, error) {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	if d := c.takeBuffered(ctx); d != nil {
		return d, nil
	}
	timeout := answerTimeout
	if wait > 0 {
		if d, err := c.receiveFor(ctx, wait, false); d != nil || err != nil {
			return d, err
		}
		timeout = lastLook
		if c.conn.transport == nil {
			timeout = 0
		}
	}
	d, err := c.receiveFor(ctx, timeout, true)
	// A broker that is there may need longer, to take a selector through a deep queue.
	for wait <= 0 && d == nil && err == nil && ctx.Err() == nil && c.conn.transport != nil {
		d, err = c.receiveFor(ctx, timeout, true)
	}
	switch {
	case d != nil || err != nil:
		return d, err
	case ctx.Err() != nil:
		return nil, c.interrupted(ctx)
	case wait <= 0:
		return nil, c.conn.unavailable(errors.New("the broker did not say whether there is a message"))
	case c.conn.transport == nil:
		return nil, c.conn.unavailable(fault.NoMessage)
	}
	return nil, fault.NoMessage
}

// takeBuffered delivers a buffered message that needs no wait, and so no timer.
func (c *Consumer) takeBuffered(ctx context.Context) *Delivery {
	c.pace.asked()
	now := time.Now()
	d := c.head(now)
	if d == nil || d.maybeDelivered || c.session.mode == AutoAcknowledge || ctx.Err() != nil || c.mayReceive() != nil {
		return nil
	}
	c.pop(now)
	c.stopWaiting()
	c.deliver(ctx, d)
	return d
}

func (c *Consumer) interrupted(ctx context.Context) error {
	if c.conn.transport == nil {
		return c.conn.unavailable(ctx.Err())
	}
	return ctx.Err()
}

// receiveFor gives a message that is found in time a while longer to be acknowledged.
func (c *Consumer) receiveFor(ctx context.Context, wait time.Duration, probe bool) (*Delivery, error) {
	finding, cancelFinding := context.WithTimeout(ctx, wait)
	defer cancelFinding()
	settling, cancelSettling := context.WithTimeout(ctx, max(wait, wait+answerTimeout)) // the sum may overflow
	defer cancelSettling()
	return c.receive(finding, settling, probe)
}

// receive returns neither a message nor an error when finding ends. With probe
// it returns fault.NoMessage as soon as that is certain.
func (c *Consumer) receive(finding, settling context.Context, probe bool) (*Delivery, error) {
	c.pace.asked()
	for {
		d, err := c.find(finding, probe)
		if d == nil {
			return nil, err
		}
		if c.deliver(settling, d) {
			return d, nil
		}
	}
}

func (c *Consumer) find(ctx context.Context, probe bool) (*Delivery, error) {
	defer c.stopWaiting()
	for none := false; ; {
		if err := c.mayReceive(); err != nil || ctx.Err() != nil {
			return nil, err
		}
		now := time.Now()
		if d := c.head(now); d != nil {
			c.pop(now)
			return d, nil
		}
		if none || (probe && c.session.stopped) {
			return nil, fault.NoMessage
		}
		c.waiters++
		c.stopWaiting()
		if probe && c.opened && c.releases == 0 && len(c.buffer) == 0 {
			before := c.disturbances
			_, err := c.conn.ask(ctx, &wire.Probe{Consumer: c.number, After: c.received})
			none = err == nil && c.disturbances == before
			if errors.Is(err, fault.LimitExceeded) {
				c.conn.sleep(ctx, &c.changed)
			}
		} else {
			c.conn.sleep(ctx, &c.changed)
		}
		c.waiters--
	}
}

func (c *Consumer) mayReceive() error {
	switch err := c.broken(); {
	case err != nil:
		return err
	case c.listening:
		return errListening
	}
	return c.session.roomToHold()
}

func (s *Session) roomToHold() error {
	if len(s.held) >= wire.MaxTransactionMessages {
		return fault.New(fault.LimitExceeded, "a session holds at most %d unsettled messages", wire.MaxTransactionMessages)
	}
	return nil
}

// deliver does what the session's mode asks before a receive returns. It
// reports whether the message is still the caller's.
func (c *Consumer) deliver(ctx context.Context, d *Delivery) bool {
	s := c.session
	s.handing++
	defer func() {
		s.handing--
		s.idle.raise()
	}()
	if s.mode == AutoAcknowledge {
		return c.acknowledge(ctx, d)
	}
	if !c.claim(ctx, d) {
		return false
	}
	if s.mode == DupsOKAcknowledge {
		c.conn.ackLazily(d)
	} else {
		s.hold(d)
	}
	return true
}

// acknowledge stores the acknowledgement before the application has the
// message. It waits no longer than the message may still be delivered.
func (c *Consumer) acknowledge(ctx context.Context, d *Delivery) bool {
	if d.Expires != 0 {
		const margin = time.Millisecond
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, time.Unix(0, d.Expires).Add(-c.conn.clock.skew-margin))
		defer cancel()
	}
	k := &call{command: &wire.Commit{Acks: []wire.DeliveryID{d.id}}, transient: d.NonPersistent, session: c.session, consumer: c}
	switch err := c.conn.await(ctx, c.conn.start(k)); {
	case errors.Is(err, fault.OutcomeUnknown):
		// It may be gone from the broker, so the application must have it.
		c.conn.ackLazily(d)
	case err != nil:
		c.putBack(d)
		return false
	}
	return true
}

// claim has the broker journal that a message that may have been delivered is about to reach application
// code, so that a crash is charged to it and not to its neighbours.
func (c *Consumer) claim(ctx context.Context, d *Delivery) bool {
	if !d.maybeDelivered {
		return true
	}
	_, err := c.conn.ask(ctx, &wire.Claim{DeliveryID: d.id})
	if errors.Is(err, fault.RolledBack) {
		return false // a late acknowledgement has settled it
	}
	if err != nil || c.closed || c.session.stopped || c.expired(d, time.Now()) {
		c.putBack(d)
		return false
	}
	return true
}
