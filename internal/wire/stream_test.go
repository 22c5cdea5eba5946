package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/codec/codectest"
	"github.com/postbag/postbag/internal/fault"
)

// rawPacket is a packet of exactly these bytes.
type rawPacket []byte

func (p rawPacket) encode(c *codec.Coder) { *c = *codec.Writer(append(c.Data(), p...)) }

// streamEnd is a Stream with the frames that are on their way from it.
type streamEnd struct {
	Stream
	written, arrived [][]byte
	inFlight         []Frame
	framedBytes      int
	acceptedBytes    int
}

func (e *streamEnd) write(packet []byte) {
	e.Write(rawPacket(packet))
	e.written = append(e.written, packet)
}

func (e *streamEnd) frame(t rapid.TB) Frame {
	f, err := DecodeFrame(e.AppendFrame(nil))
	if err != nil || len(f.Data) > maxFrameData {
		t.Fatalf("a frame of %d bytes, and the error %v", len(f.Data), err)
	}
	e.inFlight = append(e.inFlight, f)
	e.framedBytes += len(f.Data)
	return f
}

func (e *streamEnd) flush(t rapid.TB) {
	for e.Ready() {
		e.frame(t)
	}
}

func (e *streamEnd) carry(t rapid.TB, to *streamEnd, frames int) {
	for ; frames > 0 && len(e.inFlight) > 0; frames-- {
		var err error
		to.arrived, err = to.Accept(e.inFlight[0], to.arrived)
		if err != nil {
			t.Fatal(err)
		}
		to.acceptedBytes += len(e.inFlight[0].Data)
		e.inFlight = e.inFlight[1:]
	}
}

// drain sends no heartbeats, so it shows that a stream moves without them.
func drain(t rapid.TB, a, b *streamEnd) {
	for a.Ready() || b.Ready() || len(a.inFlight)+len(b.inFlight) > 0 {
		a.flush(t)
		a.carry(t, b, len(a.inFlight))
		a, b = b, a
	}
	for _, ends := range [][2]*streamEnd{{a, b}, {b, a}} {
		from, to := ends[0], ends[1]
		if !slices.EqualFunc(from.written, to.arrived, bytes.Equal) || from.Backlog() != 0 || to.Partial() != 0 {
			t.Fatalf("the %d packets that arrived are not the %d written; %d bytes are unsent and %d partial",
				len(to.arrived), len(from.written), from.Backlog(), to.Partial())
		}
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestPacketsArriveWholeAndInOrder(t *testing.T) {
	data := noise(maxFrameData + 1000)
	// Sizes just short of a frame split the next packet's length between two.
	size := rapid.OneOf(rapid.IntRange(0, 9), rapid.IntRange(0, 5000), rapid.IntRange(maxFrameData-9, maxFrameData+1))
	rapid.Check(t, func(t *rapid.T) {
		a, b := new(streamEnd), new(streamEnd)
		t.Repeat(map[string]func(*rapid.T){
			"write":              func(t *rapid.T) { a.write(data[len(a.written)%900:][:size.Draw(t, "size")]) },
			"frame or heartbeat": func(t *rapid.T) { a.frame(t) },
			"carry":              func(t *rapid.T) { a.carry(t, b, 1) },
			"change ends":        func(*rapid.T) { a, b = b, a },
		})
		drain(t, a, b)
	})
}

func TestWindowHoldsUntilThePeerReads(t *testing.T) {
	a, b := new(streamEnd), new(streamEnd)
	large := noise(2*MaxWindow + 1)
	a.write(large)
	a.write([]byte("behind it"))
	b.write(large[1:])
	a.flush(t)
	if heartbeat := a.frame(t); a.framedBytes != MaxWindow || len(heartbeat.Data) > 0 {
		t.Fatalf("%d bytes were sent into a window of %d", a.framedBytes, MaxWindow)
	}
	a.carry(t, b, 3)
	b.frame(t)
	b.carry(t, a, 1)
	a.flush(t)
	if a.framedBytes != b.acceptedBytes+MaxWindow {
		t.Fatalf("%d bytes were sent after %d were read", a.framedBytes, b.acceptedBytes)
	}
	drain(t, a, b)
}

func TestLostOrRepeatedFrameIsAGap(t *testing.T) {
	var sender streamEnd
	sender.write([]byte("first"))
	first := sender.frame(t)
	sender.write([]byte("second"))
	second, heartbeat := sender.frame(t), sender.frame(t)
	for name, frames := range map[string][]Frame{
		"first lost":              {second},
		"last lost":               {first, heartbeat},
		"repeated":                {first, first},
		"receipt for unsent data": {{Received: 1}},
	} {
		var receiver Stream
		for i, f := range frames {
			packets, err := receiver.Accept(f, nil)
			if last := i == len(frames)-1; errors.Is(err, ErrGap) != last || (last && len(packets) > 0) {
				t.Errorf("%s: frame %d gave %d packets and the error %v", name, i, len(packets), err)
			}
		}
	}
}

func TestOversizedPacketIsRefusedAtItsLength(t *testing.T) {
	_, err := new(Stream).Accept(Frame{Data: binary.BigEndian.AppendUint32(nil, maxPacket+1)}, nil)
	if !errors.Is(err, fault.LimitExceeded) {
		t.Errorf("got %v", err)
	}
}

// However a stream is cut into frames, its packets and the rest add up to it.
func FuzzStreamAccept(f *testing.F) {
	f.Add([]byte{0, 0, 0, 2, 'h', 'i', 0, 0, 0, 0, 0, 0, 0, 9, 1}, uint8(2))
	f.Add(binary.BigEndian.AppendUint32(nil, maxPacket), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, cut uint8) {
		var receiver Stream
		var packets [][]byte
		var err error
		codectest.Frugal(t, stream, func() {
			var offset uint64
			for data := range slices.Chunk(stream, int(cut)+1) {
				packets, err = receiver.Accept(Frame{Offset: offset, Data: data}, packets)
				if err != nil {
					return
				}
				offset += uint64(len(data))
			}
		})
		var whole []byte
		for _, packet := range packets {
			whole = append(binary.BigEndian.AppendUint32(whole, uint32(len(packet))), packet...)
		}
		rest, ok := bytes.CutPrefix(stream, whole)
		if !ok || (err == nil && len(rest) != receiver.Partial()) || (err != nil && !errors.Is(err, fault.LimitExceeded)) {
			t.Fatalf("got the packets %x, %d partial bytes and the error %v", packets, receiver.Partial(), err)
		}
	})
}
