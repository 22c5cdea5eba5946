package wire

import "github.com/postbag/postbag/internal/codec"

// Resource is what a send needs room in.
type Resource uint8

// The resources. A stopped queue has no room.
const (
	QueueLimits Resource = iota + 1
	Disk
	Memory
	// TransientMemory is that of temporary queues and non-durable subscriptions.
	TransientMemory
	// Heap is the memory of the whole process.
	Heap
)

// Room is what a refused send lacked.
type Room struct {
	In       Resource `json:"in"`
	Queue    uint64   `json:"queue,omitempty"`
	Messages uint32   `json:"messages,omitempty"`
	Bytes    uint32   `json:"bytes,omitempty"`
	// Settling says that the commit also acknowledged messages there, and so may use the reserve.
	Settling bool `json:"settling,omitempty"`
}

// Shortage is the Result that comes with the error of a send that may succeed later.
// A send that can never fit has none.
type Shortage struct {
	// Run is the broker's, as in its Welcome. Room means nothing to another.
	Run string `json:"run"`
	// Room is nil if there is nothing to wait for but time.
	Room *Room `json:"room,omitempty"`
}

func (r *Room) code(c *codec.Coder) {
	codec.Uint(c, &r.In)
	codec.Uint(c, &r.Queue)
	codec.Uint(c, &r.Messages)
	codec.Uint(c, &r.Bytes)
	c.Bool(&r.Settling)
}

// Withdraw ends a commit's wait for room. The commit is then refused, unless it has taken effect.
type Withdraw struct{ ID uint64 }

// Stalled says that a front end has stopped reading its client, or goes on, because sends that have no answer wait for room.
type Stalled struct{ Stalled bool }

func (m *Withdraw) code(c *codec.Coder) { codec.Uint(c, &m.ID) }
func (m *Stalled) code(c *codec.Coder)  { c.Bool(&m.Stalled) }
