package broker

import (
	"fmt"

	"github.com/postbag/postbag/adapter/internal/deadletter"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// itemOverhead is about what a message occupies beside its Size.
	itemOverhead = 256
	// maxUnwritten bounds the messages that wait in memory for a slow disk.
	maxUnwritten = 512 << 20
)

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
		b.memory.add(it, p)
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
		b.memory.drop(it)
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

// demand is the room that new messages need.
type demand struct{ disk, memory int64 }

func (b *Broker) demandOf(q *destination, p parcel) demand {
	if b.stores(q, p.Envelope) {
		return demand{disk: int64(len(*p.data))}
	}
	if q.isNonDurable() {
		return demand{}
	}
	return demand{memory: b.memory.cost(p)}
}

// room reports why the broker cannot meet a demand.
func (b *Broker) room(d demand) error {
	if d.memory > 0 && d.memory > b.MaxMemory-b.memory.bytes {
		return fault.New(fault.Full, "memory-only messages take %d of their budget of %d bytes (max_memory), and %d more do not fit",
			b.memory.bytes, b.MaxMemory, d.memory)
	}
	if d.disk == 0 {
		return nil
	}
	if b.store.Unwritten() > maxUnwritten {
		return fault.New(fault.Full, "more than %d MiB are waiting for the disk", maxUnwritten>>20)
	}
	return b.store.Room(d.disk, false)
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
