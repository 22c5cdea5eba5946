package link

import (
	"math"
	"sync"
	"time"
)

const (
	unknownLag = math.MaxInt64
	// lagPeriod is how soon, at most twice over, a clock that was set is allowed for.
	lagPeriod = 5 * time.Second
)

// clock estimates how far the peer's clock is from ours. A lag is the time from
// a frame's stamp to its arrival, which is the delay plus the skew one way, and
// the delay less the skew the other. The smallest has the least queueing in it.
type clock struct {
	mu                     sync.Mutex
	recent, before, theirs int64
	since                  time.Time
}

func newClock() *clock {
	return &clock{recent: unknownLag, before: unknownLag, theirs: unknownLag, since: time.Now()}
}

func (c *clock) observe(stamp, theirLag int64) { c.observeAt(time.Now(), stamp, theirLag) }

func (c *clock) observeAt(now time.Time, stamp, theirLag int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if now.Sub(c.since) > lagPeriod {
		c.recent, c.before, c.since = unknownLag, c.recent, now
	}
	c.recent = min(c.recent, now.UnixNano()-stamp)
	c.theirs = theirLag
}

func (c *clock) lag() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(c.recent, c.before)
}

// skew returns how far the peer's clock is behind.
func (c *clock) skew() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return min(c.recent, c.before)/2 - c.theirs/2
}
