package wire

import (
	"encoding/binary"

	"github.com/postbag/postbag/internal/codec"
)

// unsent is the bytes of a stream that wait to be framed. It refers to large envelopes instead of copying them.
type unsent struct {
	// parts come before tail[read:].
	parts [][]byte
	tail  []byte
	read  int
	size  int
	// discard says that tail's array is too large, or partly another's, and is not to be used again.
	discard bool
	// coder is here only to save an allocation for each packet.
	coder codec.Coder
}

func (u *unsent) write(p Packet) {
	start := len(u.tail)
	c := &u.coder
	*c = *codec.SharingWriter(append(u.tail, 0, 0, 0, 0))
	p.encode(c)
	u.tail = c.Data()
	parts := c.Parts()
	*c = codec.Coder{}
	size := len(u.tail) - start
	for _, part := range parts {
		size += len(part)
	}
	u.size += size
	u.discard = u.discard || len(parts) > 0 || cap(u.tail) > 6*maxFrameData
	if len(parts) == 0 {
		binary.BigEndian.PutUint32(u.tail[start:], uint32(size-lengthSize))
		return
	}
	binary.BigEndian.PutUint32(parts[0][start:], uint32(size-lengthSize))
	parts[0] = parts[0][u.read:]
	u.read = 0
	u.parts = append(u.parts, parts...)
}

// moveTo appends the first so many bytes to buf.
func (u *unsent) moveTo(buf []byte, size int) []byte {
	u.size -= size
	for len(u.parts) > 0 && len(u.parts[0]) <= size {
		buf = append(buf, u.parts[0]...)
		size -= len(u.parts[0])
		u.parts[0] = nil
		u.parts = u.parts[1:]
	}
	if len(u.parts) > 0 {
		buf = append(buf, u.parts[0][:size]...)
		u.parts[0] = u.parts[0][size:]
		return buf
	}
	buf = append(buf, u.tail[u.read:][:size]...)
	u.read += size
	// Let go of the room that a burst needed, as it drains.
	switch {
	case u.discard && u.size == 0:
		*u = unsent{}
	case u.discard:
		u.tail = u.tail[u.read:]
		u.read = 0
	case u.size == 0:
		u.tail = u.tail[:0]
		u.read = 0
	}
	return buf
}
