package jetstream

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
)

// verifiedAtStart is the size up to which a store's bodies are read at each start, so that damage shows at once.
const verifiedAtStart = 32 << 20

// recoverRows keeps the saved rows whose messages are unsettled, and whose packs are there.
func (r *recovery) recoverRows(ctx context.Context) error {
	logs := &r.queueLogs
	needed := map[*pack]bool{}
	for id, q := range r.saved.Queues {
		maps.DeleteFunc(q.Histories, func(seq uint64, _ store.History) bool { return !q.Live.Has(seq) })
		slices.SortStableFunc(r.journalled[id], func(a, b tailMessage) int { return cmp.Compare(a.seq, b.seq) })
		if r.isFormat1 {
			if err := r.indexFormat1(ctx, id); err != nil {
				return err
			}
		}
		for _, first := range slices.Sorted(maps.Keys(r.saved.segments[id])) {
			r.adopt(logs.logOf(id), r.saved.segments[id][first], q.Live.Cursor(), needed)
		}
	}
	r.saved.segments = nil
	for _, p := range slices.SortedFunc(maps.Keys(needed), comparePacks) {
		p.stream.packs = append(p.stream.packs, p)
	}

	verifies := r.Space.isDamaged() || sizeOf(needed) <= verifiedAtStart
	lost := lostBodies{}
	for _, source := range logs.streams {
		if err := r.findPacks(ctx, source, verifies, lost); err != nil {
			return err
		}
	}
	if len(lost) > 0 {
		r.forgetRowsIn(lost)
	}
	r.checkpoints.chain.mostRows = logs.rows
	return nil
}

func (r *recovery) adopt(ql *queueLog, seg *segment, live *ranges.Cursor, needed map[*pack]bool) {
	r.rows = seg.rows.appendTo(r.rows[:0])
	saved := len(r.rows)
	r.rows = slices.DeleteFunc(r.rows, func(saved row) bool { return !live.Has(saved.Seq) })
	if len(r.rows) == 0 {
		return
	}
	if len(r.rows) < saved {
		seg.rows = encodeRows(r.rows)
	}
	seg.rows.count = len(r.rows)
	seg.rows.last = r.rows[len(r.rows)-1].Seq
	r.queueLogs.countRows(ql, r.rows, 1)
	ql.segments = append(ql.segments, seg)
	for _, p := range seg.rows.packs {
		needed[p] = true
	}
}

// sizeOf counts a small pack as larger, because it takes a request of its own.
func sizeOf(packs map[*pack]bool) (bytes int64) {
	const leastBytes = 32 << 10
	for p := range packs {
		bytes += max(p.bytes, leastBytes)
	}
	return bytes
}

// lostBodies holds the packs that are not whole, each with the slots that it still has.
type lostBodies map[*pack]*ranges.Set

func (lost lostBodies) has(r row) bool {
	left := lost[r.pack]
	return left != nil && !left.Has(uint64(r.slot))
}

// findPacks compares a stream's subjects with the packs that rows name.
func (r *recovery) findPacks(ctx context.Context, source *packStream, verifies bool, lost lostBodies) error {
	if len(source.packs) > 0 {
		if err := r.recreate(ctx, source); err != nil {
			return err
		}
	}
	if !source.created {
		return nil
	}
	subjects, err := source.subjects(ctx)
	if err != nil {
		return err
	}
	for _, p := range source.packs {
		records := subjects[p.subject()]
		switch {
		case records == 0:
			lost[p] = new(ranges.Set)
		case p.isFormat1() && (records != p.records || (verifies && !r.isFormat1)):
			err = r.verifyFormat1(ctx, p, lost)
		case !p.isFormat1() && verifies:
			_, err = r.queueLogs.readPack(ctx, p)
		}
		if err != nil && source.isUnreadable(ctx, err) {
			lost[p], err = new(ranges.Set), nil
		}
		if err != nil {
			return err
		}
	}
	source.packs = slices.DeleteFunc(source.packs, func(p *pack) bool { return lost[p] != nil && lost[p].Len() == 0 })
	for _, p := range source.packs {
		delete(subjects, p.subject())
	}
	source.orphans = slices.Collect(maps.Keys(subjects))
	source.orphansThrough = source.last
	return nil
}

