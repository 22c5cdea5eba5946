package core

import (
	"iter"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/message"
)

// itemOverhead is about what a message occupies in memory beside its Size.
const itemOverhead = 256

// Message is a message on its way into a queue.
type Message struct {
	Envelope *message.Envelope
	// Data is the encoded envelope, which every copy of the message shares.
	Data *[]byte
	// Transferred has it stored whatever its mode, since a peer has given it up.
	Transferred bool
	// Expires is the deadline that a peer's queue has set, or 0.
	Expires int64
	// Age is how long it has waited at other brokers of the network.
	Age time.Duration
}

// NewMessage encodes an envelope.
func NewMessage(e *message.Envelope) Message { return Message{Envelope: e, Data: new(e.Encode())} }

// Expiration returns its deadline, or 0 for never.
func (m Message) Expiration() int64 { return Sooner(m.Envelope.Expiration(), m.Expires) }

// Deadline returns the end of a span, or 0 for never if the span is zero.
func Deadline(start int64, span time.Duration) int64 {
	if span == 0 {
		return 0
	}
	return message.After(start, span)
}

// Sooner returns the earlier of two deadlines, of which 0 is never.
func Sooner(x, y int64) int64 {
	if x == 0 || y == 0 {
		return x + y
	}
	return min(x, y)
}

// stores reports whether a message for the queue goes to the store, and not only to memory.
func (c *Core) stores(q *Queue, m Message) bool {
	return c.options.Persistent && !q.transient && (!m.Envelope.NonPersistent || q.traits.StoresAll || m.Transferred)
}

// Enqueue adds a message that has been admitted.
func (q *Queue) Enqueue(s *Step, m Message) *queue.Item {
	it := new(queue.Item)
	if !q.traits.DMQ {
		it.Expires = Sooner(m.Expiration(), Deadline(s.Wall, q.Def.Settings.TTL))
	}
	q.Insert(s, it, m)
	return it
}

// Insert is Enqueue for an item whose expiry and history the caller has set.
func (q *Queue) Insert(s *Step, it *queue.Item, m Message) {
	q.lastSeq++
	q.added++
	it.Seq = q.lastSeq
	it.Arrived = s.Wall - min(int64(m.Age), s.Wall)
	it.Stored = q.core.stores(q, m)
	if it.Stored {
		s.Store(&store.Put{Message: store.Message{Key: q.key(it), Arrived: it.Arrived, Expires: it.Expires, Envelope: *m.Data}})
	}
	q.index(s, it, m.Envelope)
	if it.Stored {
		q.core.bodies.add(it, *m.Data)
	} else {
		q.core.Sending.memoryOf(q).add(it, m)
	}
	q.MarkDirty(s)
}

func (q *Queue) index(s *Step, it *queue.Item, e *message.Envelope) {
	it.Size = uint32(e.Size())
	it.Priority = e.Priority
	q.kind.Index(s, it, e)
}

func (q *Queue) indexForConsumers(s *Step, it *queue.Item, e *message.Envelope) {
	if e.Delay > 0 {
		if it.History == nil {
			it.History = &queue.History{Due: e.DeliveryTime()}
		}
		it.History.DeliveryTime = e.DeliveryTime()
	}
	q.Messages.Add(it, groupOf(e), s.Wall)
}

// IndexInTransit leaves a message's delay and group to the queue that it is bound for.
func (q *Queue) IndexInTransit(s *Step, it *queue.Item) {
	if it.History != nil {
		it.History.Due = 0
	}
	q.Messages.Add(it, "", s.Wall)
}

// Take puts a ready message in flight.
func (q *Queue) Take(it *queue.Item, r *queue.Reader, holder Holder) {
	q.Messages.Take(it, r)
	q.holders[it] = holder
}

// Requeue makes a message that was in flight deliverable again, in its old place.
func (q *Queue) Requeue(s *Step, it *queue.Item) {
	delete(q.holders, it)
	q.Messages.Return(it, s.Wall)
	q.MarkDirty(s)
}

// Settle removes a message for good.
func (q *Queue) Settle(s *Step, it *queue.Item) {
	if holder := q.holders[it]; holder != nil {
		holder.Settled(s, it)
		delete(q.holders, it)
	}
	q.free(it)
	q.Messages.Remove(it)
	q.removed++
	if it.Stored {
		s.Store(&store.Settle{Key: q.key(it)})
	}
	q.MarkDirty(s)
}

// free gives up what the broker keeps for a message outside its queue's index.
func (q *Queue) free(it *queue.Item) {
	if it.Stored {
		q.core.bodies.drop(it)
	} else {
		q.core.Sending.memoryOf(q).drop(it)
	}
	q.core.deadLetters.forgetFailures(q, it)
	q.core.roomWaits.end(it)
}

// Weight is about what the queue's messages would take in memory.
func (q *Queue) Weight() int64 {
	counts := q.Messages.Counts()
	return counts.Bytes + int64(counts.Depth)*itemOverhead
}

// between yields the messages numbered from first to last.
func (q *Queue) between(first, last uint64) iter.Seq[*queue.Item] {
	return func(yield func(*queue.Item) bool) {
		for it := range q.Messages.From(first) {
			if it.Seq > last || !yield(it) {
				return
			}
		}
	}
}
