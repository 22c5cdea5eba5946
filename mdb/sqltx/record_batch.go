package sqltx

import (
	"context"
	"database/sql"
	"encoding/json"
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

// recordAll is record for a batch, and returns the indexes of the new entries. One statement enters them.
// Only a row that it does not insert, which is there or is locked, takes further ones.
func (s *Store) recordAll(ctx context.Context, tx *sql.Tx, entries []inboxEntry) (fresh []int, err error) {
	inserted, err := s.insertAll(ctx, tx, entries)
	if err != nil {
		return nil, fmt.Errorf("record the batch in %s: %w", s.tables.inbox, err)
	}
	for i, entry := range entries {
		isNew := true
		for _, id := range entry.ids() {
			key := inboxKey{entry.source, asText(id)}
			if inserted[key] {
				delete(inserted, key) // a repeat within the batch is not new
				continue
			}
			isInserted, err := s.insert(ctx, tx, entry, id)
			if err != nil {
				return nil, fmt.Errorf("record the message in %s: %w", s.tables.inbox, err)
			}
			isNew = isNew && isInserted
		}
		if isNew {
			fresh = append(fresh, i)
		}
	}
	return fresh, nil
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