// recreate creates a stream that should be there. If only its description was damaged, the engine then finds its records again.
func (r *recovery) recreate(ctx context.Context, source *packStream) error {
	if source.created || r.unanswered[source.id] != nil {
		return r.unanswered[source.id]
	}
	source.created = true
	return source.create(ctx)
}

// forgetRowsIn leaves those messages to the journal, if it still has them.
func (r *recovery) forgetRowsIn(lost lostBodies) {
	logs := &r.queueLogs
	r.checkpoints.chain.last = 0
	for _, ql := range logs.byQueue {
		for _, seg := range ql.segments {
			old := seg.rows.appendTo(nil)
			logs.replaceRows(ql, seg, old, slices.DeleteFunc(slices.Clone(old), lost.has))
		}
		ql.segments = slices.DeleteFunc(ql.segments, func(seg *segment) bool { return seg.rows.count == 0 })
	}
	for p := range lost {
		r.lostFrom = max(r.lostFrom, p.stream.name)
	}
}

// queueLoad gives a Loader one queue's messages in order, from its rows and from the journal.
type queueLoad struct {
	*recovery
	into           store.Loader
	log            *queueLog
	state          *store.QueueState
	live, inFlight *ranges.Cursor
	// next is the number after the last that was loaded.
	next uint64
	lost ranges.Set
}

func (r *recovery) loadMessages(id uint64, into store.Loader) error {
	q := r.saved.Queues[id]
	if q.Live.Runs() == 0 {
		return nil
	}
	l := &queueLoad{recovery: r, into: into, log: r.queueLogs.logOf(id), state: q, live: q.Live.Cursor(), inFlight: q.InFlight.Cursor()}
	for _, seg := range l.log.segments {
		r.rows = seg.rows.appendTo(r.rows[:0])
		for i := range r.rows {
			if err := cmp.Or(l.loadJournalledBefore(r.rows[i].Seq), l.load(&r.rows[i].Row)); err != nil {
				return err
			}
		}
	}
	if err := l.loadJournalledBefore(math.MaxUint64); err != nil {
		return err
	}
	return l.settleLost()
}

// loadJournalledBefore loads the unsettled messages that have no row, up to a number.
func (l *queueLoad) loadJournalledBefore(end uint64) error {
	for seq := l.live.From(l.next); seq < end; seq = l.live.From(l.next) {
		journalled := l.journalled[l.log.id]
		i, found := searchTail(journalled, seq)
		if !found {
			l.lost.Add(seq)
			l.next = seq + 1
			continue
		}
		l.queueLogs.addToTail(l.log, journalled[i])
		row, err := journalled[i].message(l.log.id).Row()
		if err != nil {
			return fmt.Errorf("the store is damaged: %w", err)
		}
		if err := l.load(&row); err != nil {
			return err
		}
	}
	return nil
}

func (l *queueLoad) load(row *store.Row) error {
	if row.Seq < l.next {
		return nil // only a broken chain has a row twice
	}
	l.next = row.Seq + 1
	return l.into.LoadMessage(l.log.id, row, l.state.Histories[row.Seq], l.inFlight.Has(row.Seq))
}

func (l *queueLoad) settleLost() error {
	if l.lost.Runs() == 0 {
		return nil
	}
	for seq := range l.lost.All {
		l.saved.Apply(&store.Settle{Key: store.Key{Queue: l.log.id, Seq: seq}})
	}
	if unanswered := l.unanswered[l.log.id]; unanswered != nil {
		return unanswered
	}
	return l.gap("stream %s lacks %d unsettled messages, from number %d on, of the queue %s",
		cmp.Or(l.lostFrom, l.queueLogs.streamOf(l.log.id).name), l.lost.Len(), l.lost.Cursor().From(0), l.state.Definition)
}
