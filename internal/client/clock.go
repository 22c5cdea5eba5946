package client

import (
	"context"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

const (
	// readingLife is how long a reading of the broker's clock is used for delays, since either clock may drift or be set.
	readingLife = 10 * time.Second
	// leastJump is the smallest change of the local wall clock that makes a reading useless.
	leastJump = 50 * time.Millisecond
)

// brokerClock is one reading of the broker's clock. The zero value stands for the local one.
type brokerClock struct {
	// readAt is when it was taken by the monotonic clock, and wallThen by the local wall clock, which may be set since.
	readAt, wallThen time.Time
	// skew is how far the broker's clock was ahead of the local wall clock then.
	skew time.Duration
}

// readClock takes the time that the broker gave between asked and answered. A
// difference is rounded up, so that nothing is delivered early, or after its expiry.
func readClock(there, asked, answered time.Time) brokerClock {
	b := brokerClock{readAt: asked, wallThen: asked.Round(0)}
	if there.Before(asked) || there.After(answered) {
		b.skew = there.Sub(asked)
	}
	return b
}

// at returns what the broker's clock shows at a local time.
func (b brokerClock) at(local time.Time) time.Time {
	if b.readAt.IsZero() {
		return local
	}
	return b.wallThen.Add(b.skew).Add(local.Sub(b.readAt))
}

// hasJumped reports whether the local wall clock was set since the reading, or the machine was suspended.
func (b brokerClock) hasJumped(now time.Time) bool {
	return (now.Sub(b.wallThen) - now.Sub(b.readAt)).Abs() >= leastJump
}

// BrokerTime converts a result of time.Now to the broker's clock. A session without a broker leaves it as it is.
func (s *Session) BrokerTime(ctx context.Context, local time.Time) (time.Time, error) {
	c := s.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	switch now := time.Now(); {
	case c.clock.readAt.IsZero() || s.closed:
	case c.clock.hasJumped(now):
		// The monotonic clock stands still in a suspended machine, so only the broker can tell.
		k := &call{command: &wire.Ping{}}
		k.then = func() { c.welcomed(k) }
		if err := s.perform(ctx, k); err != nil {
			return local, err
		}
	case now.Sub(c.clock.readAt) > readingLife:
		_ = c.await(ctx, c.ping()) // while the broker is away, the old reading will do
	}
	return c.clock.at(local), nil
}
