package memory

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

var errClosed = errors.New("the store is closed")

// Store is one master's use of a Disk. Entries stay pending until Flush, Fail or Close.
type Store struct {
	disk       *Disk
	afterBatch func()
	failed     chan struct{}
	// flushMu keeps the Stored calls of concurrent flushes in order. It is taken before disk.mu.
	flushMu sync.Mutex

	pending []store.Entry
	// unstored holds the envelopes of the pending entries.
	unstored map[store.Key][]byte
	// confirming is true while a flush runs its callbacks, which a later entry must not overtake.
	confirming bool
	err        error
}

var _ store.Store = (*Store)(nil)

// Append adds a pending entry. A Store that has stopped takes every entry, and confirms none.
func (s *Store) Append(e store.Entry) bool {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	if s.err != nil {
		return true
	}
	if len(e.Ops) == 0 && len(s.pending) == 0 && !s.confirming {
		return false
	}
	// The caller may reuse the slice, though not the ops in it.
	e.Ops = append([]store.Op(nil), e.Ops...)
	s.pending = append(s.pending, e)
	for _, op := range e.Ops {
		if put, ok := op.(*store.Put); ok {
			for added := range put.All {
				s.unstored[added.Key] = put.Envelope
			}
		}
	}
	return true
}

// Pending returns how many entries are appended and not yet stored.
func (s *Store) Pending() int {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	return len(s.pending)
}

// Flush stores up to so many of the oldest pending entries, runs their Stored calls in
// order, and then afterBatch. Those may call any method but Flush and Close.
func (s *Store) Flush(entries int) {
	s.flushMu.Lock()
	defer s.flushMu.Unlock()
	s.disk.mu.Lock()
	batch := s.write(entries)
	s.confirming = len(batch) > 0
	s.disk.mu.Unlock()
	if len(batch) == 0 {
		return
	}
	for _, e := range batch {
		if e.Stored != nil {
			e.Stored()
		}
	}
	if s.afterBatch != nil {
		s.afterBatch()
	}
	s.disk.mu.Lock()
	s.confirming = false
	s.disk.mu.Unlock()
}

// Fail stops the Store. Up to so many of the oldest pending entries reach the
// Disk, with no Stored call, and the rest are lost.
func (s *Store) Fail(cause error, stored int) {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	s.write(stored)
	s.stop(cause)
}

// write moves pending entries to the Disk, and returns them. The caller holds disk.mu.
func (s *Store) write(entries int) []store.Entry {
	entries = min(entries, len(s.pending))
	batch := s.pending[:entries]
	s.pending = s.pending[entries:]
	for _, e := range batch {
		if err := s.disk.stored.write(e.Ops); err != nil {
			s.stop(err)
			return nil
		}
		for _, op := range e.Ops {
			if put, ok := op.(*store.Put); ok {
				for added := range put.All {
					delete(s.unstored, added.Key)
				}
			}
		}
	}
	return batch
}

// stop keeps the first cause. The caller holds disk.mu.
func (s *Store) stop(cause error) {
	if s.err != nil {
		return
	}
	s.err = cmp.Or(cause, context.Canceled)
	s.pending = nil
	s.unstored = nil
	close(s.failed)
}

// Read finds pending messages as well as stored ones. It fails once the Store has stopped.
func (s *Store) Read(queue uint64, seqs []uint64) (map[uint64][]byte, error) {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	if s.err != nil {
		return nil, s.err
	}
	envelopes := make(map[uint64][]byte, len(seqs))
	for _, seq := range seqs {
		key := store.Key{Queue: queue, Seq: seq}
		if envelope, ok := s.unstored[key]; ok {
			envelopes[seq] = envelope
		} else if m := s.disk.stored.messages[key]; m != nil {
			envelopes[seq] = m.Envelope
		}
	}
	return envelopes, nil
}

// Snapshot copies what is stored, without the pending entries.
func (s *Store) Snapshot(ctx context.Context) (store.Snapshot, error) {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	if err := cmp.Or(s.err, context.Cause(ctx)); err != nil {
		return nil, err
	}
	return s.disk.stored.clone(), nil
}

// AdmitSend refuses while the Disk is set to be full, unless the commit is settling.
func (s *Store) AdmitSend(_ int64, settling bool) error {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	if s.disk.full && !settling {
		return fault.New(fault.Full, "the disk is full")
	}
	return nil
}

// AdmitSettling always passes.
func (*Store) AdmitSettling(int64) error { return nil }

// IsBehind is false, since there is no background work.
func (*Store) IsBehind() bool { return false }

// Pace never waits.
func (*Store) Pace(int64) {}

// MaxMessage is more than any client can send.
func (*Store) MaxMessage() int { return math.MaxInt32 }

// Replicas is empty, since a Disk is a single copy.
func (*Store) Replicas(context.Context) ([]wire.ReplicaInfo, error) { return nil, nil }

// Abort stops the Store, and loses every pending entry.
func (s *Store) Abort(cause error) { s.Fail(cause, 0) }

// Failed is closed when the Store has stopped.
func (s *Store) Failed() <-chan struct{} { return s.failed }

// Err returns why the Store has stopped, or nil.
func (s *Store) Err() error {
	s.disk.mu.Lock()
	defer s.disk.mu.Unlock()
	return s.err
}

// Close flushes every pending entry, then stops. It returns the failure, if there was one.
func (s *Store) Close() error {
	s.Flush(math.MaxInt)
	s.Abort(errClosed)
	if err := s.Err(); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}
