//go:build postgres

package integration

import (
	"context"
	"database/sql"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

// freezeAt stops a process that has reached a point, with its transaction open.
func (s *sqlRig) freezeAt(at sqlPoint) {
	s.Helper()
	p := s.spawn(sqlRole{Book: true, HaltAt: &at})
	p.expect("halted")
	ok(s, p.cmd.Process.Signal(syscall.SIGSTOP))
}

// countBookings has every booking update one row, so that an open transaction holds up all others.
func (s *sqlRig) countBookings() {
	s.exec(`CREATE TABLE total (n int); INSERT INTO total VALUES (0);
		CREATE FUNCTION add_one() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN UPDATE total SET n = n + 1; RETURN NEW; END';
		CREATE TRIGGER counted BEFORE INSERT ON bookings FOR EACH ROW EXECUTE FUNCTION add_one()`)
}

func TestSQL_S7_ALostProcessHoldsUpNoOther(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)

	d.run("a cut connection rolls the handler back", adapter.Config{}, func(s *sqlRig) {
		var calls atomic.Int64
		worked := make(chan bool)
		s.serve(s.store, ofOrders, func(ctx context.Context, tx *sql.Tx, d *mdb.Delivery) error {
			err := book(ctx, tx, d)
			if calls.Add(1) == 1 {
				close(worked)
				<-ctx.Done()
			}
			return err
		})
		s.send(orders, "kettle", "teapot")
		await(s, worked, "the first delivery")
		s.proxy.Cut()
		s.settled("kettle", "teapot")
	})

	d.run("a frozen process has the message's inbox row, and the pool has one connection", adapter.Config{}, func(s *sqlRig) {
		s.send(orders, "kettle")
		s.freezeAt(beforeSQLCommit)
		db := s.connect(s.dsnAt(s.server.Address), nil, nil)
		db.SetMaxOpenConns(1)
		s.serve(must(sqltx.Open(s.ctx, db, sqltx.Config{}))(s), ofOrders, book)
		s.awaitDepth(orders, 0)
		s.send(orders, "teapot")
		s.settled("kettle", "teapot")
	})

	d.run("a frozen process has a row that the next message needs", adapter.Config{}, func(s *sqlRig) {
		s.countBookings()
		s.send(orders, "kettle")
		s.freezeAt(beforeSQLCommit)
		s.serve(s.store, ofOrders, book)
		s.send(orders, "mug", "teapot")
		s.settled("kettle", "mug", "teapot")
		equal(s, "dead messages", len(s.dead(dmq.Filter{})), 0)
	})

	d.run("a slow handler that others wait for is left alone", adapter.Config{MaxDeliveryNum: 1}, func(s *sqlRig) {
		s.countBookings()
		slow, worked, finish := s.gated()
		s.serve(s.store, ofOrders, slow)
		s.send(orders, "kettle")
		await(s, worked, "the slow handler")
		// The other process goes on looking for lost ones until well past the lease.
		watching, checked, resume := s.pausing(sqlPoint{Statement: "SELECT DISTINCT", Skip: int64(wire.Lease/(2*time.Second)) + 1})
		s.serve(watching, ofOrders, book)
		s.send(orders, "teapot")
		await(s, checked, "the checks")
		resume()
		close(finish)
		s.settled("kettle", "teapot")
	})
}

func TestSQL_S8_WorkTakesEffectOnceHoweverOftenItsMessageIsReregistered(t *testing.T) {
	t.Parallel()
	newDatabase(t).run("three times", adapter.Config{}, func(s *sqlRig) {
		s.send(orders, "teapot")
		s.killAt(afterSQLCommit, sqlRole{Book: true})
		for range 3 {
			stop := s.handle(ofOrders, rejecting)
			dead := s.awaitDead(1)[0]
			stop()
			s.restart()
			must(s.dmq().Reregister(s.ctx, dead.ID))(s)
		}
		s.serve(s.store, ofOrders, book)
		s.settled("teapot")
	})
}

func TestSQLRowsThatCanNeverGoHoldUpNoOthers(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)

	d.run("S9 a reply to a caller that has gone is dropped", adapter.Config{HTTP: anyPort}, func(s *sqlRig) {
		caller := s.session(jms.AutoAcknowledge)
		s.enqueue(must(caller.CreateTemporaryQueue(s.ctx))(s), "reply")
		ok(s, caller.Close())
		s.enqueue(invoices, "teapot")
		equal(s, "the invoices", s.relayed(), []string{"teapot"})
		s.awaitMetric(repliesDropped, 1)
	})

	d.run("one that is larger than its queue is parked", adapter.Config{Queues: []adapter.QueueConfig{{Name: "invoices", MaxBytes: 100}}}, func(s *sqlRig) {
		s.enqueue(invoices, strings.Repeat("x", 101), "teapot")
		s.relay(s.store)
		s.awaitDepth(invoices, 1)
		s.awaitCount(`postbag_outbox WHERE failure LIKE '%can never fit%'`, 1)
	})
}
