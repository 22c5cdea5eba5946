package jetstream

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
)

const (
	// maxRelocated bounds the bytes that one checkpoint moves.
	maxRelocated = 8 << 20
	// engineFileBytes is the largest of the engine's files, each of which stays while it has one record.
	engineFileBytes = 8 << 20
)

// sparsePacks returns those whose few messages keep much more space from being freed: their own pack's, or that of the purged
// packs that follow. A pack that has changed lately may be emptied soon. Their messages fit in room bytes. more says that it left some for later.
func (logs *queueLogs) sparsePacks(unchangedSince time.Time, room int64) (sparse map[*pack]bool, more bool) {
	const worthMoving = 64 << 10
	sparse = map[*pack]bool{}
	var total int64
	choose := func(packs ...*pack) {
		for _, p := range packs {
			switch {
			case p.live == 0 || p.holds > 0 || sparse[p] || p.live > room:
			case p.changedAt.After(unchangedSince) || total > maxRelocated || total+p.live > room:
				more = true
			default:
				sparse[p] = true
				total += p.live
			}
		}
	}
	for _, s := range logs.streams {
		var runStart int
		var runLive int64
		for i, p := range s.packs {
			if p.bytes-p.live >= max(3*p.live, worthMoving) {
				choose(p)
			}
			runLive += p.live
			if p.purgedAfter == 0 {
				continue
			}
			if min(p.purgedAfter, engineFileBytes) >= max(8*runLive, engineFileBytes/4) {
				choose(s.packs[runStart : i+1]...)
			}
			runStart, runLive = i+1, 0
		}
	}
	return sparse, more
}

// relocation is messages that have a second copy in new packs.
type relocation struct {
	rows map[*queueLog][]row
	// from and to are held until it is done.
	from, to []*pack
}

// copyOutOf writes the messages of some packs again.
func (c *copier) copyOutOf(ctx context.Context, sparse map[*pack]bool) (*relocation, error) {
	logs, writers := c.logs, packWriters{}
	r := &relocation{rows: map[*queueLog][]row{}}
	for _, ql := range logs.allLogs(logs.byQueue) {
		for p, rows := range ql.rowsIn(sparse) {
			target, err := c.stream(ctx, streamIDFor(ql.id, ql.packedBytes))
			if err != nil {
				return nil, err
			}
			err = logs.readRows(ctx, p, rows, func(moved *row, envelope []byte) { writers.of(target, logs.tag).add(moved, envelope) })
			if err != nil {
				return nil, err
			}
			r.rows[ql] = append(r.rows[ql], rows...)
		}
	}
	if err := writers.write(ctx); err != nil {
		return nil, err
	}
	r.from = slices.Collect(maps.Keys(sparse))
	for _, w := range writers {
		for _, p := range w.packs {
			r.to = append(r.to, p.pack)
		}
	}
	hold(r.from, 1)
	hold(r.to, 1)
	return r, nil
}

func (ql *queueLog) rowsIn(packs map[*pack]bool) map[*pack][]row {
	found := map[*pack][]row{}
	for _, seg := range ql.segments {
		if !slices.ContainsFunc(seg.rows.packs, func(p *pack) bool { return packs[p] }) {
			continue
		}
		for _, r := range seg.rows.appendTo(nil) {
			if packs[r.pack] {
				found[r.pack] = append(found[r.pack], r)
			}
		}
	}
	return found
}

func hold(packs []*pack, change int) {
	for _, p := range packs {
		p.holds += change
	}
}

// finishRelocation points the rows at the new packs, which must be flushed by now. The old ones stay until the rows are saved.
func (logs *queueLogs) finishRelocation(r *relocation, s *store.State) {
	for ql, rows := range r.rows {
		slices.SortFunc(rows, func(a, b row) int { return cmp.Compare(a.Seq, b.Seq) })
		needed := logs.neededIn(s, ql.id)
		logs.setRows(ql, slices.DeleteFunc(rows, func(r row) bool { return !needed(r.Seq) }))
	}
	hold(r.to, -1)
	logs.relocated = append(logs.relocated, r.from...)
}
