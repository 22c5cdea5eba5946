package core

import (
	"cmp"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
)

// Attachment is a consumer's place in one queue. Only a pattern or a composite gives a consumer more than one.
type Attachment struct {
	consumer *Consumer
	queue    *Queue
	reader   *queue.Reader
	pool     *consumerPool
	// index is its place among the queue's open ones.
	index int
	// byPattern says that the consumer has not named the queue.
	byPattern, detached bool
	// prepared counts those of its messages that prepared branches hold.
	prepared int
	// held counts its unsettled deliveries, and lastSent is the number of the last.
	held     int
	lastSent uint64

	// unvisited is in a list of its consumer's, and the others are in its queue's.
	turn, prefetching, recalled, awaiting, shared, unvisited ordered.Link[*Attachment]
}

func (c *Consumer) attach(s *Step, q *Queue, byPattern bool) {
	a := &Attachment{consumer: c, queue: q, byPattern: byPattern}
	for _, link := range []*ordered.Link[*Attachment]{&a.turn, &a.prefetching, &a.recalled, &a.awaiting, &a.shared, &a.unvisited} {
		link.Value = a
	}
	c.attachments.Set(q.ID, a)
	c.latest = cmp.Or(c.latest, a)
	q.consumers.add(s, a)
}

func (a *Attachment) detach(s *Step) {
	c := a.consumer
	a.detached = true
	c.attachments.Delete(a.queue.ID)
	a.queue.consumers.remove(s, a)
	if c.visiting == a {
		c.endVisit(s)
	}
}

func (a *Attachment) filter() queue.Filter {
	c, q := a.consumer, a.queue
	var filter queue.Filter
	if sub, isSubscription := q.kind.(*subscription); isSubscription {
		filter = sub.filterFor(c.subscribedWith, c.conn)
	} else if wanted := c.selector; wanted != nil {
		filter = wanted.Filter(wanted.Text(), func(it *queue.Item) bool { return wanted.Accepts(q.Envelope(it), it.Past().Deliveries+1) })
	}
	if c.standing.Priority != 0 { // so that it has a pool of its own; no selector starts like this
		filter.Name = fmt.Sprintf("\x01%d %s", c.standing.Priority, filter.Name)
	}
	return filter
}

// Selector returns the consumer's.
func (a *Attachment) Selector() *Selector { return a.consumer.selector }

// MayMatch reports whether the consumer would take a message, as far as can be told without fetching the body.
func (a *Attachment) MayMatch(it *queue.Item) bool { return a.reader.MayMatch(it) }

// Credit returns how many more of the queue's messages the consumer may be sent now. After a 0, the queue is processed when that changes.
func (a *Attachment) Credit() uint64 {
	c := a.consumer
	if !c.hasCredit() || !a.isServed() {
		a.refile()
		return 0
	}
	return c.upTo - c.sent
}

// refile follows any change to the consumer's credit, prefetch, recall or probes. A consumer
// with several queues leaves that to each queue's dispatch, and so pays nothing for the quiet ones.
func (a *Attachment) refile() {
	c, set, pool := a.consumer, &a.queue.consumers, a.pool
	switch {
	case !a.isServed():
		pool.file(a, nil)
		a.unvisited.Remove()
	case !c.hasCredit() || c.unvisited.Has(&a.unvisited):
		pool.file(a, nil)
		c.unvisited.Set(&a.unvisited, c.several)
	case c.isIdle():
		pool.file(a, &pool.idle)
	default:
		pool.file(a, &pool.busy)
	}
	set.prefetching.Set(&a.prefetching, !a.detached && a.held > 0 && a.lastSent > c.taken)
	set.awaiting.Set(&a.awaiting, !a.detached && (c.visiting == a || (!c.several && len(c.probes) > 0)))
	if a.detached || c.recalledAt == 0 {
		a.recalled.Remove()
	}
}
