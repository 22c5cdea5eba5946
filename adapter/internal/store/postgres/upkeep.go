package postgres

import (
	"context"
	"sync/atomic"
	"time"
)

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
)

// garbage counts what has been written since the last upkeep.
type garbage struct{ logBytes, addedBytes, removedRows atomic.Int64 }

func (g *garbage) note(w *write) {
	g.logBytes.Add(int64(logRowOverhead + len(w.changes)))
	g.addedBytes.Add(w.addedBytes)
	g.removedRows.Add(w.removedMessages + 1) // its row of the log will go too
}

// reportUpkeep leaves an outage to the writer, which reports it too.
func (d *Database) reportUpkeep(what string, err error) {
	if err != nil && (!IsOutage(err) || HasCode(err, codeCancelled)) && !IsDeposed(err) {
		d.upkeepLog.Do(func() { d.Logger.Warn("the master cannot "+what, "error", err) })
	}
}

// keepLogShort bounds the time that recovery takes. It also keeps the ballast.
func (s *Store) keepLogShort() {
	var mergedBytes, mergedThrough int64
	for ballastKept := time.Now(); s.sleep(upkeepEvery); {
		ctx, cancel := context.WithTimeout(s.ctx, upkeepTimeout)
		if grown := s.garbage.logBytes.Load(); grown >= max(minLogGrowth, mergedBytes) {
			through := s.lastWrite.Load()
			bytes, err := s.mergeLog(ctx, mergedThrough, through)
			if err == nil {
				mergedBytes, mergedThrough = bytes, through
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
