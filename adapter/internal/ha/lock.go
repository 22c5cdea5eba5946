package ha

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/postbag/postbag/internal/fault"
)

func lockFile(dir string) string { return filepath.Join(dir, "lock") }

// Lock creates a data directory and holds it until the result is closed or the
// process ends. The engine takes no lock of its own, and two servers on one
// directory lose messages. Nodes that keep no store there take a shared lock.
func Lock(dir string, shared bool) (*flock.Flock, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	return tryLock(dir, shared)
}

// LockToRead keeps brokers out of a data directory, and creates nothing there.
// Its error is [os.ErrNotExist] if the directory has no lock file.
func LockToRead(dir string) (*flock.Flock, error) {
	return tryLock(dir, true, flock.SetFlag(os.O_RDONLY))
}

func tryLock(dir string, shared bool, options ...flock.Option) (*flock.Flock, error) {
	lock := flock.New(lockFile(dir), options...)
	try := lock.TryLock
	if shared {
		try = lock.TryRLock
	}
	locked, err := try()
	if err != nil {
		return nil, fmt.Errorf("lock the data directory %s: %w", dir, err)
	}
	if !locked {
		return nil, fault.New(fault.InUse, "the data directory %s is locked by another broker", dir)
	}
	return lock, nil
}

// Storeless makes a broker that has no store the master.
type Storeless struct{}

// Try implements Elector.
func (Storeless) Try(context.Context) (*Term, error) { return newTerm(func() {}), nil }

// Pause implements Elector.
func (Storeless) Pause() time.Duration { return 0 }

// Close implements Elector.
func (Storeless) Close() {}
