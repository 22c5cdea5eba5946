package broker

import (
	"errors"
	"math"

	"github.com/postbag/postbag/internal/wire"
)

// shortage is the refusal of a send that may succeed later. The client is told the
// room that it lacked, and names that again when it returns its handler's message.
type shortage struct {
	error
	// room is nil if there is nothing to wait for but time.
	room *wire.Room
}

func (s *shortage) Unwrap() error { return s.error }

func lacking(in wire.Resource, queue uint64, messages int, bytes int64, refusal error) error {
	return &shortage{refusal, &wire.Room{
		In: in, Queue: queue, Messages: uint32(max(messages, 0)), Bytes: uint32(min(max(bytes, 0), math.MaxUint32)),
	}}
}

func lackingSpace(in wire.Resource, bytes int64, settling bool, refusal error) error {
	return &shortage{refusal, &wire.Room{In: in, Bytes: uint32(min(bytes, math.MaxUint32)), Settling: settling}}
}

// describeShortage returns the result that goes with an error, or nil.
func (b *Broker) describeShortage(err error) []byte {
	s, found := errors.AsType[*shortage](err)
	if !found {
		return nil
	}
	return wire.Result(wire.Shortage{Run: b.run, Room: s.room})
}
