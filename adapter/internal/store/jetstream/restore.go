package jetstream

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/backup"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// RestoreFile returns where a backup waits to be loaded, in a data directory.
func RestoreFile(dir string) string { return filepath.Join(dir, "restore.backup") }

// Files returns those that a store may have in its data directory, beside the engine's.
func Files(dir string) []string {
	return []string{filepath.Join(dir, "format"), highWaterFile(dir), damagedFile(dir), RestoreFile(dir)}
}

// restoreValue names the value that says how far a backup has been loaded. The broker never sees it.
const restoreValue = "restore"

// withoutRestoreValue hides that value from a Loader.
type withoutRestoreValue struct{ store.Loader }

func (l withoutRestoreValue) LoadValue(name string, value []byte) error {
	if name == restoreValue {
		return nil
	}
	return l.Loader.LoadValue(name, value)
}

// restoreProgress is that value, as JSON.
type restoreProgress struct {
	Backup  string `json:"backup"`
	Entries int    `json:"entries"`
	Done    bool   `json:"done"`
}

// restore loads Options.RestoreFile into a new store, and removes the file. Each entry
// records the progress, so whichever node is master next carries on after a crash.
func restore(ctx context.Context, o Options) error {
	id, err := backup.ID(o.RestoreFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	o.AfterBatch = nil
	var found lastQueueLoader
	s, err := open(ctx, o, &found)
	if err != nil {
		return err
	}
	switch progress := s.restored; {
	case progress.Backup == id && progress.Done:
		s.Logger.Warn("the backup was restored already, so the store stays as it is and the file is removed", "file", o.RestoreFile)
	case progress.Backup == id || (progress.Backup == "" && found.lastQueue == 0):
		err = s.load(ctx, restoreProgress{Backup: id, Entries: progress.Entries})
	default:
		err = fault.New(fault.InUse, "the store is not empty: restore every node of a group before any starts, or remove the file")
	}
	err = cmp.Or(err, s.Close())
	if err != nil {
		return err
	}
	// With sync: periodic, the file is the only copy until the engine has flushed.
	select {
	case <-time.After(3 * o.FlushInterval):
		return os.Remove(o.RestoreFile)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (s *Store) load(ctx context.Context, progress restoreProgress) error {
	header, err := backup.ReadFile(s.RestoreFile, func([]byte) error { return ctx.Err() })
	if err != nil {
		return err
	}
	s.Logger.Info("restoring a backup", "of", header.Broker, "taken", header.Time, "messages", header.Messages)
	skip := progress.Entries
	_, err = backup.ReadFile(s.RestoreFile, func(entry []byte) error {
		skip--
		if skip >= 0 {
			return nil
		}
		ops, err := store.DecodeOps(entry)
		err = cmp.Or(err, s.admitOps(ops), s.checkRoom(int64(len(entry)), false))
		if err != nil {
			return err
		}
		progress.Entries++
		return s.storeWith(ctx, ops, progress)
	})
	progress.Done = true
	if err != nil {
		return err
	}
	return s.storeWith(ctx, nil, progress)
}

// admitOps reports why a cluster cannot take the messages among some ops.
func (s *Store) admitOps(ops []store.Op) error {
	for _, op := range ops {
		if put, ok := op.(*store.Put); ok && len(put.Envelope) > s.MaxMessage()+recordSlack/2 {
			return fault.New(fault.LimitExceeded, "a message of %d bytes does not fit the cluster's max_payload", len(put.Envelope))
		}
	}
	return nil
}

func (s *Store) storeWith(ctx context.Context, ops []store.Op, progress restoreProgress) error {
	s.Pace(store.Weight(ops))
	stored := make(chan struct{})
	s.Append(store.Entry{Ops: append(ops, &store.SetValue{Name: restoreValue, Value: wire.Result(progress)}), Urgent: true, Stored: func() { close(stored) }})
	select {
	case <-stored:
		return nil
	case <-s.ctx.Done():
		return s.Err()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// OpenUnloaded opens a store that no broker will serve.
func OpenUnloaded(ctx context.Context, o Options) (*Store, error) {
	return Open(ctx, o, new(lastQueueLoader))
}

// lastQueueLoader is a Loader that only notes whether there has ever been a queue.
type lastQueueLoader struct{ lastQueue uint64 }

func (*lastQueueLoader) LoadQueue(uint64, []byte, uint64) error                    { return nil }
func (*lastQueueLoader) LoadMessage(uint64, *store.Row, store.History, bool) error { return nil }
func (*lastQueueLoader) LoadConnection(string, int64, *ranges.Set)                 {}
func (*lastQueueLoader) LoadValue(string, []byte) error                            { return nil }
func (i *lastQueueLoader) LoadLastQueue(id uint64)                                 { i.lastQueue = id }
