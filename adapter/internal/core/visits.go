package core

import (
	"iter"

	"github.com/postbag/postbag/adapter/internal/queue"
)

// A consumer with several queues offers new credit to one queue at a time, in turn. So none
// starves, and one free place in its buffer does not set every queue reading bodies.

// visitNext starts with the next queue that has not been offered the credit. Once there is none, a probe has its answer.
func (c *Consumer) visitNext(s *Step) {
	switch {
	case c.visiting != nil || c.closed:
	case c.hasCredit() && c.unvisited.Len() > 0:
		a := c.unvisited.First()
		a.unvisited.Remove()
		c.visiting = a
		a.refile()
		a.queue.MarkDirty(s)
	default:
		c.answerProbes(s, true)
	}
}

// visitAll has every queue with messages looked at again, for a probe.
func (c *Consumer) visitAll(s *Step) {
	c.attachments.Scan(func(_ uint64, a *Attachment) bool {
		if a != c.visiting && a.queue.Messages.Counts().Depth > 0 {
			c.unvisited.Set(&a.unvisited, true)
			a.refile()
		}
		return true
	})
	c.visitNext(s)
}

func (c *Consumer) endVisit(s *Step) {
	a := c.visiting
	c.visiting = nil
	a.refile()
	c.visitNext(s)
}

// afterDispatch tells a consumer that awaits it whether the queue is certain to have
// nothing more for it, and whether a message may yet come back from another consumer.
func (a *Attachment) afterDispatch(s *Step, decided, recalling bool) {
	switch c := a.consumer; {
	case !c.several:
		c.answerProbes(s, decided && !recalling)
	case c.visiting != a:
	case !c.hasCredit() || (decided && (!recalling || len(c.probes) == 0)):
		c.endVisit(s)
	}
}

// readAhead keeps a consumer with several queues from filling the cache with bodies that it has no credit for.
func (a *Attachment) readAhead(first *queue.Item) iter.Seq[*queue.Item] {
	const atLeast = 64
	c, items := a.consumer, a.queue.Messages.ReadAhead(a.reader, first)
	if !c.several || c.selector != nil {
		return items
	}
	return func(yield func(*queue.Item) bool) {
		left := max(c.upTo-c.sent, atLeast)
		items(func(it *queue.Item) bool {
			left--
			return yield(it) && left > 0
		})
	}
}
