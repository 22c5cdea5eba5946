package sqltx

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/internal/fault"
)

const (
	defaultTablePrefix  = "postbag_"
	defaultPollInterval = 100 * time.Millisecond
)

// Config is a store's settings. The zero value works.
type Config struct {
	// TablePrefix starts the names of the tables inbox, outbox and relay: up to 40
	// lower-case letters, digits and underscores, and no digit first. Empty means
	// "postbag_". Another prefix is another store, which knows no handled message.
	TablePrefix string

	// PollInterval is how often an idle relay looks at the outbox, and so how late
	// a send may leave. Zero means 100 ms.
	PollInterval time.Duration
}

// Store is an inbox and an outbox in one database. [Open] makes one. It is safe
// for concurrent use, by several processes too, and needs no closing.
type Store struct {
	db           *sql.DB
	tables       tables
	pollInterval time.Duration
	// written tells this process's relay that a handler has committed sends.
	written chan struct{}
	// ownRelays counts the running calls of Relay. automaticTurn is held by the one container that relays while there is none.
	ownRelays     atomic.Int32
	automaticTurn chan struct{}
}

// Open returns the store in db, whose tables it creates if they are missing.
// Only that needs the right to create. The caller keeps db, and closes it.
func Open(ctx context.Context, db *sql.DB, config Config) (*Store, error) {
	switch {
	case db == nil:
		return nil, fault.New(fault.InvalidArgument, "the database is nil")
	case config.PollInterval < 0:
		return nil, fault.New(fault.InvalidArgument, "PollInterval %v is negative", config.PollInterval)
	}
	tables, err := tablesWith(cmp.Or(config.TablePrefix, defaultTablePrefix))
	if err != nil {
		return nil, err
	}
	s := &Store{
		db: db, tables: tables, pollInterval: cmp.Or(config.PollInterval, defaultPollInterval),
		written: make(chan struct{}, 1), automaticTurn: make(chan struct{}, 1),
	}
	if err := s.transact(ctx, sql.LevelReadCommitted, func(tx *sql.Tx) error { return tables.create(ctx, tx) }); err != nil {
		return nil, fmt.Errorf("find or create the tables %s, %s and %s: %w", tables.inbox, tables.outbox, tables.relay, err)
	}
	return s, nil
}

func (s *Store) check() error {
	if s == nil || s.db == nil {
		return fault.New(fault.IllegalState, "the store did not come from Open")
	}
	return nil
}

func (s *Store) wakeRelay() {
	select {
	case s.written <- struct{}{}:
	default:
	}
}

// transact commits if work returns nil. It rolls back otherwise, after a panic too.
func (s *Store) transact(ctx context.Context, level sql.IsolationLevel, work func(*sql.Tx) error) error {
	tx, err := s.db.BeginTx(ctx, &sql.TxOptions{Isolation: level})
	if err != nil {
		return fmt.Errorf("begin an SQL transaction: %w", err)
	}
	defer func() { _ = tx.Rollback() }() // if it fails, the transaction has ended or ends with its connection
	if err := work(tx); err != nil {
		return err
	}
	if err := tx.Commit(); err != nil {
		return fmt.Errorf("commit the SQL transaction: %w", err)
	}
	return nil
}

func rowsAffected(result sql.Result, err error) (int64, error) {
	if err != nil {
		return 0, err
	}
	return result.RowsAffected()
}
