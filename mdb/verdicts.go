package mdb

import (
	"errors"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
)

// Reject marks a handler's error as one that no retry will cure, so that the
// message goes straight to the dead message queue. The result may be wrapped.
func Reject(reason error) error {
	if reason == nil {
		reason = errors.New("rejected by its handler")
	}
	return &client.Rejection{Reason: reason}
}

// RetryAfter marks a handler's error so that the message returns after delay, in place of the
// spec's RedeliveryDelay. The failure counts towards the delivery limit. The message keeps its ID,
// and its group waits for it. The result may be wrapped.
//
// A negative delay gives [jms.ErrInvalidArgument], which is an ordinary failure.
func RetryAfter(reason error, delay time.Duration) error {
	if reason == nil {
		reason = errors.New("its handler asked for a retry")
	}
	if delay < 0 {
		return fault.New(fault.InvalidArgument, "the delay %v of RetryAfter is negative: %w", delay, reason)
	}
	return &client.Postponement{Reason: reason, Delay: delay}
}

// Snooze is a handler's result for a message that is to return after delay, without having failed. It
// raises the delivery count, but comes no nearer to the delivery limit and lengthens no retry's delay.
// The handler's sends are dropped. The message keeps its ID, and its group waits for it. The result may be wrapped.
//
// A negative delay gives [jms.ErrInvalidArgument], which is an ordinary failure.
func Snooze(delay time.Duration) error {
	if delay < 0 {
		return fault.New(fault.InvalidArgument, "the delay %v of Snooze is negative", delay)
	}
	return &client.Postponement{Delay: delay}
}
