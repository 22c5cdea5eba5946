package core

import (
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/wire"
)

// Never is a time that does not come.
const Never = queue.Never

// MaintainEvery is the period of the calls that depend on the time alone.
const MaintainEvery = time.Second

// Time is one reading of both clocks.
type Time struct {
	// Wall is in Unix nanoseconds. It is for the times of messages, which are stored. It may jump.
	Wall int64
	// Uptime is in nanoseconds since the start, and above 0. It is for every timeout and timer.
	Uptime int64
}

// Env is the world outside the rules. Each function that it is given runs in a step of its own.
type Env interface {
	Now() Time
	Rand() uint64
	// NewTimer returns a timer that is not yet set.
	NewTimer(run func(*Step)) Timer
	// Later runs a function once others have had a chance to. It may be called outside a step.
	Later(run func(*Step))
	// Paced is Later for work that has just stored so many bytes. It also waits while the store is behind.
	Paced(bytes int64, run func(*Step))
	// ReadBodies reads stored messages of one queue, which may be from this very step.
	ReadBodies(queue uint64, seqs []uint64, done func(*Step, map[uint64][]byte, error))
	// OverBudget reports whether a long loop should stop, and go on in a later step.
	OverBudget() bool
	// LiveHeap returns the bytes that the process had in use a moment ago.
	LiveHeap() int64
	// Flushes counts the times that outputs were flushed to clients.
	Flushes() uint64
}

// Timer runs its function once for each time that it is set.
type Timer interface {
	Reset(time.Duration)
	Stop()
}

// FailureCounter counts the failed deliveries of a message that the journal has at its
// limit, and then reports it to [Core.OnLimitReached]. Its methods do not block.
type FailureCounter interface {
	Record(key store.Key, failures, limit int)
	Forget(key store.Key)
}

// Client is a client as its front end presents it. Its methods are called in
// order, and must neither block nor start a step.
type Client interface {
	// Send may keep the events back until Flush, so that those of one group commit travel together.
	Send([]wire.Event)
	Flush()
	// Drop ends the transport.
	Drop(cause error)
}
