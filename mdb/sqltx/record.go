package sqltx

import (
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"fmt"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/client"
)

const lockPollEvery = 50 * time.Millisecond

// inboxEntry is one delivery on its way into the inbox.
type inboxEntry struct {
	source  string
	message client.Stored
	session *client.Session
}

func (e inboxEntry) ids() []string {
	ids := []string{e.message.FirstID, e.message.OriginalID, e.message.ID}
	return slices.DeleteFunc(ids, func(id string) bool { return id == "" })
}

// lockOf returns the advisory lock of one of the message's IDs.
func (e inboxEntry) lockOf(id string) int64 {
	sum := sha256.Sum256([]byte(e.source + "\n" + id))
	return int64(binary.BigEndian.Uint64(sum[:]))
}

// record enters a message in the inbox, and reports whether it is new there.
//
// A re-registered message is entered under its first, its previous and its present ID, new
// or not. All its lives share the first, so whichever did the work is found.
func (s *Store) record(ctx context.Context, tx *sql.Tx, entry inboxEntry) (bool, error) {
	isNew := true
	for _, id := range entry.ids() {
		inserted, err := s.insert(ctx, tx, entry, id)
		if err != nil {
			return false, fmt.Errorf("record the message in %s: %w", s.tables.inbox, err)
		}
		isNew = isNew && inserted
	}
	return isNew, nil
}

// insert waits for another delivery's open transaction, so only one of them works. It waits
// on an advisory lock rather than on the row, because the holder of that can be found.
func (s *Store) insert(ctx context.Context, tx *sql.Tx, entry inboxEntry, id string) (inserted bool, err error) {
	messageLock := entry.lockOf(id)
	connectionLock := int64(entry.session.Fingerprint())
	attempt := func() (bool, error) {
		rows, err := rowsAffected(tx.ExecContext(ctx, `INSERT INTO `+s.tables.inbox+` (source, message_id) SELECT $1, $2
			WHERE pg_try_advisory_xact_lock_shared($3) AND pg_try_advisory_xact_lock($4) ON CONFLICT DO NOTHING`,
			entry.source, asText(id), connectionLock, messageLock))
		return rows == 1, err
	}
	inserted, err = attempt()
	if inserted || err != nil {
		return inserted, err
	}
	// A redelivery proves that the broker, whichever of a network it was, took the message back.
	holderIsStale := id == entry.message.ID && entry.message.Count > 1
	if err := awaitLock(ctx, tx, entry.session, messageLock, holderIsStale); err != nil {
		return false, err
	}
	return attempt()
}

// awaitLock leaves a holder that is still running the time to roll back by itself. It counts
// attempts rather than time, or a process that thaws would at once end its successor.
func awaitLock(ctx context.Context, tx *sql.Tx, session *client.Session, key int64, holderIsStale bool) error {
	for attempts := 1; ; attempts++ {
		var locked bool
		err := tx.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock($1)`, key).Scan(&locked)
		switch {
		case err != nil || locked:
			return err
		case attempts%int(checkEvery/lockPollEvery) != 0:
		case holderIsStale:
			err = endHolders(ctx, tx, key)
		default:
			err = endAbandoned(ctx, tx, session)
		}
		if err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(lockPollEvery):
		}
	}
}
