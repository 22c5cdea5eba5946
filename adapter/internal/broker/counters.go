package broker

import (
	"sync"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/message"
)

// Counters count what has happened, across the instances of one process's broker. The zero value is ready.
type Counters struct {
	mu     sync.Mutex
	counts map[core.Count]uint64
}

func (c *Counters) add(counts []core.Count) {
	if len(counts) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[core.Count]uint64{}
	}
	for _, count := range counts {
		c.counts[count]++
	}
}

// Totals is a reading of the Counters. See core.Event.
type Totals struct {
	Dead map[message.Cause]uint64
	// ExpiredDeleted, ChangedDeleted and FailedDeleted count what the DMQ could not be given.
	ExpiredDeleted, ChangedDeleted, FailedDeleted uint64
	TransientExpired, RepliesDropped              uint64
	Missed, Denied                                uint64
	MovesByAdvisory, MovesBySweep                 uint64
}

// Totals returns the counts so far.
func (c *Counters) Totals() Totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := Totals{
		Dead:             map[message.Cause]uint64{},
		TransientExpired: c.counts[core.Count{Event: core.TransientExpired}],
		RepliesDropped:   c.counts[core.Count{Event: core.ReplyDropped}],
		Missed:           c.counts[core.Count{Event: core.Missed}],
		Denied:           c.counts[core.Count{Event: core.Denied}],
		MovesByAdvisory:  c.counts[core.Count{Event: core.MoveStartedByAdvisory}],
		MovesBySweep:     c.counts[core.Count{Event: core.MoveStartedBySweep}],
	}
	for _, cause := range message.Causes {
		t.Dead[cause] = c.counts[core.Count{Event: core.Died, Cause: cause}]
		deleted := c.counts[core.Count{Event: core.Deleted, Cause: cause}]
		switch cause {
		case message.Expired:
			t.ExpiredDeleted = deleted
		case message.SubscriptionChanged:
			t.ChangedDeleted = deleted
		default:
			t.FailedDeleted += deleted
		}
	}
	return t
}
