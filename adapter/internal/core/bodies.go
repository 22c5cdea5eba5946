package core

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
)

const (
	cacheBytes = 16 << 20
	// maxReads bounds those of one queue that are under way, so that a selector's scan leaves some to the other consumers.
	maxReads = 3
	// One read of the store takes up to so many messages or bytes.
	readMessages = 1024
	readBytes    = 2 << 20
)

// bodyCache bounds the bodies of stored messages that are kept in memory. The
// oldest go first, and only at the end of a step, so a step can use what it has fetched.
type bodyCache struct {
	order []*queue.Item
	count int
	bytes int
	// sharers holds the number of items of each topic's body, which counts once.
	sharers map[*[]byte]int
}

func (c *bodyCache) add(it *queue.Item, body *[]byte, shared bool) {
	if it.Body != nil {
		return
	}
	it.Body = body
	c.order = append(c.order, it)
	c.count++
	c.bytes += itemOverhead
	if c.sharers[body] == 0 {
		c.bytes += len(*body)
	}
	if shared || c.sharers[body] > 0 {
		c.sharers[body]++
	}
}

func (c *bodyCache) drop(it *queue.Item) {
	body := it.Body
	if body == nil {
		return
	}
	it.Body = nil
	c.count--
	c.bytes -= itemOverhead
	if c.sharers[body] > 1 {
		c.sharers[body]--
		return
	}
	delete(c.sharers, body)
	c.bytes -= len(*body)
}

func (c *bodyCache) trim() {
	for len(c.order) > 0 && (c.bytes > cacheBytes || c.order[0].Body == nil) {
		c.drop(c.order[0])
		c.order[0] = nil
		c.order = c.order[1:]
	}
	if len(c.order) > 2*c.count+readMessages {
		c.order = slices.DeleteFunc(c.order, func(it *queue.Item) bool { return it.Body == nil })
	}
}

// oneRead returns as many of the items as one read should take.
func oneRead(items iter.Seq[*queue.Item]) (batch []*queue.Item) {
	bytes := 0
	for it := range items {
		bytes += int(it.Size)
		if len(batch) == readMessages || (bytes > readBytes && len(batch) > 0) {
			break
		}
		batch = append(batch, it)
	}
	return batch
}

// FetchBodies reads the bodies that the queue needs next, and then makes it dirty.
func (q *Queue) FetchBodies(s *Step, items iter.Seq[*queue.Item]) {
	var first *queue.Item
	for first = range items {
		break
	}
	if len(q.reads) == maxReads || slices.Contains(q.reads, first) {
		return
	}
	q.reads = append(q.reads, first)
	q.withBodies(s, oneRead(items), func(s *Step) {
		q.reads = slices.DeleteFunc(q.reads, func(other *queue.Item) bool { return other == first })
		q.MarkDirty(s)
	})
}

// withBodies runs a function in a step in which those of the items that still
// exist have their bodies. That is this step, if they have them now.
func (q *Queue) withBodies(s *Step, items []*queue.Item, run func(*Step)) {
	var missing []uint64
	// The cache may let go of these during the read.
	present := make([]*[]byte, len(items))
	for i, it := range items {
		present[i] = it.Body
		if it.Body == nil && it.State() != queue.Gone {
			missing = append(missing, it.Seq)
		}
	}
	if len(missing) == 0 {
		run(s)
		return
	}
	q.core.env.ReadBodies(q.storeID, missing, func(s *Step, bodies map[uint64][]byte, err error) {
		if err != nil && !q.dropped { // a dropped queue's stream may have gone meanwhile
			s.fail(err)
			return
		}
		for i, it := range items {
			switch body := bodies[it.Seq]; {
			case q.dropped || it.State() == queue.Gone:
			case present[i] != nil:
				q.core.bodies.add(it, new(*present[i]), false)
			case body != nil:
				q.core.bodies.add(it, &body, false)
			default:
				q.failDamaged(it, errors.New("it is missing"))
				return
			}
		}
		run(s)
	})
}

// Envelope decodes a body that is in memory, and gives a copy its own queue for its destination. If
// decoding fails, so does the step, and whatever it does with the empty result is neither stored nor sent.
func (q *Queue) Envelope(it *queue.Item) *message.Envelope {
	e, err := message.Decode(*it.Body)
	if err != nil {
		q.failDamaged(it, err)
		return new(message.Envelope)
	}
	if e.Death == nil && q.isCopy(it) {
		readdress(e, q.Def.destination())
	}
	return e
}

// keyOf gives a field's key for the queue's indexes.
func (q *Queue) keyOf(it *queue.Item, field string) uint64 {
	return selector.KeyOf((&message.Selectable{Envelope: q.Envelope(it)}).Field(field))
}

// BodyFor returns a body that is in memory, for a client or peer that reads envelopes up to a version.
func (q *Queue) BodyFor(version uint8, it *queue.Item) []byte {
	body := *it.Body
	if q.isCopy(it) {
		body = q.Envelope(it).Encode()
	}
	body, err := message.ForReader(body, version)
	if err != nil {
		q.failDamaged(it, err)
	}
	return body
}

// failDamaged takes no Step, because a reader's match function outlives the step that made it.
func (q *Queue) failDamaged(it *queue.Item, cause error) {
	q.core.step.fail(fmt.Errorf("the store is damaged: message %d of %s cannot be read: %w", it.Seq, q, cause))
}
