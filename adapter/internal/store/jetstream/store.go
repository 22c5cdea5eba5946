package jetstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/store"
)

// The streams. A queue's is queuePrefix and its ID.
const (
	journalStream = "POSTBAG_JOURNAL"
	stateStream   = "POSTBAG_STATE"
	queuePrefix   = "POSTBAG_QUEUE_"
	// sharedStream has the bodies of small backlogs, and topicsStream those that several subscriptions share.
	sharedStream = "POSTBAG_SHARED"
	topicsStream = "POSTBAG_TOPICS"
)

// Options describe a store.
type Options struct {
	// Connect returns a connection to the account that holds the streams.
	Connect func(...nats.Option) (*nats.Conn, error)
	Space   *Space
	// Cluster is nil on a server that is this store's alone.
	Cluster *Cluster
	// FlushInterval is how long a write may stay unflushed: zero when the
	// engine flushes each one.
	FlushInterval time.Duration
	// RestoreFile is where a backup waits to be loaded, if there is one.
	RestoreFile string
	// Guard, if set, reports why another master may have the store's directory by now.
	Guard func() error
	// OnGap, if set, is told of each gap that recovery carries on past.
	OnGap func(error)
	// AfterBatch, if set, follows the Stored calls of the entries that shared a write.
	AfterBatch func()
	Logger     *slog.Logger
}

// Store is an open store. Its methods are safe for concurrent use.
type Store struct {
	Options
	// ctx ends, with the cause, when the store fails or closes.
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup

	// journalConn is the journal's alone, so that it never waits behind bulk.
	journalConn, bulkConn *nats.Conn

	journal     journal
	highWater   highWater
	restored    restoreProgress
	checkpoints checkpointer
	queueLogs   queueLogs
}

var _ store.Store = (*Store)(nil)

var errClosed = errors.New("the store is closed")

// ErrConnectionLost says that a connection to the streams has ended. None reconnects.
var ErrConnectionLost = errors.New("a connection to the streams was lost")

// Open is the [store.Opener] for these options.
func (o Options) Open(ctx context.Context, into store.Loader, afterBatch func()) (store.Store, error) {
	o.AfterBatch = afterBatch
	s, err := Open(ctx, o, into)
	if err != nil {
		return nil, err
	}
	return s, nil
}

// Open recovers a store, tells loader what is in it, and starts writing.
func Open(ctx context.Context, o Options, loader store.Loader) (*Store, error) {
	if err := restore(ctx, o); err != nil {
		return nil, fmt.Errorf("restore %s: %w", o.RestoreFile, err)
	}
	s, err := open(ctx, o, loader)
	if err == nil && s.restored.Backup != "" && !s.restored.Done {
		return nil, errors.Join(errors.New("the store holds a part of a backup, whose file is not on this node: restore it afresh"), s.Close())
	}
	return s, err
}

func open(ctx context.Context, o Options, loader store.Loader) (*Store, error) {
	s := &Store{Options: o}
	epoch := rand.Text()
	s.ctx, s.stop = context.WithCancelCause(context.Background())
	if err := s.connect(); err != nil {
		s.disconnect()
		return nil, err
	}
	if err := s.journal.init(streamClient{s.journalConn, o.Cluster, epoch}); err != nil {
		s.disconnect()
		return nil, err
	}
	s.queueLogs.init(streamClient{s.bulkConn, o.Cluster, epoch})
	s.checkpoints.init(s.queueLogs.streamClient)
	defer context.AfterFunc(ctx, func() { s.stop(ctx.Err()) })()
	if err := s.recover(ctx, loader); err != nil {
		s.disconnect()
		return nil, err
	}
	s.workers.Go(func() { s.stop(s.journal.writer.Run(s.ctx, s.writeJournal, o.AfterBatch)) })
	s.workers.Go(func() { s.stop(s.runCheckpoints()) })
	if o.Cluster != nil {
		s.workers.Go(s.keepBeating)
	}
	return s, nil
}

func (s *Store) connect() error {
	var journalErr, bulkErr error
	lost := nats.ClosedHandler(func(*nats.Conn) { s.stop(ErrConnectionLost) })
	// A buffer of one byte writes at once, without waking another goroutine.
	s.journalConn, journalErr = s.Connect(lost, nats.WriteBufferSize(1))
	s.bulkConn, bulkErr = s.Connect(lost)
	return errors.Join(journalErr, bulkErr)
}

func (s *Store) disconnect() {
	s.journalConn.Close()
	s.bulkConn.Close()
	s.highWater.file.Close()
}

// MaxMessage returns the Size of the largest message that a stream can hold.
func (s *Store) MaxMessage() int { return MaxMessage(s.bulkConn.MaxPayload()) }

// MaxMessage does the same for a server's max_payload.
func MaxMessage(maxPayload int64) int { return int(maxPayload) - recordSlack }

// Abort stops at once, and leaves unstored what is waiting.
func (s *Store) Abort(cause error) { s.stop(cause) }

// Failed is closed when the store has stopped. Err says why.
func (s *Store) Failed() <-chan struct{} { return s.ctx.Done() }

// Err returns why the store has stopped, or nil.
func (s *Store) Err() error { return context.Cause(s.ctx) }

// Close stores what has been appended, then stops. It returns the failure, if
// there was one.
func (s *Store) Close() error {
	s.journal.writer.Flush(s.ctx)
	s.stop(errClosed)
	s.workers.Wait()
	s.disconnect()
	if err := s.Err(); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}
