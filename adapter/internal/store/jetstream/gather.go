package jetstream

import (
	"slices"
	"time"
)

// crowd decides when a group commit closes.
//
// Callers that each wait for their answer come back soon after it. Writing at
// once would split them into several groups, each of which waits out the
// others' flushes. So the journal waits for as many as have been there every
// time of late. One caller alone, or callers that come at random, never wait.
type crowd struct {
	recent [4]int
	next   int
	// flush is the average time of a write, and so the most that waiting can save.
	flush time.Duration
}

// observe notes a write: how many it answered, and how many were waiting by then.
func (c *crowd) observe(callers int, took time.Duration) {
	c.recent[c.next] = callers
	c.next = (c.next + 1) % len(c.recent)
	c.flush += (took - c.flush) / 8
}

func (c *crowd) expected() int { return slices.Min(c.recent[:]) }

func (c *crowd) patience() time.Duration { return min(c.flush, lazyDelay) }
