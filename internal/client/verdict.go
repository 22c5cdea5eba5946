package client

import (
	"errors"
	"fmt"
	"log/slog"
	"time"
)

// Rejection is a handler's error that sends its message straight to the DMQ.
type Rejection struct{ Reason error }

func (r *Rejection) Error() string { return r.Reason.Error() }
func (r *Rejection) Unwrap() error { return r.Reason }

// Postponement is a handler's error that chooses when its message returns. Without a Reason it is a snooze.
type Postponement struct {
	Reason error
	Delay  time.Duration
}

func (p *Postponement) Unwrap() error { return p.Reason }

func (p *Postponement) Error() string {
	if p.Reason == nil {
		return fmt.Sprintf("snoozed for %v", p.Delay)
	}
	return p.Reason.Error()
}

// Outcome is how one call of a handler has ended, for logs, spans and metrics.
type Outcome string

// The outcomes. Their texts are the values of a metric's label.
const (
	Succeeded Outcome = "ok"
	Failed    Outcome = "failed"
	Rejected  Outcome = "rejected"
	Snoozed   Outcome = "snoozed"
)

// ErrNoReturn is what middleware takes as a handler's result until it has returned.
var ErrNoReturn = errors.New("the handler panicked")

// OutcomeOf takes a handler's result.
func OutcomeOf(err error) Outcome {
	switch v := verdictOn(err, slog.New(slog.DiscardHandler)); {
	case v == nil:
		return Succeeded
	case v.Reject:
		return Rejected
	case v.snoozed:
		return Snoozed
	}
	return Failed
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
		if p, found := errors.AsType[*Postponement](err); found && !v.Reject {
			v.Delay = p.Delay
			v.delayChosen = true
			v.snoozed = p.Reason == nil
		}
		return nil
	})
	if v.snoozed {
		v.Uncharged = true
		v.Detail = "" // the DMQ keeps the last real error
	}
	return v
}

// Backoff is the delay before a failed message returns. Delay follows the first failure, and doubles up to MaxDelay.
type Backoff struct{ Delay, MaxDelay time.Duration }

// After returns the delay of a message that has failed so often before.
func (b Backoff) After(earlier uint32) time.Duration {
	delay := b.Delay
	for ; earlier > 0 && delay > 0 && delay < b.MaxDelay; earlier-- {
		delay += min(delay, b.MaxDelay-delay)
	}
	return min(delay, b.MaxDelay)
}

// delays is what one delivery waits if it fails. The charged delay grows only with charged
// failures, so a snooze leaves it alone. The other grows with every delivery, so an outage is not polled.
type delays struct{ charged, uncharged time.Duration }

func (b Backoff) delaysOf(d *Delivery) delays {
	return delays{charged: b.After(d.charged), uncharged: b.After(max(d.Count, 1) - 1)}
}

// apply gives a verdict its delay, unless the handler has chosen one.
func (d delays) apply(v Verdict) Verdict {
	switch {
	case v.delayChosen:
	case v.Uncharged:
		v.Delay = d.uncharged
	default:
		v.Delay = d.charged
	}
	return v
}
