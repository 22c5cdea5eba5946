package sqltx

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

// The limits of one batch. A larger message goes alone.
const (
	maxBatchRows  = 256
	maxBatchBytes = 8 << 20
)

// row is a message in the outbox.
type row struct {
	id                     int64
	messageID, destination string
	envelope               []byte
	// refusals counts the times that it was postponed.
	refusals int64
	// sentAt is when the application sent it, by this process's clock.
	sentAt time.Time
}

// batch is what the holder of a marker is to do next.
type batch struct {
	// superseded says that the marker is not the outbox's own, and is to be dropped.
	superseded bool
	// inDoubt counts the rows that were parked because the marker replaces a lost one.
	inDoubt int64
	rows    []row
}

// nextBatch deletes the rows that a marker says have gone, and returns the oldest
// of the rest. A relay that has lost the marker unawares does no harm here: what a
// marker says stays true, and that relay's commit will fail.
func (s *Store) nextBatch(ctx context.Context, m marker, limit int, connection wire.Fingerprint) (b batch, err error) {
	err = s.transact(ctx, sql.LevelReadCommitted, func(tx *sql.Tx) error {
		// A relay that freezes must not keep the lock from the others. In mid-statement, only a watchdog can end it.
		if _, err := tx.ExecContext(ctx, `SELECT `+limitIdleTime+`, pg_try_advisory_xact_lock_shared($1)`, int64(connection)); err != nil {
			return err
		}
		var lineage string
		if err := tx.QueryRowContext(ctx, `SELECT lineage FROM `+s.tables.relay+` FOR UPDATE`).Scan(&lineage); err != nil {
			return err
		}
		if err := s.deleteSent(ctx, tx, m.Sent); err != nil {
			return err
		}
		switch lineage {
		case m.Lineage:
		case m.Replaces:
			b.inDoubt, err = s.adopt(ctx, tx, m)
			if err != nil {
				return err
			}
		default:
			b.superseded = true
			return nil
		}
		ids, err := s.oldest(ctx, tx, limit)
		if err == nil && len(ids) > 0 {
			b.rows, err = s.attempt(ctx, tx, ids)
		}
		return err
	})
	return b, err
}

// deleteSent goes by message ID, because a restored database uses row IDs again.
func (s *Store) deleteSent(ctx context.Context, tx *sql.Tx, messageIDs []string) error {
	if len(messageIDs) == 0 {
		return nil
	}
	placeholders, arguments := list(messageIDs)
	_, err := tx.ExecContext(ctx, `DELETE FROM `+s.tables.outbox+` WHERE message_id IN `+placeholders, arguments...)
	return err
}

// adopt makes a new marker the outbox's own. If its predecessor was lost, only that
// knew whether the attempted rows went, so they are parked.
func (s *Store) adopt(ctx context.Context, tx *sql.Tx, m marker) (parked int64, err error) {
	if _, err := tx.ExecContext(ctx, `UPDATE `+s.tables.relay+` SET lineage = $1`, m.Lineage); err != nil || m.Continues {
		return 0, err
	}
	return rowsAffected(tx.ExecContext(ctx, s.parkWhere(`attempted`), inDoubtFailure))
}

// sendable is the SQL for the rows that may go now. There is no cursor, so a row
// is found however late its transaction commits.
func (s *Store) sendable() string {
	return s.tables.outbox + ` WHERE failure IS NULL
		AND destination NOT IN (SELECT destination FROM ` + s.tables.outbox + ` WHERE retry_at > now())`
}

func (s *Store) hasSendable(ctx context.Context) (found bool, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT FROM `+s.sendable()+`)`).Scan(&found)
	return found, err
}

func (s *Store) oldest(ctx context.Context, tx *sql.Tx, limit int) (ids []int64, err error) {
	rows, err := tx.QueryContext(ctx, `SELECT id, octet_length(envelope) FROM `+s.sendable()+` ORDER BY id LIMIT $1`, limit)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	var total int64
	for rows.Next() {
		var id, size int64
		if err := rows.Scan(&id, &size); err != nil {
			return nil, err
		}
		total += size
		if total <= maxBatchBytes || len(ids) == 0 {
			ids = append(ids, id)
		}
	}
	return ids, rows.Err()
}

// attempt returns rows in their order, and notes that they may reach the broker.
func (s *Store) attempt(ctx context.Context, tx *sql.Tx, ids []int64) (attempted []row, err error) {
	placeholders, arguments := list(ids)
	rows, err := tx.QueryContext(ctx, `UPDATE `+s.tables.outbox+` SET attempted = true WHERE failure IS NULL AND id IN `+placeholders+`
		RETURNING id, message_id, destination, envelope, refusals, extract(epoch FROM clock_timestamp() - created_at)::float8`, arguments...)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var r row
		var ageInSeconds float64
		if err := rows.Scan(&r.id, &r.messageID, &r.destination, &r.envelope, &r.refusals, &ageInSeconds); err != nil {
			return nil, err
		}
		r.sentAt = time.Now().Add(-time.Duration(ageInSeconds * float64(time.Second)))
		attempted = append(attempted, r)
	}
	slices.SortFunc(attempted, func(a, b row) int { return cmp.Compare(a.id, b.id) })
	return attempted, rows.Err()
}
