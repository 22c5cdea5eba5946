//go:build postgres

package integration

import (
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func TestSQLWithPatternsAndSchedules(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)

	d.run("A4: each copy works once, under its own queue", adapter.Config{Policies: splitOrders}, func(s *sqlRig) {
		s.post(s.producer(), orders, s.text("teapot", "total", 2000))
		s.serve(s.store, mdb.ActivationSpec{Destination: jms.Queue("orders.*")}, book)
		s.awaitDepth("orders.all", 0)
		s.awaitDepth("orders.large", 0)
		equal(s, "the bookings", s.bookings(), []string{"teapot", "teapot"})
		equal(s, "the inbox", sorted(s.column(`SELECT source FROM postbag_inbox`)), []string{`queue "orders.all"`, `queue "orders.large"`})
	})

	d.run("A4: a pattern's handler shares the record of the queue's", adapter.Config{}, func(s *sqlRig) {
		s.send(orders, "teapot")
		s.killAt(afterSQLCommit, sqlRole{Book: true})
		s.serve(s.store, mdb.ActivationSpec{Destination: jms.Queue("orders.>")}, book)
		s.settled("teapot")
	})

	d.run("A1: no pattern takes a relay's marker", adapter.Config{}, func(s *sqlRig) {
		everything := s.collect(jms.Queue(">"))
		fails(s, s.store.Relay(s.ctx, s.factory(), "markers.*"), jms.ErrInvalidDestination, "pattern")
		for _, text := range []string{"first", "second"} {
			s.enqueue(invoices, text)
			stop := s.relay(s.store)
			equal(s, "what the pattern got", next(s, everything, 1), []string{text})
			s.awaitCount(`postbag_outbox`, 0)
			stop()
		}
		equal(s, "the markers", s.info(markers).Depth, 1)
	})

	d.run("A6: the relay corrects the clock of a row's writer", adapter.Config{}, func(s *sqlRig) {
		_, consumer := s.consumer(jms.AutoAcknowledge, invoices)
		s.relay(s.store)
		for _, skew := range []time.Duration{time.Hour, -time.Hour} {
			const delay = 300 * time.Millisecond
			began := time.Now()
			tx := s.begin(func(p *jms.Producer) { s.sendWith(p.WithDeliveryDelay(delay), invoices, "delayed") })
			var data []byte
			ok(s, tx.QueryRowContext(s.ctx, `SELECT envelope FROM postbag_outbox ORDER BY id DESC LIMIT 1`).Scan(&data))
			e := must(message.Decode(data))(s)
			e.Timestamp += int64(skew)
			must(tx.ExecContext(s.ctx, `UPDATE postbag_outbox SET envelope = $1 WHERE message_id = $2`, e.Encode(), e.ID))(s)
			ok(s, tx.Commit())
			if m := s.expect(consumer, 1, "delayed"); time.Since(began) < delay || m.Timestamp().Before(began) {
				s.Errorf("it came after %v, and was sent %v ago", time.Since(began), time.Since(m.Timestamp()))
			}
		}
	})

	d.run("A7: an Unschedule does not overtake its Schedule", adapter.Config{Queues: []adapter.QueueConfig{{Name: "orders"}}}, func(s *sqlRig) {
		ok(s, s.command(&wire.StopQueue{Name: "orders", Send: true, Stopped: true}))
		ok(s, s.begin(func(p *jms.Producer) {
			ok(s, p.Schedule(s.ctx, "ended", yearly, orders, s.text("")))
			ok(s, p.Unschedule(s.ctx, "ended"))
			ok(s, p.Schedule(s.ctx, "kept", yearly, invoices, s.text("")))
			s.sendWith(p, invoices, "last")
		}).Commit())
		s.relay(s.store)
		s.awaitDepth(invoices, 1)
		ok(s, s.command(&wire.StopQueue{Name: "orders", Send: true}))
		s.awaitCount(`postbag_outbox`, 0)
		listed := s.schedules()
		equal(s, "the schedules", []any{len(listed), listed[0].ID}, []any{1, "kept"})
	})
}
