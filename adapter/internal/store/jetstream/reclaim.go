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
func (v *shelves) planReclaim(ctx context.Context, s *store.State) func() error {
	v.mu.Lock()
	defer v.mu.Unlock()
	var steps []func() error
	for id, h := range v.byQueue {
		switch q := s.Queues[id]; {
		case q != nil:
			steps = append(steps, h.planPurges(ctx, func(low, high uint64) bool { return q.Live.HasAny(low, high) || v.pinned(id, low, high) })...)
		case v.pinned(id, 0, math.MaxUint64):
		case id <= s.LastQueue: // a later one is yet to reach the state
			v.forget(h, len(h.tail), everyMessage)
			delete(v.byQueue, id)
			delete(v.homeless, h)
			if h.created {
				steps = append(steps, func() error { return h.stream.delete(ctx) })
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

func (h *shelf) planPurges(ctx context.Context, needed func(low, high uint64) bool) (steps []func() error) {
	purgeSegment := func(id, through uint64) {
		steps = append(steps, func() error { return h.stream.purgeSubject(ctx, h.subject(id), through) })
	}
	if h.spared.record != 0 && h.spared.record < h.stream.last {
		purgeSegment(h.spared.segment, h.spared.record)
		h.spared = spared{}
	}
	settled := func(g *segment) bool { return !needed(g.firstSeq(), g.lastSeq()) }
	head := 0
	for head < len(h.segments) && settled(h.segments[head]) {
		head++
	}
	if head > 0 {
		through := h.purgeLimit(h.segments[head-1])
		steps = append(steps, func() error { return h.stream.purgeThrough(ctx, through) })
	}
	for _, g := range h.segments[head:] {
		if settled(g) {
			purgeSegment(g.id, h.purgeLimit(g))
		}
	}
	h.segments = slices.DeleteFunc(h.segments, settled)
	return steps
}

// spared is a settled record that stays until its stream has a later one.
type spared struct{ segment, record uint64 }

// purgeLimit returns the last record to purge of a settled segment, and notes one that is spared.
func (h *shelf) purgeLimit(g *segment) uint64 {
	record := h.record(g.lastSeq())
	if record < h.stream.last || !h.stream.sparesNewest() {
		return record
	}
	h.spared = spared{g.id, record}
	return record - 1
}

// sparesNewest reports whether a purge must leave a stream's newest record. A replica does
// not flush the mark that an emptied stream keeps of its length. If a power cut takes that
// from all of them, each waits for ever for another to fill its stream.
func (a access) sparesNewest() bool { return a.cluster != nil }
