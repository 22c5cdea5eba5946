package jetstream

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/postbag/postbag/adapter/internal/store"
)

// A segment ends at either size. A message stuck in a queue pins its own
// segment on the disk, and no other.
const (
	segmentMessages = 1024
	segmentBytes    = 8 << 20
)

// shelf knows where one queue's messages are: in its stream, or still only in
// the journal and so in tail.
type shelf struct {
	stream   stream
	created  bool
	segments []*segment
	spared   spared
	tail     []*store.Message
	// tailBytes is about what the tail takes in memory.
	tailBytes int
	// passedOver says that the checkpoint under way could not create the stream.
	passedOver bool
}

// segment is the records under one subject, which one purge removes.
type segment struct {
	id       uint64
	runs     []run
	messages int
	bytes    int
}

// run maps consecutive message numbers to consecutive records. The two differ
// because a message settled before its checkpoint is never copied.
type run struct{ seq, record, count uint64 }

func (g *segment) firstSeq() uint64 { return g.runs[0].seq }

func (g *segment) lastSeq() uint64 {
	last := g.runs[len(g.runs)-1]
	return last.seq + last.count - 1
}

func (g *segment) isFull() bool { return g.messages >= segmentMessages || g.bytes >= segmentBytes }

func (h *shelf) subject(segmentID uint64) string {
	return h.stream.subject(strconv.FormatUint(segmentID, 10))
}

// index notes that a message is in the stream.
func (h *shelf) index(segmentID, record uint64, m *store.Message) {
	if len(h.segments) == 0 || h.segments[len(h.segments)-1].id != segmentID {
		h.segments = append(h.segments, &segment{id: segmentID})
	}
	g := h.segments[len(h.segments)-1]
	g.messages++
	g.bytes += len(m.Envelope)
	if n := len(g.runs); n > 0 {
		if last := &g.runs[n-1]; last.seq+last.count == m.Seq && last.record+last.count == record {
			last.count++
			return
		}
	}
	g.runs = append(g.runs, run{seq: m.Seq, record: record, count: 1})
}

// record returns where a message is in the stream, or 0.
func (h *shelf) record(seq uint64) uint64 {
	i, _ := slices.BinarySearchFunc(h.segments, seq, func(g *segment, seq uint64) int { return cmp.Compare(g.lastSeq(), seq) })
	if i == len(h.segments) {
		return 0
	}
	runs := h.segments[i].runs
	i, _ = slices.BinarySearchFunc(runs, seq, func(r run, seq uint64) int { return cmp.Compare(r.seq+r.count-1, seq) })
	if r := runs[i]; r.seq <= seq {
		return r.record + seq - r.seq
	}
	return 0
}

// tailIndex returns where in the tail a message is, or would be.
func (h *shelf) tailIndex(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(h.tail, seq, func(m *store.Message, seq uint64) int { return cmp.Compare(m.Seq, seq) })
}
