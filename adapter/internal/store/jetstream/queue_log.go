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

// queueLog knows where one queue's messages are: in its stream, or still only in
// the journal and so in tail.
type queueLog struct {
	stream   stream
	created  bool
	segments []*segment
	spared   spared
	tail     []*store.Message
	// tailBytes is about what the tail takes in memory.
	tailBytes int
	// createFailed says that the checkpoint under way could not create the stream.
	createFailed bool
}

// segment is the records under one subject, which one purge removes.
type segment struct {
	id       uint64
	extents  []extent
	messages int
	bytes    int
}

// extent maps consecutive message numbers to consecutive records. The two differ
// because a message settled before its checkpoint is never copied.
type extent struct{ seq, record, count uint64 }

func (seg *segment) firstSeq() uint64 { return seg.extents[0].seq }

func (seg *segment) lastSeq() uint64 {
	last := seg.extents[len(seg.extents)-1]
	return last.seq + last.count - 1
}

func (seg *segment) isFull() bool {
	return seg.messages >= segmentMessages || seg.bytes >= segmentBytes
}

func (ql *queueLog) subject(segmentID uint64) string {
	return ql.stream.subject(strconv.FormatUint(segmentID, 10))
}

// index notes that a message is in the stream.
func (ql *queueLog) index(segmentID, record uint64, m *store.Message) {
	if len(ql.segments) == 0 || ql.segments[len(ql.segments)-1].id != segmentID {
		ql.segments = append(ql.segments, &segment{id: segmentID})
	}
	seg := ql.segments[len(ql.segments)-1]
	seg.messages++
	seg.bytes += len(m.Envelope)
	if n := len(seg.extents); n > 0 {
		if last := &seg.extents[n-1]; last.seq+last.count == m.Seq && last.record+last.count == record {
			last.count++
			return
		}
	}
	seg.extents = append(seg.extents, extent{seq: m.Seq, record: record, count: 1})
}

// record returns where a message is in the stream, or 0.
func (ql *queueLog) record(seq uint64) uint64 {
	i, _ := slices.BinarySearchFunc(ql.segments, seq, func(seg *segment, seq uint64) int { return cmp.Compare(seg.lastSeq(), seq) })
	if i == len(ql.segments) {
		return 0
	}
	extents := ql.segments[i].extents
	i, _ = slices.BinarySearchFunc(extents, seq, func(e extent, seq uint64) int { return cmp.Compare(e.seq+e.count-1, seq) })
	if e := extents[i]; e.seq <= seq {
		return e.record + seq - e.seq
	}
	return 0
}

// tailIndex returns where in the tail a message is, or would be.
func (ql *queueLog) tailIndex(seq uint64) (int, bool) {
	return slices.BinarySearchFunc(ql.tail, seq, func(m *store.Message, seq uint64) int { return cmp.Compare(m.Seq, seq) })
}
