package wire

import (
	"bytes"
	"runtime"
	"testing"

	"pgregory.net/rapid"

	"github.com/postbag/postbag/internal/codec"
)

func allocatedBy(work func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestALargeEnvelopeIsNotCopiedUntilItIsFramed(t *testing.T) {
	envelope := noise(10 << 20)
	for _, packet := range []Packet{&Delivery{Stored: Stored{Envelope: envelope}}, &Request{Command: &Commit{Sends: [][]byte{envelope}}}} {
		var s Stream
		if used := allocatedBy(func() { s.Write(packet) }); used > 64<<10 || s.Backlog() < len(envelope) {
			t.Errorf("a %T allocated %d bytes, for a backlog of %d", packet, used, s.Backlog())
		}
	}
}

func TestSharedAndCopiedEnvelopesArriveAlike(t *testing.T) {
	data := noise(2 * maxFrameData)
	original := bytes.Clone(data)
	sizes := rapid.SliceOfN(rapid.OneOf(rapid.IntRange(0, 9), rapid.IntRange(8000, 9000), rapid.IntRange(0, len(data))), 0, 3)
	rapid.Check(t, func(t *rapid.T) {
		a, b := new(streamEnd), new(streamEnd)
		a.FrameSize = rapid.SampledFrom([]int{0, 5000}).Draw(t, "frame size")
		t.Repeat(map[string]func(*rapid.T){
			"write": func(t *rapid.T) {
				commit := new(Commit)
				for _, size := range sizes.Draw(t, "sizes") {
					commit.Sends = append(commit.Sends, data[:size])
				}
				request := &Request{Command: commit}
				copied := codec.Writer(nil)
				request.encode(copied)
				a.Write(request)
				a.written = append(a.written, copied.Data())
			},
			"frame": func(t *rapid.T) { a.frame(t) },
			"drain": func(t *rapid.T) { drain(t, a, b) },
		})
		drain(t, a, b)
	})
	if !bytes.Equal(data, original) {
		t.Error("an envelope was written to")
	}
}

func TestALargePacketIsGatheredWithLittleMoreThanItsSize(t *testing.T) {
	const size = 40 << 20
	var sender, receiver Stream
	sender.Window = 2 * size
	sender.Write(rawPacket(make([]byte, size)))
	buf := make([]byte, 0, 2*maxFrameData)
	var packets [][]byte
	next := func() {
		frame, err := DecodeFrame(sender.AppendFrame(buf))
		if err == nil {
			packets, err = receiver.Accept(frame, packets)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	first := allocatedBy(next)
	rest := allocatedBy(func() {
		for sender.Ready() {
			next()
		}
	})
	if len(packets) != 1 || first > 17*maxFrameData || first+rest > size*11/10 {
		t.Errorf("%d packets; the first frame allocated %d bytes, and the others %d", len(packets), first, rest)
	}
}
