package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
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

func (s statement) addTo(ctx context.Context, batch *pgconn.Batch, conn *pgconn.PgConn, types *pgtype.Map) (err error) {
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
	prepared, isDirect := conn.CustomData()[preparedKey].(preparedStatements)
	if !isDirect {
		batch.ExecParams(s.sql, values, oids, binary, binary)
		return nil
	}
	if prepared[s.sql] == nil {
		description, err := conn.Prepare(ctx, fmt.Sprint("postbag_", len(prepared)), s.sql, oids)
		if err != nil {
			return err
		}
		prepared[s.sql] = description
	}
	batch.ExecStatement(prepared[s.sql], values, binary, binary)
	return nil
}

// preparedStatements are those of one connection, by their SQL. They save a quarter of a small write's work.
type preparedStatements map[string]*pgconn.StatementDescription

const preparedKey = "prepared"

// prepareSession leaves out a connection to a pooler, which may give each transaction
// another session. A pooler makes up the process ID that it tells a new client.
func prepareSession(ctx context.Context, conn *pgx.Conn) error {
	var pid uint32
	if err := conn.QueryRow(ctx, "SELECT pg_backend_pid()").Scan(&pid); err != nil {
		return err
	}
	if pid != conn.PgConn().PID() {
		return nil
	}
	conn.PgConn().CustomData()[preparedKey] = preparedStatements{}
	// For VACUUM, which runs in no transaction.
	_, err := conn.Exec(ctx, "SET statement_timeout = 0")
	return err
}
