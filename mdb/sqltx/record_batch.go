package sqltx

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
)

// maxMessageLocks bounds a batch's advisory locks, since the server has room for only a few thousand.
// The first messages are the first to be delivered again, and their locks lead to the batch's transaction.
const maxMessageLocks = 32

// inboxKey is a row's primary key.
type inboxKey struct {
	Source string `json:"source"`
	ID     string `json:"id"`
}

type inboxRow struct {
	inboxKey
	Lock *int64 `json:"lock,omitempty"`
}

// errContended ends a batch's transaction. If it waited with its other messages locked, two batches could wait for each other.
var errContended = errors.New("another transaction has one of the batch's messages")

// recordAll is record for a batch, and returns the indexes of the new entries.
func (s *Store) recordAll(ctx context.Context, tx *sql.Tx, entries []inboxEntry) (fresh []int, err error) {
	if len(entries) == 1 {
		if isNew, err := s.record(ctx, tx, entries[0]); err != nil || !isNew {
			return nil, err
		}
		return []int{0}, nil
	}
	inserted, err := s.insertAll(ctx, tx, entries)
	if err != nil {
		return nil, fmt.Errorf("record the batch in %s: %w", s.tables.inbox, err)
	}
	var skipped []inboxKey
	for i, entry := range entries {
		before := len(skipped)
		for _, id := range entry.ids() {
			key := inboxKey{entry.source, asText(id)}
			if !inserted[key] {
				skipped = append(skipped, key)
			}
			delete(inserted, key) // a repeat within the batch is not new
		}
		if len(skipped) == before {
			fresh = append(fresh, i)
		}
	}
	return fresh, s.checkRecorded(ctx, tx, skipped)
}

// checkRecorded fails if a row was skipped because it is locked, and not because it is there.
func (s *Store) checkRecorded(ctx context.Context, tx *sql.Tx, skipped []inboxKey) error {
	if len(skipped) == 0 {
		return nil
	}
	encoded, err := json.Marshal(skipped)
	if err != nil {
		return err
	}
	var found int
	err = tx.QueryRowContext(ctx, `SELECT count(*) FROM json_to_recordset($1::text::json) AS skipped (source text, id text)
		JOIN `+s.tables.inbox+` AS inbox ON inbox.source = skipped.source AND inbox.message_id = skipped.id`, string(encoded)).Scan(&found)
	switch {
	case err != nil:
		return fmt.Errorf("read %s: %w", s.tables.inbox, err)
	case found < len(skipped):
		return errContended
	}
	return nil
}

// insertAll passes the rows as JSON, since not every driver takes an array.
func (s *Store) insertAll(ctx context.Context, tx *sql.Tx, entries []inboxEntry) (map[inboxKey]bool, error) {
	var wanted []inboxRow
	for _, entry := range entries {
		for _, id := range entry.ids() {
			row := inboxRow{inboxKey: inboxKey{entry.source, asText(id)}}
			if len(wanted) < maxMessageLocks {
				row.Lock = new(entry.lockOf(id))
			}
			wanted = append(wanted, row)
		}
	}
	encoded, err := json.Marshal(wanted)
	if err != nil {
		return nil, err
	}
	rows, err := tx.QueryContext(ctx, `INSERT INTO `+s.tables.inbox+` (source, message_id)
		SELECT source, id FROM json_to_recordset($1::text::json) AS wanted (source text, id text, lock bigint)
		WHERE (SELECT pg_try_advisory_xact_lock_shared($2)) AND coalesce(pg_try_advisory_xact_lock(lock), true)
		ON CONFLICT DO NOTHING RETURNING source, message_id`, string(encoded), int64(entries[0].session.Fingerprint()))
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	inserted := make(map[inboxKey]bool, len(wanted))
	for rows.Next() {
		var key inboxKey
		if err := rows.Scan(&key.Source, &key.ID); err != nil {
			return nil, err
		}
		inserted[key] = true
	}
	return inserted, rows.Err()
}
