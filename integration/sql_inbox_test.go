//go:build postgres

package integration

import (
	"context"
	"database/sql"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

var ofOrders = mdb.ActivationSpec{Destination: orders}

func rejecting(context.Context, *mdb.Delivery) error { return mdb.Reject(errPoison) }

func TestSQLWorkTakesEffectOnceThroughFailures(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)

	d.run("a kill between the SQL commit and the message's", adapter.Config{}, func(s *sqlRig) {
		s.send(orders, "teapot")
		s.killAt(afterSQLCommit, sqlRole{Book: true})
		equal(s, "the bookings at the kill", s.bookings(), []string{"teapot"})
		equal(s, "the orders at the kill", s.info(orders).Depth, 1)
		s.serve(s.store, mdb.ActivationSpec{Name: "another name", Destination: orders}, book)
		s.settled("teapot")
	})

	d.run("a kill before the SQL commit", adapter.Config{}, func(s *sqlRig) {
		s.send(orders, "teapot")
		s.killAt(beforeSQLCommit, sqlRole{Book: true})
		equal(s, "the inbox at the kill", s.count(`postbag_inbox`), 0)
		s.serve(s.store, ofOrders, book)
		s.settled("teapot")
	})

	d.run("the answer to the SQL commit is lost", adapter.Config{}, func(s *sqlRig) {
		s.serve(s.open(&sqlPoint{Statement: "commit", Skip: 1}, s.way.LoseAnswers), ofOrders, book)
		s.send(orders, "teapot")
		s.awaitCount(`bookings`, 1)
		s.way.Cut()
		s.awaitLog("commit the SQL transaction")
		s.settled("teapot")
	})

	d.run("an outage of the database condemns nothing", adapter.Config{MaxDeliveryNum: 2}, func(s *sqlRig) {
		s.way.SetTarget("")
		s.way.Cut()
		s.send(orders, numbered(5)...)
		s.serve(s.store, mdb.ActivationSpec{Destination: orders, RedeliveryDelay: 10 * time.Millisecond}, book)
		eventually(s, "a message is past its limit", func() bool {
			return strings.Contains(s.log.String(), "delivery=5") || len(s.dead(dmq.Filter{})) > 0
		})
		s.way.SetTarget(s.server.Address)
		s.settled(numbered(5)...)
	})

	d.run("each kind of failure undoes the work and the sends", adapter.Config{MaxDeliveryNum: 2}, func(s *sqlRig) {
		s.serve(s.store, mdb.ActivationSpec{Destination: orders, Timeout: time.Second, MaxSessions: 2}, func(ctx context.Context, tx *sql.Tx, d *mdb.Delivery) error {
			if textOf(d.Message) == "ignored SQL error" && !d.Message.Redelivered() {
				_, _ = tx.ExecContext(ctx, `SELECT 1/0`)
				return nil
			}
			err := book(ctx, tx, d)
			switch text := textOf(d.Message); {
			case err != nil:
			case text == "hopeless":
				return errPoison
			case text == "rejected":
				return mdb.Reject(errPoison)
			case text == "rolled back":
				return tx.Rollback()
			case d.Message.Redelivered():
			case text == "error":
				return errPoison
			case text == "panic":
				panic(errPoison)
			case text == "refused commit":
				_, err = tx.ExecContext(ctx, `CREATE TABLE twice (n int UNIQUE DEFERRABLE INITIALLY DEFERRED); INSERT INTO twice VALUES (1), (1)`)
			case text == "timeout":
				<-ctx.Done()
			}
			return err
		})
		s.send(orders, "timeout", "hopeless", "rejected", "rolled back", "error", "panic", "ignored SQL error", "refused commit")
		s.settled("error", "ignored SQL error", "panic", "refused commit", "timeout")
		deaths := map[string]string{}
		for _, entry := range s.awaitDead(3) {
			deaths[textOf(entry.Message)] = string(entry.Cause) + ": " + entry.Detail
		}
		equal(s, "the deaths", deaths, map[string]string{
			"hopeless": "max_deliveries: poison", "rejected": "rejected: poison",
			"rolled back": "rejected: illegal state: the handler ended its SQL transaction itself, so its sends were dropped",
		})
	})
}

