package store

import (
	"math"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/internal/codec"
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
	// Carried holds the messages of the queues that have no stream, in a snapshot only.
	Carried []Message
}

// QueueState is one queue. Its sets and Histories go by message number.
type QueueState struct {
	Definition     []byte
	LastSeq        uint64
	Live, InFlight ranges.Set
	Histories      map[uint64][]byte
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

// Clone returns a copy that shares nothing with s.
func (s *State) Clone() *State {
	encoded := codec.Writer(nil)
	s.Code(encoded)
	clone := NewState()
	clone.Code(codec.Reader(encoded.Data()))
	return clone
}

// Code reads or writes the state.
func (s *State) Code(c *codec.Coder) {
	codec.Uint(c, &s.Position)
	codec.Uint(c, &s.LastQueue)
	codeMap(c, s.Queues, codec.Uint, func(c *codec.Coder, q **QueueState) { codePointer(c, q, (*QueueState).code) })
	codeMap(c, s.Connections, codec.String, func(c *codec.Coder, connection **ConnectionState) {
		codePointer(c, connection, (*ConnectionState).code)
	})
	codeMap(c, s.Values, codec.String, (*codec.Coder).Bytes)
	codec.Slice(c, &s.Carried, math.MaxInt32, (*Message).code)
}

func (q *QueueState) code(c *codec.Coder) {
	c.Bytes(&q.Definition)
	codec.Uint(c, &q.LastSeq)
	q.Live.Code(c)
	q.InFlight.Code(c)
	if c.Reading() {
		q.Histories = map[uint64][]byte{}
	}
	codeMap(c, q.Histories, codec.Uint, (*codec.Coder).Bytes)
}

func (s *ConnectionState) code(c *codec.Coder) {
	codec.Int(c, &s.Seen)
	codePointer(c, &s.Applied, (*ranges.Set).Code)
}

// codePointer codes a value that is always there.
func codePointer[T any](c *codec.Coder, v **T, code func(*T, *codec.Coder)) {
	if c.Reading() {
		*v = new(T)
	}
	code(*v, c)
}

func codeMap[K comparable, V any](c *codec.Coder, m map[K]V, key func(*codec.Coder, *K), value func(*codec.Coder, *V)) {
	count := uint64(len(m))
	codec.Uint(c, &count)
	if !c.Reading() {
		for k, v := range m {
			key(c, &k)
			value(c, &v)
		}
		return
	}
	for ; count > 0 && c.Err() == nil; count-- {
		var k K
		var v V
		key(c, &k)
		value(c, &v)
		m[k] = v
	}
}
