package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
	"github.com/jackc/pgx/v5/pgxpool"
)

// statement is SQL with its arguments.
type statement struct {
	sql  string
	args []any
	// read, if set, consumes the result.
	read func(pgx.Rows) error
}

func sql(text string, args ...any) statement { return statement{sql: text, args: args} }

// forEachRow scans each row into targets, and then calls visit.
func (s statement) forEachRow(visit func() error, targets ...any) statement {
	s.read = func(rows pgx.Rows) error {
		_, err := pgx.ForEachRow(rows, targets, visit)
		return err
	}
	return s
}

// into leaves the targets alone if there is no row.
func (s statement) into(targets ...any) statement {
	return s.forEachRow(func() error { return nil }, targets...)
}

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
		if err := st.addTo(batch, types); err != nil {
			return err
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
	err := classify(results.Close())
	if err == nil && conn.CustomData()[unreplicatedKey] != nil {
		return outage{errUnreplicated}
	}
	if (conn.IsClosed() && !errors.Is(err, context.Canceled)) || HasCode(err, codeReadOnly) {
		s.pool.Reset() // the other connections lead to the same server, which may be gone or no longer the primary
	}
	return cmp.Or(err, readErr)
}

func (s statement) addTo(batch *pgconn.Batch, types *pgtype.Map) (err error) {
	binary := []int16{pgtype.BinaryFormatCode}
	values, oids := make([][]byte, len(s.args)), make([]uint32, len(s.args))
	for i, arg := range s.args {
		argType, known := types.TypeForValue(arg)
		if !known {
			return fmt.Errorf("PostgreSQL has no type for %T", arg)
		}
		oids[i] = argType.OID
		values[i], err = types.Encode(argType.OID, pgtype.BinaryFormatCode, arg, []byte{})
		if err != nil {
			return err
		}
	}
	batch.ExecParams(s.sql, values, oids, binary, binary)
	return nil
}

const unreplicatedKey = "unreplicated"

var errUnreplicated = errors.New("a commit's wait for the synchronous standby was cancelled")

// noteUnreplicated catches the warning with which such a commit reports success. Its text is translated, and its code says nothing.
func noteUnreplicated(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.File == "syncrep.c" && notice.SeverityUnlocalized == "WARNING" {
		conn.CustomData()[unreplicatedKey] = true
	}
}
