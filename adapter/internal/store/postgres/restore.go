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
		const find = "SELECT id, pg_try_advisory_xact_lock('postbag_store'::regclass::integer, id) FROM postbag_store WHERE broker = $1"
		// Both a master and a restore write to the log.
		const findUse = "SELECT EXISTS (SELECT FROM postbag_store_log WHERE store = $1 AND number > 0)"
		if _, err := createStore(ctx, s, o.Broker); err != nil {
			return err
		}
		var id int32
		var locked, used bool
		err := s.send(ctx, sql(find, o.Broker).into(&id, &locked))
		if err == nil {
			err = s.send(ctx, sql(findUse, id).into(&used))
		}
		if err != nil {
			return setUpError(err)
		}
		if used || !locked {
			return fault.New(fault.InUse, "the database already holds a store of broker %q: choose another name or database, "+
				"or stop its nodes and delete it with the SQL function postbag_delete_store", o.Broker)
		}
		return loadBackup(ctx, s, id, from)
	})
}

func loadBackup(ctx context.Context, s session, id int32, from io.Reader) error {
	var number int64
	_, err := backup.Read(from, func(entry []byte) error {
		ops, err := store.DecodeOps(entry)
		var w *write
		if err == nil {
			w, err = newWrite(id, ops, depths{})
		}
		if err != nil {
			return fault.New(fault.InvalidArgument, "the backup is damaged: %w", err)
		}
		number++
		logged := sql("INSERT INTO postbag_store_log VALUES ($1, $2, $3)", id, number, w.changes)
		err = s.send(ctx, append(w.statements, logged)...)
		if HasCode(err, classConstraint) {
			return fault.New(fault.InvalidArgument, "the backup is damaged: %w", err)
		}
		return setUpError(err)
	})
	return err
}
