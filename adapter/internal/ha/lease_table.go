package ha

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/postbag/postbag/internal/fault"
)

// Every time in the table is the database's own. The column holder is a process's
// random name, a slash, and the generation that the store has reached.
const (
	createTable = `CREATE TABLE IF NOT EXISTS postbag_lease (
		broker text PRIMARY KEY, node text NOT NULL, holder text NOT NULL,
		directory text NOT NULL, mark text NOT NULL, expires timestamptz NOT NULL)`
	readLease = `SELECT node, holder, directory, mark, extract(epoch FROM expires)::text, expires > clock_timestamp()
		FROM postbag_lease WHERE broker = $1`
	writeLease = `INSERT INTO postbag_lease AS l VALUES ($1, $2, $3, $4, $5, clock_timestamp() + make_interval(secs => $6))
		ON CONFLICT (broker) DO UPDATE SET node = $2, holder = $3, directory = $4, mark = $5, expires = EXCLUDED.expires
		WHERE split_part(l.holder, '/', 1) = split_part($3, '/', 1) OR (l.holder = $7 AND l.expires <= clock_timestamp())`
)

// leaseTable is one broker's row in PostgreSQL.
type leaseTable struct {
	pool   *pgxpool.Pool
	broker string
}

// leaseRow is zero if there is none.
type leaseRow struct {
	node, holder       string
	directory, storeID string
	// expires only shows whether the lease was renewed.
	expires string
	running bool
}

func holderOf(process string, generation uint64) string {
	return process + "/" + strconv.FormatUint(generation, 10)
}

// generation is 0 if the holder names none.
func (r leaseRow) generation() uint64 {
	_, number, _ := strings.Cut(r.holder, "/")
	generation, _ := strconv.ParseUint(number, 10, 64)
	return generation
}

// CheckDSN reports why a connection string cannot be used. It does not repeat it.
func CheckDSN(dsn string) error {
	if _, err := pgxpool.ParseConfig(dsn); err != nil {
		return errors.New("it is not a PostgreSQL connection string, such as postgres://user:password@host:5432/database")
	}
	return nil
}

func openLeaseTable(ctx context.Context, dsn, broker string, lease time.Duration) (*leaseTable, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, fmt.Errorf("ha.dsn: %w", err)
	}
	config.MaxConns = 2
	config.ConnConfig.ConnectTimeout = min(lease, 5*time.Second)
	// A pooler may give each transaction another session, so no statement is prepared for later.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeExec
	// Of several hosts, only the primary can grant a lease.
	config.ConnConfig.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("ha.dsn: %w", err)
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fault.New(fault.Unavailable, "ha.dsn: %s", strings.Join(strings.Fields(err.Error()), " "))
	}
	return &leaseTable{pool, broker}, nil
}

func hasCode(err error, code string) bool {
	answer, ok := errors.AsType[*pgconn.PgError](err)
	return ok && answer.Code == code
}

// read creates the table whenever there is none.
func (t *leaseTable) read(ctx context.Context) (leaseRow, error) {
	const noSuchTable = "42P01"
	row, err := t.query(ctx)
	if !hasCode(err, noSuchTable) {
		return row, err
	}
	// Another node may be creating it too, so that failure counts only if there is still none.
	_, notCreated := t.exec(ctx, createTable)
	row, err = t.query(ctx)
	if err != nil {
		return row, cmp.Or(notCreated, err)
	}
	return row, nil
}

func (t *leaseTable) query(ctx context.Context) (r leaseRow, err error) {
	err = t.pool.QueryRow(ctx, readLease, t.broker).Scan(&r.node, &r.holder, &r.directory, &r.storeID, &r.expires, &r.running)
	if errors.Is(err, pgx.ErrNoRows) {
		return r, nil
	}
	return r, err
}

// write starts a lease of some length. It succeeds if there is no row, if the row is
// this process's, or if it still has the holder lastHolder, whose lease has ended.
func (t *leaseTable) write(ctx context.Context, r leaseRow, length time.Duration, lastHolder string) (written bool, err error) {
	result, err := t.exec(ctx, writeLease, t.broker, r.node, r.holder, r.directory, r.storeID, length.Seconds(), lastHolder)
	return result.RowsAffected() > 0, err
}

func (t *leaseTable) exec(ctx context.Context, statement string, arguments ...any) (pgconn.CommandTag, error) {
	const readOnly = "25006"
	result, err := t.pool.Exec(ctx, statement, arguments...)
	if hasCode(err, readOnly) {
		// The host is no longer the primary, and a new connection looks for the one that is.
		t.pool.Reset()
	}
	return result, err
}
