package queue

import (
	"github.com/tidwall/btree"

	"github.com/postbag/postbag/internal/message"
)

// cursor is how far the ready messages have been examined, so that each is examined once, however deep the queue.
type cursor struct {
	// passed is, for each priority, the number up to which they have been examined, except those in returned.
	passed   [message.MaxPriority + 1]uint64
	returned btree.Map[rank, *Item]
}

func (c *cursor) hasPassed(it *Item) bool { return it.Seq <= c.passed[it.Priority] }

func (c *cursor) entered(it *Item) {
	if c.hasPassed(it) {
		c.returned.Set(it.rank(), it)
	}
}

func (c *cursor) left(it *Item) { c.returned.Delete(it.rank()) }

func (c *cursor) pass(it *Item) {
	c.returned.Delete(it.rank())
	c.passed[it.Priority] = max(c.passed[it.Priority], it.Seq)
}

func (c *cursor) firstReturned() *Item {
	_, first, _ := c.returned.Min()
	return first
}

// firstAhead returns the first of some ready messages that it has not passed, or nil.
func (c *cursor) firstAhead(q *Queue, among *index[rank, *Item]) *Item {
	for priority := uint8(message.MaxPriority); priority <= message.MaxPriority; priority-- {
		if !q.HasPriority(priority) {
			continue
		}
		if next := among.firstFrom(rankOf(priority, c.passed[priority]+1)); next == nil || !c.hasPassed(next) {
			return next
		}
	}
	return nil
}

// firstUnexamined looks at all of the ready messages.
func (c *cursor) firstUnexamined(q *Queue) *Item {
	return earlier(c.firstReturned(), c.firstAhead(q, &q.ready))
}

// earlier returns the one that is delivered first. Either may be nil.
func earlier(a, b *Item) *Item {
	if a == nil || (b != nil && b.rank() < a.rank()) {
		return b
	}
	return a
}
