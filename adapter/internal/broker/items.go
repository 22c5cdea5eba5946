package broker

import (
	"fmt"

	"github.com/postbag/postbag/adapter/internal/deadletter"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// itemOverhead is about what a message occupies beside its Size.
const itemOverhead = 256

// parcel is a message on its way into a queue.
type parcel struct {
	*message.Envelope
	// data is the encoded envelope, which every copy of the message shares.
	data *[]byte
}

func pack(e *message.Envelope) parcel { return parcel{e, new(e.Encode())} }

// stores reports whether a message goes to the disk. A dead one always does.
func (b *Broker) stores(q *destination, e *message.Envelope) bool {
	return b.store != nil && !q.isVolatile() && (!e.NonPersistent || q.isDMQ)
}

// enqueue adds a message to a queue that has room for it.
func (b *Broker) enqueue(q *destination, p parcel) {
	q.lastSeq++
	it := &queue.Item{Seq: q.lastSeq, Arrived: b.now, Expires: p.Expiration(), Stored: b.stores(q, p.Envelope)}
	if ttl := q.Settings.TTL; ttl > 0 {
		if capped := message.After(b.now, ttl); it.Expires == 0 || capped < it.Expires {
			it.Expires = capped
		}
	}
	b.index(q, it, p.Envelope)
	if it.Stored {
		b.journal(&store.Put{Message: store.Message{Key: q.key(it), Arrived: it.Arrived, Expires: it.Expires, Envelope: *p.data}})
		b.cache.add(it, *p.data)
	} else {
		b.memoryOf(q).add(it, p)
	}
	b.stir(q)
}

// index fills in an item from its envelope, and adds it to the queue.
func (b *Broker) index(q *destination, it *queue.Item, e *message.Envelope) {
	it.Size, it.Priority = uint32(e.Size()), e.Priority
	var group string
	if q.isDMQ {
		it.Expires = 0
	} else if e.Delay > 0 && it.History == nil {
		it.History = &queue.History{Due: e.DeliveryTime()}
	}
	if id := e.Property(message.GroupProperty); id != nil {
		group = fmt.Sprint(id)
	}
	q.Add(it, group, b.now)
}

// settle removes a message for good.
func (b *Broker) settle(q *destination, it *queue.Item) {
	if h := q.handovers[it]; h != nil {
		h.end()
	}
	b.letGo(q, it)
	q.Remove(it)
	if it.Stored {
		b.journal(&store.Settle{Key: q.key(it)})
	}
	b.stir(q)
}

// letGo frees what the broker holds for a message.
func (b *Broker) letGo(q *destination, it *queue.Item) {
	if it.Stored {
		b.cache.drop(it)
	} else {
		b.memoryOf(q).drop(it)
	}
	b.forgetFailures(q, it)
}

func (b *Broker) forgetFailures(q *destination, it *queue.Item) {
	if b.failures != nil && it.Past().Failures > 0 {
		key := deadletter.Key(q.key(it))
		delete(b.exhausted, key)
		b.failures.Forget(key)
	}
}

// stored returns a message as a client sees it.
func (q *destination) stored(it *queue.Item) wire.Stored {
	s := wire.Stored{
		Ref:     wire.Ref{Queue: q.id, Seq: it.Seq, Arrived: it.Arrived},
		Expires: it.Expires,
		Count:   it.Past().Deliveries + 1,
	}
	if it.Body != nil {
		s.Envelope = *it.Body
	}
	return s
}

// envelopeOf decodes a body that the broker has checked before.
func envelopeOf(body []byte) *message.Envelope {
	if e, err := message.Decode(body); err == nil {
		return e
	}
	return new(message.Envelope)
}
