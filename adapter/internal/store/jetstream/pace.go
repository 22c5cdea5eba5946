package jetstream

import (
	"time"
)

const (
	// Senders are slowed once the journal is easyLead ahead of the checkpoints, and stopped at
	// maxLead. That bounds memory and the time to recover.
	easyLead = 24 << 20
	maxLead  = 384 << 20
	// slowedRate is the bytes a second that each may send at twice easyLead. It falls with the square of the excess.
	slowedRate = 16 << 20
)

// lead returns how far the journal is ahead, and a channel that is closed when that shrinks. A checkpoint that is
// out of space holds nothing up, because admission refuses sends then.
func (s *Store) lead() (bytes int64, shrunk <-chan struct{}) {
	unwritten, c := s.unwrittenBytes(), &s.checkpoints
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.outOfSpace {
		return 0, c.progress
	}
	return c.unapplied + unwritten, c.progress
}

// IsBehind reports whether Pace would wait.
func (s *Store) IsBehind() bool {
	lead, _ := s.lead()
	return lead > easyLead
}

// Pace delays a sender in proportion to what it has sent, so a light one hardly notices.
func (s *Store) Pace(bytes int64) {
	for began := time.Now(); s.ctx.Err() == nil; {
		lead, shrunk := s.lead()
		excess := float64(max(lead-easyLead, 0)) / easyLead
		wait := time.Duration(excess*excess*float64(bytes)/slowedRate*float64(time.Second)) - time.Since(began)
		if lead > maxLead {
			wait = checkpointDelay
		}
		if wait <= 0 {
			return
		}
		select {
		case <-shrunk:
		case <-time.After(wait):
		case <-s.ctx.Done():
		}
	}
}
