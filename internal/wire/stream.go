package wire

import (
	"cmp"
	"errors"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
)

const (
	// maxFrameData keeps frames small, so that heartbeats are never stuck
	// behind a large message.
	maxFrameData = 256 << 10
	// MaxWindow bounds what waits inside NATS for a slow reader.
	MaxWindow = 4 << 20
	// MinWindow is how much a reader takes before it says so. With a smaller window, the writer waits for heartbeats.
	MinWindow = 1 << 20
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
	f.codeHeader(c)
	c.Bytes(&f.Data)
}

func (f *Frame) codeHeader(c *codec.Coder) {
	codec.Optional(c, &f.Reset, codeError)
	codec.Uint(c, &f.Offset)
	codec.Uint(c, &f.Received)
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
	// Window, if set, replaces MaxWindow for the frames from now on.
	Window int
	// Unhandled is how many of the received bytes the other end is not to hear of yet, which holds it back.
	Unhandled int

	unsent       unsent
	sent         uint64
	peerReceived uint64

	gatherer  Gatherer
	received  uint64
	announced uint64
}

// Packet is a Request, an Event or Raw.
type Packet interface{ encode(*codec.Coder) }

// Raw is a packet that is encoded already.
type Raw []byte

func (r Raw) encode(c *codec.Coder) { *c = *codec.Writer(append(c.Data(), r...)) }

// Write queues a packet. Its envelopes must not change afterwards.
func (s *Stream) Write(p Packet) { s.unsent.write(p) }

// Backlog returns how many bytes wait to be framed.
func (s *Stream) Backlog() int { return s.unsent.size }

// InFlight returns how many framed bytes the other end is not yet known to have.
func (s *Stream) InFlight() int { return int(s.sent - s.peerReceived) }

// Unread is Backlog and InFlight together.
func (s *Stream) Unread() int { return s.Backlog() + s.InFlight() }

// Partial returns how many bytes of an unfinished packet are buffered.
func (s *Stream) Partial() int { return s.gatherer.Partial() }

// Ready reports whether there is a frame worth sending.
func (s *Stream) Ready() bool { return s.sendable() > 0 || s.handled()-s.announced >= MinWindow }

func (s *Stream) handled() uint64 { return s.received - uint64(s.Unhandled) }

func (s *Stream) sendable() int {
	room := max(cmp.Or(s.Window, MaxWindow)-s.InFlight(), 0)
	return min(s.Backlog(), cmp.Or(s.FrameSize, maxFrameData), room)
}

// AppendFrame appends the next frame to buf. Without data it is a heartbeat.
func (s *Stream) AppendFrame(buf []byte) []byte {
	size := s.sendable()
	frame := Frame{Offset: s.sent, Received: s.handled()}
	c := codec.Writer(buf)
	frame.codeHeader(c)
	codec.Uint(c, new(uint64(size)))
	s.sent += uint64(size)
	s.announced = frame.Received
	return s.unsent.moveTo(c.Data(), size)
}

// Accept takes the peer's next frame and appends the packets that it completes.
func (s *Stream) Accept(f Frame, packets [][]byte) ([][]byte, error) {
	if err := s.Advance(f); err != nil {
		return packets, err
	}
	return s.gatherer.Add(f.Data, packets)
}

// Advance is Accept for a caller that gives the frame's Data to a Gatherer of its own.
func (s *Stream) Advance(f Frame) error {
	if f.Offset != s.received || f.Received > s.sent || f.Received < s.peerReceived {
		return ErrGap
	}
	s.peerReceived = f.Received
	s.received += uint64(len(f.Data))
	return nil
}
