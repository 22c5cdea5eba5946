package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/stdlib"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
	"github.com/postbag/postbag/mdb/sqltx"
)

const (
	insertsWorkload = "inserts"
	insertsBatch    = 100
	insertsSize     = 100
)

// inserts compares a sqltx handler that inserts each message with one that inserts them in batches.
func (b *bench) inserts(ctx context.Context) (err error) {
	db, remove, err := b.openOwnSchema(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, remove()) }()
	store, err := sqltx.Open(ctx, db, sqltx.Config{})
	if err != nil {
		return err
	}
	count := int64(cmp.Or(b.Messages, 100_000))
	b.enter("inserting one by one")
	single, err := b.insertRate(ctx, db, max(count/10, 1), func(r *round, c *mdb.Container) error {
		return store.Handle(c, mdb.ActivationSpec{Destination: r.a}, r.insertOne)
	})
	if err != nil {
		return err
	}
	b.enter("inserting in batches")
	batched, err := b.insertRate(ctx, db, count, func(r *round, c *mdb.Container) error {
		return store.HandleBatch(c, mdb.ActivationSpec{Destination: r.a}, mdb.BatchSpec{Size: insertsBatch}, r.insertBatch)
	})
	if err != nil {
		return err
	}
	b.result.Messages = count
	b.result.Batch = insertsBatch
	b.result.Rate = int64(batched)
	b.note("single_per_s", math.Round(single))
	b.note("ratio", batched/single)
	return nil
}

// openOwnSchema keeps the run's tables apart from whatever else the database has.
func (b *bench) openOwnSchema(ctx context.Context) (db *sql.DB, remove func() error, err error) {
	config, err := pgx.ParseConfig(b.DSN)
	if err != nil {
		return nil, nil, err
	}
	schema := "postbag_bench_" + strings.ToLower(rand.Text())
	config.RuntimeParams["search_path"] = schema
	db = stdlib.OpenDB(*config)
	_, err = db.ExecContext(ctx, "CREATE SCHEMA "+schema+"; CREATE TABLE events (seq bigint PRIMARY KEY, body bytea NOT NULL)")
	if err != nil {
		return nil, nil, errors.Join(err, db.Close())
	}
	return db, func() error {
		_, err := db.ExecContext(context.WithoutCancel(ctx), "DROP SCHEMA "+schema+" CASCADE")
		return errors.Join(err, db.Close())
	}, nil
}

// insertRate has a handler empty a queue of so many messages into the table.
func (b *bench) insertRate(ctx context.Context, db *sql.DB, count int64, register func(*round, *mdb.Container) error) (float64, error) {
	r := b.newRound(b.Settings, new(Result))
	defer r.close()
	container := &mdb.Container{Factory: b.factory}
	observer, err := r.session(ctx, jms.AutoAcknowledge)
	if err != nil {
		return 0, err
	}
	if _, err := db.ExecContext(ctx, "TRUNCATE events"); err != nil {
		return 0, err
	}
	if err := cmp.Or(register(r, container), r.prefill(ctx, 0, count)); err != nil {
		return 0, err
	}
	serving, stop := context.WithCancel(ctx)
	defer stop()
	r.start = time.Now()
	r.listeners.Go(func() error { return container.Run(serving) })
	if err := r.finishDrained(ctx, observer, count); err != nil {
		return 0, err
	}
	var rows int64
	if err := db.QueryRowContext(ctx, "SELECT count(*) FROM events").Scan(&rows); err != nil {
		return 0, fmt.Errorf("count the rows: %w", err)
	}
	return float64(r.result.Rate), check("rows", rows, count)
}

func (r *round) insertOne(ctx context.Context, tx *sql.Tx, d *mdb.Delivery) error {
	body, err := r.record(d.Message)
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, "INSERT INTO events VALUES ($1, $2)", int64(binary.BigEndian.Uint64(body)), body)
	return err
}

func (r *round) insertBatch(ctx context.Context, tx *sql.Tx, batch *mdb.Batch) error {
	var numbers []int64
	var bodies [][]byte
	for _, d := range batch.Deliveries {
		body, err := r.record(d.Message)
		if err != nil {
			return err
		}
		numbers = append(numbers, int64(binary.BigEndian.Uint64(body)))
		bodies = append(bodies, body)
	}
	_, err := tx.ExecContext(ctx, "INSERT INTO events SELECT * FROM unnest($1::bigint[], $2::bytea[])", numbers, bodies)
	return err
}
