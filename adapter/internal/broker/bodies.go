package broker

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

const (
	cacheBytes = 32 << 20
	// One read of the store takes up to so many messages or bytes.
	readMessages = 1024
	readBytes    = 2 << 20
)

// bodyCache bounds the bodies of stored messages that are kept in memory. The
// oldest go first, and only at the end of a turn, so what a turn has loaded it
// can use.
type bodyCache struct {
	order []*queue.Item
	count int
	bytes int
}

func (c *bodyCache) add(it *queue.Item, body []byte) {
	if it.Body == nil {
		it.Body = &body
		c.order = append(c.order, it)
		c.count++
		c.bytes += len(body) + itemOverhead
	}
}

func (c *bodyCache) drop(it *queue.Item) {
	if it.Body != nil {
		c.count--
		c.bytes -= len(*it.Body) + itemOverhead
		it.Body = nil
	}
}

func (c *bodyCache) trim() {
	for len(c.order) > 0 && (c.bytes > cacheBytes || c.order[0].Body == nil) {
		c.drop(c.order[0])
		c.order[0], c.order = nil, c.order[1:]
	}
	if len(c.order) > 2*c.count+readMessages {
		c.order = slices.DeleteFunc(c.order, func(it *queue.Item) bool { return it.Body == nil })
	}
}

// oneRead returns as many of the items as one read should take.
func oneRead(items iter.Seq[*queue.Item]) (batch []*queue.Item) {
	bytes := 0
	for it := range items {
		if bytes += int(it.Size); len(batch) == readMessages || (bytes > readBytes && len(batch) > 0) {
			break
		}
		batch = append(batch, it)
	}
	return batch
}

func itemsOf(numbered iter.Seq2[uint64, *queue.Item]) iter.Seq[*queue.Item] {
	return func(yield func(*queue.Item) bool) {
		numbered(func(_ uint64, it *queue.Item) bool { return yield(it) })
	}
}

// load reads the bodies that a queue needs next, and has it tended again.
func (b *Broker) load(q *destination, items iter.Seq[*queue.Item]) {
	if !q.loading {
		q.loading = true
		b.withBodies(q, oneRead(items), func() {
			q.loading = false
			b.stir(q)
		})
	}
}

// withBodies runs a function in a turn in which those of the items that still
// exist have their bodies: in this turn, if they have them now.
func (b *Broker) withBodies(q *destination, items []*queue.Item, run func()) {
	var missing []uint64
	// The cache may let go of these during the read.
	present := make([]*[]byte, len(items))
	for i, it := range items {
		if present[i] = it.Body; it.Body == nil && it.State() != queue.Gone {
			missing = append(missing, it.Seq)
		}
	}
	if len(missing) == 0 {
		run()
		return
	}
	b.workers.Go(func() {
		b.readers <- struct{}{}
		defer func() { <-b.readers }()
		bodies, err := b.store.Read(q.id, missing)
		b.do(func() {
			if err != nil && !q.deleted { // a deleted queue's stream may have gone meanwhile
				b.stop(err)
				return
			}
			for i, it := range items {
				switch body := bodies[it.Seq]; {
				case q.deleted || it.State() == queue.Gone:
				case present[i] != nil:
					b.cache.add(it, *present[i])
				case body != nil:
					b.cache.add(it, body)
				default:
					b.stopIfDamaged(q, it, errors.New("it is missing"))
					return
				}
			}
			run()
		})
	})
}

// envelopeOf decodes a body that is in memory. If that fails, the broker stops, and
// whatever the turn does with the empty result is neither stored nor sent.
func (b *Broker) envelopeOf(q *destination, it *queue.Item) *message.Envelope {
	e, err := message.Decode(*it.Body)
	if err != nil {
		b.stopIfDamaged(q, it, err)
		return new(message.Envelope)
	}
	return e
}

// bodyFor returns a body that is in memory, for a client or peer that reads envelopes up to a version.
func (b *Broker) bodyFor(version uint8, q *destination, it *queue.Item) []byte {
	body, err := message.ForReader(*it.Body, version)
	b.stopIfDamaged(q, it, err)
	return body
}

func (b *Broker) stopIfDamaged(q *destination, it *queue.Item, cause error) {
	if cause != nil {
		b.stop(fmt.Errorf("the store is damaged: message %d of %s cannot be read: %w", it.Seq, q, cause))
	}
}
