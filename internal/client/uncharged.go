package client

import "context"

// Blameless is a listener's error from before application code saw the message,
// which waits as after any failure, but comes no nearer to its delivery limit.
type Blameless struct{ Reason error }

func (b *Blameless) Error() string { return b.Reason.Error() }
func (b *Blameless) Unwrap() error { return b.Reason }

// CommitUncharged is Commit for received messages that are not to blame if it
// fails, and so come no nearer to their delivery limit. It never waits for room,
// because a relay must go on with its other destinations.
func (s *Session) CommitUncharged(ctx context.Context) error {
	if err := s.enterTransaction(ctx); err != nil {
		return err
	}
	defer s.exit()
	s.pending.noWait = true
	held := s.takeHeld()
	err := s.tryCommit(ctx, held)
	if err != nil {
		s.giveBack(held, Verdict{Uncharged: true})
	}
	return err
}

// RollbackUncharged is the same for Rollback. It does not wait for the broker.
func (s *Session) RollbackUncharged() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.discard()
	s.giveBack(s.takeHeld(), Verdict{Uncharged: true})
}
