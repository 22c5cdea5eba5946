package postgres

import (
	"context"
	"errors"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
)

var (
	// A statement's timer has started before a function could stop it.
	noTimeout = sql("SET LOCAL statement_timeout = 0")
	// The functions rely on seeing what was committed while they waited for a lock.
	begin  = []statement{sql("BEGIN ISOLATION LEVEL READ COMMITTED"), noTimeout}
	commit = sql("COMMIT")
)

// session is one connection. Behind a pooler, only a transaction stays with one of the server's.
type session struct {
	pool *pgxpool.Pool
	conn *pgxpool.Conn
}

func acquire(ctx context.Context, pool *pgxpool.Pool) (session, error) {
	conn, err := pool.Acquire(ctx)
	return session{pool, conn}, classify(err)
}

// release closes the connection if it is within a transaction, which rolls that back.
func (s session) release() { s.conn.Release() }

// transact runs statements as one transaction, in one round trip.
func transact(ctx context.Context, pool *pgxpool.Pool, statements ...statement) error {
	return send(ctx, pool, slices.Concat(begin, statements, []statement{commit})...)
}

func send(ctx context.Context, pool *pgxpool.Pool, statements ...statement) error {
	s, err := acquire(ctx, pool)
	if err != nil {
		return err
	}
	defer s.release()
	return s.send(ctx, statements...)
}

// send takes one round trip. It does not use pgx's batches, which send bytea as text unless they may prepare statements.
func (s session) send(ctx context.Context, statements ...statement) error {
	conn, types := s.conn.Conn().PgConn(), s.conn.Conn().TypeMap()
	batch := new(pgconn.Batch)
	for _, st := range statements {
		if err := st.addTo(ctx, batch, conn, types); err != nil {
			return s.failed(err)
		}
	}
	delete(conn.CustomData(), unreplicatedKey)
	results := conn.ExecBatch(ctx, batch)
	var readErr error
	for i := 0; readErr == nil && results.NextResult(); i++ {
		if read := statements[i].read; read != nil {
			readErr = read(pgx.RowsFromResultReader(types, results.ResultReader()))
		} else {
			_, readErr = results.ResultReader().Close()
		}
	}
	if err := results.Close(); err != nil {
		return s.failed(err)
	}
	if conn.CustomData()[unreplicatedKey] != nil {
		return outage{errUnreplicated}
	}
	return readErr
}

// failed drops the pool's other connections if their server may be gone, or no longer the primary.
func (s session) failed(err error) error {
	isLost := s.conn.Conn().IsClosed() && !errors.Is(err, context.Canceled)
	if isLost || HasCode(err, CodeReadOnly) {
		s.pool.Reset()
	}
	return classify(err)
}

const unreplicatedKey = "unreplicated"

var errUnreplicated = errors.New("a commit's wait for the synchronous standby was cancelled")

// noteUnreplicated catches the warning with which such a commit reports success. Its text is translated, and its code says nothing.
func noteUnreplicated(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.File == "syncrep.c" && notice.SeverityUnlocalized == "WARNING" {
		conn.CustomData()[unreplicatedKey] = true
	}
}
