package wire

import (
	"encoding/binary"

	"github.com/postbag/postbag/internal/fault"
)

// trust is how many times the bytes that have arrived of a packet may be allocated for it.
const trust = 16

// Gatherer cuts a stream's bytes into packets.
type Gatherer struct {
	// Reserve, if set, is told the size of the buffer for an unfinished packet before that
	// is allocated, and may refuse it. It is told 0 when the packet is complete.
	Reserve func(bytes int) error

	partial []byte
}

// Partial returns how many bytes of an unfinished packet are buffered.
func (g *Gatherer) Partial() int { return len(g.partial) }

// Add appends the packets that data completes. Only one that spans frames is copied.
func (g *Gatherer) Add(data []byte, packets [][]byte) ([][]byte, error) {
	for len(data) > 0 {
		if end := packetEnd(data); len(g.partial) == 0 && end <= uint64(len(data)) {
			packets = append(packets, data[lengthSize:end:end])
			data = data[end:]
			continue
		}
		take := min(packetEnd(g.partial)-uint64(len(g.partial)), uint64(len(data)))
		if err := g.grow(len(g.partial) + int(take)); err != nil {
			return packets, err
		}
		g.partial = append(g.partial, data[:take]...)
		data = data[take:]
		switch end := packetEnd(g.partial); {
		case end > lengthSize+maxPacket:
			return packets, fault.New(fault.LimitExceeded, "a packet of %d bytes is past the limit of %d", end-lengthSize, maxPacket)
		case end == uint64(len(g.partial)):
			packets = append(packets, g.partial[lengthSize:end:end])
			g.partial = nil
			if err := g.reserve(0); err != nil {
				return packets, err
			}
		}
	}
	return packets, nil
}

// grow goes by the announced length divided by a power of trust. So the last buffer
// fits exactly, and all the earlier ones add up to a fifteenth of it.
func (g *Gatherer) grow(needed int) error {
	if needed <= cap(g.partial) {
		return nil
	}
	size := int(packetEnd(g.partial))
	for size/trust >= needed {
		size /= trust
	}
	if err := g.reserve(size); err != nil {
		return err
	}
	g.partial = append(make([]byte, 0, size), g.partial...)
	return nil
}

func (g *Gatherer) reserve(bytes int) error {
	if g.Reserve == nil {
		return nil
	}
	return g.Reserve(bytes)
}

// packetEnd returns where the packet that data starts with ends, as far as is known.
func packetEnd(data []byte) uint64 {
	if len(data) < lengthSize {
		return lengthSize
	}
	return lengthSize + uint64(binary.BigEndian.Uint32(data))
}
