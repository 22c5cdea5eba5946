package jms

import (
	"context"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
)

// SessionMode says when a session's messages are acknowledged.
type SessionMode int

const (
	// AutoAcknowledge acknowledges a message before a receive returns it, or
	// after a listener returns nil.
	AutoAcknowledge SessionMode = iota

	// ClientAcknowledge leaves it to [Session.Acknowledge].
	ClientAcknowledge

	// DupsOKAcknowledge is AutoAcknowledge without the wait for the disk in each
	// receive. After a crash the last few messages may be delivered again.
	DupsOKAcknowledge

	// Transacted makes sends and receives final together, in [Session.Commit].
	Transacted
)

func (m SessionMode) check() error {
	if m < AutoAcknowledge || m > Transacted {
		return fault.New(fault.InvalidArgument, "%d is not a session mode", m)
	}
	return nil
}

// Session is Java's JMSContext: a connection, and a unit of order and of
// acknowledgement on it. It starts out started.
//
// Goroutines that share a session share its transaction, and what
// [Session.Acknowledge] covers.
type Session struct {
	grant
	core *client.Session
}

// CreateSession returns another session on the same connection, which ends
// when the last of its sessions is closed.
func (s *Session) CreateSession(ctx context.Context, mode SessionMode) (*Session, error) {
	if err := mode.check(); err != nil {
		return nil, err
	}
	core, err := s.core.NewSession(ctx, client.Mode(mode))
	if err != nil {
		return nil, failed("create a session", err)
	}
	return &Session{core: core}, nil
}

// Acknowledge settles every message that a [ClientAcknowledge] session has
// delivered, across its consumers. In the other modes it does nothing.
//
// It fails with [ErrRolledBack] if the connection was interrupted since one of
// them was received. They are then all delivered again.
func (s *Session) Acknowledge(ctx context.Context) error {
	return failed("acknowledge", s.core.Acknowledge(ctx))
}

// Recover delivers the unacknowledged messages again, at once and in their
// order, with their count raised. It is illegal in a [Transacted] session.
func (s *Session) Recover(ctx context.Context) error { return failed("recover", s.core.Recover(ctx)) }

// Commit makes a [Transacted] session's sends and receives final, on all
// destinations or on none. It fails with [ErrRolledBack] or, when no answer came
// in time, [ErrOutcomeUnknown]. Either way a new transaction begins.
func (s *Session) Commit(ctx context.Context) error { return failed("commit", s.core.Commit(ctx)) }

// Rollback drops a [Transacted] session's sends, and delivers its received
// messages again as [Session.Recover] does.
func (s *Session) Rollback(ctx context.Context) error {
	return failed("roll back", s.core.Rollback(ctx))
}

// Stop ends the session's deliveries until [Session.Start]; it can still send.
// Stop waits for a running listener, unless that is its caller.
func (s *Session) Stop(ctx context.Context) error { return failed("stop", s.core.Stop(ctx)) }

// Start lets a stopped session deliver again.
func (s *Session) Start(ctx context.Context) error { return failed("start", s.core.Start(ctx)) }

// Close closes the session's consumers, rolls back, and acknowledges nothing.
// It returns within seconds, broker or no broker, and a second call is harmless.
//
// Close does not wait for a running listener, which can go on using the session,
// and is settled as usual.
func (s *Session) Close() error {
	s.core.Close()
	return nil
}
