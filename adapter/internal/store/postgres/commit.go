package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
)

const (
	retryPause = 50 * time.Millisecond
	// slowestRate is the bytes a second below which a write is taken to hang, at its first attempt.
	slowestRate = 4 << 20
	// attemptsWhenFull is how often a write of new messages is tried, in the ballast's room.
	attemptsWhenFull = 3
)

// write returns once the ops are durable, on the synchronous standby too.
func (s *Store) write(ops []store.Op) error {
	w, err := newWrite(s.id, ops, s.depths)
	if err != nil {
		return err
	}
	s.hasRemovals = s.hasRemovals || w.putsOffRemovals
	if err := s.commit(w, store.Weight(ops)); err != nil {
		return err
	}
	s.unstored.remove(ops)
	s.garbage.note(w)
	s.space.noteWrite(w.addedBytes)
	s.continueRemovals()
	return nil
}

// continueRemovals causes a write, since each one deletes some of the rows.
func (s *Store) continueRemovals() {
	if s.hasRemovals {
		s.writer.Append(store.Entry{Ops: []store.Op{&store.Beat{}}}, 0)
	}
}

func (s *Store) commit(w *write, weight int64) error {
	timesFull := 0
	err := s.retry(weight, func(ctx context.Context, attempt int) error {
		err := s.attempt(ctx, w, attempt > 0)
		if attempt > 0 && isRepeat(err) {
			// An earlier attempt took effect, but may not have reached the standby. A later commit waits for that.
			s.number++
			w = &write{changes: []byte{}}
			err = s.attempt(ctx, w, false)
		}
		if HasCode(err, codeDiskFull) && w.addedBytes > 0 {
			timesFull++
			if timesFull == attemptsWhenFull || w.addedBytes > spareBytes {
				// Only a new broker can refuse what this one has accepted.
				s.space.noteFailedWrite(w.addedBytes)
				return fmt.Errorf("the database's disk has no room for %d KiB of new messages", w.addedBytes>>10)
			}
		}
		if IsOutage(err) && s.ctx.Err() == nil {
			s.noteStalled(err)
		}
		return err
	})
	if s.stalled.Swap(nil) != nil && err == nil {
		s.Logger.Info("the database takes writes again")
	}
	return err
}

func (s *Store) noteStalled(err error) {
	if s.stalled.Swap(&err) == nil {
		s.Logger.Warn("a write has failed, and calls wait while it is tried again", "error", err)
	}
}

// attempt is one round trip. If an earlier one is in doubt, its session may still hold the write's number.
func (s *Store) attempt(ctx context.Context, w *write, inDoubt bool) error {
	var statements []statement
	if inDoubt {
		statements = append(statements, s.begin(), sql("SELECT pg_terminate_backend(pid) FROM postbag_store_sessions($1) WHERE has_written", s.id))
	}
	statements = slices.Concat(statements,
		[]statement{sql("SELECT postbag_store_append($1, $2, $3, $4)", s.id, s.epoch, s.number+1, w.changes)}, w.statements)
	removalsLeft := false
	if s.hasRemovals {
		const remove = "SELECT postbag_store_continue_removals($1, $2, $3)"
		statements = append(statements, sql(remove, s.id, int32(maxRemovedMessages), int64(maxRemovedBytes)).into(&removalsLeft))
	}
	if err := s.transact(ctx, statements...); err != nil {
		return err
	}
	s.number++
	s.lastWrite.Store(s.number)
	if s.hasRemovals {
		s.garbage.removedRows.Add(maxRemovedMessages)
	}
	s.hasRemovals = removalsLeft
	return nil
}

// retry repeats a request through an outage. A connection may hang for good, and a
// database may only be slow, so each attempt has a timeout, which doubles when it is reached.
func (s *Store) retry(bytes int64, request func(ctx context.Context, attempt int) error) error {
	timeout := s.Lease/2 + time.Duration(bytes)*time.Second/slowestRate
	for attempt := 0; ; attempt++ {
		ctx, cancel := context.WithTimeout(s.ctx, timeout)
		err := request(ctx, attempt)
		if ctx.Err() != nil {
			timeout *= 2
		}
		cancel()
		if err == nil || !IsOutage(err) || s.ctx.Err() != nil {
			return cmp.Or(s.Err(), err)
		}
		if attempt > 0 {
			s.sleep(retryPause)
		}
	}
}

// sleep reports false if the store has stopped.
func (s *Store) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-s.ctx.Done():
		return false
	}
}
