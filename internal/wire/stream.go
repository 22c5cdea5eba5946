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
	// streamWindow bounds what waits inside NATS for a slow reader.
	streamWindow = 4 << 20
	// maxPacket leaves room for the headers of the largest transaction.
	maxPacket  = MaxTransactionBytes + 96<<20
	lengthSize = 4
)

// ErrGap means that a frame was lost, so the stream cannot go on.
var ErrGap = errors.New("a frame was lost")

// Frame is one NATS message of a stream.
type Frame struct {
	// Reset, when set, ends the stream and says why.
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

// Opens reports whether the frame can be the first of a stream.
func (f *Frame) Opens() bool { return f.Offset == 0 && len(f.Data) > 0 }

// DecodeFrame reads a frame. Its Data aliases data.
func DecodeFrame(data []byte) (Frame, error) {
	var f Frame
	c := codec.Reader(data)
	f.code(c)
	if c.Err() != nil {
		return f, fault.New(fault.InvalidArgument, "malformed frame: %w", c.Err())
	}
	return f, nil
}

// Stream is one end of an ordered stream of packets. It does no I/O and no
// locking. It never repairs a loss: the client attaches afresh instead.
type Stream struct {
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
func (s *Stream) Write(p Packet) {
	start := len(s.out)
	c := codec.Writer(append(s.out, 0, 0, 0, 0))
	p.encode(c)
	s.out = c.Data()
	binary.BigEndian.PutUint32(s.out[start:], uint32(len(s.out)-start-lengthSize))
}

// Backlog returns how many bytes wait to be framed.
func (s *Stream) Backlog() int { return len(s.out) - s.framed }

// Unread returns how many bytes the other end is not yet known to have.
func (s *Stream) Unread() int { return s.Backlog() + int(s.sent-s.peerReceived) }

// Partial returns how many bytes of an unfinished packet are buffered.
func (s *Stream) Partial() int { return len(s.partial) }

// Ready reports whether there is a frame worth sending.
func (s *Stream) Ready() bool { return s.sendable() > 0 || s.received-s.announced >= streamWindow/4 }

func (s *Stream) sendable() int {
	return min(s.Backlog(), cmp.Or(s.FrameSize, maxFrameData), streamWindow-int(s.sent-s.peerReceived))
}

// AppendFrame appends the next frame to buf. Without data it is a heartbeat.
func (s *Stream) AppendFrame(buf []byte) []byte {
	size := s.sendable()
	frame := Frame{Offset: s.sent, Received: s.received, Data: s.out[s.framed : s.framed+size]}
	buf = frame.Append(buf)
	s.sent += uint64(size)
	s.framed += size
	s.announced = s.received
	// Let go of the room that a burst needed, as it drains.
	s.oversized = s.oversized || cap(s.out) > 6*maxFrameData
	switch drained := s.framed == len(s.out); {
	case s.oversized && drained:
		s.out = nil
		s.framed = 0
		s.oversized = false
	case s.oversized:
		s.out = s.out[s.framed:]
		s.framed = 0
	case drained:
		s.out = s.out[:0]
		s.framed = 0
	}
	return buf
}

// Accept takes the peer's next frame and appends the packets that it completes.
func (s *Stream) Accept(f Frame, packets [][]byte) ([][]byte, error) {
	if f.Offset != s.received || f.Received > s.sent || f.Received < s.peerReceived {
		return packets, ErrGap
	}
	s.peerReceived = f.Received
	s.received += uint64(len(f.Data))
	for data := f.Data; len(data) > 0; {
		// Only a packet that spans frames is copied.
		spans := len(s.partial) > 0 || len(data) < lengthSize || packetEnd(data) > uint64(len(data))
		if !spans {
			end := packetEnd(data)
			packets = append(packets, data[lengthSize:end:end])
			data = data[end:]
			continue
		}
		take := min(packetEnd(s.partial)-uint64(len(s.partial)), uint64(len(data)))
		s.partial = append(s.partial, data[:take]...)
		data = data[take:]
		switch end := packetEnd(s.partial); {
		case end > lengthSize+maxPacket:
			return packets, fault.New(fault.LimitExceeded, "a packet of %d bytes is past the limit of %d", end-lengthSize, maxPacket)
		case end == uint64(len(s.partial)):
			packets = append(packets, s.partial[lengthSize:end:end])
			s.partial = nil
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
