//go:build postgres

package integration

import (
	"context"
	"database/sql"
	"errors"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

func (s *sqlRig) outboxID() string { return s.column(`SELECT outbox FROM postbag_relay`)[0] }

func (s *sqlRig) awaitRecorded(q jms.Queue) {
	s.Helper()
	s.awaitCount(`postbag_relay WHERE lineage LIKE '% `+string(q)+`'`, 1)
}

// invoiced sends an order, and expects its invoice and no other.
func (s *sqlRig) invoiced(text string) {
	s.Helper()
	s.send(orders, text)
	s.awaitDepth(orders, 0)
	s.awaitCount(`postbag_outbox`, 0)
	equal(s, "the invoices", s.drain(invoices), []string{text})
}

func TestH1_SQLASnoozeRollsBackAndAReplyCommits(t *testing.T) {
	t.Parallel()
	newDatabase(t).run("with a limit of one delivery", adapter.Config{MaxDeliveryNum: 1}, func(s *sqlRig) {
		s.serve(s.store, ofOrders, sqltx.JSON(func(ctx context.Context, tx *sql.Tx, d *mdb.Delivery, snoozes int) error {
			err := errors.Join(book(ctx, tx, d), d.Reply(ctx, jms.NewTextMessage("booked")))
			if err == nil && d.Message.DeliveryCount() <= snoozes {
				return mdb.Snooze(time.Millisecond)
			}
			return err
		}))
		s.send(orders, "not JSON")
		requestor := must(s.operator().CreateRequestor(s.ctx))(s)
		equal(s, "the reply", textOf(must(requestor.Request(s.within(waitLimit), orders, jms.NewTextMessage("3")))(s)), "booked")
		s.settled("3")
		equal(s, "the dead message", textOf(s.awaitDead(1)[0].Message), "not JSON")
	})
}

func TestS8_SQLWorksOnceBehindMiddlewareThatReplacesTheMessage(t *testing.T) {
	t.Parallel()
	newDatabase(t).run("with a message that comes twice", adapter.Config{MaxDeliveryNum: 1}, func(s *sqlRig) {
		s.enqueue(orders, "cup")
		s.exec(`INSERT INTO postbag_outbox (message_id, destination, envelope) SELECT 'again', destination, envelope FROM postbag_outbox`)
		s.relayed()
		container := &mdb.Container{Factory: s.factory()}
		container.Use(func(next mdb.Handler) mdb.Handler {
			return mdb.HandlerFunc(func(ctx context.Context, d *mdb.Delivery) error {
				d.Message = jms.NewTextMessage("decoded " + textOf(d.Message))
				return next.OnMessage(ctx, d)
			})
		})
		ok(s, s.store.Handle(container, ofOrders, book))
		s.run(container.Run)
		s.settled("decoded cup")
	})
}

func TestH4_SQLKeysAndCancelsPassThroughTheOutbox(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	cancel := func(s *sqlRig, to jms.Destination, id string) *sql.Tx {
		return s.begin(func(p *jms.Producer) { ok(s, p.Cancel(s.ctx, to, id)) })
	}

	d.run("H3: one key makes one message", adapter.Config{}, func(s *sqlRig) {
		for _, text := range []string{"first", "second", "third"} {
			m := s.text(text)
			m.IdempotencyKey = "checkout"
			ok(s, s.begin(func(p *jms.Producer) { s.post(p, backlog, m) }).Commit())
			if text != "first" {
				s.relayed()
			}
		}
		equal(s, "the messages", s.drain(backlog), []string{"first"})
	})

	d.run("a cancel finds its message at the broker or in the outbox, or is counted", adapter.Config{HTTP: "127.0.0.1:0"}, func(s *sqlRig) {
		stored, kept := s.post(s.producer(), invoices, s.text("stored")), s.post(s.producer(), invoices, s.text("kept"))
		var waiting jms.Receipt
		ok(s, s.begin(func(p *jms.Producer) { waiting = s.post(p, invoices, s.text("waiting")) }).Commit())
		for _, id := range []string{stored.MessageID, "ID:gone", waiting.MessageID} {
			ok(s, cancel(s, invoices, id).Commit())
		}
		ok(s, cancel(s, invoices, kept.MessageID).Rollback())
		s.enqueue(invoices, "later")
		equal(s, "the invoices", s.relayed(), []string{"kept", "later"})
		s.awaitLog("came too late")
		equal(s, "the late cancels", s.metric("postbag_cancels_too_late_total"), 1)
	})

	d.run("a cancel that is refused is parked alone", adapter.Config{}, func(s *sqlRig) {
		s.enqueue(invoices, "before")
		ok(s, cancel(s, jms.Queue("invoices.*"), "ID:any").Commit())
		s.enqueue(invoices, "after")
		s.relay(s.store)
		s.awaitCount(`postbag_outbox WHERE failure IS NULL`, 0)
		equal(s, "the parked rows", s.column(`SELECT id FROM `+parkedRows), []string{"2"})
		equal(s, "the invoices", s.drain(invoices), []string{"before", "after"})
	})
}

func TestSQLHandlersRelayByThemselves(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)

	d.run("and follow a relay that starts later, in this process or another", adapter.Config{}, func(s *sqlRig) {
		s.serve(s.store, ofOrders, book)
		s.invoiced("by themselves")
		chosen := jms.Queue("postbag.outbox." + s.outboxID())
		s.awaitRecorded(chosen)

		// This row has been attempted, so a marker that was replaced and not moved would park it.
		ok(s, s.command(&wire.CreateQueue{Name: "backlog", Settings: wire.QueueSettings{MaxMessages: 1}}))
		s.send(backlog, "filling")
		s.enqueue(backlog, "waiting")
		s.awaitCount(`postbag_outbox WHERE refusals > 0`, 1)
		stop := s.relay(s.store)
		s.awaitRecorded(markers)
		equal(s, "the markers left behind", s.info(chosen).Depth, 0)
		_, c := s.consumer(jms.AutoAcknowledge, backlog)
		s.expect(c, 1, "filling", "waiting")
		s.invoiced("by hand")
		stop()
		s.invoiced("by themselves again")

		other := s.open(nil, nil)
		stop = s.run(func(ctx context.Context) error { return other.Relay(ctx, s.factory(), "elsewhere") })
		s.awaitRecorded("elsewhere")
		stop()
		s.invoiced("on the other queue")
		equal(s, "the markers", []int{s.info(markers).Depth, s.info("elsewhere").Depth}, []int{0, 1})
	})

	firstRelease := func(s *sqlRig) {
		s.enqueue(invoices, "sent", "waiting")
		s.exec(`UPDATE postbag_relay SET lineage = 'OLD'; UPDATE postbag_outbox SET attempted = true`)
	}
	d.run("with the marker that the first release has left", adapter.Config{}, func(s *sqlRig) {
		firstRelease(s)
		sent := s.column(`SELECT message_id FROM postbag_outbox ORDER BY id`)[0]
		s.post(s.producer(), markers, s.text(`{"lineage": "OLD", "sent": ["`+sent+`"]}`, "postbag_outbox", s.outboxID()))
		s.serve(s.store, ofOrders, book)
		s.awaitCount(`postbag_outbox`, 0)
		equal(s, "the invoices", s.drain(invoices), []string{"waiting"})
		s.awaitRecorded(markers)
	})

	d.run("and give that release's relays no reason to park a row that waits for room", adapter.Config{}, func(s *sqlRig) {
		ok(s, s.command(&wire.CreateQueue{Name: "backlog", Settings: wire.QueueSettings{MaxMessages: 1}}))
		s.send(backlog, "filling")
		s.enqueue(backlog, "waiting")
		s.exec(`UPDATE postbag_relay SET lineage = 'OLD'; UPDATE postbag_outbox SET attempted = true, refusals = 1, retry_at = now() + interval '1 hour'`)
		s.post(s.producer(), markers, s.text(`{"lineage": "OLD"}`, "postbag_outbox", s.outboxID()))
		s.serve(s.store, ofOrders, book)
		s.send(orders, "teapot")
		s.awaitDepth(invoices, 1)
		s.awaitCount(`postbag_outbox`, 1)
		equal(s, "the lineage", s.column(`SELECT lineage FROM postbag_relay`), []string{"OLD"})
		equal(s, "the backlog", s.drain(backlog), []string{"filling"})
		s.exec(`UPDATE postbag_outbox SET retry_at = NULL`)
		s.awaitRecorded(markers)
	})

	d.run("and follow that release's relay, if it has started after them", adapter.Config{}, func(s *sqlRig) {
		s.serve(s.store, ofOrders, book)
		s.invoiced("by themselves")
		s.post(s.producer(), markers, s.text(`{"lineage": "OLD"}`, "postbag_outbox", s.outboxID()))
		s.exec(`UPDATE postbag_relay SET lineage = 'OLD'`)
		s.invoiced("after that relay has stopped")
		s.awaitRecorded(markers)
	})

	d.run("and replace a marker that is nowhere, once the operator has made their queue", adapter.Config{}, func(s *sqlRig) {
		firstRelease(s)
		s.enqueue(invoices, "later")
		s.serve(s.store, ofOrders, book)
		s.awaitLog("create the queue")
		equal(s, "the rows that wait", s.count(`postbag_outbox WHERE failure IS NULL`), 3)
		ok(s, s.command(&wire.CreateQueue{Name: "postbag.outbox." + s.outboxID()}))
		s.awaitCount(`postbag_outbox WHERE failure IS NULL`, 0)
		equal(s, "the invoices", s.drain(invoices), []string{"later"})
		equal(s, "the rows in doubt", s.count(parkedRows), 2)
	})

	d.run("and replace a marker that was purged", adapter.Config{}, func(s *sqlRig) {
		ok(s, s.command(&wire.CreateQueue{Name: string(markers)}))
		s.exec(`UPDATE postbag_relay SET lineage = 'PURGED ` + string(markers) + `'`)
		s.serve(s.store, ofOrders, book)
		s.invoiced("teapot")
	})

	d.run("but leave the rows to a relay at another broker, even while it is down", adapter.Config{}, func(s *sqlRig) {
		elsewhere, other := newRig(s.TB, overTCP, adapter.Config{}), s.open(nil, nil)
		relay := func(ctx context.Context) error { return other.Relay(ctx, elsewhere.factory(), markers) }
		stop := s.run(relay)
		s.awaitRecorded(markers)
		stop()
		s.serve(s.store, ofOrders, book)
		s.send(orders, numbered(20)...)
		s.awaitLog("create the queue")
		s.run(relay)
		s.awaitCount(`postbag_outbox`, 0)
		equal(s, "the invoices", elsewhere.drain(invoices), numbered(20))
	})

	users := adapter.Config{Users: []adapter.UserConfig{
		{Name: root, Password: passwordOf(root), Admin: true},
		{Name: "handlers", Password: passwordOf("handlers"), Send: []string{"backlog", string(markers)}, Receive: []string{"orders", string(markers)}},
	}}
	serveWithFewRights := func(s *sqlRig) (relay func() (stop func())) {
		other := s.open(nil, nil)
		stop := s.relay(other)
		s.awaitRecorded(markers)
		stop()
		container := &mdb.Container{Factory: s.logging(s.factoryOf("handlers"))}
		ok(s, s.store.Handle(container, ofOrders, book))
		s.run(container.Run)
		return func() func() { return s.relay(other) }
	}
	d.run("and leave the rows that their user may not send to the program's relay", users, func(s *sqlRig) {
		relay := serveWithFewRights(s)
		s.send(orders, numbered(3)...)
		s.awaitLog("security")
		s.enqueue(backlog, "allowed")
		s.awaitDepth(backlog, 1)
		equal(s, "the parked rows", s.count(parkedRows), 0)
		relay()
		s.awaitCount(`postbag_outbox`, 0)
		equal(s, "the invoices", s.drain(invoices), numbered(3))
	})

	d.run("but park a cancel that no relay may make, so that its destination carries on", users, func(s *sqlRig) {
		serveWithFewRights(s)
		kept := s.post(s.producer(), backlog, s.text("kept"))
		ok(s, s.begin(func(p *jms.Producer) { ok(s, p.Cancel(s.ctx, backlog, kept.MessageID)) }).Commit())
		s.enqueue(backlog, "later")
		s.awaitDepth(backlog, 2)
		equal(s, "the parked rows", s.count(parkedRows), 1)
	})

	declared := adapter.Config{NoAutoCreate: true, Queues: []adapter.QueueConfig{{Name: "orders"}, {Name: "invoices"}}}
	d.run("and say which queue they lack", declared, func(s *sqlRig) {
		s.serve(s.store, ofOrders, book)
		s.send(orders, "teapot")
		chosen := "postbag.outbox." + s.outboxID()
		s.awaitLog(chosen)
		ok(s, s.command(&wire.CreateQueue{Name: chosen}))
		s.awaitDepth(invoices, 1)
	})
}
