package ha

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Single makes a broker without standbys the master for as long as it has its data directory.
type Single struct {
	dir    string
	logger *slog.Logger
	// started says that the store has been created, so that another must not be.
	started bool

	mu   sync.Mutex
	lock *flock.Flock
}

// OpenSingle creates the directory if there is none, and locks it.
func OpenSingle(dir string, logger *slog.Logger) (*Single, error) {
	lock, err := Lock(dir, false)
	if err != nil {
		return nil, err
	}
	return &Single{dir: dir, logger: logger, lock: lock}, nil
}

// Try implements Elector.
func (s *Single) Try(context.Context) (*Term, error) {
	content, err := Inspect(s.dir)
	if err != nil {
		return nil, err
	}
	if s.started && content == NoStore {
		return nil, fmt.Errorf("the data directory %s no longer holds the store: mount its volume, or move it back", s.dir)
	}
	opened, err := os.Stat(s.dir)
	if err != nil {
		return nil, err
	}
	t := newTerm(func() {})
	if err := s.keepLock(t); err != nil {
		t.Release()
		return nil, err
	}
	s.started = true
	t.watch(trustTime, func() error {
		there, _ := os.Stat(s.dir)
		if !os.SameFile(opened, there) {
			return fmt.Errorf("the data directory %s is gone", s.dir)
		}
		return s.keepLock(t)
	})
	return t, nil
}

// keepLock locks the directory anew if its lock file was removed or replaced.
func (s *Single) keepLock(t *Term) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.Err() != nil {
		return nil // Close may have freed the lock
	}
	held, _ := s.lock.Stat()
	there, _ := os.Stat(lockFile(s.dir))
	if os.SameFile(held, there) {
		return nil
	}
	// Somebody may be removing the whole directory, and a new file would make that fail.
	time.Sleep(checkLockEvery)
	lock, err := tryLock(s.dir, false)
	if err != nil {
		return err
	}
	s.lock.Close()
	s.lock = lock
	s.logger.Warn("the data directory's lock file was removed or replaced, so the broker has locked it again", "data", s.dir)
	return nil
}

// Pause implements Elector.
func (*Single) Pause() time.Duration { return 0 }

// Close implements Elector.
func (s *Single) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lock.Close()
}
