package core

import (
	"bytes"
	"cmp"
	"iter"
	"time"

	"github.com/postbag/postbag/adapter/internal/keys"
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

	// borrowed says that Data is a small part of a large packet, which nothing may keep in memory for long.
	borrowed bool
	// spread says that named queues may share Data, as subscriptions do.
	spread bool
	// freesMemory says that an operator moves it from another queue, which has it only in memory.
	freesMemory bool
	// key is zero unless the sender gave one.
	key keys.Key
	// row is nil until it is first needed.
	row *store.Row
}

// NewMessage encodes an envelope.
func NewMessage(e *message.Envelope) *Message { return &Message{Envelope: e, Data: new(e.Encode())} }

func (m *Message) isShared() bool { return m.spread || m.Envelope.Destination.Topic }

// AllowForSkew keeps the end of a delay where it was, for a sender whose clock is
// behind this broker's by skew. Whatever the clocks say, the delay has begun by now.
func (m *Message) AllowForSkew(s *Step, skew int64) {
	const negligible = 250 * time.Millisecond
	e := m.Envelope
	if e.Delay == 0 || e.Death != nil {
		return
	}
	if sent := max(min(e.Timestamp+skew, s.Wall), 1); time.Duration(sent-e.Timestamp).Abs() > negligible {
		e.Timestamp = sent
		m.encodeAgain()
	}
}

// followClock is for a client's message. A client goes by the broker's clock, as far as it knows that.
func (m *Message) followClock(s *Step) {
	if s.core.ahead != 0 {
		m.Envelope.Timestamp = message.After(m.Envelope.Timestamp, s.core.ahead)
		m.encodeAgain()
	}
	m.AllowForSkew(s, 0)
}

// encodeAgain follows a change to the envelope. It lets go of the earlier bytes.
func (m *Message) encodeAgain() {
	m.Data = new(m.Envelope.Encode())
	m.Envelope, _ = message.Decode(*m.Data) // it has just been encoded
	m.borrowed, m.row = false, nil
}

// EndDelay is for a message that was due at the peer which it comes from.
func (m *Message) EndDelay(s *Step) {
	if m.Envelope.Delay > 0 && m.Envelope.DeliveryTime() > s.Wall {
		m.Envelope.Delay = 0
		m.encodeAgain()
	}
}

// Expiration returns its deadline, or 0 for never.
func (m *Message) Expiration() int64 { return Sooner(m.Envelope.Expiration(), m.Expires) }

func (m *Message) indexRow() *store.Row {
	if m.row == nil {
		m.row = new(store.RowOf(m.Envelope))
	}
	return m.row
}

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
func (c *Core) stores(q *Queue, m *Message) bool {
	return c.options.Persistent && !q.transient && (!m.Envelope.NonPersistent || q.traits.StoresAll || m.Transferred)
}

// Enqueue adds a message that is to be stored, and has been admitted.
func (q *Queue) Enqueue(s *Step, m *Message) *queue.Item { return q.enqueue(s, m, true) }

func (q *Queue) enqueue(s *Step, m *Message, stored bool) *queue.Item {
	it := new(queue.Item)
	if !q.traits.DMQ {
		it.Expires = Sooner(m.Expiration(), Deadline(s.Wall, q.Policy.TTL))
	}
	q.insert(s, it, m, stored)
	return it
}

// Insert is Enqueue for an item whose expiry and history the caller has set.
func (q *Queue) Insert(s *Step, it *queue.Item, m *Message) { q.insert(s, it, m, true) }

func (q *Queue) insert(s *Step, it *queue.Item, m *Message, stored bool) {
	q.core.wildcards.attachAll(s, q)
	q.lastSeq++
	q.added++
	it.Seq = q.lastSeq
	it.Arrived = s.Wall - min(int64(m.Age), s.Wall)
	it.Stored = stored
	if stored {
		q.put(s, it, m)
	}
	it.Body = m.Data // for the indexes of fields
	q.index(s, it, m.indexRow())
	it.Body = nil
	if q.traits.DMQ {
		q.indexDead(it, m.Envelope)
	}
	if q.ids != nil {
		q.indexID(it, m.Envelope.ID)
	}
	switch {
	case !stored:
		if m.borrowed {
			m.Data, m.borrowed = new(bytes.Clone(*m.Data)), false
		}
		q.core.Sending.memoryOf(q).add(it, m)
	case !m.borrowed && q.mayDeliverSoon():
		q.core.bodies.add(it, m.Data, m.isShared())
	}
	q.MarkDirty(s)
}

