package broker

import (
	"maps"
	"sync"

	"github.com/postbag/postbag/internal/message"
)

// Counters count what has happened, across the runs of one process's broker.
// The zero value is ready.
type Counters struct {
	mu     sync.Mutex
	totals Totals
}

// Totals is a reading of the Counters.
type Totals struct {
	// Dead counts the moves to the DMQ.
	Dead map[message.Cause]uint64
	// ExpiredDeleted, ChangedDeleted and FailedDeleted count what the DMQ could not be given.
	ExpiredDeleted, ChangedDeleted, FailedDeleted uint64
	// TransientExpired counts the expired messages of temporary queues and non-durable subscriptions.
	TransientExpired uint64
	// RepliesDropped counts the replies to temporary destinations that had ended.
	RepliesDropped uint64
	// Missed counts the copies that slow non-durable subscribers went without.
	Missed uint64
	// Denied counts the requests that a user had no right to.
	Denied uint64
}

// Totals returns the counts so far.
func (c *Counters) Totals() Totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	totals := c.totals
	totals.Dead = map[message.Cause]uint64{}
	for _, cause := range message.Causes {
		totals.Dead[cause] = 0
	}
	maps.Copy(totals.Dead, c.totals.Dead)
	return totals
}

func (c *Counters) died(cause message.Cause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.totals.Dead == nil {
		c.totals.Dead = map[message.Cause]uint64{}
	}
	c.totals.Dead[cause]++
}

func (c *Counters) deleted(cause message.Cause) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch cause {
	case message.Expired:
		c.totals.ExpiredDeleted++
	case message.SubscriptionChanged:
		c.totals.ChangedDeleted++
	default:
		c.totals.FailedDeleted++
	}
}

func (c *Counters) transientExpired() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals.TransientExpired++
}

func (c *Counters) replyDropped() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals.RepliesDropped++
}

func (c *Counters) missed() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals.Missed++
}

func (c *Counters) denied() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.totals.Denied++
}
