package adapter

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/internal/backup"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/inside"
	"github.com/postbag/postbag/internal/safefile"
	"github.com/postbag/postbag/jms"
)

// Backup writes the broker's store as it is at one instant, while the broker
// goes on serving: queues, persistent messages with their counts, durable
// subscriptions and the state of transfers. After an error, discard what was written.
func (b *Broker) Backup(ctx context.Context, w io.Writer) error {
	session, err := b.ConnectionFactory().CreateSession(ctx, jms.AutoAcknowledge)
	if err == nil {
		defer session.Close()
		err = inside.JMS.Session(session).Backup(ctx, w, 0)
	}
	if err != nil {
		return fmt.Errorf("back up: %w", err)
	}
	return nil
}

// Restore checks a backup and puts it in a new data directory, from which the
// next [Start] loads it. Each node of a replicated group needs its own.
//
// A damaged backup gives [jms.ErrInvalidArgument], and a directory that has a
// store, or a running broker, [jms.ErrInUse]. Neither changes the directory.
func Restore(ctx context.Context, from io.Reader, dataDir string) error {
	if err := restore(ctx, from, dataDir); err != nil {
		return fmt.Errorf("restore: %w", err)
	}
	return nil
}

func restore(ctx context.Context, from io.Reader, dir string) error {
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
