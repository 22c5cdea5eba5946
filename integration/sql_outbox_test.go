//go:build postgres

package integration

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb/sqltx"
)

const parkedRows = `postbag_outbox WHERE failure IS NOT NULL`

func TestSQLOutboxSendsWhatCommits(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)

	d.run("however late, and nothing that rolls back", adapter.Config{}, func(s *sqlRig) {
		late := s.begin(func(p *jms.Producer) { s.sendWith(p, invoices, "late") })
		ok(s, s.begin(func(p *jms.Producer) { s.sendWith(p, invoices, "rolled back") }).Rollback())
		s.enqueue(invoices, "prompt")
		s.relay(s.store)
		s.awaitCount(`postbag_outbox`, 0)
		ok(s, late.Commit())
		s.awaitCount(`postbag_outbox`, 0)
		equal(s, "the invoices", s.drain(invoices), []string{"prompt", "late"})
	})

	d.run("whole, with no broker at the time", adapter.Config{}, func(s *sqlRig) {
		s.stop()
		m := s.text("'); DROP TABLE bookings; --\x00", "weight", int16(7))
		m.CorrelationID, m.ReplyTo = "request", news
		large := strings.Repeat("x", 9<<20) // more than a batch
		var receipt jms.Receipt
		var kept *jms.Producer
		ok(s, s.begin(func(p *jms.Producer) {
			kept, receipt = p, s.post(p.WithPriority(9).WithTimeToLive(time.Hour), invoices, m)
			ok(s, p.SendAsync(s.ctx, invoices, s.text(large), func(jms.Receipt, error) { s.sendWith(p, invoices, "from a callback") }))
		}).Commit())
		fails(s, s.trySend(kept, invoices), jms.ErrClosed)
		s.relay(s.store)
		s.awaitLog("the outbox's relay met trouble")
		s.start()
		_, c := s.consumer(jms.AutoAcknowledge, invoices)
		got := s.expect(c, 1, textOf(m))
		equal(s, "the headers",
			[]any{got.ID(), got.Timestamp(), got.Expiration(), got.Priority(), got.CorrelationID, got.ReplyTo, got.Property("weight")},
			[]any{receipt.MessageID, receipt.Timestamp, receipt.Timestamp.Add(time.Hour), 9, "request", news, int16(7)})
		equal(s, "the large body is whole", textOf(s.receive(c)) == large, true)
		s.expect(c, 1, "from a callback")
	})

	d.run("a handler's sends do not wait for the poll", adapter.Config{}, func(s *sqlRig) {
		store := must(sqltx.Open(s.ctx, s.db, sqltx.Config{PollInterval: time.Hour}))(s)
		s.serve(store, ofOrders, book)
		s.relay(store)
		_, c := s.consumer(jms.AutoAcknowledge, invoices)
		for _, text := range numbered(3) {
			s.send(orders, text)
			s.expect(c, 1, text)
			s.awaitCount(`postbag_outbox`, 0)
		}
	})

	bounded := []adapter.QueueConfig{{Name: "orders", MaxBytes: 100}, {Name: "backlog"}}
	waiting := []adapter.PolicyConfig{{Match: ">", WhenFull: adapter.WaitWhenFull}}
	d.run("a full or stopped queue holds up only its own, in order, whatever its policy", adapter.Config{Queues: bounded, Policies: waiting}, func(s *sqlRig) {
		ok(s, s.command(&wire.StopQueue{Name: "backlog", Send: true, Stopped: true}))
		s.enqueue(backlog, "first", "second")
		texts := []string{strings.Repeat("a", 60), strings.Repeat("b", 60), "this would fit"}
		s.enqueue(orders, texts...)
		s.enqueue(invoices, "free")
		s.relay(s.store)
		s.awaitCount(`postbag_outbox WHERE destination = 'queue "invoices"'`, 0)
		equal(s, "the waiting rows", s.count(`postbag_outbox`), 4)
		equal(s, "the invoices", s.drain(invoices), []string{"free"})
		s.awaitLog("max_bytes")
		ok(s, s.command(&wire.StopQueue{Name: "backlog", Send: true}))
		_, c := s.consumer(jms.AutoAcknowledge, orders)
		s.expect(c, 1, texts...)
		s.awaitCount(`postbag_outbox`, 0)
		equal(s, "the backlog", s.drain(backlog), []string{"first", "second"})
	})

	declared := []adapter.QueueConfig{{Name: "invoices"}, {Name: string(markers)}}
	d.run("a row that cannot be sent is parked, reported, and can be released", adapter.Config{NoAutoCreate: true, Queues: declared}, func(s *sqlRig) {
		s.enqueue(invoices, "before")
		s.enqueue(orders, "no queue")
		s.exec(`INSERT INTO postbag_outbox (message_id, destination, envelope) VALUES ('ID:damaged', 'unknown', '\x01ff')`)
		s.enqueue(invoices, "after")
		factory, troubles := s.factory(), make(chan error, 64)
		factory.OnException = func(err error) { troubles <- err }
		s.run(func(ctx context.Context) error { return s.store.Relay(ctx, factory, markers) })
		both := errors.Join(await(s, troubles, "a report"), await(s, troubles, "another report"))
		fails(s, both, jms.ErrInvalidDestination, `row 2, to queue "orders", was parked`)
		fails(s, both, jms.ErrMessageFormat, "row 3")
		s.awaitCount(`postbag_outbox`, 2)
		equal(s, "the parked rows", s.count(parkedRows), 2)
		equal(s, "the invoices", s.drain(invoices), []string{"before", "after"})
		ok(s, s.command(&wire.CreateQueue{Name: "orders"}))
		s.exec(`UPDATE postbag_outbox SET failure = NULL WHERE id = 2`)
		s.awaitCount(`postbag_outbox`, 1)
		equal(s, "the orders", s.drain(orders), []string{"no queue"})
	})
}

