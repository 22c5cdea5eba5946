package client

import (
	"context"
	"sync"
	"time"
)

// isolationTimeout bounds each wait for the isolation lock. A listener may take ten minutes,
// or need another listener's reply.
const isolationTimeout = 5 * time.Second

// isolation is shared by the whole process, because a crash is.
var isolation isolationLock

// isolationLock lets a message that may crash the process run with no other beside it,
// so that only its delivery count rises. Other listeners share the lock.
type isolationLock struct {
	mu      sync.Mutex
	running int
	// epoch rises when the running listeners have outlasted isolationTimeout, so
	// that nobody waits for them again.
	epoch uint64
	// empty, if set, is closed when running reaches zero.
	empty chan struct{}
	// reserved, if set, is closed when the isolated message is done.
	reserved chan struct{}
}

// lock waits until a listener may run, or ctx ends.
func (l *isolationLock) lock(ctx context.Context, isolated bool) (unlock func()) {
	l.mu.Lock()
	for l.reserved != nil {
		reserved := l.reserved
		l.mu.Unlock()
		select {
		case <-reserved:
		case <-ctx.Done():
			return func() {}
		}
		l.mu.Lock()
	}
	if !isolated || l.running == 0 {
		defer l.mu.Unlock()
		return l.admit(isolated)
	}
	empty := make(chan struct{})
	l.reserved = make(chan struct{})
	l.empty = empty
	l.mu.Unlock()
	select {
	case <-empty:
	case <-time.After(isolationTimeout):
		l.mu.Lock()
		l.running = 0
		l.empty = nil
		l.epoch++
		l.mu.Unlock()
	case <-ctx.Done():
	}
	return l.holdIsolated()
}

// tryLock is lock without the wait. It returns nil if there would be one.
func (l *isolationLock) tryLock(isolated bool) (unlock func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.reserved != nil || (isolated && l.running > 0) {
		return nil
	}
	return l.admit(isolated)
}

// admit lets in a listener that has nobody to wait for. The caller holds mu.
func (l *isolationLock) admit(isolated bool) (unlock func()) {
	if isolated {
		l.reserved = make(chan struct{})
		return l.holdIsolated()
	}
	l.running++
	epoch := l.epoch
	return func() { l.unlockShared(epoch) }
}

func (l *isolationLock) holdIsolated() (unlock func()) {
	unlockIsolated := sync.OnceFunc(l.unlockIsolated)
	timer := time.AfterFunc(isolationTimeout, unlockIsolated)
	return func() {
		timer.Stop()
		unlockIsolated()
	}
}

func (l *isolationLock) unlockShared(epoch uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if epoch != l.epoch {
		return
	}
	l.running--
	if l.running == 0 && l.empty != nil {
		l.closeEmpty()
	}
}

func (l *isolationLock) closeEmpty() {
	close(l.empty)
	l.empty = nil
}

func (l *isolationLock) unlockIsolated() {
	l.mu.Lock()
	defer l.mu.Unlock()
	close(l.reserved)
	l.reserved = nil
}
