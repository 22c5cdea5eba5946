// Package ha decides which of a broker's processes is the master. Safety never
// rests on a clock alone: the directory's lock, the journal's fence or the database's epoch has the last word.
package ha

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// Elector is one way of choosing the master. One goroutine uses it.
type Elector interface {
	// Try returns a term if this node may serve now. Otherwise the error says why
	// not, and is a *Standby when that is as it should be.
	Try(ctx context.Context) (*Term, error)
	// Pause is the time between two tries.
	Pause() time.Duration
	Close()
}

// Identity is what a master tells the others about itself.
type Identity struct {
	Broker string `json:"broker"`
	Node   string `json:"node"`
	// Host and Listen say which address it has taken for its clients.
	Host   string `json:"host"`
	Listen string `json:"listen"`
}

// Standby says that another node is, or may be, the master. Master is "" if it is not known whose.
type Standby struct {
	Master string
	Reason string
}

func (s *Standby) Error() string { return s.Reason }

// Term is one period as the master. Its context ends, with the cause, as soon as
// the node must stop serving.
type Term struct {
	context.Context
	End context.CancelCauseFunc
	// Check reports why the store must not be written to now. It is quick, and does not
	// rely on the context, which ends a moment late in a process that was frozen.
	Check func() error
	// FollowsOutage says that the last master did not crash, so no message in flight is to blame for its end.
	FollowsOutage bool
	release       func()
}

func newTerm(release func()) *Term {
	t := &Term{Check: func() error { return nil }, release: release}
	t.Context, t.End = context.WithCancelCause(context.Background())
	return t
}

var (
	errReleased  = errors.New("the term is over")
	errLeaseOver = errors.New("the lease could not be renewed")
)

// Release lets another node take over. The caller has stopped serving.
func (t *Term) Release() {
	t.End(errReleased)
	t.release()
}

// leaseLost is a renewal's error that no retry can cure.
type leaseLost struct{ error }

// watch ends a term when a check fails.
func (t *Term) watch(every time.Duration, check func() error) {
	go func() {
		for tick := time.Tick(every); t.Err() == nil; {
			select {
			case <-t.Done():
			case <-tick:
				if err := check(); err != nil {
					t.End(err)
				}
			}
		}
	}()
}

// leased returns a term for a lease that was asked for at a time. It ends a fifth
// of the lease early, counted from the asking, unless a renewal comes first.
func leased(asked time.Time, lease time.Duration, renew func(context.Context) error, release func(context.Context)) *Term {
	renewed := make(chan struct{})
	t := newTerm(func() {
		<-renewed
		ctx, cancel := context.WithTimeout(context.Background(), min(lease, time.Second))
		defer cancel()
		release(ctx)
	})
	safe := lease * 4 / 5
	var safeUntil atomic.Pointer[time.Time]
	safeUntil.Store(new(asked.Add(safe)))
	t.Check = func() error {
		if time.Now().After(*safeUntil.Load()) {
			return errLeaseOver
		}
		return nil
	}
	go func() {
		defer close(renewed)
		failure := errors.New("no attempt was answered")
		for pause := lease / 5; ; {
			valid, cancel := context.WithDeadline(t, *safeUntil.Load())
			select {
			case <-valid.Done():
			case <-time.After(pause):
			}
			if valid.Err() != nil {
				cancel()
				t.End(fmt.Errorf("%w: %w", errLeaseOver, failure))
				return
			}
			began := time.Now()
			try, cancelTry := context.WithTimeout(valid, lease*2/5)
			err := renew(try)
			cancelTry()
			cancel()
			if _, final := errors.AsType[leaseLost](err); final {
				t.End(err)
			}
			pause = lease / 20
			failure = err
			if err == nil {
				pause = lease / 5
				safeUntil.Store(new(began.Add(safe)))
				failure = errors.New("this process was held up")
			}
		}
	}()
	return t
}
