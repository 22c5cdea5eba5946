package jetstream

import (
	"context"
	"math"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
)

// maxSinglePurges bounds the packs that one checkpoint purges from between others, at a flush each.
const maxSinglePurges = 128

// noteSettled has the next checkpoint look at a message's segment.
func (logs *queueLogs) noteSettled(ql *queueLog, seq uint64) {
	if i := ql.segmentIndex(seq); i >= 0 && seq <= ql.segments[i].rows.last {
		logs.markStale(ql, ql.segments[i])
	}
}

func (logs *queueLogs) markStale(ql *queueLog, segments ...*segment) {
	for _, seg := range segments {
		if !seg.stale {
			seg.stale = true
			logs.stale = append(logs.stale, queueSegment{ql, seg})
		}
	}
}

// forgetSettled drops the rows that nobody needs. They need not be saved again, because recovery drops them too.
func (logs *queueLogs) forgetSettled(s *store.State) {
	if logs.takeUnpinned() {
		for _, ql := range logs.allLogs(logs.byQueue) {
			logs.markStale(ql, ql.segments...)
		}
	}
	now := time.Now()
	emptied := map[*queueLog]bool{}
	var old, kept []row
	for _, stale := range logs.stale {
		ql, seg := stale.queue, stale.segment
		seg.stale = false
		needed := logs.neededIn(s, ql.id)
		old, kept = seg.rows.appendTo(old[:0]), kept[:0]
		for _, r := range old {
			if needed(r.Seq) {
				kept = append(kept, r)
			} else {
				r.pack.changedAt = now
			}
		}
		logs.replaceRows(ql, seg, old, kept)
		if len(kept) == 0 {
			emptied[ql] = true
		}
	}
	logs.stale = nil
	for ql := range emptied {
		logs.mu.Lock()
		ql.segments = slices.DeleteFunc(ql.segments, func(seg *segment) bool { return seg.rows.count == 0 })
		logs.mu.Unlock()
	}
}

// removal is work that frees space on the disk.
type removal []func() error

func (r removal) run() error {
	for _, step := range r {
		if err := step(); err != nil {
			return err
		}
	}
	return nil
}

// planReclaim forgets the dropped queues and the packs that nobody needs. Until a cluster's master has saved the state, it
// purges only packs that it knows, because the last one may yet save a state that names others. more says that it left some.
func (logs *queueLogs) planReclaim(ctx context.Context, hasSaved bool) (work removal, more bool) {
	logs.dropped = slices.DeleteFunc(logs.dropped, func(id uint64) bool {
		if logs.isPinned(id) {
			return false
		}
		logs.forgetQueue(id)
		if own := logs.streams[id]; own != nil && own.created {
			work = append(work, func() error { return own.delete(ctx) })
		}
		delete(logs.streams, id)
		return true
	})
	singlesLeft := maxSinglePurges
	for _, s := range logs.streams {
		if hasSaved || logs.cluster == nil {
			work = slices.Concat(work, s.planHeadPurge(ctx), s.planOrphanPurges(ctx))
		}
		singles := s.planSinglePurges(ctx, singlesLeft)
		singlesLeft -= len(singles)
		work = append(work, singles...)
	}
	return work, singlesLeft == 0
}

func (logs *queueLogs) forgetQueue(id uint64) {
	ql := logs.existingLog(id)
	if ql == nil {
		return
	}
	logs.trimTail(ql, len(logs.tailThrough(ql, math.MaxUint64)), nil)
	for _, seg := range ql.segments {
		logs.replaceRows(ql, seg, seg.rows.appendTo(nil), nil)
	}
	logs.mu.Lock()
	defer logs.mu.Unlock()
	delete(logs.byQueue, id)
}

func (p *pack) isDead() bool {
	return p.live == 0 && p.holds == 0 && (p.last < p.stream.last || !p.stream.sparesNewest())
}

// planHeadPurge goes right up to a record that stays, or to the stream's end. If a purge stops short of that and
// empties the engine's last file, the engine counts the purged records again at the next, and deletes later ones.
func (s *packStream) planHeadPurge(ctx context.Context) removal {
	head := 0
	for head < len(s.packs) && s.packs[head].isDead() {
		head++
	}
	if head == 0 {
		return nil
	}
	s.packs = slices.Delete(s.packs, 0, head)
	through := s.last
	switch {
	case len(s.packs) > 0:
		through = s.packs[0].first - 1
	case s.sparesNewest():
		through--
	}
	return removal{func() error { return s.purgeThrough(ctx, through) }}
}

func (s *packStream) planSinglePurges(ctx context.Context, limit int) (work removal) {
	before := new(pack)
	s.packs = slices.DeleteFunc(s.packs, func(p *pack) bool {
		if len(work) == limit || !p.isDead() {
			before = p
			return false
		}
		before.purgedAfter += p.bytes + p.purgedAfter
		work = append(work, func() error { return s.purgeSubject(ctx, p.subject(), p.last) })
		return true
	})
	return work
}

func (s *packStream) planOrphanPurges(ctx context.Context) (work removal) {
	through := s.orphansThrough
	if through == s.last && s.sparesNewest() {
		through = max(through, 1) - 1
	}
	if through > s.orphansPurged {
		for _, subject := range s.orphans {
			work = append(work, func() error { return s.purgeSubject(ctx, subject, through) })
		}
	}
	s.orphansPurged = through
	if through == s.orphansThrough {
		s.orphans = nil
	}
	return work
}

// sparesNewest reports whether a purge must leave a stream's newest record. A replica does
// not flush the mark that an emptied stream keeps of its length. If a power cut takes that
// from all of them, each waits for ever for another to fill its stream.
func (a streamClient) sparesNewest() bool { return a.cluster != nil }
