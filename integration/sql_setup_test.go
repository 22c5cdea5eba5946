//go:build postgres

package integration

import (
	"context"
	"database/sql"
	"errors"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

// definitions describes the columns, constraints and indexes of the rig's schema.
func (s *sqlRig) definitions() []string {
	return sorted(s.column(`
		SELECT concat_ws(' ', table_name, column_name, data_type, is_nullable, column_default, identity_generation)
			FROM information_schema.columns WHERE table_schema = current_schema
		UNION ALL SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE connamespace = current_schema::regnamespace
		UNION ALL SELECT indexdef FROM pg_indexes WHERE schemaname = current_schema`))
}

// manualSQL returns the manual's block of SQL that starts with a statement.
func manualSQL(t testing.TB, start string) string {
	_, block, found := strings.Cut(string(must(os.ReadFile("../docs/sql.md"))(t)), "```sql\n"+start)
	equal(t, "the manual has "+start, found, true)
	block, _, _ = strings.Cut(block, "```")
	return start + block
}

func TestSQLSetUp(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)

	d.run("the manual's tables and rights are enough", adapter.Config{}, func(s *sqlRig) {
		created := s.definitions()
		s.exec(`DROP TABLE postbag_inbox, postbag_outbox, postbag_relay;` + manualSQL(s, "CREATE TABLE"))
		equal(s, "the definitions", s.definitions(), created)
		s.exec(`CREATE ROLE shop LOGIN; GRANT USAGE ON SCHEMA ` + s.schema + ` TO shop; GRANT INSERT ON bookings TO shop;` + manualSQL(s, "GRANT"))
		s.store = must(sqltx.Open(s.ctx, s.connect(s.dsnAt(d.Address)+"&user=shop", nil, nil), sqltx.Config{}))(s)
		s.send(orders, "teapot")
		s.serve(s.store, ofOrders, book)
		s.settled("teapot")
		equal(s, "the pruned rows", must(s.store.Prune(s.ctx, time.Microsecond))(s), 1)
	})

	d.run("stores that open together make one set of tables", adapter.Config{}, func(s *sqlRig) {
		var opened []<-chan error
		for range 8 {
			opened = append(opened, background(func() error { return errorOf(sqltx.Open(s.ctx, s.db, sqltx.Config{TablePrefix: "other_"})) }))
		}
		for _, result := range opened {
			ok(s, await(s, result, "Open"))
		}
		equal(s, "the identities", s.count(`other_relay`), 1)
	})

	users := adapter.Config{
		Queues: []adapter.QueueConfig{{Name: "fleeting", TTL: time.Hour}, {Name: "invoices"}},
		Users: []adapter.UserConfig{
			{Name: root, Password: passwordOf(root), Admin: true},
			{Name: "relay", Password: passwordOf("relay"), Send: []string{"invoices", string(markers)}, Receive: []string{string(markers), "orders"}},
		},
	}
	d.run("a relay needs its rights and a fit queue", users, func(s *sqlRig) {
		s.enqueue(invoices, "teapot")
		s.enqueue(backlog, "forbidden")
		factory := s.factoryOf("relay")
		factory.ClientID = "taken"
		s.sessionOf(factory, jms.AutoAcknowledge)
		s.run(func(ctx context.Context) error { return s.store.Relay(ctx, factory, markers) })
		s.awaitCount(parkedRows+` AND failure LIKE '%security%'`, 1)
		equal(s, "the invoices", s.drain(invoices), []string{"teapot"})

		other := must(sqltx.Open(s.ctx, s.db, sqltx.Config{TablePrefix: "other_"}))(s)
		ctx := s.within(waitLimit)
		fails(s, other.Relay(ctx, factory, markers), jms.ErrInvalidDestination, "a queue of its own")
		fails(s, other.Relay(ctx, factory, orders), jms.ErrSecurity, "orders")
		fails(s, other.Relay(ctx, s.factoryOf("stranger"), markers), jms.ErrSecurity)
		fails(s, other.Relay(ctx, s.factory(), "fleeting"), jms.ErrInvalidDestination, "ttl")
		fails(s, other.Relay(ctx, s.factory(), deadQueue), jms.ErrInvalidDestination, "dead message queue")
		fails(s, other.Relay(ctx, s.factory(), ""), jms.ErrInvalidDestination, "empty")
	})

	d.run("bad input is named", adapter.Config{}, func(s *sqlRig) {
		for _, prefix := range []string{`x"; DROP TABLE bookings; --`, "Upper", "1st", "line\n", strings.Repeat("x", 41)} {
			fails(s, errorOf(sqltx.Open(s.ctx, s.db, sqltx.Config{TablePrefix: prefix})), jms.ErrInvalidArgument, "TablePrefix")
		}
		fails(s, errorOf(sqltx.Open(s.ctx, s.db, sqltx.Config{PollInterval: -1})), jms.ErrInvalidArgument, "PollInterval")
		fails(s, errorOf(sqltx.Open(s.ctx, nil, sqltx.Config{})), jms.ErrInvalidArgument, "database")
		fails(s, s.store.Handle(nil, ofOrders, book), jms.ErrInvalidArgument, "container")
		fails(s, s.store.Handle(new(mdb.Container), ofOrders, nil), jms.ErrInvalidArgument, "handler")
		fails(s, s.store.Relay(s.ctx, nil, markers), jms.ErrInvalidArgument, "factory")
		fails(s, new(sqltx.Store).Relay(s.ctx, s.factory(), markers), jms.ErrIllegalState, "Open")

		attempt := func(p *jms.Producer) error { return s.trySend(p, invoices) }
		fails(s, s.store.Send(s.ctx, nil, attempt), jms.ErrInvalidArgument, "transaction")
		tx := s.begin(func(*jms.Producer) {})
		fails(s, s.store.Send(s.ctx, tx, func(p *jms.Producer) error { return errors.Join(attempt(p), s.trySend(p, jms.Queue(""))) }), jms.ErrInvalidDestination)
		ok(s, tx.Commit())
		equal(s, "the rows of a Send that failed", s.count(`postbag_outbox`), 0)
		fails(s, s.store.Send(s.ctx, tx, attempt), sql.ErrTxDone, "postbag_outbox")
	})
}
