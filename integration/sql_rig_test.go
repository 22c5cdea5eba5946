//go:build postgres

package integration

import (
	"context"
	"crypto/rand"
	"database/sql"
	"log/slog"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

// The moments at which the tests interfere.
var (
	beforeSQLCommit = sqlPoint{Statement: `INSERT INTO "postbag_outbox"`}
	afterSQLCommit  = sqlPoint{Statement: `INSERT INTO bookings`, Committed: true}
	beforeSending   = sqlPoint{Statement: `UPDATE "postbag_outbox" SET attempted`, Committed: true}
	beforeDeleting  = sqlPoint{Statement: `DELETE FROM "postbag_outbox"`}
	afterDeleting   = sqlPoint{Statement: `DELETE FROM "postbag_outbox"`, Committed: true}
)

type sqlHandler = func(context.Context, *sql.Tx, *mdb.Delivery) error

// sqlRig is a broker, and a schema with a store and the table bookings.
type sqlRig struct {
	*rig
	server *database
	schema string
	// way carries the store's connections. Those of db go straight to the server.
	way   *proxy
	db    *sql.DB
	store *sqltx.Store
}

// run gives a subtest its own broker and schema, since a server is slow to make.
func (d *database) run(name string, config adapter.Config, test func(*sqlRig)) {
	d.t.Run(name, func(t *testing.T) { test(d.rig(parallelRig(t, overTCP, config))) })
}

func (d *database) rig(r *rig) *sqlRig {
	s := &sqlRig{rig: r, server: d, schema: "s" + strings.ToLower(rand.Text()), way: newProxy(r)}
	s.way.SetTarget(d.Address)
	s.db = s.connect(s.dsnAt(d.Address), nil, nil)
	s.exec(`CREATE SCHEMA ` + s.schema + `; CREATE TABLE bookings (item text)`)
	s.store = s.open(nil, nil)
	return s
}

func (s *sqlRig) dsnAt(address string) string {
	return dsn(address) + "&search_path=" + s.schema + "&application_name=" + s.schema
}

func (s *sqlRig) connect(dsn string, at *sqlPoint, trip func()) *sql.DB {
	db := must(openSQL(dsn, at, trip))(s)
	s.Cleanup(func() { db.Close() })
	return db
}

func (s *sqlRig) open(at *sqlPoint, trip func()) *sqltx.Store {
	return must(sqltx.Open(s.ctx, s.connect(s.dsnAt(s.way.Address()), at, trip), sqltx.Config{PollInterval: 10 * time.Millisecond}))(s)
}

// pausing returns the store as another process would have it, which waits at a point.
func (s *sqlRig) pausing(at sqlPoint) (store *sqltx.Store, reached <-chan bool, resume func()) {
	arrived := make(chan bool)
	paused, resume := context.WithCancel(s.Context())
	return s.open(&at, func() { close(arrived); <-paused.Done() }), arrived, resume
}

func (s *sqlRig) exec(statement string) {
	s.Helper()
	must(s.db.ExecContext(s.ctx, statement))(s)
}

func (s *sqlRig) column(query string) (values []string) {
	s.Helper()
	rows := must(s.db.QueryContext(s.ctx, query))(s)
	defer rows.Close()
	for rows.Next() {
		var value string
		ok(s, rows.Scan(&value))
		values = append(values, value)
	}
	ok(s, rows.Err())
	return values
}

func (s *sqlRig) count(from string) int {
	s.Helper()
	return must(strconv.Atoi(s.column(`SELECT count(*) FROM ` + from)[0]))(s)
}

func (s *sqlRig) awaitCount(from string, count int) {
	s.Helper()
	eventually(s, from+" has "+strconv.Itoa(count)+" rows", func() bool { return s.count(from) == count })
}

func (s *sqlRig) bookings() []string { return sorted(s.column(`SELECT item FROM bookings`)) }

func (s *sqlRig) logging(factory *jms.ConnectionFactory) *jms.ConnectionFactory {
	factory.Logger = slog.New(slog.NewTextHandler(&s.log, nil))
	return factory
}

// serve returns once the handler's consumers are open.
func (s *sqlRig) serve(store *sqltx.Store, spec mdb.ActivationSpec, handler sqlHandler) (stop func()) {
	s.Helper()
	if spec.RedeliveryDelay == 0 {
		spec.RedeliveryDelay = -1
	}
	container := &mdb.Container{Factory: s.logging(s.factory())}
	ok(s, store.Handle(container, spec, handler))
	stop = s.run(container.Run)
	await(s, container.Ready(), "the container")
	return stop
}

func (s *sqlRig) relay(store *sqltx.Store) (stop func()) {
	factory := s.logging(s.factory())
	return s.run(func(ctx context.Context) error { return store.Relay(ctx, factory, markers) })
}

// begin returns an open transaction with sends in its outbox.
func (s *sqlRig) begin(send func(*jms.Producer)) *sql.Tx {
	s.Helper()
	tx := must(s.db.BeginTx(s.ctx, nil))(s)
	ok(s, s.store.Send(s.ctx, tx, func(p *jms.Producer) error { send(p); return nil }))
	return tx
}

func (s *sqlRig) enqueue(to jms.Destination, texts ...string) {
	s.Helper()
	ok(s, s.begin(func(p *jms.Producer) { s.sendWith(p, to, texts...) }).Commit())
}

// relayed empties the outbox with one more relay, and returns the invoices.
func (s *sqlRig) relayed() []string {
	s.Helper()
	defer s.relay(s.store)()
	s.awaitCount(`postbag_outbox`, 0)
	return s.drain(invoices)
}

// settled checks that exactly these orders were booked and invoiced, once each.
func (s *sqlRig) settled(texts ...string) {
	s.Helper()
	s.awaitDepth(orders, 0)
	equal(s, "the bookings", s.bookings(), texts)
	equal(s, "the invoices", sorted(s.relayed()), texts)
}

func (s *sqlRig) spawn(part sqlRole) *process {
	part.URL, part.DSN = s.proxy.url(), s.dsnAt(s.way.Address())
	return spawn(s, role{SQL: &part}, &s.log)
}

// killAt is kill -9 of a process that has reached a point.
func (s *sqlRig) killAt(at sqlPoint, part sqlRole) {
	s.Helper()
	part.HaltAt = &at
	p := s.spawn(part)
	p.expect("halted")
	p.kill()
}

// gated returns a handler that says when it has worked, and then waits for its verdict.
func (s *sqlRig) gated() (handler sqlHandler, worked <-chan bool, verdict chan<- error) {
	done, verdicts := make(chan bool), make(chan error, 1)
	announce := sync.OnceFunc(func() { close(done) })
	return func(ctx context.Context, tx *sql.Tx, d *mdb.Delivery) error {
		if err := book(ctx, tx, d); err != nil {
			return err
		}
		announce()
		select {
		case err := <-verdicts:
			return err
		case <-s.Context().Done():
			return s.Context().Err()
		}
	}, done, verdicts
}
