package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/postbag/postbag/internal/fault"
)

// CheckDSN reports why a connection string cannot be used. It does not repeat it.
func CheckDSN(dsn string) error {
	_, err := pgxpool.ParseConfig(dsn)
	if err != nil && strings.Contains(err.Error(), "failed to configure TLS") {
		return fmt.Errorf("its TLS settings must name PEM files without a byte-order mark, and a known sslmode: %w", errors.Unwrap(err))
	}
	if err != nil {
		return errors.New("it is not a PostgreSQL connection string, such as postgres://user:password@host:5432/database")
	}
	return nil
}

// Connect returns a pool of connections to the primary, once one of them works.
func Connect(ctx context.Context, dsn string, lease time.Duration, maxConnections int32) (*pgxpool.Pool, error) {
	config, err := pgxpool.ParseConfig(dsn)
	if err != nil {
		return nil, fmt.Errorf("ha.dsn: %w", err)
	}
	config.MaxConns = maxConnections
	// Callers retry, so a ping would only add a round trip.
	config.ShouldPing = func(context.Context, pgxpool.ShouldPingParams) bool { return false }
	conn := config.ConnConfig
	config.AfterConnect = func(ctx context.Context, c *pgx.Conn) error {
		ctx, cancel := context.WithTimeout(ctx, conn.ConnectTimeout)
		defer cancel()
		return prepareSession(ctx, c)
	}
	// A host that is silent must leave time for the next.
	conn.ConnectTimeout = cmp.Or(conn.ConnectTimeout, min(max(lease/4, time.Second), 5*time.Second))
	// A pooler may give each transaction another session, so pgx must prepare no statement by itself.
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec
	conn.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	conn.OnNotice = noteUnreplicated
	conn.RuntimeParams["application_name"] = cmp.Or(conn.RuntimeParams["application_name"], "postbag")
	conn.RuntimeParams["client_encoding"] = "UTF8"
	pool, err := pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		return nil, fmt.Errorf("ha.dsn: %w", err)
	}
	if err := pool.Ping(ctx); err != nil {
		pool.Close()
		return nil, fault.New(fault.Unavailable, "ha.dsn: %s", oneLine(err))
	}
	return pool, nil
}

// oneLine is for pgx's errors, which have a line for each host.
func oneLine(err error) string { return strings.Join(strings.Fields(err.Error()), " ") }