// mayDeliverSoon keeps idle subscriptions and deep backlogs from filling the cache of bodies.
func (q *Queue) mayDeliverSoon() bool {
	return len(q.consumers.open) > 0 || (q.Def.Subscription == nil && q.Weight() < cacheBytes/2)
}

// put stores a topic's message once, with a list of its copies.
func (q *Queue) put(s *Step, it *queue.Item, m *Message) {
	if q.storeID == 0 {
		q.core.Catalog.beginSpill(s, q)
	}
	if s.lastPut.message == m && s.lastPut.op == s.result.Ops[len(s.result.Ops)-1] {
		s.lastPut.op.Copies = append(s.lastPut.op.Copies, store.Copy{Key: q.storeKey(it), Expires: it.Expires})
		return
	}
	s.lastPut = lastPut{m, &store.Put{
		Message:  store.Message{Key: q.storeKey(it), Arrived: it.Arrived, Expires: it.Expires, Envelope: *m.Data},
		Borrowed: m.borrowed,
	}}
	s.Store(s.lastPut.op)
}

// lastPut is the message that a step has stored last.
type lastPut struct {
	message *Message
	op      *store.Put
}

func (q *Queue) index(s *Step, it *queue.Item, r *store.Row) {
	it.Size = r.Size
	it.Priority = r.Priority
	q.core.indexed++
	q.kind.Index(s, it, r)
}

func (q *Queue) indexForConsumers(s *Step, it *queue.Item, r *store.Row) {
	if r.DeliveryTime != 0 {
		if it.History == nil {
			it.History = &queue.History{Due: r.DeliveryTime}
		}
		it.History.DeliveryTime = min(r.DeliveryTime, cmp.Or(it.History.Due, r.DeliveryTime)) // an operator may have released it
	}
	q.Messages.Add(it, r.Group, s.Wall)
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
	if it.Stored && !q.dropped {
		s.Store(&store.Settle{Key: q.storeKey(it)})
	}
	q.MarkDirty(s)
}

// free gives up what the broker keeps for a message outside its queue's index.
func (q *Queue) free(it *queue.Item) {
	q.core.indexed--
	if it.Stored {
		q.core.bodies.drop(it)
	} else {
		q.core.Sending.memoryOf(q).drop(it)
	}
	q.core.deadLetters.forgetFailures(q, it)
	q.core.roomWaits.end(it)
	switch {
	case q.traits.DMQ:
		q.deadRows.Delete(it.Seq)
	case it.State() == queue.PendingDead:
		q.dead.waiting.Delete(it.Seq)
	}
	delete(q.core.cancelled, it)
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

// backBetween is between in the other direction.
func (q *Queue) backBetween(first, last uint64) iter.Seq[*queue.Item] {
	return func(yield func(*queue.Item) bool) {
		for it := range q.Messages.BackFrom(last) {
			if it.Seq < first || !yield(it) {
				return
			}
		}
	}
}

// rangeOf bounds the numbers of a request, which are above after and up to through, by those that have been used.
func (q *Queue) rangeOf(after, through uint64) (_, _ uint64) {
	through = min(cmp.Or(through, q.lastSeq), q.lastSeq)
	return min(after, through), through
}

// visitFrom calls a function, which may change the queue, for each message numbered from
// *next to last. It reports whether it has finished. If not, the queue is processed again.
func (q *Queue) visitFrom(next *uint64, last uint64, visit func(*queue.Item)) bool {
	const batchLength = 64
	for {
		batch := make([]*queue.Item, 0, batchLength)
		for it := range q.between(*next, last) {
			batch = append(batch, it)
			if len(batch) == batchLength {
				break
			}
		}
		for _, it := range batch {
			*next = it.Seq + 1
			visit(it)
		}
		if len(batch) < batchLength {
			return true
		}
		if q.pause() {
			return false
		}
	}
}
