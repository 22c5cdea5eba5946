package postgres

import (
	"context"
	"io"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/backup"
	"github.com/postbag/postbag/internal/fault"
)

// Restore creates the broker's store from a backup. It is one transaction, so a damaged file changes nothing.
func Restore(ctx context.Context, o Options, from io.Reader) error {
	return setUp(ctx, o, func(s session) error {
		// A store that has never had a master is empty, unless it was restored.
		const deleteUnused = `SELECT postbag_delete_store(broker) FROM postbag_store s
			WHERE broker = $1 AND NOT EXISTS (SELECT FROM postbag_store_log WHERE store = s.id AND number > 0)`
		err := s.send(ctx, sql(deleteUnused, o.Broker))
		if HasCode(err, codeInUse) {
			return storeExistsError(o.Broker)
		}
		if err != nil {
			return setUpError(err)
		}
		id, err := createStore(ctx, s, o.Broker)
		if err != nil {
			return err
		}
		if id == 0 {
			return storeExistsError(o.Broker)
		}
		return loadBackup(ctx, s, id, from)
	})
}

func storeExistsError(broker string) error {
	return fault.New(fault.InUse, "the database already holds a store of broker %q: choose another name or database, "+
		"or stop its nodes and delete it with the SQL function postbag_delete_store", broker)
}

func loadBackup(ctx context.Context, s session, id int32, from io.Reader) error {
	var number int64
	_, err := backup.Read(from, func(entry []byte) error {
		ops, err := store.DecodeOps(entry)
		var w *write
		if err == nil {
			w, err = newWrite(id, ops)
		}
		if err != nil {
			return fault.New(fault.InvalidArgument, "the backup is damaged: %w", err)
		}
		number++
		logged := sql("INSERT INTO postbag_store_log VALUES ($1, $2, $3)", id, number, w.changes)
		err = s.send(ctx, append(w.statements, logged)...)
		if isBadData(err) {
			return fault.New(fault.InvalidArgument, "the backup is damaged: %w", err)
		}
		return setUpError(err)
	})
	return err
}
