//go:build postgres

package integration

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

type sqlBatchHandler = func(context.Context, *sql.Tx, *mdb.Batch) error

// serveBatches sends orders, and then runs a handler whose first batch has them all.
func (s *sqlRig) serveBatches(store *sqltx.Store, texts []string, handler sqlBatchHandler) {
	s.Helper()
	s.send(orders, texts...)
	container := &mdb.Container{Factory: s.logging(s.factory())}
	spec := mdb.ActivationSpec{Destination: orders, RedeliveryDelay: 10 * time.Millisecond, MaxRedeliveryDelay: 50 * time.Millisecond}
	ok(s, store.HandleBatch(container, spec, mdb.BatchSpec{Size: len(texts), Wait: 300 * time.Millisecond}, handler))
	s.run(container.Run)
	await(s, container.Ready(), "the container")
}

// bookEach names every message whose statement fails, though PostgreSQL refuses all after the first.
func bookEach(ctx context.Context, tx *sql.Tx, b *mdb.Batch) error {
	for i, d := range b.Deliveries {
		b.Fail(i, book(ctx, tx, d))
	}
	return nil
}

// rejectEach is bookEach with errors that do not show their SQL state.
func rejectEach(ctx context.Context, tx *sql.Tx, b *mdb.Batch) error {
	for i, d := range b.Deliveries {
		if err := book(ctx, tx, d); err != nil {
			b.Fail(i, mdb.Reject(errors.New(err.Error())))
		}
	}
	return nil
}

func bookAll(ctx context.Context, tx *sql.Tx, b *mdb.Batch) error {
	for _, d := range b.Deliveries {
		if err := book(ctx, tx, d); err != nil {
			return err
		}
	}
	return nil
}

func TestH2_SQLBatches(t *testing.T) {
	t.Parallel()
	d := newDatabase(t)
	once := adapter.Config{MaxDeliveryNum: 1}

	handlers := map[string]sqlBatchHandler{"it is named": bookEach, "it is not named": bookAll, "the errors are only text": rejectEach}
	for name, handler := range handlers {
		d.run("only the bad row is charged, if "+name, once, func(s *sqlRig) {
			s.exec(`ALTER TABLE bookings ADD CONSTRAINT no_unicorns CHECK (item <> 'unicorn')`)
			s.serveBatches(s.store, slices.Insert(numbered(99), 40, "unicorn"), handler)
			s.settled(sorted(numbered(99))...)
			dead := s.awaitDead(1)[0]
			equal(s, "the dead message and its reason", []any{textOf(dead.Message), strings.Contains(dead.Detail, "no_unicorns")}, []any{"unicorn", true})
			equal(s, "the inbox", s.count(`postbag_inbox`), 99)
		})
	}

	d.run("a failure that only the commit shows is found too", once, func(s *sqlRig) {
		s.exec(`ALTER TABLE bookings ADD UNIQUE (item) DEFERRABLE INITIALLY DEFERRED`)
		s.serveBatches(s.store, []string{"cup", "teapot", "cup"}, bookEach)
		s.settled("cup", "teapot")
		s.awaitDead(1)
	})

	d.run("a deadlock between batches charges nobody", once, func(s *sqlRig) {
		s.serveBatches(s.store, numbered(2), func(ctx context.Context, tx *sql.Tx, b *mdb.Batch) error {
			if len(b.Deliveries) == 1 {
				return bookAll(ctx, tx, b)
			}
			_, err := tx.ExecContext(ctx, `DO $$ BEGIN RAISE deadlock_detected; END $$`)
			b.Fail(1, err)
			return nil
		})
		s.settled(numbered(2)...)
	})

	d.run("a batch does not wait for a message's other delivery while it holds the rest", once, func(s *sqlRig) {
		s.enqueue(orders, "cup")
		s.exec(`INSERT INTO postbag_outbox (message_id, destination, envelope) SELECT 'again', destination, envelope FROM postbag_outbox`)
		s.relayed()
		handler, worked, verdict := s.gated()
		s.serve(s.store, ofOrders, handler)
		await(s, worked, "the first delivery")
		s.send(orders, "teapot")
		container := &mdb.Container{Factory: s.factory()}
		ok(s, s.store.HandleBatch(container, ofOrders, mdb.BatchSpec{Size: 2, Wait: time.Hour}, bookAll))
		s.run(container.Run)
		const waiting = `pg_stat_activity WHERE application_name = current_setting('application_name') AND query LIKE 'SELECT pg_try_advisory_xact_lock(%'`
		s.awaitCount(waiting, 1)
		equal(s, "the locks of its connection, and of messages", s.count(`pg_locks WHERE locktype = 'advisory' AND pid IN (SELECT pid FROM `+waiting+`)`), 1)
		verdict <- nil
		s.settled("cup", "teapot")
	})

	d.run("work that has committed is left out of the next batch", adapter.Config{}, func(s *sqlRig) {
		s.serveBatches(s.open(&afterSQLCommit, s.proxy.Cut), numbered(50), bookAll)
		s.awaitCount(`bookings`, 50)
		s.settled(sorted(numbered(50))...)
	})

	d.run("a message that comes twice works once, also within a batch", adapter.Config{}, func(s *sqlRig) {
		s.enqueue(orders, "cup")
		s.exec(`INSERT INTO postbag_outbox (message_id, destination, envelope) SELECT 'again', destination, envelope FROM postbag_outbox`)
		s.enqueue(orders, "teapot")
		s.relayed()
		s.awaitDepth(orders, 3)
		container := &mdb.Container{Factory: s.factory()}
		ok(s, s.store.HandleBatch(container, ofOrders, mdb.BatchSpec{Size: 3, Wait: time.Hour}, bookAll))
		s.run(container.Run)
		s.settled("cup", "teapot")
	})

	d.run("an outage in mid-batch charges nobody", once, func(s *sqlRig) {
		breakDown := sync.OnceFunc(func() { s.way.SetTarget(""); s.way.Cut() })
		s.serveBatches(s.store, numbered(8), func(ctx context.Context, tx *sql.Tx, b *mdb.Batch) error {
			breakDown()
			return bookEach(ctx, tx, b)
		})
		s.awaitLog("delivery=3")
		s.way.SetTarget(s.server.Address)
		s.settled(numbered(8)...)
		s.awaitDead(0)
	})

	d.run("a handler that commits by itself has its messages rejected", once, func(s *sqlRig) {
		s.serveBatches(s.store, numbered(2), func(ctx context.Context, tx *sql.Tx, b *mdb.Batch) error {
			return errors.Join(bookAll(ctx, tx, b), tx.Commit())
		})
		s.awaitDead(2)
	})

	d.run("nonsense is refused at once", once, func(s *sqlRig) {
		fails(s, s.store.HandleBatch(new(mdb.Container), ofOrders, mdb.BatchSpec{Size: -1}, bookAll), jms.ErrInvalidArgument, "Size")
		fails(s, s.store.HandleBatch(new(mdb.Container), ofOrders, mdb.BatchSpec{}, nil), jms.ErrInvalidArgument, "handler")
		fails(s, s.store.Handle(new(mdb.Container), ofOrders, sqltx.JSON[int](nil)), jms.ErrInvalidArgument, "handler")
	})
}
