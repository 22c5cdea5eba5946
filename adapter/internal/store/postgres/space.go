package postgres

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/fault"
)

const (
	// BallastBytes is the room that is kept for a full disk.
	BallastBytes = 8 << 20
	// ballastRows fill that, at 22 to a page.
	ballastRows = 22 * BallastBytes / 8192
	// spareBytes is the part of the ballast's room that new messages may take. The rest is for acknowledgements and vacuum.
	spareBytes = BallastBytes / 2
	// failedWriteMemory is how long writes like one that did not fit are refused.
	failedWriteMemory = time.Minute
)

// space is what a node knows of the database's disk, whose free space SQL cannot show. The disk counts as full from when
// a write finds it so until the ballast fits again. Meanwhile the tables may grow by spareBytes, in the ballast's room.
type space struct {
	mu   sync.Mutex
	full bool
	// tablesAtFirst is the tables' size when first measured on a full disk, or 0. grown is what they have added to that.
	tablesAtFirst, grown int64
	// written is the bytes of the messages that were added since, any of which may have made them grow.
	written int64
	// hasRoomInTables says that settled messages have left much space there.
	hasRoomInTables bool
	// failedBytes is the size of the last write that did not fit at all.
	failedBytes int64
	failedAt    time.Time
}

// admit takes the size of new messages, and that of those which are not yet written.
func (sp *space) admit(bytes, unwritten int64, settling bool) error {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	hasFailed := time.Since(sp.failedAt) < failedWriteMemory
	isSpare := !hasFailed && sp.grown+sp.written+unwritten+bytes <= spareBytes
	switch {
	case sp.full && (!isSpare || (!settling && !sp.hasRoomInTables)):
		return fault.New(fault.Full, "the database's disk is full; consumers can still drain")
	case hasFailed && bytes >= max(sp.failedBytes/2, spareBytes):
		return fault.New(fault.Full, "the database's disk had no room for %d KiB a moment ago", sp.failedBytes>>10)
	}
	return nil
}

func (sp *space) noteWrite(bytes int64) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if sp.full {
		sp.written += bytes
	}
}

func (sp *space) writtenSinceMeasured() int64 {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	return sp.written
}

// noteMeasured takes the tables' size, and what writtenSinceMeasured gave just before.
func (sp *space) noteMeasured(tables, written int64, hasRoom bool) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if !sp.full {
		return
	}
	sp.tablesAtFirst = cmp.Or(sp.tablesAtFirst, tables-written)
	sp.grown = max(tables-sp.tablesAtFirst, 0)
	sp.written = max(sp.written-written, 0)
	sp.hasRoomInTables = hasRoom
}

// setFull reports whether that is a change.
func (sp *space) setFull(full bool) bool {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	if sp.full == full {
		return false
	}
	sp.full = full
	sp.tablesAtFirst, sp.grown, sp.written, sp.hasRoomInTables = 0, 0, 0, false
	return true
}

func (sp *space) isFull() bool {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	return sp.full
}

func (sp *space) noteFailedWrite(bytes int64) {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	sp.failedBytes, sp.failedAt = bytes, time.Now()
}

// IsFull reports whether the disk has no room, though the tables may.
func (d *Database) IsFull() bool { return d.space.isFull() }

func (d *Database) transact(ctx context.Context, statements ...statement) error {
	return d.noteIfFull(ctx, transact(ctx, d.pool, statements...))
}

// noteIfFull gives up the ballast, so that the caller's next attempt has room. It returns its argument.
func (d *Database) noteIfFull(ctx context.Context, err error) error {
	if !HasCode(err, codeDiskFull) {
		return err
	}
	if d.space.setFull(true) {
		d.Logger.Error("the database's disk is full, so sends are refused until there is room", "error", err)
	}
	// Each TRUNCATE leaves an empty file until the next checkpoint, so none is wasted.
	if size, _ := d.measureBallast(ctx); size > 0 {
		_ = transact(ctx, d.pool, noWait, emptyBallast) // the next failure tries again
	}
	return err
}

var (
	emptyBallast = sql("TRUNCATE postbag_store_ballast")
	// pg_dump holds a lock on every table until it ends.
	noWait = sql("SET LOCAL lock_timeout = 100")
)

func (d *Database) measureBallast(ctx context.Context) (bytes int64, err error) {
	err = send(ctx, d.pool, sql("SELECT pg_relation_size('postbag_store_ballast')").into(&bytes))
	return bytes, err
}

// keepBallast fills the ballast, which a crash of the database empties too. A full disk must first have room for it twice.
func (m Master) keepBallast(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, m.Lease/2)
	defer cancel()
	fill := sql("INSERT INTO postbag_store_ballast SELECT generate_series(1, $1)", int32(ballastRows))
	size, err := m.measureBallast(ctx)
	// After TRUNCATE, a rollback frees the pages at once.
	switch {
	case err != nil:
	case m.space.isFull():
		err = m.transact(ctx, m.begin(), noWait, emptyBallast, fill, fill, emptyBallast, fill)
	case size == 0:
		err = m.transact(ctx, m.begin(), noWait, emptyBallast, fill)
	default:
		return
	}
	if err == nil && m.space.setFull(false) {
		m.Logger.Info("the database's disk has room again")
	}
	m.reportUpkeep("keep room for a full disk", err)
}
