package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"
)

// Autovacuum looks at a table once a minute, in which a busy queue leaves a gigabyte of dead rows. So the master vacuums too.
const (
	upkeepEvery = time.Second
	// idleUpkeepEvery is how often the tables are looked at when little happens.
	idleUpkeepEvery = 10 * time.Second
	// findRoomEvery is how often a full disk is tried.
	findRoomEvery = 3 * time.Second
	// upkeepTimeout only ends the wait on a connection that hangs.
	upkeepTimeout = 10 * time.Minute

	// The log is merged once it has grown by this much, and by as much as the merged row takes.
	minLogGrowth = 256 << 10

	// A vacuum is due after so many removals, or after any and so many new bytes.
	vacuumAfterRows  = 10_000
	vacuumAfterBytes = 16 << 20
	// A vacuum is followed by a rest, so many times as long and at most maxRest.
	restFactor = 9
	maxRest    = 20 * time.Second
	// largeTables is the size from which space goes back to the file system. Below it, the next writes would only take it again.
	largeTables = 64 << 20
)

// busyTables are those that are deleted from as fast as they are written to.
var busyTables = []string{"postbag_store_log", "postbag_store_message", "postbag_store_body", "postbag_store_removal"}

// garbage counts what has been written since the last upkeep.
type garbage struct{ logBytes, addedBytes, removedRows atomic.Int64 }

func (g *garbage) note(w *write) {
	g.logBytes.Add(int64(logRowOverhead + len(w.changes)))
	g.addedBytes.Add(w.addedBytes)
	g.removedRows.Add(w.removedMessages + 1) // its row of the log will go too
}

// reportUpkeep leaves an outage to the writer, which reports it too.
func (d *Database) reportUpkeep(what string, err error) {
	if err != nil && !IsOutage(err) && !IsDeposed(err) {
		d.upkeepLog.Do(func() { d.Logger.Warn("the master cannot "+what, "error", err) })
	}
}

// keepLogShort bounds the time that recovery takes. It also keeps the ballast.
func (s *Store) keepLogShort() {
	var mergedBytes int64
	for ballastKept := time.Now(); s.sleep(upkeepEvery); {
		ctx, cancel := context.WithTimeout(s.ctx, upkeepTimeout)
		if grown := s.garbage.logBytes.Load(); grown >= max(minLogGrowth, mergedBytes) {
			merged, err := s.mergeLog(ctx, s.lastWrite.Load())
			if err == nil {
				mergedBytes = merged
				s.garbage.logBytes.Add(-grown)
			}
			s.reportUpkeep("merge the store's log", err)
		}
		if since := time.Since(ballastKept); since >= idleUpkeepEvery || (s.space.isFull() && since >= findRoomEvery) {
			s.keepBallast(ctx)
			ballastKept = time.Now()
		}
		cancel()
	}
}

func (s *Store) keepTablesSmall() {
	var vacuumed time.Time
	// unfinished says that the tables may shrink further with no more writes, as when an old snapshot ends.
	unfinished := true
	for rest := upkeepEvery; s.sleep(rest); {
		rest = upkeepEvery
		rows, bytes := s.garbage.removedRows.Load(), s.garbage.addedBytes.Load()
		isDue := rows >= vacuumAfterRows || (rows > 0 && bytes >= vacuumAfterBytes) || s.space.isFull()
		if !isDue && ((rows == 0 && !unfinished) || time.Since(vacuumed) < idleUpkeepEvery) {
			continue
		}
		began := time.Now()
		areLarge, err := s.vacuum()
		s.reportUpkeep("vacuum the store's tables", err)
		s.garbage.removedRows.Add(-rows)
		s.garbage.addedBytes.Add(-bytes)
		unfinished = areLarge || err != nil
		vacuumed = time.Now()
		rest = min(max(restFactor*vacuumed.Sub(began), upkeepEvery), maxRest)
	}
}

// tableSize is in bytes, with the table's TOAST.
type tableSize struct {
	name          string
	heap, indexes int64
	owned         bool
}

func (s *Store) measureTables(ctx context.Context) (tables []tableSize, total int64, err error) {
	const measure = `SELECT relname::text, heap, pg_total_relation_size(oid) - heap, pg_has_role(relowner, 'USAGE') FROM pg_class,
		LATERAL (SELECT pg_relation_size(oid) + coalesce(pg_relation_size(nullif(reltoastrelid, 0)), 0)) size (heap)
		WHERE oid = ANY ($1::regclass[])`
	var t tableSize
	add := func() error {
		tables = append(tables, t)
		total += t.heap + t.indexes
		return nil
	}
	err = transact(ctx, s.pool, sql(measure, busyTables).forEachRow(add, &t.name, &t.heap, &t.indexes, &t.owned))
	return tables, total, err
}

// vacuum reports whether the tables were large.
func (s *Store) vacuum() (areLarge bool, err error) {
	ctx, cancel := context.WithTimeout(s.ctx, upkeepTimeout)
	defer cancel()
	tables, total, err := s.measureTables(ctx)
	if err != nil {
		return false, err
	}
	tables = slices.DeleteFunc(tables, func(t tableSize) bool { return !t.owned })
	if len(tables) == 0 {
		s.ownerLog.Do(func() {
			s.Logger.Warn("the role does not own the store's tables, so only autovacuum frees their space: they grow by all that passes between two of its visits")
		})
		return false, nil
	}
	areLarge = total > largeTables
	truncate := areLarge || s.space.isFull()
	// One at a time, because on a full disk one may fail, and another make room.
	for _, t := range tables {
		vacuum := sql(fmt.Sprintf("VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON, TRUNCATE %t) %s", truncate, t.name))
		failure := s.noteIfFull(ctx, send(ctx, s.pool, vacuum))
		if failure == nil {
			failure = s.shrinkIndexes(ctx, t)
		}
		err = cmp.Or(err, failure)
	}
	return areLarge, err
}

// shrinkIndexes rebuilds those that a backlog has left large. Vacuum never shrinks one, and reads all of it each time.
func (s *Store) shrinkIndexes(ctx context.Context, t tableSize) error {
	const largeIndexes = 8 << 20
	if t.indexes <= max(largeIndexes, t.heap) {
		return nil
	}
	// It blocks the writes, so it is left for later if it cannot be done quickly.
	return transact(ctx, s.pool, s.begin(), sql("SET LOCAL statement_timeout = 200"), sql("REINDEX TABLE "+t.name))
}
