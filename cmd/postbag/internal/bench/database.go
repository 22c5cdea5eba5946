package bench

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/postbag/postbag/adapter"
)

const endureWorkload = "endure"

// createDatabaseStore gives the broker a name of its own, so that it touches no other's store. It returns the nodes' environment.
func (b *bench) createDatabaseStore(ctx context.Context) (env []string, remove func() error, err error) {
	name := "bench-" + rand.Text()
	config := adapter.Config{Name: name, HA: adapter.HAConfig{Mode: adapter.Database, DSN: b.DSN}, Logger: slog.New(slog.DiscardHandler)}
	remove = func() error {
		ctx := context.WithoutCancel(ctx)
		conn, err := pgx.Connect(ctx, b.DSN)
		if err != nil {
			return err
		}
		defer conn.Close(ctx)
		_, err = conn.Exec(ctx, "SELECT postbag_delete_store($1)", name)
		return err
	}
	return []string{"POSTBAG_NAME=" + name, "POSTBAG_HA_DSN=" + b.DSN}, remove, adapter.Init(ctx, config)
}

// endure runs a pipe in five equal parts, and notes the rate of each and the size of the
// tables after it. Another client may hold a transaction open from the start of the second.
func (b *bench) endure(ctx context.Context) error {
	const parts = 5
	conn, err := pgx.Connect(ctx, b.DSN)
	if err != nil {
		return err
	}
	defer conn.Close(ctx)
	b.result.Messages, b.result.Scale = int64(b.Messages), map[string]float64{}
	settings := b.Settings
	settings.Messages /= parts
	began := time.Now()
	for part := 1; part <= parts; part++ {
		if part == 2 && b.Hold > 0 {
			if err := b.holdTransaction(ctx); err != nil {
				return err
			}
		}
		b.enter(fmt.Sprint("part ", part))
		var result Result
		r := b.newRound(settings, &result)
		err := workloads["pipe"].run(r, ctx)
		r.close()
		var mib float64
		const size = "SELECT sum(pg_total_relation_size(oid)) / 2^20 FROM pg_class WHERE relname LIKE 'postbag_store%' AND relkind = 'r' AND pg_table_is_visible(oid)"
		err = cmp.Or(err, conn.QueryRow(ctx, size).Scan(&mib))
		if err != nil {
			return err
		}
		b.result.Rate = result.Rate
		b.note(fmt.Sprintf("part_%d_per_s", part), float64(result.Rate))
		b.note(fmt.Sprintf("part_%d_tables_mib", part), mib)
		b.note(fmt.Sprintf("part_%d_ended_s", part), time.Since(began).Seconds())
	}
	return nil
}

// holdTransaction keeps a snapshot open in the background.
func (b *bench) holdTransaction(ctx context.Context) error {
	conn, err := pgx.Connect(ctx, b.DSN)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, "BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
	time.AfterFunc(b.Hold, func() { _ = conn.Close(ctx) }) // the process may end first
	return err
}
