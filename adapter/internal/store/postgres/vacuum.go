package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"
)

// Autovacuum looks at a table once a minute, in which a busy queue leaves a gigabyte of dead rows. So the master vacuums too.
const (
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
		var err error
		unfinished, err = s.vacuum(unfinished)
		s.reportUpkeep("vacuum the store's tables", err)
		s.garbage.removedRows.Add(-rows)
		s.garbage.addedBytes.Add(-bytes)
		unfinished = unfinished || err != nil
		vacuumed = time.Now()
		if s.space.isFull() {
			s.reportUpkeep("find room within the store's tables", s.findRoomInTables())
		}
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

// vacuum reports whether another is needed. That follows each one of large tables, since an old snapshot may have ended halfway through it.
func (s *Store) vacuum(wasUnfinished bool) (unfinished bool, err error) {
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
	unfinished = total > largeTables
	truncate := unfinished || wasUnfinished || s.space.isFull()
	// One at a time, because on a full disk one may fail, and another make room.
	for _, t := range tables {
		vacuum := sql(fmt.Sprintf("VACUUM (SKIP_LOCKED, INDEX_CLEANUP ON, TRUNCATE %t) %s", truncate, t.name))
		failure := s.noteIfFull(ctx, send(ctx, s.pool, vacuum))
		err = cmp.Or(err, failure)
	}
	if err != nil || !truncate {
		return unfinished, err
	}
	shrunk, err := s.shrinkIndexes(ctx)
	return unfinished || !shrunk, err
}

// shrinkIndexes rebuilds those that a backlog has left large. Vacuum never shrinks one, and reads all of it each time.
func (s *Store) shrinkIndexes(ctx context.Context) (done bool, err error) {
	const largeIndexes = 8 << 20
	tables, _, err := s.measureTables(ctx)
	if err != nil {
		return false, err
	}
	for _, t := range tables {
		if !t.owned || t.indexes <= max(largeIndexes, t.heap) {
			continue
		}
		done, err := s.briefly(ctx, "REINDEX TABLE "+t.name)
		if !done {
			return false, err
		}
	}
	return true, nil
}

// findRoomInTables is for a full disk. Vacuum gives back only the end of a table, and a queue empties from its start.
func (s *Store) findRoomInTables() error {
	const rowOverhead = 200
	ctx, cancel := context.WithTimeout(s.ctx, upkeepTimeout)
	defer cancel()
	written := s.space.writtenSinceMeasured()
	tables, total, err := s.measureTables(ctx)
	var live int64
	if err == nil {
		// A body that queues share counts for each, which only errs towards less room.
		err = transact(ctx, s.pool, sql("SELECT coalesce(sum(size + $1), 0)::bigint FROM postbag_store_message", int64(rowOverhead)).into(&live))
	}
	if err != nil {
		return err
	}
	hasRoom := total-live-live/4 >= 2*BallastBytes
	s.space.noteMeasured(total, written, hasRoom)
	if !hasRoom || live > spareBytes/2 || time.Since(s.rewritten) < idleUpkeepEvery {
		return nil
	}
	// The few messages that are left fit in the ballast's room, so the tables can be written afresh.
	s.rewritten = time.Now()
	for _, t := range tables {
		if t.owned && t.heap+t.indexes > spareBytes {
			_, failure := s.briefly(ctx, "CLUSTER "+t.name+" USING "+t.name+"_pkey")
			err = cmp.Or(err, failure)
		}
	}
	return err
}

// briefly runs a command that blocks the writes. If it cannot be done quickly, it is left for later.
func (s *Store) briefly(ctx context.Context, command string) (done bool, err error) {
	err = transact(ctx, s.pool, s.begin(), sql("SET LOCAL statement_timeout = 200"), sql(command))
	if HasCode(err, codeCancelled) {
		return false, nil
	}
	return err == nil, err
}
