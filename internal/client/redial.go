package client

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/fault"
)

// inUseAttempts gives a broker time to see that the holder of a client ID has just died.
const inUseAttempts = 5

// attempt is what came of trying the servers in turn.
type attempt struct {
	// served says that a broker welcomed the connection, and answered that a server was there.
	served, answered bool
	errs             []error
}

// stayConnected replaces each transport that ends, until the connection does.
func (c *Conn) stayConnected() {
	defer c.finish()
	servers := c.options.order()
	for failures := 0; c.ctx.Err() == nil; {
		a := c.try(servers)
		failures++
		if a.served {
			failures = 0
		}
		if cause := c.reasonToGiveUp(a, failures); cause != nil {
			c.stop(cause)
		}
		select {
		case <-time.After(c.options.backOff.Pause(max(failures, 1))):
		case <-c.ctx.Done():
		}
	}
}

// try returns when every server has failed, or one has served and its transport has ended.
func (c *Conn) try(servers []string) (a attempt) {
	for i := 0; i < len(servers) && !a.served && c.ctx.Err() == nil; i++ {
		err := c.visit(servers[i], &a)
		if errors.Is(err, fault.OutcomeUnknown) { // it does not know the connection, which has a new name now
			err = c.visit(servers[i], &a)
		}
		c.mu.Lock()
		a.served = c.transport != nil
		if a.served {
			// The server that served is not servers[i] if that one is a standby.
			first := slices.Index(servers, c.transport.server)
			c.detach(err)
			a.errs = nil
			// It is asked first, since only it may know the outcome of what was under
			// way; but last if it fell silent, and would take seconds to fail again.
			if errors.Is(err, errSilent) {
				first++
			}
			copy(servers, slices.Concat(servers[first:], servers[:first]))
		} else if len(servers) > 1 {
			err = fmt.Errorf("%s: %w", servers[i], err)
		}
		a.errs = append(a.errs, err)
		c.outage = a.err()
		c.mu.Unlock()
	}
	return a
}

func (c *Conn) visit(server string, a *attempt) error {
	t, err := c.dial(server)
	if err != nil {
		a.answered = a.answered || errors.Is(err, ErrRestarting)
		return err
	}
	err = c.serve(t)
	a.answered = a.answered || !errors.Is(err, errTLSRefused)
	return err
}

// err returns a broker's refusal if there was one, and otherwise every failure.
func (a *attempt) err() error {
	if refusal := a.refusal(); refusal != nil {
		return refusal
	}
	if len(a.errs) == 1 {
		return a.errs[0]
	}
	texts := make([]string, len(a.errs))
	for i, err := range a.errs {
		texts[i] = err.Error()
	}
	return errors.New(strings.Join(texts, "; "))
}

func (a *attempt) refusal() error {
	for _, err := range a.errs {
		if _, known := errors.AsType[*fault.Error](err); known && !errors.Is(err, fault.Unavailable) {
			return err
		}
	}
	return nil
}

// reasonToGiveUp returns nil while another attempt is due. Without failover:, a
// first connection fails at once, unless a broker is there and not yet ready.
func (c *Conn) reasonToGiveUp(a attempt, failures int) error {
	o := &c.options
	err := a.err()
	first := !c.wasAttached()
	switch {
	case !a.answered && errors.Is(err, fault.Closed):
		return err
	case first && a.refusal() != nil && (failures >= inUseAttempts || !errors.Is(err, fault.InUse)):
		return err
	case first && !a.answered && !o.waitsForBroker:
		return asUnavailable(err)
	case first && o.firstAttempts != endless && failures > o.firstAttempts:
		return fault.New(fault.Unavailable|fault.Closed, "no broker was found, and the URL allows no attempt after number %d (%v)", failures, err)
	case !first && o.attempts != endless && failures >= o.attempts:
		err = fault.New(fault.Unavailable|fault.Closed, "no broker came back within maxReconnectAttempts=%d (%v)", o.attempts, err)
		if c.ctx.Err() == nil {
			c.report("the connection was given up", err)
		}
		return err
	}
	return nil
}

func (c *Conn) wasAttached() bool {
	select {
	case <-c.attached:
		return true
	default:
		return false
	}
}

func asUnavailable(err error) error {
	if known := new(fault.Error); errors.As(err, &known) {
		return err
	}
	return fault.New(fault.Unavailable, "%w", err)
}

// limitWait applies the URL's timeout to a call that has no transport.
func (c *Conn) limitWait(k *call) {
	timeout, outages := c.options.timeout, c.outages
	if timeout == 0 {
		return
	}
	time.AfterFunc(timeout, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.transport == nil && c.outages == outages {
			c.abandon(k, fmt.Errorf("the URL's timeout of %v has passed", timeout))
		}
	})
}
