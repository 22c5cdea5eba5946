package sqltx

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/wire"
)

// A process that freezes, or whose host dies, leaves its transactions open with their
// locks. PostgreSQL cannot tell it from a slow handler, but the broker can. So each
// transaction holds a shared advisory lock on its connection's fingerprint, and whoever
// has been running for a while ends the transactions of connections that the broker has lost.

const (
	checkEvery = 2 * time.Second
	// lockKey is the 64-bit key of a row of advisoryLocks.
	lockKey       = `((classid::bigint << 32) | objid::bigint)`
	advisoryLocks = `pg_catalog.pg_locks WHERE locktype = 'advisory' AND objsubid = 1 AND granted AND pid <> pg_backend_pid()
		AND database = (SELECT oid FROM pg_catalog.pg_database WHERE datname = current_database())`
)

// querier is the pool, or a transaction.
type querier interface {
	QueryContext(context.Context, string, ...any) (*sql.Rows, error)
	ExecContext(context.Context, string, ...any) (sql.Result, error)
}

// watchdog serves the sessions of one handler, or one relay.
type watchdog struct {
	db *sql.DB
	// checking is held during a check, and guards checked.
	checking sync.Mutex
	checked  time.Time
	warnings rate.Sometimes
}

func newWatchdog(db *sql.DB) *watchdog {
	return &watchdog{db: db, warnings: rate.Sometimes{Interval: repeatAfter}}
}

// watch checks, on another of the pool's connections, until it is stopped.
func (w *watchdog) watch(ctx context.Context, session *client.Session, logger *slog.Logger) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	first := time.AfterFunc(checkEvery, func() {
		for ctx.Err() == nil {
			w.check(ctx, session, logger)
			select {
			case <-ctx.Done():
			case <-time.After(checkEvery):
			}
		}
	})
	return func() {
		first.Stop()
		cancel()
	}
}

func (w *watchdog) check(ctx context.Context, session *client.Session, logger *slog.Logger) {
	if !w.checking.TryLock() {
		return
	}
	defer w.checking.Unlock()
	if time.Since(w.checked) < checkEvery/2 {
		return
	}
	w.checked = time.Now()
	if err := endAbandoned(ctx, w.db, session); err != nil && ctx.Err() == nil {
		w.warnings.Do(func() { logger.Warn("SQL transactions of lost processes could not be ended", "error", err) })
	}
}

// endAbandoned ends the transactions of the connections that the broker has lost.
func endAbandoned(ctx context.Context, q querier, session *client.Session) error {
	holders, err := otherConnections(ctx, q, session.Fingerprint())
	if err != nil || len(holders) == 0 {
		return err
	}
	absent, err := session.FindAbsent(ctx, holders)
	if err != nil {
		return fmt.Errorf("ask the broker which connections it has lost: %w", err)
	}
	for _, connection := range absent {
		if err := endHolders(ctx, q, int64(connection)); err != nil {
			return err
		}
	}
	return nil
}

func otherConnections(ctx context.Context, q querier, own wire.Fingerprint) (holders []wire.Fingerprint, err error) {
	rows, err := q.QueryContext(ctx, `SELECT DISTINCT `+lockKey+` FROM `+advisoryLocks+` AND mode = 'ShareLock' AND `+lockKey+` <> $1 LIMIT 10000`, int64(own))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var key int64
		if err := rows.Scan(&key); err != nil {
			return nil, err
		}
		holders = append(holders, wire.Fingerprint(key))
	}
	return holders, rows.Err()
}

// endHolders ends the database sessions that hold an advisory lock.
func endHolders(ctx context.Context, q querier, key int64) error {
	_, err := q.ExecContext(ctx, `SELECT pg_terminate_backend(pid) FROM `+advisoryLocks+` AND `+lockKey+` = $1`, key)
	if err != nil {
		return fmt.Errorf("end the SQL transaction of a delivery that can no longer commit: %w", err)
	}
	return nil
}
