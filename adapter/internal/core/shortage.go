package core

import (
	"errors"
	"math"

	"github.com/postbag/postbag/internal/wire"
)

// shortage is the refusal of a send that may succeed later. The client is told the
// room that it lacked, and names that again when it returns its handler's message.
type shortage struct {
	refusal error
	// room is nil if there is nothing to wait for but time.
	room *wire.Room
}

func (s *shortage) Error() string { return s.refusal.Error() }
func (s *shortage) Unwrap() error { return s.refusal }

// IsShortage reports whether a send that was refused may succeed later.
func IsShortage(err error) bool {
	_, found := errors.AsType[*shortage](err)
	return found
}

func lacking(in wire.Resource, queueID uint64, messages int, bytes int64, refusal error) error {
	return &shortage{refusal, &wire.Room{
		In:       in,
		Queue:    queueID,
		Messages: uint32(max(messages, 0)),
		Bytes:    uint32(min(max(bytes, 0), math.MaxUint32)),
	}}
}

func lackingSpace(in wire.Resource, bytes int64, settling bool, refusal error) error {
	return &shortage{refusal, &wire.Room{In: in, Bytes: uint32(min(bytes, math.MaxUint32)), Settling: settling}}
}

// describeShortage returns the result that goes with an error, or nil.
func (c *Core) describeShortage(err error) []byte {
	lack, found := errors.AsType[*shortage](err)
	if !found {
		return nil
	}
	return wire.Result(wire.Shortage{Run: c.instance, Room: lack.room})
}
