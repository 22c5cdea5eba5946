package postgres

import (
	"context"
	"errors"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/groupcommit"
	"github.com/postbag/postbag/internal/wire"
)

// maxLead is how many bytes of messages may wait for the database before their senders do.
const maxLead = 64 << 20

var errClosed = errors.New("the store is closed")

// Store is one master's use of the database. It rides out an outage: a
// write is repeated until it has taken effect once, or the store is aborted.
type Store struct {
	Master
	// ctx ends, with the cause, when the store fails or closes.
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	writer   *groupcommit.Writer
	unstored unstored
	// Only the writer uses these. number is that of the last write that took effect, and
	// hasRemovals says that rows of removed messages may be left.
	number      int64
	hasRemovals bool
	depths      depths
	// stalled is why the write that is under way had to be repeated, or nil.
	stalled atomic.Pointer[error]
	garbage garbage
	// rewritten is when vacuum last wrote the tables afresh.
	rewritten time.Time
}

var _ store.Store = (*Store)(nil)

// Opener returns the [store.Opener] of this master. checkLease reports why another may have taken over.
func (m Master) Opener(checkLease func() error) store.Opener {
	return func(ctx context.Context, into store.Loader, afterBatch func()) (store.Store, error) {
		s := &Store{Master: m, depths: depths{}}
		recovered, err := m.recover(ctx, into, s.depths)
		if err != nil {
			return nil, err
		}
		s.number = recovered.log.last
		s.hasRemovals = len(recovered.removals) > 0
		s.ctx, s.stop = context.WithCancelCause(context.Background())
		s.writer = groupcommit.NewWriter(func() bool { return checkLease() != nil })
		s.garbage.logBytes.Store(recovered.log.weight)
		m.keepBallast(ctx)
		s.continueRemovals()
		s.workers.Go(func() { s.stop(s.writer.Run(s.ctx, s.write, afterBatch)) })
		s.workers.Go(s.keepLogShort)
		s.workers.Go(s.keepTablesSmall)
		return s, nil
	}
}

// Append implements [store.Store].
func (s *Store) Append(e store.Entry) bool {
	bytes := s.unstored.add(e.Ops)
	return s.writer.Append(e, bytes)
}

// MaxMessage is more than any client can send.
func (*Store) MaxMessage() int { return math.MaxInt32 }

// AdmitSend implements [store.Admitter].
func (s *Store) AdmitSend(bytes int64, settling bool) error {
	if err := s.writer.CheckBacklog(); err != nil {
		return err
	}
	return s.space.admit(bytes, s.writer.UnwrittenBytes(), settling)
}

// AdmitSettling implements [store.Admitter].
func (s *Store) AdmitSettling(bytes int64) error {
	return s.space.admit(bytes, s.writer.UnwrittenBytes(), true)
}

// IsBehind implements [store.Admitter].
func (s *Store) IsBehind() bool { return s.writer.UnwrittenBytes() > maxLead }

// Pace holds a sender while the database is behind, so that it waits and is not refused.
func (s *Store) Pace(bytes int64) {
	const recheck = 5 * time.Millisecond
	for bytes > 0 && s.IsBehind() && s.ctx.Err() == nil {
		s.sleep(recheck)
	}
}

// Replicas is empty, because the database's standbys are its own affair. It fails while writes are held up.
func (s *Store) Replicas(context.Context) ([]wire.ReplicaInfo, error) {
	if stalled := s.stalled.Load(); stalled != nil {
		return nil, *stalled
	}
	return nil, nil
}

// Abort implements [store.Store].
func (s *Store) Abort(cause error) { s.stop(cause) }

// Failed implements [store.Store].
func (s *Store) Failed() <-chan struct{} { return s.ctx.Done() }

// Err implements [store.Store].
func (s *Store) Err() error { return context.Cause(s.ctx) }

// Close gives up on a database that takes no write for long, although it renews the lease.
func (s *Store) Close() error {
	timeout := s.Lease + 30*time.Second
	giveUp := time.AfterFunc(timeout, func() { s.stop(fmt.Errorf("the database did not store the last changes within %v", timeout)) })
	defer giveUp.Stop()
	s.writer.Flush(s.ctx)
	s.stop(errClosed)
	s.workers.Wait()
	if err := s.Err(); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}
