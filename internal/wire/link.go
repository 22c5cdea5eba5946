package wire

import (
	"cmp"
	"encoding/binary"
	"errors"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
)

const (
	// maxFrameData keeps frames small, so that heartbeats are never stuck
	// behind a large message.
	maxFrameData = 256 << 10
	// linkWindow bounds what waits inside NATS for a slow reader.
	linkWindow = 4 << 20
	// maxPacket leaves room for the headers of the largest transaction.
	maxPacket  = MaxTransactionBytes + 96<<20
	lengthSize = 4
)

// ErrGap means that a frame was lost, so the link cannot go on.
var ErrGap = errors.New("a frame was lost")

// Frame is one NATS message of a link.
type Frame struct {
	// Reset, when set, ends the link and says why.
	Reset *fault.Error
	// Offset is the position of Data in the sender's stream.
	Offset uint64
	// Received is how much of the other stream the sender has read.
	Received uint64
	Data     []byte
}

func (f *Frame) code(c *codec.Coder) {
	codec.Optional(c, &f.Reset, codeError)
	codec.Uint(c, &f.Offset)
	codec.Uint(c, &f.Received)
	c.Bytes(&f.Data)
}

func codeError(e *fault.Error, c *codec.Coder) {
	codec.Uint(c, &e.Kind)
	codec.String(c, &e.Text)
}

// Append appends the frame's bytes to buf.
func (f *Frame) Append(buf []byte) []byte {
	c := codec.Writer(buf)
	f.code(c)
	return c.Data()
}

// Opens reports whether the frame can be the first of a link.
func (f *Frame) Opens() bool { return f.Offset == 0 && len(f.Data) > 0 }

// DecodeFrame reads a frame. Its Data aliases data.
func DecodeFrame(data []byte) (Frame, error) {
	var f Frame
	c := codec.Reader(data)
	if f.code(c); c.Err() != nil {
		return f, fault.New(fault.InvalidArgument, "malformed frame: %w", c.Err())
	}
	return f, nil
}

// Link is one end of an ordered stream of packets. It does no I/O and no
// locking. It never repairs a loss: the client attaches afresh instead.
type Link struct {
	// FrameSize, if set, makes frames smaller than the usual.
	FrameSize int

	out          []byte
	framed       int // how much of out is already in frames
	oversized    bool
	sent         uint64
	peerReceived uint64

	partial   []byte
	received  uint64
	announced uint64
}

// Packet is a Request, an Event or Raw.
type Packet interface{ encode(*codec.Coder) }

// Raw is a packet that is encoded already.
type Raw []byte

func (r Raw) encode(c *codec.Coder) { *c = *codec.Writer(append(c.Data(), r...)) }

// Write queues a packet.
func (l *Link) Write(p Packet) {
	start := len(l.out)
	c := codec.Writer(append(l.out, 0, 0, 0, 0))
	p.encode(c)
	l.out = c.Data()
	binary.BigEndian.PutUint32(l.out[start:], uint32(len(l.out)-start-lengthSize))
}

// Backlog returns how many bytes wait to be framed.
func (l *Link) Backlog() int { return len(l.out) - l.framed }

// Unread returns how many bytes the other end is not yet known to have.
func (l *Link) Unread() int { return l.Backlog() + int(l.sent-l.peerReceived) }

// Partial returns how many bytes of an unfinished packet are buffered.
func (l *Link) Partial() int { return len(l.partial) }

// Ready reports whether there is a frame worth sending.
func (l *Link) Ready() bool { return l.sendable() > 0 || l.received-l.announced >= linkWindow/4 }

func (l *Link) sendable() int {
	return min(l.Backlog(), cmp.Or(l.FrameSize, maxFrameData), linkWindow-int(l.sent-l.peerReceived))
}

// AppendFrame appends the next frame to buf. Without data it is a heartbeat.
func (l *Link) AppendFrame(buf []byte) []byte {
	size := l.sendable()
	frame := Frame{Offset: l.sent, Received: l.received, Data: l.out[l.framed : l.framed+size]}
	buf = frame.Append(buf)
	l.sent += uint64(size)
	l.framed += size
	l.announced = l.received
	// Let go of the room that a burst needed, as it drains.
	l.oversized = l.oversized || cap(l.out) > 6*maxFrameData
	switch drained := l.framed == len(l.out); {
	case l.oversized && drained:
		l.out, l.framed, l.oversized = nil, 0, false
	case l.oversized:
		l.out, l.framed = l.out[l.framed:], 0
	case drained:
		l.out, l.framed = l.out[:0], 0
	}
	return buf
}

// Accept takes the peer's next frame and appends the packets that it completes.
func (l *Link) Accept(f Frame, packets [][]byte) ([][]byte, error) {
	if f.Offset != l.received || f.Received > l.sent || f.Received < l.peerReceived {
		return packets, ErrGap
	}
	l.peerReceived = f.Received
	l.received += uint64(len(f.Data))
	for data := f.Data; len(data) > 0; {
		// Only a packet that spans frames is copied.
		spans := len(l.partial) > 0 || len(data) < lengthSize || packetEnd(data) > uint64(len(data))
		if !spans {
			end := packetEnd(data)
			packets, data = append(packets, data[lengthSize:end:end]), data[end:]
			continue
		}
		take := min(packetEnd(l.partial)-uint64(len(l.partial)), uint64(len(data)))
		l.partial, data = append(l.partial, data[:take]...), data[take:]
		switch end := packetEnd(l.partial); {
		case end > lengthSize+maxPacket:
			return packets, fault.New(fault.LimitExceeded, "a packet of %d bytes is past the limit of %d", end-lengthSize, maxPacket)
		case end == uint64(len(l.partial)):
			packets, l.partial = append(packets, l.partial[lengthSize:end:end]), nil
		}
	}
	return packets, nil
}

// packetEnd returns where the packet that data starts with ends, as far as is known.
func packetEnd(data []byte) uint64 {
	if len(data) < lengthSize {
		return lengthSize
	}
	return lengthSize + uint64(binary.BigEndian.Uint32(data))
}
