package groupcommit

import (
	"slices"
	"time"
)

// window decides when a group commit closes.
//
// Callers that each wait for their answer come back soon after it. Writing at
// once would split them into several groups, each of which waits out the
// others' flushes. So the writer waits for as many as have been there every
// time of late. One caller alone, or callers that come at random, never wait.
type window struct {
	recent [4]int
	next   int
	// flushTime is the average time of a write, and so the most that waiting can save.
	flushTime time.Duration
}

// observe notes a write: how many it answered, and how many were waiting by then.
func (c *window) observe(callers int, took time.Duration) {
	c.recent[c.next] = callers
	c.next = (c.next + 1) % len(c.recent)
	c.flushTime += (took - c.flushTime) / 8
}

func (c *window) expected() int { return slices.Min(c.recent[:]) }

// awaitsMore is false for a large batch, whose write takes its time for the bytes and not for the flush.
func (c *window) awaitsMore(b *batch) bool {
	const large = 256 << 10
	return b.callers > 0 && b.callers < c.expected() && len(b.ops) > 0 && b.bytes < large
}

func (c *window) timeout() time.Duration { return min(c.flushTime, lazyDelay) }
