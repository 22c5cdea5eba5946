package integration

import (
	"context"
	"database/sql"
	"fmt"
	"log/slog"
	"os"
	"strings"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"
	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

const markers = jms.Queue("outbox.marker")

// sqlRole books orders, relays the outbox, or both.
type sqlRole struct {
	URL, DSN    string
	Book, Relay bool
	// HaltAt, if set, is where it prints "halted" and waits to be killed.
	HaltAt *sqlPoint
}

// sqlPoint is a moment in a transaction.
type sqlPoint struct {
	// Statement starts the statement that the point lies before.
	Statement string
	// Committed moves the point to just after that statement's transaction has committed.
	Committed bool
	// Skip is how many times the point is passed first.
	Skip int64
}

// tripwire is a tracer that calls trip, once, on the goroutine that reaches a point.
type tripwire struct {
	sqlPoint
	trip   func()
	passed atomic.Int64
}

func (w *tripwire) TraceQueryStart(ctx context.Context, conn *pgx.Conn, query pgx.TraceQueryStartData) context.Context {
	if strings.HasPrefix(query.SQL, w.Statement) && w.passed.Add(1) == w.Skip+1 {
		conn.PgConn().CustomData()["armed"] = w.Committed
		if !w.Committed {
			w.trip()
		}
	}
	return ctx
}

func (w *tripwire) TraceQueryEnd(_ context.Context, conn *pgx.Conn, query pgx.TraceQueryEndData) {
	if data := conn.PgConn().CustomData(); data["armed"] == true && query.CommandTag.String() == "COMMIT" {
		delete(data, "armed")
		w.trip()
	}
}

// openSQL takes a nil point for none.
func openSQL(dsn string, at *sqlPoint, trip func()) (*sql.DB, error) {
	config, err := pgx.ParseConfig(dsn)
	if err != nil {
		return nil, err
	}
	if at != nil {
		config.Tracer = &tripwire{sqlPoint: *at, trip: trip}
	}
	return stdlib.OpenDB(*config), nil
}

func (r *sqlRole) play(ctx context.Context) error {
	db, err := openSQL(r.DSN, r.HaltAt, func() {
		fmt.Println("halted")
		<-ctx.Done()
	})
	if err != nil {
		return err
	}
	defer db.Close()
	store, err := sqltx.Open(ctx, db, sqltx.Config{})
	if err != nil {
		return err
	}
	factory := &jms.ConnectionFactory{URL: r.URL, Logger: slog.New(slog.NewTextHandler(os.Stderr, nil))}
	group, ctx := errgroup.WithContext(ctx)
	if r.Book {
		container := &mdb.Container{Factory: factory}
		if err := store.Handle(container, mdb.ActivationSpec{Destination: orders, MaxSessions: 2, RedeliveryDelay: -1}, book); err != nil {
			return err
		}
		group.Go(func() error { return container.Run(ctx) })
	}
	if r.Relay {
		group.Go(func() error { return store.Relay(ctx, factory, markers) })
	}
	fmt.Println("ready")
	return group.Wait()
}

// book is a handler that enters an order in the table bookings, and invoices it.
func book(ctx context.Context, tx *sql.Tx, d *mdb.Delivery) error {
	if _, err := tx.ExecContext(ctx, `INSERT INTO bookings VALUES ($1)`, textOf(d.Message)); err != nil {
		return err
	}
	return forward(ctx, d)
}
