package ha

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"time"

	"github.com/postbag/postbag/internal/fault"
)

// newLockWait is how long a master gets to stop after its lock file was removed or replaced.
const newLockWait = 5 * time.Second

// Directory elects whoever holds the lock of a shared directory.
type Directory struct {
	dir  string
	self Identity
	// storeID is that of the store which this node started with, or "" if it could not be written.
	storeID string
	// lock is the lock file at the last try, or nil if there was none.
	lock fs.FileInfo
	// changed is when the lock file was last seen to be gone, or to be another.
	changed time.Time
}

// OpenDirectory fails if the directory holds no store.
func OpenDirectory(dir string, self Identity) (*Directory, error) {
	if err := requireStore(dir); err != nil {
		return nil, err
	}
	d := &Directory{dir: dir, self: self}
	d.storeID, _ = ensureStoreID(dir) // a full disk must not keep consumers out
	d.lock, _ = os.Stat(lockFile(dir))
	if d.lock == nil && LastMaster(dir).Node != "" {
		d.changed = time.Now()
	}
	return d, nil
}

// Try implements Elector.
func (d *Directory) Try(ctx context.Context) (*Term, error) {
	if err := d.checkStore(); err != nil {
		return nil, err
	}
	d.noteLockFile()
	if time.Since(d.changed) < newLockWait {
		return nil, &Standby{LastMaster(d.dir).Node, "the lock file was removed or replaced, and its holder needs time to stop"}
	}
	lock, err := tryLock(d.dir, false)
	if errors.Is(err, fault.InUse) {
		return nil, &Standby{LastMaster(d.dir).Node, "another node holds the lock of " + d.dir}
	}
	if err != nil {
		return nil, err
	}
	return startTerm(ctx, d.dir, lock, d.self)
}

// checkStore reports why the directory no longer holds the store that this node started with.
func (d *Directory) checkStore() error {
	if err := requireStore(d.dir); err != nil {
		return err
	}
	storeID, err := readStoreID(d.dir)
	if err == nil && d.storeID != "" && storeID != d.storeID {
		return fault.New(fault.InvalidArgument, "data: %s is not the store that this node started with: is the shared volume mounted? "+
			"If postbag init or postbag restore has replaced the store, restart this node", d.dir)
	}
	return err
}

// noteLockFile notices that somebody has taken away the file that a master may still hold.
func (d *Directory) noteLockFile() {
	before := d.lock
	d.lock, _ = os.Stat(lockFile(d.dir))
	if before != nil && !os.SameFile(before, d.lock) {
		d.changed = time.Now()
	}
}

// Pause implements Elector.
func (*Directory) Pause() time.Duration { return 25 * time.Millisecond }

// Close implements Elector.
func (*Directory) Close() {}
