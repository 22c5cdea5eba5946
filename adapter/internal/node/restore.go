package node

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/adapter/internal/store/postgres"
	"github.com/postbag/postbag/internal/backup"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/safefile"
)

// RestoreInto puts a backup where a node with this configuration keeps its store.
func RestoreInto(ctx context.Context, from io.Reader, config Config) error {
	switch {
	case config.NonPersistent:
		return fault.New(fault.InvalidArgument, "a non-persistent broker has no store")
	case config.HA.Mode == Database:
		return postgres.Restore(ctx, config.forPostgres(), from)
	}
	return Restore(ctx, from, config.DataDir)
}

// Restore checks a backup and leaves it in a new data directory, for the next master to load.
func Restore(ctx context.Context, from io.Reader, dir string) error {
	_, absent := os.Lstat(dir)
	lock, err := ha.Lock(dir, false)
	if err != nil {
		return err
	}
	err = placeBackup(ctx, from, dir)
	lock.Close()
	if err != nil && !errors.Is(err, fault.InUse) && absent != nil {
		_ = errors.Join(os.Remove(lock.Path()), os.Remove(dir)) // an empty directory does no harm
	}
	return err
}

func placeBackup(ctx context.Context, from io.Reader, dir string) error {
	for _, path := range []string{engine.StoreDir(dir), jetstream.RestoreFile(dir)} {
		if _, err := os.Lstat(path); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, fault.New(fault.InUse, "the data directory %s already holds a store: move it aside, or choose another", dir))
		}
	}
	// A high-water mark that has outlived its store would call the new one damaged.
	if err := jetstream.RemoveHighWaterMark(dir); err != nil {
		return err
	}
	return safefile.Write(jetstream.RestoreFile(dir), func(w io.Writer) error {
		_, err := backup.Read(io.TeeReader(from, w), func([]byte) error { return ctx.Err() })
		return err
	})
}
