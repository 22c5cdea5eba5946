package postgres

import (
	"context"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/fault"
)

const (
	ballastPages = 1024
	// failedWriteMemory is how long writes like one that did not fit are refused.
	failedWriteMemory = time.Minute
)

// space is what a node knows of the database's disk, whose free space SQL cannot show. The disk counts as full
// from when a write finds it so until the ballast fits again. Meanwhile acknowledgements use the ballast's room.
type space struct {
	mu   sync.Mutex
	full bool
	// failedBytes is the size of the last write that did not fit without the ballast either.
	failedBytes int64
	failedAt    time.Time
}

func (sp *space) admit(bytes int64, settling bool) error {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	hasFailed := time.Since(sp.failedAt) < failedWriteMemory
	switch {
	case sp.full && (!settling || hasFailed):
		return fault.New(fault.Full, "the database's disk is full; consumers can still drain")
	case hasFailed && bytes >= max(sp.failedBytes/2, ballastPages*8192/2):
		return fault.New(fault.Full, "the database's disk had no room for %d KiB a moment ago", sp.failedBytes>>10)
	}
	return nil
}

// setFull reports whether that is a change.
func (sp *space) setFull(full bool) bool {
	sp.mu.Lock()
	defer sp.mu.Unlock()
	changed := sp.full != full
	sp.full = full
	return changed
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

// transact gives up the ballast if the disk is full, so that the caller's next attempt has room.
func (d *Database) transact(ctx context.Context, statements ...statement) error {
	err := transact(ctx, d.pool, statements...)
	if !HasCode(err, codeDiskFull) {
		return err
	}
	if d.space.setFull(true) {
		d.Logger.Error("the database's disk is full, so sends are refused until there is room", "error", err)
	}
	_ = transact(ctx, d.pool, sql("TRUNCATE postbag_store_ballast")) // the next failure tries again
	return err
}

// keepBallast takes the ballast back when it fits. A crash of the database empties it too.
func (m Master) keepBallast(ctx context.Context) {
	const measure = "SELECT pg_relation_size('postbag_store_ballast') >= $1 * current_setting('block_size')::bigint"
	// One row fills more than half a page.
	const fill = "INSERT INTO postbag_store_ballast SELECT decode(repeat('00', 5000), 'hex') FROM generate_series(1, $1)"
	ctx, cancel := context.WithTimeout(ctx, m.Lease/2)
	defer cancel()
	var isThere bool
	err := send(ctx, m.pool, sql(measure, int32(ballastPages)).into(&isThere))
	if err == nil && !isThere {
		// After TRUNCATE, a rollback frees the pages at once.
		err = m.transact(ctx, m.begin(), sql("TRUNCATE postbag_store_ballast"), sql(fill, int32(ballastPages)))
	}
	if err == nil && m.space.setFull(false) {
		m.Logger.Info("the database's disk has room again")
	}
	m.reportUpkeep("keep room for a full disk", err)
}
