package engine

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/postbag/postbag/internal/fault"
)

// LockDir creates a data directory and holds it until the result is closed or
// the process ends. The engine takes no lock of its own, and two servers on
// one directory lose messages.
func LockDir(dir string) (io.Closer, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, fmt.Errorf("create the data directory: %w", err)
	}
	lock := flock.New(filepath.Join(dir, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("lock the data directory %s: %w", dir, err)
	}
	if !locked {
		return nil, fault.New(fault.InUse, "the data directory %s is locked by another broker", dir)
	}
	return lock, nil
}