func TestSQLRelaySendsEachRowOnce(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)

	d.run("through kills at each step", adapter.Config{}, func(s *sqlRig) {
		s.enqueue(invoices, numbered(600)...)
		s.send(invoices, "the queue exists")
		s.drain(invoices)
		for _, step := range []struct {
			at         sqlPoint
			sent, rows int
		}{{beforeSending, 0, 600}, {beforeDeleting, 256, 600}, {beforeDeleting, 256, 600}, {afterDeleting, 256, 344}} {
			s.killAt(step.at, sqlRole{Relay: true})
			equal(s, "the messages and rows at the kill", []int{s.info(invoices).Depth, s.count(`postbag_outbox`)}, []int{step.sent, step.rows})
		}
		s.restart()
		equal(s, "the invoices", s.relayed(), numbered(600))
	})

	d.run("through more kills than the delivery limit", adapter.Config{MaxDeliveryNum: 1}, func(s *sqlRig) {
		s.enqueue(invoices, "teapot")
		for range 3 {
			s.killAt(beforeDeleting, sqlRole{Relay: true})
		}
		equal(s, "the invoices", s.relayed(), []string{"teapot"})
		s.awaitDead(0)
	})

	d.run("when a relay wakes after another has taken over", adapter.Config{}, func(s *sqlRig) {
		s.enqueue(invoices, numbered(3)...)
		store, reached, resume := s.pausing(beforeSending)
		s.relay(store)
		await(s, reached, "the first relay has its batch")
		s.proxy.Cut()
		equal(s, "the invoices", s.relayed(), numbered(3))
		resume()
		s.enqueue(invoices, "next")
		s.awaitCount(`postbag_outbox`, 0)
		equal(s, "the later invoices", s.drain(invoices), []string{"next"})
	})

	d.run("when relays start together, and each makes a marker", adapter.Config{}, func(s *sqlRig) {
		s.enqueue(invoices, numbered(300)...)
		for _, lineage := range []string{"one", "two", "three"} {
			s.post(s.producer(), markers, s.text(`{"lineage": "`+lineage+`"}`, "postbag_outbox", s.column(`SELECT outbox FROM postbag_relay`)[0]))
		}
		for range 3 {
			s.relay(s.open(nil, nil))
		}
		s.awaitCount(`postbag_outbox`, 0)
		s.awaitDepth(markers, 1)
		equal(s, "the invoices", s.drain(invoices), numbered(300))
	})

	d.run("when the answer to the broker's commit is lost", adapter.Config{}, func(s *sqlRig) {
		s.enqueue(invoices, "first")
		second := beforeSending
		second.Skip = 1
		s.relay(s.open(&second, s.proxy.LoseAnswers))
		s.awaitCount(`postbag_outbox`, 0)
		s.enqueue(invoices, "second")
		s.awaitDepth(invoices, 2)
		s.proxy.Cut()
		s.awaitCount(`postbag_outbox`, 0)
		equal(s, "the invoices", s.drain(invoices), []string{"first", "second"})
	})

	d.run("when the database goes away before the deletion", adapter.Config{MaxDeliveryNum: 1}, func(s *sqlRig) {
		s.enqueue(invoices, "teapot")
		s.relay(s.open(&beforeDeleting, func() { s.way.SetTarget(""); s.way.Cut() }))
		s.awaitLog(`read \"postbag_relay\"`)
		s.way.SetTarget(s.server.Address)
		s.awaitCount(`postbag_outbox`, 0)
		equal(s, "the invoices", s.drain(invoices), []string{"teapot"})
	})

	d.run("or parks it as in doubt, if the marker is lost", adapter.Config{}, func(s *sqlRig) {
		s.enqueue(invoices, "sent")
		s.killAt(beforeDeleting, sqlRole{Relay: true})
		eventually(s, "the marker is purged", func() bool {
			ok(s, s.command(&wire.PurgeQueue{Name: string(markers)}))
			return s.info(markers).Depth == 0
		})
		s.enqueue(invoices, "later")
		s.relay(s.store)
		s.awaitCount(`postbag_outbox WHERE failure IS NULL`, 0)
		equal(s, "the invoices", s.drain(invoices), []string{"sent", "later"})
		equal(s, "the rows in doubt", s.column(`SELECT id FROM postbag_outbox WHERE failure LIKE 'in doubt%'`), []string{"1"})
		s.awaitLog("in doubt")
	})

	d.run("and keeps an idle marker young", adapter.Config{}, func(s *sqlRig) {
		s.enqueue(invoices, "teapot")
		s.relay(s.store)
		s.awaitCount(`postbag_outbox`, 0)
		before := s.info(markers).Added
		eventually(s, "the marker is renewed", func() bool { return s.info(markers).Added > before })
		equal(s, "the markers", s.info(markers).Depth, 1)
	})
}
