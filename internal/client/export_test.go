package client

import "time"

// ForgetRevision makes the session's broker look like one of the first release, until its next Welcome.
func (s *Session) ForgetRevision() {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.conn.revision = 0
}

// Suspend leaves the clocks as a machine's sleep does: the wall clock has gone on, and the monotonic one has not.
func (s *Session) Suspend(d time.Duration) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	s.conn.clock.wallThen = s.conn.clock.wallThen.Add(-d)
}
