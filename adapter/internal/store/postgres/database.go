package postgres

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"golang.org/x/time/rate"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/storeschema"
)

const (
	// maxConnections leaves one each for the lease, the writer and two kinds of upkeep, beside four reads and four backups.
	maxConnections = 12
	// openTimeout bounds the first use of the database.
	openTimeout = 15 * time.Second
)

// Options name a broker's store.
type Options struct {
	DSN, Broker string
	// Lease is how long the others wait for a silent master. The timeouts follow from it.
	Lease  time.Duration
	Logger *slog.Logger
}

// Database is one node's access to a broker's store, through all its terms as the master.
type Database struct {
	Options
	pool *pgxpool.Pool
	id   int32
	// identity tells the store from another of the same name, as in another database.
	identity string
	space    space
	// lastWrite is the highest number that this node has seen in the log, in the epoch lastEpoch.
	lastWrite atomic.Int64
	lastEpoch int64
	// ownEpoch is that of this node's last attempt to take over.
	ownEpoch int64

	upkeepLog rate.Sometimes
	ownerLog  sync.Once
}

// Open fails unless Init has created the broker's store.
func Open(ctx context.Context, o Options) (*Database, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	pool, err := Connect(ctx, o.DSN, o.Lease, maxConnections)
	if err != nil {
		return nil, err
	}
	d := &Database{Options: o, pool: pool, upkeepLog: rate.Sometimes{Interval: time.Minute}}
	if err := d.findStore(ctx); err != nil {
		pool.Close()
		return nil, err
	}
	return d, nil
}

func (d *Database) findStore(ctx context.Context) error {
	var version int32
	var flushes bool
	err := send(ctx, d.pool, sql("SELECT version, current_setting('fsync')::boolean FROM postbag_store_version").into(&version, &flushes))
	if err == nil && version != storeschema.Version {
		return versionError(version)
	}
	if err == nil {
		err = send(ctx, d.pool, sql("SELECT id, identity::text FROM postbag_store WHERE broker = $1", d.Broker).into(&d.id, &d.identity))
	}
	switch {
	case HasCode(err, CodeNoTable), err == nil && d.id == 0:
		return d.noStoreError()
	case err != nil:
		return setUpError(err)
	case !flushes:
		d.Logger.Warn("the database has fsync = off, so a power cut there can lose confirmed messages")
	}
	return nil
}

func (d *Database) noStoreError() error {
	return fault.New(fault.InvalidArgument, "ha.dsn: the database holds no store of broker %q: check ha.dsn and name, or create the store with postbag init", d.Broker)
}

func versionError(version int32) error {
	return fault.New(fault.InvalidArgument, "ha.dsn: the store's tables have version %d, and this Postbag reads version %d: upgrade it", version, storeschema.Version)
}

func setUpError(err error) error {
	switch {
	case err == nil:
		return nil
	case IsOutage(err):
		return fault.New(fault.Unavailable, "ha.dsn: %w", err)
	case HasCode(err, codeNoRight):
		return fault.New(fault.Security, "ha.dsn: the role lacks a right that docs/database.md lists: %w", err)
	}
	return fmt.Errorf("ha.dsn: %w", err)
}

// Close ends the connections. The store must have been closed.
func (d *Database) Close() { d.pool.Close() }
