package jms

import (
	"fmt"

	"github.com/postbag/postbag/internal/fault"
)

// The kinds of failure, for [errors.Is]. One error can be of several: a commit
// to a full queue is both ErrRolledBack and ErrFull.
var (
	// ErrNoMessage says that there was no message, or no such dead message.
	ErrNoMessage error = fault.NoMessage
	// ErrClosed says that the session or consumer is closed.
	ErrClosed error = fault.Closed
	// ErrIllegalState says that the call does not fit the session's mode or state.
	ErrIllegalState error = fault.IllegalState
	// ErrInvalidArgument says that an argument or a setting is wrong.
	ErrInvalidArgument error = fault.InvalidArgument
	// ErrInvalidDestination says that a destination has a wrong name, does not
	// exist, or cannot be used in that way.
	ErrInvalidDestination error = fault.InvalidDestination
	// ErrInvalidSelector says that a selector is malformed or past its limits.
	ErrInvalidSelector error = fault.InvalidSelector
	// ErrMessageFormat says that a body or a value is not of the type asked for.
	ErrMessageFormat error = fault.MessageFormat
	// ErrInUse says that somebody else has the thing asked for.
	ErrInUse error = fault.InUse
	// ErrLimitExceeded says that a fixed limit, such as a body's size, was passed.
	ErrLimitExceeded error = fault.LimitExceeded
	// ErrFull says that a queue, the disk or the broker's memory has no room. If it
	// never will, the error is also ErrLimitExceeded. From a consumer that the broker
	// has closed for being too far behind, it is also ErrClosed.
	ErrFull error = fault.Full
	// ErrStopped says that an operator has stopped sending to the queue.
	ErrStopped error = fault.Stopped
	// ErrSecurity says that the broker refused the user, or that the user lacks the right.
	ErrSecurity error = fault.Security
	// ErrRolledBack says that a commit or an acknowledgement had no effect. Its
	// messages are delivered again.
	ErrRolledBack error = fault.RolledBack
	// ErrUnavailable says that the broker could not be reached, and nothing happened.
	ErrUnavailable error = fault.Unavailable
	// ErrOutcomeUnknown says that a request was sent and no answer came. It took
	// effect once or not at all.
	ErrOutcomeUnknown error = fault.OutcomeUnknown
)

// failed puts what was being done in front of an error, if there is one.
func failed(doing string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", doing, err)
}
