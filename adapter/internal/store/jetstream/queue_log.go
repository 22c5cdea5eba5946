package jetstream

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/adapter/internal/store"
)

const (
	segmentRows = 1024
	// fewRows is the size up to which a segment takes in later rows, and is saved again.
	fewRows = 32
)

// queueLog knows where one queue's messages are: in packs, by their rows, or still only in
// the journal and so in tail. Only the checkpoint changes the segments, and removes from the tail.
type queueLog struct {
	id       uint64
	segments []*segment
	tail     []tailMessage
	// packedBytes is the weight of the rows.
	packedBytes int64
}

// segment is the rows from the number first on, up to the next segment's.
type segment struct {
	first uint64
	rows  encodedRows
	// stale says that some of its messages may be settled, and unsaved that it has new rows.
	stale, unsaved bool
}

// tailMessage is a message that no checkpoint has copied.
type tailMessage struct {
	seq     uint64
	expires int64
	body    *body
}

// body is what the copies of a message share.
type body struct {
	envelope []byte
	arrived  int64
	// users counts the tails that have it. shared says that there have been several.
	users  int32
	shared bool
	// borrowed is the Put's.
	borrowed bool
}

func (m tailMessage) message(queue uint64) *store.Message {
	return &store.Message{Key: store.Key{Queue: queue, Seq: m.seq}, Arrived: m.body.arrived, Expires: m.expires, Envelope: m.body.envelope}
}

// searchTail returns where in a tail a message is, or would be.
func searchTail(tail []tailMessage, seq uint64) (int, bool) {
	return slices.BinarySearchFunc(tail, seq, func(m tailMessage, seq uint64) int { return cmp.Compare(m.seq, seq) })
}

// segmentIndex returns which segment has a number, if any does, or -1 for one before the first.
func (ql *queueLog) segmentIndex(seq uint64) int {
	i, found := slices.BinarySearchFunc(ql.segments, seq, func(seg *segment, seq uint64) int { return cmp.Compare(seg.first, seq) })
	if found {
		return i
	}
	return i - 1
}

// setRows adds rows, which are in order, or replaces those that have their numbers.
func (logs *queueLogs) setRows(ql *queueLog, rows []row) {
	for len(rows) > 0 {
		i := ql.segmentIndex(rows[0].Seq)
		count := min(len(rows), segmentRows)
		if i+1 < len(ql.segments) {
			count, _ = slices.BinarySearchFunc(rows[:count], ql.segments[i+1].first, compareSeq)
		}
		if i < 0 || (rows[0].Seq > ql.segments[i].rows.last && ql.segments[i].rows.count >= fewRows) {
			i++
			logs.mu.Lock()
			ql.segments = slices.Insert(ql.segments, i, &segment{first: rows[0].Seq})
			logs.mu.Unlock()
		}
		seg := ql.segments[i]
		old := seg.rows.appendTo(nil)
		logs.replaceRows(ql, seg, old, mergeRows(old, rows[:count]))
		if !seg.unsaved {
			seg.unsaved = true
			logs.unsaved = append(logs.unsaved, queueSegment{ql, seg})
		}
		rows = rows[count:]
	}
}

func mergeRows(old, changed []row) []row {
	if len(old) == 0 {
		return changed
	}
	merged := slices.Concat(changed, old)
	slices.SortStableFunc(merged, func(a, b row) int { return cmp.Compare(a.Seq, b.Seq) })
	return slices.CompactFunc(merged, func(a, b row) bool { return a.Seq == b.Seq })
}

// replaceRows changes a segment's rows, and the counts that depend on them.
func (logs *queueLogs) replaceRows(ql *queueLog, seg *segment, old, rows []row) {
	logs.countRows(ql, old, -1)
	logs.countRows(ql, rows, 1)
	encoded := encodeRows(rows)
	logs.mu.Lock()
	defer logs.mu.Unlock()
	seg.rows = encoded
}

func (logs *queueLogs) countRows(ql *queueLog, rows []row, sign int64) {
	for i := range rows {
		weight := sign * rows[i].weight()
		rows[i].pack.live += weight
		ql.packedBytes += weight
	}
	logs.rows += sign * int64(len(rows))
}
