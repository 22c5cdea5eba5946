package broker

import (
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
)

const (
	// stepBudget is how long a step may go on with work that another could continue.
	stepBudget    = 5 * time.Millisecond
	parallelReads = 4
)

// env is the real world, as core.Env.
type env struct {
	broker  *Broker
	started time.Time
	// These are guarded by the broker's lock.
	stepBegan time.Time
	budget    time.Duration
	heap      heapGauge
	unstarted []func()

	background background
	flushes    atomic.Uint64
	// reads bounds the reads of the store that are under way.
	reads chan struct{}
}

func newEnv(b *Broker) *env {
	return &env{broker: b, started: time.Now(), reads: make(chan struct{}, parallelReads)}
}

// Now is called as each step begins.
func (e *env) Now() core.Time {
	e.stepBegan = time.Now()
	return core.Time{Wall: e.stepBegan.UnixNano(), Uptime: int64(e.stepBegan.Sub(e.started)) + 1}
}

func (e *env) OverBudget() bool           { return time.Since(e.stepBegan) > e.budget }
func (e *env) Rand() uint64               { return rand.Uint64() }
func (e *env) Flushes() uint64            { return e.flushes.Load() }
func (e *env) Later(run func(*core.Step)) { e.background.add(e.broker, run) }
func (e *env) LiveHeap() int64            { return e.heap.read(e.stepBegan, e.broker.options.MemoryLimit) }

func (e *env) NewTimer(run func(*core.Step)) core.Timer {
	return &timer{fire: func() { e.Later(run) }}
}

func (e *env) Paced(bytes int64, run func(*core.Step)) {
	store := e.broker.store
	if store == nil || !store.IsBehind() {
		e.Later(run)
		return
	}
	go func() {
		store.Pace(bytes)
		e.Later(run)
	}()
}

func (e *env) ReadBodies(queue uint64, seqs []uint64, done func(*core.Step, map[uint64][]byte, error)) {
	e.unstarted = append(e.unstarted, func() {
		e.reads <- struct{}{}
		defer func() { <-e.reads }()
		bodies, err := e.broker.store.Read(queue, seqs)
		e.broker.step(func(s *core.Step) { done(s, bodies, err) })
	})
}

// startReads follows the step's Append, before which the store does not know its messages.
func (e *env) startReads() {
	for _, read := range e.unstarted {
		e.broker.workers.Go(read)
	}
	e.unstarted = nil
}

// timer is used under the broker's lock.
type timer struct {
	fire func()
	// real is nil until the first Reset.
	real *time.Timer
}

func (t *timer) Reset(d time.Duration) {
	if t.real == nil {
		t.real = time.AfterFunc(d, t.fire)
	} else {
		t.real.Reset(d)
	}
}

func (t *timer) Stop() {
	if t.real != nil {
		t.real.Stop()
	}
}
