package store

import (
	"maps"

	"github.com/postbag/postbag/adapter/internal/ranges"
)

// State is everything but the messages themselves, as of one point in the log of ops.
// It is the truth about which messages exist. Only the implementations of Store use it.
type State struct {
	// Position is the number of the last journal record applied, in a store that has a journal.
	Position    uint64
	LastQueue   uint64
	Queues      map[uint64]*QueueState
	Connections map[string]*ConnectionState
	Values      map[string][]byte
}

// QueueState is one queue. Its sets and Histories go by message number.
type QueueState struct {
	Definition     []byte
	LastSeq        uint64
	Live, InFlight ranges.Set
	Histories      map[uint64]History
}

// ConnectionState is when a client was last seen, and which of its requests took effect.
type ConnectionState struct {
	Seen    int64
	Applied *ranges.Set
}

// NewState returns the state of an empty store.
func NewState() *State {
	return &State{Queues: map[uint64]*QueueState{}, Connections: map[string]*ConnectionState{}, Values: map[string][]byte{}}
}

// Clone returns a copy that changes to s do not reach.
func (s *State) Clone() *State {
	clone := NewState()
	clone.Position = s.Position
	clone.LastQueue = s.LastQueue
	maps.Copy(clone.Values, s.Values)
	for id, q := range s.Queues {
		clone.Queues[id] = &QueueState{q.Definition, q.LastSeq, *q.Live.Clone(), *q.InFlight.Clone(), maps.Clone(q.Histories)}
	}
	for id, connection := range s.Connections {
		clone.Connections[id] = &ConnectionState{connection.Seen, connection.Applied.Clone()}
	}
	return clone
}
