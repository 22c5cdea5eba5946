package ha

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/postbag/postbag/adapter/internal/store/postgres"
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

func openLeaseTable(ctx context.Context, dsn, broker string, lease time.Duration) (*leaseTable, error) {
	pool, err := postgres.Connect(ctx, dsn, lease, 2)
	return &leaseTable{pool, broker}, err
}

// read creates the table whenever there is none.
func (t *leaseTable) read(ctx context.Context) (leaseRow, error) {
	row, err := t.query(ctx)
	if !postgres.HasCode(err, postgres.CodeNoTable) {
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
	result, err := t.pool.Exec(ctx, statement, arguments...)
	if postgres.HasCode(err, postgres.CodeReadOnly) {
		// The host is no longer the primary, and a new connection looks for the one that is.
		t.pool.Reset()
	}
	return result, err
}
