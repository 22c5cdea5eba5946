package store

import (
	"context"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/internal/wire"
)

// Opener recovers a store, tells into what it holds, and starts writing.
// afterBatch, if not nil, follows the Stored calls of the entries that shared a write.
type Opener func(ctx context.Context, into Loader, afterBatch func()) (Store, error)

// Admitter says whether there is room. Its methods do no blocking I/O.
type Admitter interface {
	// MaxMessage returns the Size of the largest message that the store can hold.
	MaxMessage() int
	// AdmitSend reports why new messages of the given size cannot be stored now. If their
	// commit is settling stored messages too, they may use the space that AdmitSettling does.
	AdmitSend(bytes int64, settling bool) error
	// AdmitSettling does the same for work that drains a queue, such as a move to
	// the DMQ, which may use space that is kept from sends.
	AdmitSettling(bytes int64) error
	// IsBehind reports whether the store's background work lags, so that it holds many messages in memory and Pace would wait.
	IsBehind() bool
}

// Store is an open store. Its methods are safe for concurrent use.
type Store interface {
	Admitter
	// Append queues an entry, and never blocks. It returns false, and drops the
	// entry, when the entry has no ops and nothing is waiting to be stored: the
	// caller can then go ahead at once. The caller must not change the ops afterwards.
	Append(Entry) bool
	// Pace slows a sender, who has just appended so many bytes, while the store's background
	// work is behind. Entries are never held up for it, so one heavy sender stalls no other.
	Pace(bytes int64)
	// Read returns the envelopes of a queue's messages, stored or only appended. One that
	// has been settled may be missing, and if the queue is dropped meanwhile the read may fail.
	Read(queue uint64, seqs []uint64) (map[uint64][]byte, error)
	// Snapshot includes every entry that has been stored by now, and lasts until the context ends.
	Snapshot(context.Context) (Snapshot, error)
	// Replicas describes the copies of the store, or is empty if there is only one.
	Replicas(context.Context) ([]wire.ReplicaInfo, error)
	// Abort stops at once, and leaves unstored what is waiting.
	Abort(cause error)
	// Failed is closed when the store has stopped.
	Failed() <-chan struct{}
	// Err returns why the store has stopped, or nil.
	Err() error
	// Close stores what has been appended, then stops. It returns the failure, if there was one.
	Close() error
}

// Entry is changes that take effect together or not at all.
type Entry struct {
	Ops []Op
	// Urgent says that somebody is waiting for Stored.
	Urgent bool
	// Stored, if set, runs once this entry and all before it are durable.
	// Calls come in order, on one goroutine, and must not block.
	Stored func()
}

// Loader is told what a store holds, always in this order: the values by name, the queues
// by ID, each followed by its messages by number, the last queue, and the connections by ID.
// A Row is valid only during the call.
type Loader interface {
	LoadQueue(id uint64, definition []byte, lastSeq uint64) error
	LoadMessage(queue uint64, r *Row, history History, inFlight bool) error
	LoadConnection(id string, seen int64, applied *ranges.Set)
	LoadValue(name string, value []byte) error
	// LoadLastQueue gives the highest ID that a queue has had.
	LoadLastQueue(id uint64)
}

// Snapshot is a store as it was at one instant.
type Snapshot interface {
	// Queues yields each definition, with the number of its messages.
	Queues(yield func(definition []byte, messages uint64) bool)
	// Entries passes on the encoded entries that make an empty store equal to the
	// snapshot. Each is valid only during the call.
	Entries(add func(entry []byte) error) error
}