func TestSQLInboxTellsMessagesApart(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)

	d.run("each subscription of a topic works once", adapter.Config{}, func(s *sqlRig) {
		hostile := `'); DROP TABLE bookings; -- "\ ` + strings.Repeat("é", 100)
		store, committed, resume := s.pausing(afterSQLCommit)
		s.serve(store, mdb.ActivationSpec{Destination: news, SubscriptionName: "billing", Durable: true, MaxSessions: 2}, book)
		for _, spec := range []mdb.ActivationSpec{
			{Destination: news, SubscriptionName: hostile, Durable: true},
			{Destination: news, SubscriptionName: "billing"},
			{Destination: news}, {Destination: news},
		} {
			s.serve(s.store, spec, book)
		}
		s.send(news, "extra")
		await(s, committed, "the SQL commit")
		s.awaitCount(`bookings`, 5)
		s.proxy.Cut() // so the first subscription has it again
		eventually(s, "the subscriptions are empty", s.subscriptionsAreEmpty)
		resume()
		equal(s, "the bookings", len(s.bookings()), 5)
		equal(s, "the invoices", len(s.relayed()), 5)
	})

	d.run("a handler of the DMQ sees each death of a topic's message", adapter.Config{}, func(s *sqlRig) {
		for range 2 {
			s.serve(s.store, mdb.ActivationSpec{Destination: news}, func(context.Context, *sql.Tx, *mdb.Delivery) error { return mdb.Reject(errPoison) })
		}
		s.send(news, "extra")
		s.awaitDead(2)
		s.serve(s.store, mdb.ActivationSpec{Destination: deadQueue}, book)
		s.awaitDepth(deadQueue, 0)
		equal(s, "the bookings", s.bookings(), []string{"extra", "extra"})
	})

	d.run("a re-registered message works only if it has not before", adapter.Config{}, func(s *sqlRig) {
		reregister := func(count int) {
			stop := s.handle(ofOrders, rejecting)
			dead := s.awaitDead(count)
			stop()
			for _, entry := range dead {
				must(s.dmq().Reregister(s.ctx, entry.ID))(s)
			}
		}
		s.send(orders, "booked")
		s.killAt(afterSQLCommit, sqlRole{Book: true})
		reregister(1)
		// The second life also ends between the commits, and the third names only the second.
		s.killAt(sqlPoint{Statement: `INSERT INTO "postbag_inbox"`, Committed: true}, sqlRole{Book: true})
		s.send(orders, "unbooked")
		reregister(2)
		s.serve(s.store, ofOrders, book)
		s.settled("booked", "unbooked")
	})

	d.run("pruning forgets only what is old", adapter.Config{}, func(s *sqlRig) {
		s.send(orders, "teapot")
		s.killAt(afterSQLCommit, sqlRole{Book: true})
		s.exec(`UPDATE postbag_inbox SET handled_at = now() - interval '59 minutes';
			INSERT INTO postbag_inbox SELECT 'old', 'ID:' || n, now() - interval '61 minutes' FROM generate_series(1, 10001) n`)
		equal(s, "the pruned rows", must(s.store.Prune(s.ctx, time.Hour))(s), 10_001)
		s.serve(s.store, ofOrders, book)
		s.settled("teapot")
		equal(s, "the pruned rows", must(s.store.Prune(s.ctx, time.Minute))(s), 1)
		fails(s, errorOf(s.store.Prune(s.ctx, 0)), jms.ErrInvalidArgument, "age")
	})

	d.run("the stored forms stay as they are", adapter.Config{}, func(s *sqlRig) {
		s.serve(s.store, mdb.ActivationSpec{Destination: jms.Queue("注文")}, book)
		s.serve(s.store, mdb.ActivationSpec{Destination: news, SubscriptionName: "billing", Durable: true}, book)
		order, extra := s.post(s.producer(), jms.Queue("注文"), s.text("teapot")), s.post(s.producer(), news, s.text("extra"))
		s.awaitCount(`postbag_inbox`, 2)
		equal(s, "the inbox", sorted(s.column(`SELECT source || ' ' || message_id FROM postbag_inbox`)), []string{
			`queue "\u6ce8\u6587" ` + order.MessageID,
			`topic "news" subscription "billing" client "" durable true ` + extra.MessageID,
		})
	})
}

func (s *sqlRig) subscriptionsAreEmpty() bool {
	for _, q := range must(jmsHook.Session(s.operator()).Queues(s.ctx, wire.ListQueues{All: true}))(s) {
		if q.Subscription != nil && q.Depth > 0 {
			return false
		}
	}
	return true
}
