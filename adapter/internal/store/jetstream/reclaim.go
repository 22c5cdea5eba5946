package jetstream

import (
	"context"
	"math"
	"slices"

	"github.com/postbag/postbag/adapter/internal/store"
)

// planReclaim forgets the dropped queues and the segments in which every
// message is settled, and returns the work that frees their space. Removing
// one message costs a flush; a purge costs one for all.
func (logs *queueLogs) planReclaim(ctx context.Context, s *store.State) func() error {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	var steps []func() error
	for id, ql := range logs.byQueue {
		switch q := s.Queues[id]; {
		case q != nil:
			steps = append(steps, ql.planPurges(ctx, func(low, high uint64) bool { return q.Live.HasAny(low, high) || logs.pinned(id, low, high) })...)
		case logs.pinned(id, 0, math.MaxUint64):
		case id <= s.LastQueue: // a later one is yet to reach the state
			logs.removeFromTail(ql, len(ql.tail), everyMessage)
			delete(logs.byQueue, id)
			delete(logs.streamPending, ql)
			if ql.created {
				steps = append(steps, func() error { return ql.stream.delete(ctx) })
			}
		}
	}
	return func() error {
		for _, step := range steps {
			if err := step(); err != nil {
				return err
			}
		}
		return nil
	}
}

func (ql *queueLog) planPurges(ctx context.Context, needed func(low, high uint64) bool) (steps []func() error) {
	purgeSegment := func(id, through uint64) {
		steps = append(steps, func() error { return ql.stream.purgeSubject(ctx, ql.subject(id), through) })
	}
	if ql.spared.record != 0 && ql.spared.record < ql.stream.last {
		purgeSegment(ql.spared.segment, ql.spared.record)
		ql.spared = spared{}
	}
	settled := func(seg *segment) bool { return !needed(seg.firstSeq(), seg.lastSeq()) }
	head := 0
	for head < len(ql.segments) && settled(ql.segments[head]) {
		head++
	}
	if head > 0 {
		through := ql.purgeLimit(ql.segments[head-1])
		steps = append(steps, func() error { return ql.stream.purgeThrough(ctx, through) })
	}
	for _, seg := range ql.segments[head:] {
		if settled(seg) {
			purgeSegment(seg.id, ql.purgeLimit(seg))
		}
	}
	ql.segments = slices.DeleteFunc(ql.segments, settled)
	return steps
}

// spared is a settled record that stays until its stream has a later one.
type spared struct{ segment, record uint64 }

// purgeLimit returns the last record to purge of a settled segment, and notes one that is spared.
func (ql *queueLog) purgeLimit(seg *segment) uint64 {
	record := ql.record(seg.lastSeq())
	if record < ql.stream.last || !ql.stream.sparesNewest() {
		return record
	}
	ql.spared = spared{seg.id, record}
	return record - 1
}

// sparesNewest reports whether a purge must leave a stream's newest record. A replica does
// not flush the mark that an emptied stream keeps of its length. If a power cut takes that
// from all of them, each waits for ever for another to fill its stream.
func (a streamClient) sparesNewest() bool { return a.cluster != nil }
