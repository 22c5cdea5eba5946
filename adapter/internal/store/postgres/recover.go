package postgres

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
)

// contents is the store without its messages.
type contents struct {
	log logContents
	// removals go by queue, in order. The messages in them are gone, whether or not their rows are.
	removals map[uint64][]seqRange
}

type seqRange struct{ first, last uint64 }

// beginReading starts a transaction that sees the store as it is now, and reads all but the messages.
func (m Master) beginReading(ctx context.Context, s session) (*contents, error) {
	c := &contents{removals: map[uint64][]seqRange{}}
	var queue uint64
	var r seqRange
	addRemoval := func() error {
		c.removals[queue] = append(c.removals[queue], r)
		return nil
	}
	err := s.send(ctx, sql("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"), noTimeout, m.begin(),
		m.readLog(0, math.MaxInt64, &c.log),
		sql("SELECT queue, first_seq, last_seq FROM postbag_store_removal WHERE store = $1 ORDER BY queue, last_seq", m.id).forEachRow(addRemoval, &queue, &r.first, &r.last))
	return c, err
}

// indexReader steps through the index rows of the messages that exist, by queue and number.
type indexReader struct {
	*contents
	rows pgx.Rows
	// valid says that queue and row hold a message that has not been visited.
	valid bool
	queue uint64
	row   store.Row
}

// readIndex returns the statement that gives read the index rows.
func (m Master) readIndex(c *contents, read func(*indexReader) error) statement {
	index := sql("SELECT queue, seq, arrived, size, headers FROM postbag_store_message WHERE store = $1 ORDER BY queue, seq", m.id)
	index.read = func(rows pgx.Rows) error {
		defer rows.Close()
		return read(&indexReader{contents: c, rows: rows})
	}
	return index
}

// visitQueue is called for rising IDs.
func (r *indexReader) visitQueue(id uint64, visit func(*store.Row) error) error {
	removals := r.removals[id]
	for {
		if err := r.fill(); err != nil || !r.valid || r.queue > id {
			return err
		}
		r.valid = false
		if r.queue < id {
			continue
		}
		for len(removals) > 0 && removals[0].last < r.row.Seq {
			removals = removals[1:]
		}
		if len(removals) > 0 && removals[0].first <= r.row.Seq {
			continue
		}
		if err := visit(&r.row); err != nil {
			return err
		}
	}
}

func (r *indexReader) fill() error {
	if r.valid || !r.rows.Next() {
		return r.rows.Err()
	}
	var queue, seq int64
	var size int32
	var headers pgtype.DriverBytes
	if err := r.rows.Scan(&queue, &seq, &r.row.Arrived, &size, &headers); err != nil {
		return err
	}
	r.valid = true
	r.queue, r.row.Seq, r.row.Size = uint64(queue), uint64(seq), uint32(size)
	return decodeHeaders(headers, r.queue, &r.row)
}

func decodeHeaders(headers []byte, queue uint64, into *store.Row) error {
	c := codec.Reader(headers)
	codeHeaders(c, into)
	if err := c.Err(); err != nil {
		return fmt.Errorf("the store is damaged: message %d of queue %d: %w", into.Seq, queue, err)
	}
	return nil
}

// recover tells a Loader what the store holds. It reads no body.
func (m Master) recover(ctx context.Context, into store.Loader, d depths) (*contents, error) {
	// The lease is renewed on another connection, so one that hangs would keep every node from serving.
	const maxSilence, rowsPerCheck = time.Minute, 4096
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	silence := time.AfterFunc(maxSilence, cancel)
	defer silence.Stop()
	s, err := acquire(ctx, m.pool)
	if err != nil {
		return nil, err
	}
	defer s.release()
	c, err := m.beginReading(ctx, s)
	if err != nil {
		return nil, err
	}
	rows := 0
	load := func(index *indexReader) error {
		return c.log.Load(into, func(id uint64) error {
			q := c.log.Queues[id]
			return index.visitQueue(id, func(row *store.Row) error {
				rows++
				if rows%rowsPerCheck == 0 {
					silence.Reset(maxSilence)
				}
				d.add(id, int64(row.Size))
				return into.LoadMessage(id, row, q.Histories[row.Seq], q.InFlight.Has(row.Seq))
			})
		})
	}
	return c, s.send(ctx, m.readIndex(c, load), commit)
}
