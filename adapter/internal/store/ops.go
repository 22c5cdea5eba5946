package store

import (
	"slices"

	"github.com/postbag/postbag/internal/codec"
)

// Op is one durable change: a pointer to a type in opTypes.
type Op interface {
	code(*codec.Coder)
	apply(*State)
}

// Key names a message: its queue's ID and its number there.
type Key struct{ Queue, Seq uint64 }

// Message is a stored message.
type Message struct {
	Key
	Arrived  int64
	Expires  int64
	Envelope []byte
}

// Define creates a queue or replaces its definition. IDs are never reused.
type Define struct {
	Queue      uint64
	Definition []byte
}

// Drop deletes a queue and its messages.
type Drop struct{ Queue uint64 }

// Put adds a message. Numbers rise within a queue, with or without gaps.
type Put struct {
	Message
	// Copies add it to further queues. They share its envelope and its time of arrival.
	Copies []Copy
	// Borrowed says that the envelope is a small part of a large buffer, so that Read must return a copy. It is not stored.
	Borrowed bool
}

// Copy is a message's place in one queue.
type Copy struct {
	Key
	Expires int64
}

// All yields the message's own place, and then those of its copies.
func (o *Put) All(yield func(Copy) bool) {
	if yield(Copy{o.Key, o.Expires}) {
		slices.Values(o.Copies)(yield)
	}
}

// Settle removes a message.
type Settle struct{ Key }

// MarkInFlight records that a message is being delivered, and so may reach application code.
type MarkInFlight struct{ Key }

// Requeue records that a message in flight came back without reaching application code.
type Requeue struct{ Key }

// SetHistory replaces a message's delivery history. The message is no longer in flight.
type SetHistory struct {
	Key
	History History
}

// History is what has happened to a message. The zero value is nothing.
type History struct {
	// Both are the broker's own. Detail is a long text that many messages share, so a store should keep one copy.
	Encoded, Detail string
}

// TouchClient records when a client's connection was last seen.
type TouchClient struct {
	Connection string
	At         int64
}

// RequestApplied records that a request took effect, and that those below Floor will
// not be retried.
type RequestApplied struct {
	Connection     string
	Request, Floor uint64
}

// ForgetClient removes a connection and its outcomes.
type ForgetClient struct{ Connection string }

// SetValue sets a value that belongs to no queue. An empty one is removed.
type SetValue struct {
	Name  string
	Value []byte
}

// Reserve says that a queue's ID, and its numbers up to Seq, have been used. It follows their Puts.
type Reserve struct{ Key }

// Beat changes nothing. Storing it shows that this broker is still the master.
type Beat struct{}

// Weight is about what the ops occupy in memory.
func Weight(ops []Op) int64 {
	const opOverhead = 64
	return MessageWeight(ops) + opOverhead*int64(len(ops))
}

// MessageWeight is the part of that which new messages take.
func MessageWeight(ops []Op) (bytes int64) {
	const copyOverhead = 48
	for _, op := range ops {
		if put, isPut := op.(*Put); isPut {
			bytes += int64(len(put.Envelope) + copyOverhead*(1+len(put.Copies)))
		}
	}
	return bytes
}
