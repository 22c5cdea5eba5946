package ha

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/shirou/gopsutil/v4/process"
)

// A file server can take a lock back and tell nobody. So each master also writes its name to
// the file "master", and stops when it finds another there. It writes to the store only
// within trustTime of a reading, and its successor waits for longer than that.
const (
	checkLockEvery = 100 * time.Millisecond
	trustTime      = 250 * time.Millisecond
	takeoverWait   = 2 * trustTime
	// checkTimeout is shorter than the time after which file servers free a silent machine's locks.
	checkTimeout = 10 * time.Second
)

func masterFile(dir string) string { return filepath.Join(dir, "master") }

// masterRecord is the content of that file.
type masterRecord struct {
	Identity
	Process int32 `json:"process"`
	// Term is random, and "" once the master has stopped writing to the store.
	Term string `json:"term"`
}

// readMaster returns zero if the file is missing or half written.
func readMaster(dir string) (record masterRecord, err error) {
	text, err := os.ReadFile(masterFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return record, nil
	}
	_ = json.Unmarshal(text, &record)
	return record, err
}

func writeMaster(dir string, record masterRecord) {
	text, _ := json.Marshal(record)                // strings and numbers cannot fail
	_ = os.WriteFile(masterFile(dir), text, 0o600) // a full disk must not prevent a takeover
}

// LastMaster returns the last node that took the lock of a shared directory, or zero.
func LastMaster(dir string) Identity {
	record, _ := readMaster(dir)
	return record.Identity
}

// mayBeRunning reports whether that master may not know that it has lost the lock.
func (r masterRecord) mayBeRunning(ctx context.Context, thisHost string) bool {
	if r.Term == "" {
		return false
	}
	if r.Host != thisHost {
		return true
	}
	exists, err := process.PidExistsWithContext(ctx, r.Process)
	return exists || err != nil
}

// holder is a master's hold on a shared directory.
type holder struct {
	dir    string
	lock   *flock.Flock
	locked fs.FileInfo
	record masterRecord
	term   *Term

	mu sync.Mutex
	// verified is when the last check that passed began.
	verified time.Time
}

// startTerm turns a lock into a term. It closes the lock if it fails.
func startTerm(ctx context.Context, dir string, lock *flock.Flock, self Identity) (*Term, error) {
	locked, statErr := lock.Stat()
	last, readErr := readMaster(dir)
	if err := errors.Join(statErr, readErr); err != nil {
		lock.Close()
		return nil, fmt.Errorf("lock the data directory %s: %w", dir, err)
	}
	writeMaster(dir, masterRecord{self, int32(os.Getpid()), rand.Text()})
	if last.mayBeRunning(ctx, self.Host) {
		time.Sleep(takeoverWait)
	}
	h := &holder{dir: dir, lock: lock, locked: locked}
	h.record, _ = readMaster(dir) // the write may have failed
	h.term = newTerm(h.release)
	h.term.Check = func() error { return h.check(trustTime) }
	h.term.watch(checkLockEvery, func() error { return h.check(0) })
	return h.term, nil
}

// check ends the term unless this node held the directory at most maxAge ago.
func (h *holder) check(maxAge time.Duration) error {
	h.mu.Lock()
	fresh := time.Since(h.verified) < maxAge
	h.mu.Unlock()
	if fresh {
		return nil
	}
	began := time.Now()
	unanswered := time.AfterFunc(checkTimeout, func() {
		h.term.End(fmt.Errorf("the data directory %s has not answered for %v", h.dir, checkTimeout))
	})
	defer unanswered.Stop()
	if err := h.verify(); err != nil {
		h.term.End(err)
		return err
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.verified = began
	return nil
}

func (h *holder) verify() error {
	there, err := os.Stat(lockFile(h.dir))
	if err != nil || !os.SameFile(h.locked, there) {
		return fmt.Errorf("the lock file %s was removed or replaced, or its directory is gone", lockFile(h.dir))
	}
	record, err := readMaster(h.dir)
	if err != nil {
		return fmt.Errorf("the data directory cannot be read: %w", err)
	}
	if record != h.record {
		return fmt.Errorf("the file %s no longer names this node: another has been given the lock", masterFile(h.dir))
	}
	second, err := LockToRead(h.dir)
	if err == nil {
		second.Close()
		return fmt.Errorf("the file system has taken back the lock of %s", h.dir)
	}
	return nil
}

// release spares the next master its wait.
func (h *holder) release() {
	record, err := readMaster(h.dir)
	if err == nil && record == h.record && record.Term != "" {
		record.Term = ""
		writeMaster(h.dir, record)
	}
	h.lock.Close()
}
