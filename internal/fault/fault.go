// Package fault defines the kinds of failure that cross the wire, so that
// errors.Is gives the same answer on both sides of a connection.
package fault

import (
	"errors"
	"fmt"
	"strings"
)

// Kind is a set of failure kinds. Its bits are part of the client protocol.
type Kind uint32

// The kinds, which package jms exports as its sentinel errors.
const (
	NoMessage Kind = 1 << iota
	Closed
	IllegalState
	InvalidArgument
	InvalidDestination
	InvalidSelector
	MessageFormat
	InUse
	LimitExceeded
	Full
	Stopped
	Security
	RolledBack
	Unavailable
	OutcomeUnknown
)

var kindNames = []string{
	"no message", "closed", "illegal state", "invalid argument", "invalid destination",
	"invalid selector", "message format", "in use", "limit exceeded", "full", "stopped",
	"security", "rolled back", "unavailable", "outcome unknown",
}

func (k Kind) Error() string {
	var names []string
	for bit, name := range kindNames {
		if k&(1<<bit) != 0 {
			names = append(names, name)
		}
	}
	return strings.Join(names, ", ")
}

// Error is a failure of one or more kinds.
type Error struct {
	Kind Kind
	Text string
	// cause stays on the side that made the error.
	cause error
}

// New returns an error that reads "<kind>: <text>". The format may use %w.
func New(kind Kind, format string, args ...any) error {
	detail := fmt.Errorf(format, args...)
	return &Error{Kind: kind, Text: kind.Error() + ": " + detail.Error(), cause: detail}
}

func (e *Error) Error() string { return e.Text }

func (e *Error) Unwrap() error { return e.cause }

// Is reports whether target is one of the error's kinds.
func (e *Error) Is(target error) bool {
	kind, ok := target.(Kind)
	return ok && e.Kind&kind != 0
}

// Flatten returns err's text and every kind in its chain, ready for the wire.
func Flatten(err error) *Error {
	flat := &Error{Text: err.Error()}
	for bit := range kindNames {
		if kind := Kind(1 << bit); errors.Is(err, kind) {
			flat.Kind |= kind
		}
	}
	return flat
}
