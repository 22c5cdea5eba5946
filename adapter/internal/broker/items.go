package broker

import (
	"fmt"
	"time"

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
	// transferred has it stored whatever its mode. It comes from a peer, whose queue's ttl may have set expires.
	transferred bool
	expires     int64
	// age is how long it has waited at other brokers of the network.
	age time.Duration
}

func pack(e *message.Envelope) parcel { return parcel{Envelope: e, data: new(e.Encode())} }

func (p parcel) expiration() int64 { return sooner(p.Expiration(), p.expires) }

// deadline returns the end of a span, or 0 for never if the span is zero.
func deadline(start int64, span time.Duration) int64 {
	if span == 0 {
		return 0
	}
	return message.After(start, span)
}

// sooner returns the earlier of two deadlines, of which 0 is never.
func sooner(x, y int64) int64 {
	if x == 0 || y == 0 {
		return x + y
	}
	return min(x, y)
}

// stores reports whether a message goes to the disk. A dead one always does,
// and so does one in a transfer, since a verdict must outlast a restart.
func (b *Broker) stores(q *destination, p parcel) bool {
	return b.store != nil && !q.isVolatile() && (!p.NonPersistent || q.isDMQ || q.sender != nil || p.transferred)
}

// enqueue adds a message to a queue that has room for it.
func (b *Broker) enqueue(q *destination, p parcel) *queue.Item {
	it := new(queue.Item)
	if !q.isDMQ {
		it.Expires = sooner(p.expiration(), deadline(b.now, q.Settings.TTL))
	}
	b.insert(q, it, p)
	return it
}

func (b *Broker) insert(q *destination, it *queue.Item, p parcel) {
	q.lastSeq++
	q.added++
	it.Seq, it.Arrived, it.Stored = q.lastSeq, b.now-min(int64(p.age), b.now), b.stores(q, p)
	if it.Stored {
		b.journal(&store.Put{Message: store.Message{Key: q.key(it), Arrived: it.Arrived, Expires: it.Expires, Envelope: *p.data}})
	}
	if b.index(q, it, p.Envelope); it.Stored {
		b.cache.add(it, *p.data)
	} else {
		b.memoryOf(q).add(it, p)
	}
	b.stir(q)
}

// index fills in an item from its envelope, and adds it to the queue.
func (b *Broker) index(q *destination, it *queue.Item, e *message.Envelope) {
	it.Size, it.Priority = uint32(e.Size()), e.Priority
	if q.sender != nil || q.receiver != nil || q.Outbox != "" {
		q.addForTransfer(it, b.now)
		return
	}
	var group string
	if q.isDMQ {
		it.Expires = 0
	} else if e.Delay > 0 && it.History == nil {
		it.History = &queue.History{Due: e.DeliveryTime(), DeliveryTime: e.DeliveryTime()}
	} else if e.Delay > 0 {
		it.History.DeliveryTime = e.DeliveryTime()
	}
	if id := e.Property(message.GroupProperty); id != nil {
		group = fmt.Sprint(id)
	}
	q.Add(it, group, b.now)
}

// addForTransfer leaves delay and group to the queue that the message is bound for.
func (q *destination) addForTransfer(it *queue.Item, now int64) {
	if it.Expires = sooner(it.Expires, q.lifetimeEnd(it)); q.Settings.Transfer.InOrder {
		it.Priority = 0
	}
	if it.History != nil {
		it.History.Due = 0
	}
	q.Add(it, "", now)
}

// settle removes a message for good.
func (b *Broker) settle(q *destination, it *queue.Item) {
	if h := q.handovers[it]; h != nil {
		h.end()
	}
	b.letGo(q, it)
	q.Remove(it)
	q.removed++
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
	b.endWait(it)
}

func (b *Broker) forgetFailures(q *destination, it *queue.Item) {
	if b.failures != nil && it.Past().Failures > 0 {
		key := q.key(it)
		delete(b.exhausted, key)
		b.failures.Forget(key)
	}
}

// present returns a message, whose body is in memory, as the client sees it.
func (c *Conn) present(q *destination, it *queue.Item) wire.Stored {
	return wire.Stored{
		Ref:      wire.Ref{Queue: q.id, Seq: it.Seq, Arrived: it.Arrived},
		Expires:  it.Expires,
		Count:    it.Past().Deliveries + 1,
		Envelope: c.broker.bodyFor(c.envelopeVersion, q, it),
	}
}
