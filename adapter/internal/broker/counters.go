package broker

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/message"
)

// Counters count what has happened, across the instances of one process's broker. The zero value is ready.
type Counters struct {
	mu     sync.Mutex
	counts map[core.Count]uint64
	// steps counts them by the first of StepBuckets that they did not exceed.
	steps    [len(StepBuckets) + 1]atomic.Uint64
	stepTime atomic.Int64
}

// StepBuckets are the bounds of the histogram of how long the lock is held.
var StepBuckets = [...]time.Duration{
	25 * time.Microsecond, 100 * time.Microsecond, 500 * time.Microsecond, 2500 * time.Microsecond,
	10 * time.Millisecond, 50 * time.Millisecond, 250 * time.Millisecond, time.Second, 2 * time.Second,
}

func (c *Counters) observeStep(took time.Duration) {
	bucket, _ := slices.BinarySearch(StepBuckets[:], took)
	c.steps[bucket].Add(1)
	c.stepTime.Add(int64(took))
}

// Steps returns how many there have been, for how long they held the lock, and how many were within each bound, in seconds.
func (c *Counters) Steps() (count uint64, total time.Duration, within map[float64]uint64) {
	within = map[float64]uint64{}
	for i := range c.steps {
		count += c.steps[i].Load()
		if i < len(StepBuckets) {
			within[StepBuckets[i].Seconds()] = count
		}
	}
	return count, time.Duration(c.stepTime.Load()), within
}

func (c *Counters) add(counts []core.Tally) {
	if len(counts) == 0 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.counts == nil {
		c.counts = map[core.Count]uint64{}
	}
	for _, count := range counts {
		c.counts[count.Count] += uint64(count.Times)
	}
}

// Totals is a reading of the Counters. See core.Event.
type Totals struct {
	Dead map[message.Cause]uint64
	// ExpiredDeleted, ChangedDeleted and FailedDeleted count what the DMQ could not be given.
	ExpiredDeleted, ChangedDeleted, FailedDeleted uint64
	TransientExpired, RepliesDropped              uint64
	RequestsDropped, CancelsTooLate               uint64
	Missed, Denied                                uint64
	MovesByAdvisory, MovesBySweep                 uint64
	ExpiredByPolicy, IdleDeleted                  uint64
	SubscribersClosed, Spilled, ParkedLost        uint64
}

// Totals returns the counts so far.
func (c *Counters) Totals() Totals {
	c.mu.Lock()
	defer c.mu.Unlock()
	t := Totals{
		Dead:              map[message.Cause]uint64{},
		TransientExpired:  c.counts[core.Count{Event: core.TransientExpired}],
		RepliesDropped:    c.counts[core.Count{Event: core.ReplyDropped}],
		RequestsDropped:   c.counts[core.Count{Event: core.RequestDropped}],
		CancelsTooLate:    c.counts[core.Count{Event: core.CancelTooLate}],
		Missed:            c.counts[core.Count{Event: core.Missed}],
		Denied:            c.counts[core.Count{Event: core.Denied}],
		MovesByAdvisory:   c.counts[core.Count{Event: core.MoveStartedByAdvisory}],
		ExpiredByPolicy:   c.counts[core.Count{Event: core.ExpiredByPolicy}],
		IdleDeleted:       c.counts[core.Count{Event: core.IdleDeleted}],
		SubscribersClosed: c.counts[core.Count{Event: core.SubscriberClosed}],
		Spilled:           c.counts[core.Count{Event: core.Spilled}],
		ParkedLost:        c.counts[core.Count{Event: core.ParkedLost}],
		MovesBySweep:      c.counts[core.Count{Event: core.MoveStartedBySweep}],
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
