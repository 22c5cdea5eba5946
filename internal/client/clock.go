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
	// readAt has a monotonic reading, which setting the wall clock does not move.
	readAt time.Time
	// skew is how far the broker's clock was ahead of the local wall clock then.
	skew time.Duration
}

// readClock takes the time that the broker gave between asked and answered. A
// difference is rounded up, so that nothing is delivered early, or after its expiry.
func readClock(there, asked, answered time.Time) brokerClock {
	if there.Before(asked) || there.After(answered) {
		return brokerClock{readAt: asked, skew: there.Sub(asked)}
	}
	return brokerClock{readAt: asked}
}

// at returns what the broker's clock shows at a local time.
func (b brokerClock) at(local time.Time) time.Time {
	if b.readAt.IsZero() {
		return local
	}
	return b.readAt.Round(0).Add(b.skew).Add(local.Sub(b.readAt))
}

// hasJumped reports whether the local wall clock was set since the reading, or the machine was suspended.
func (b brokerClock) hasJumped(now time.Time) bool {
	byWallClock := now.Round(0).Sub(b.readAt)
	return (byWallClock - now.Sub(b.readAt)).Abs() >= leastJump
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
