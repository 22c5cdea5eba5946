package jetstream

import (
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/groupcommit"
)

// journal is the write-ahead log, with its group commit.
type journal struct {
	log    log
	writer *groupcommit.Writer
	// confirmed is when the last write that was stored began.
	confirmed atomic.Pointer[time.Time]
}

func (j *journal) init(a streamClient) (err error) {
	j.log.stream = a.stream(journalStream)
	j.writer = groupcommit.NewWriter(j.mayBeDeposed)
	j.confirmed.Store(new(time.Time))
	if a.cluster != nil {
		j.log.timeout = lease
		return nil
	}
	j.log.requester, err = newRequester(a.conn)
	return err
}

// Append implements [store.Store].
func (s *Store) Append(e store.Entry) bool {
	bytes := s.queueLogs.addToTails(e.Ops)
	return s.journal.writer.Append(e, bytes)
}

// unwrittenBytes returns how many bytes of messages wait for the journal.
func (s *Store) unwrittenBytes() int64 { return s.journal.writer.UnwrittenBytes() }

func (s *Store) writeJournal(ops []store.Op) error {
	j := &s.journal
	began := time.Now()
	size, err := s.appendGuarded(ops)
	if err != nil {
		return err
	}
	j.confirmed.Store(&began)
	s.highWater.write(j.log.last)
	s.Space.wrote(size)
	if !isBeat(ops) || j.log.last%beatsPerCheckpoint == 0 {
		s.checkpoints.add(ops, j.log.last, max(size, store.Weight(ops)))
	}
	return nil
}
