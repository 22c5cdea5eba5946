package engine

import (
	"cmp"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/nats-io/nats-server/v2/server"
)

// recordsDir is where a stream keeps its records, and a Raft group its log.
const recordsDir = "msgs"

// CopyStore copies a stopped server's streams to a new data directory, for a single server
// to open. It returns the name of the node if they are a replica's, which then need [Engine.Replay].
func CopyStore(ctx context.Context, from, to string) (node string, err error) {
	node, err = replicaOf(from)
	if err != nil {
		return "", err
	}
	if node == "" {
		return "", Copy(ctx, StoreDir(from), StoreDir(to))
	}
	// A Raft log is stored as a stream is, so it is opened as one.
	raftGroups := filepath.Join(StoreDir(from), server.DEFAULT_SYSTEM_ACCOUNT, "_js_")
	for parent, prefix := range map[string]string{streamsDir(from): "", raftGroups: raftLogPrefix} {
		entries, err := os.ReadDir(parent)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
		for _, entry := range entries {
			name := entry.Name()
			if !strings.HasPrefix(name, prefix) || strings.HasPrefix(name, ".") { // a dot marks one that was being deleted
				continue
			}
			if err := copyRecords(ctx, filepath.Join(parent, name), filepath.Join(streamsDir(to), name)); err != nil {
				return "", err
			}
		}
	}
	return node, nil
}

// copyRecords leaves out a stream's description, which asks for replicas, and
// its index, which may count records that a replica had yet to write.
func copyRecords(ctx context.Context, from, to string) error {
	if err := Copy(ctx, filepath.Join(from, recordsDir), filepath.Join(to, recordsDir)); err != nil {
		return err
	}
	return os.RemoveAll(filepath.Join(to, recordsDir, "index.db"))
}

// Copy copies a file or a directory, if it exists. It follows symbolic links, so
// that nothing in the copy leads back to the original.
func Copy(ctx context.Context, from, to string) error {
	info, err := os.Stat(from)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil || ctx.Err() != nil:
		return cmp.Or(err, ctx.Err())
	case !info.IsDir():
		return copyFile(from, to)
	}
	entries, err := os.ReadDir(from)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	for _, entry := range entries {
		if err := Copy(ctx, filepath.Join(from, entry.Name()), filepath.Join(to, entry.Name())); err != nil {
			return err
		}
	}
	return nil
}

func copyFile(from, to string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return cmp.Or(err, target.Close())
}
