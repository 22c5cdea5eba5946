package queue

import "github.com/postbag/postbag/internal/message"

// State is where a message is in its life.
type State uint8

// The states. A message starts, and ends, as Gone.
const (
	Gone State = iota
	// Ready messages can be handed over.
	Ready
	// Waiting messages sit out a delivery delay or a retry delay.
	Waiting
	// InFlight messages are with a consumer, in its buffer or in its hands.
	InFlight
	// PendingDead messages are on their way to the dead message queue.
	PendingDead
	// Blocked messages wait for room in a destination that their handler sends to, or for the end of a transaction that cancels them.
	Blocked
)

// Item is a message's entry in the index. A deep queue holds millions, so it
// is kept to 64 bytes.
type Item struct {
	Seq     uint64
	Arrived int64
	// Expires is 0 for never. It must not change while the item is in a queue.
	Expires  int64
	Size     uint32
	Priority uint8
	// Stored says that the message is in the store. Otherwise Body is its only copy.
	Stored bool
	state  State
	// holdsUp says that the item is counted among those that others wait for.
	holdsUp bool
	// Body is the envelope, while it is in memory.
	Body *[]byte
	// History is nil for a message that was never delayed or delivered. Its Due
	// must not change while the item is Waiting.
	History *History
	group   *group
}

// History is what has happened to a message so far.
type History struct {
	// Due is the earliest time of the next delivery.
	Due int64
	// DeliveryTime is the first Due of a delayed message, or 0. It comes from the envelope, and is not stored here.
	DeliveryTime int64
	// Deliveries counts the times that it was handed over, and Failures those charged to the message.
	Deliveries, Failures uint32
	// MaybeDelivered says that it was in flight when a transport ended. Excused says that one such
	// end was a crash, and Crashed that it was charged for another.
	MaybeDelivered, Excused, Crashed bool
	// Rejected says that a client has given it up, and Exhausted that it did so at a limit of its own.
	Rejected, Exhausted bool
	// Detail is the handler's last error.
	Detail Detail
	// Transit is set once a transfer has numbered the message, or failed it.
	Transit *Transit
}

// Transit is a message's part in a transfer between brokers.
type Transit struct {
	// ID is the message's, so that it can be listed without being read.
	ID string
	// Number is its place in the current group, while it is in doubt or held.
	Number uint64
	// Peer is the neighbour that it was forwarded to, if this is a network's transfer.
	Peer string
	// Expires is a held message's own expiry; its item's is the communication lifetime.
	Expires int64
	// Cause says that it has failed, and awaits the dead message queue.
	Cause message.Cause
}

// State returns where the message is in its life.
func (it *Item) State() State { return it.state }

// Past returns the history, which is zero if nothing has happened.
func (it *Item) Past() History {
	if it.History == nil {
		return History{}
	}
	return *it.History
}

// Group returns the message's group, or "".
func (it *Item) Group() string {
	if it.group == nil {
		return ""
	}
	return it.group.name
}

// rank is the order of delivery: by priority, then by number.
type rank uint64

const seqBits = 60

func rankOf(priority uint8, seq uint64) rank {
	return rank(uint64(message.MaxPriority-priority)<<seqBits | seq)
}

func (it *Item) rank() rank { return rankOf(it.Priority, it.Seq) }

func (it *Item) isRetry() bool { return it.History != nil && it.History.Deliveries > 0 }

// openTo reports whether a ready message's group lets a reader have it.
func (it *Item) openTo(r *Reader) bool {
	g := it.group
	return g == nil || (g.heldUp == 0 && (g.retries == 0 || it.isRetry()) && !g.isOwnedByOther(r))
}
