package broker

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/assembly"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/wire"
)

var errClosed = errors.New("the broker has shut down")

// Broker is one instance of a broker, from recovery until it stops or fails.
type Broker struct {
	options Options
	env     *env
	// store and failures are nil if their openers in the options are.
	store    store.Store
	failures FailureCounter
	// ctx ends, with the cause, when the broker fails or closes.
	ctx     context.Context
	stop    context.CancelCauseFunc
	workers sync.WaitGroup
	// releaser belongs to whoever releases outputs: the store's writer, or a step while that is idle.
	releaser core.Releaser

	// mu is held for each step, and guards the rest.
	mu      sync.Mutex
	rules   *assembly.Broker
	backups map[*core.Conn]*backupRun
}

// Start recovers a broker from its store.
func Start(ctx context.Context, o Options) (*Broker, error) {
	b := &Broker{options: o, backups: map[*core.Conn]*backupRun{}}
	b.ctx, b.stop = context.WithCancelCause(context.Background())
	b.env = newEnv(b)
	b.rules = assembly.New(o.forRules(), b.env)
	core.Register(b.rules.Core, core.Command[*wire.Backup]{
		Audit:  func(*wire.Backup) (string, []any) { return "backup", nil },
		Handle: core.NoResult(b.continueBackup),
	})
	if o.Store != nil {
		if err := b.openStore(ctx); err != nil {
			return nil, err
		}
	}
	b.step(func(s *core.Step) { b.rules.Start(s, b.store, b.failures) })
	b.workers.Go(b.maintenanceLoop)
	return b, nil
}

func (b *Broker) openStore(ctx context.Context) (err error) {
	b.store, err = b.options.Store(ctx, b.rules.Recovery, b.flush)
	if err != nil {
		return err
	}
	err = b.rules.Recovery.Conflict()
	if err == nil && b.options.CountFailures != nil {
		b.failures, err = b.options.CountFailures(b.onAdvisories, b.stop)
	}
	if err != nil {
		return errors.Join(err, b.store.Close())
	}
	return nil
}

// step runs one change, unless the broker has stopped.
func (b *Broker) step(change func(*core.Step)) { b.stepWithin(stepBudget, change) }

// stepWithin returns what the step has given the store.
func (b *Broker) stepWithin(budget time.Duration, change func(*core.Step)) []store.Op {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return nil
	}
	b.env.budget = budget
	result := b.rules.Core.Run(change)
	b.passOn(result)
	b.env.startReads()
	b.options.Counters.observeStep(time.Since(b.env.stepBegan))
	return result.Ops
}

// passOn runs under the lock, so that entries reach the store in the order of their steps.
func (b *Broker) passOn(result core.Result) {
	if result.Failure != nil {
		b.stop(result.Failure)
	}
	if b.ctx.Err() != nil {
		return
	}
	for _, line := range result.Logs {
		b.options.Logger.Log(context.Background(), line.Level, line.Message, line.Args...)
	}
	awaited := len(result.Outputs)+len(result.Counts) > 0
	if !awaited && len(result.Ops) == 0 {
		return
	}
	counts, outputs := result.Counts, result.Outputs
	release := func() {
		b.options.Counters.add(counts)
		b.releaser.Release(outputs)
	}
	if b.store != nil && b.store.Append(store.Entry{Ops: result.Ops, Urgent: awaited, Stored: release}) {
		return
	}
	release()
	b.flush()
}

func (b *Broker) flush() {
	b.releaser.Flush()
	b.env.flushes.Add(1)
}

func (b *Broker) onAdvisories(keys []store.Key) {
	if !b.options.Faults.DropAdvisories {
		b.step(func(s *core.Step) { b.rules.Core.OnLimitReached(s, keys) })
	}
}

func (b *Broker) maintenanceLoop() {
	var storeFailed <-chan struct{}
	if b.store != nil {
		storeFailed = b.store.Failed()
	}
	ticker := time.NewTicker(core.MaintainEvery)
	defer ticker.Stop()
	for {
		select {
		case <-b.ctx.Done():
			return
		case <-storeFailed:
			b.stop(b.store.Err())
		case <-ticker.C:
			if !b.options.Faults.NoSweep {
				b.step(b.rules.Core.SweepLimits)
			}
			b.step(b.rules.Maintain)
		}
	}
}

// Advance moves the wall clock forward, for an application's test.
func (b *Broker) Advance(by time.Duration) {
	done := make(chan struct{})
	b.step(func(s *core.Step) { b.rules.Core.Advance(s, by, func() { close(done) }) })
	select {
	case <-done:
	case <-b.ctx.Done():
	}
}

// Failed is closed when the broker can no longer serve. Close says why.
func (b *Broker) Failed() <-chan struct{} { return b.ctx.Done() }

// Abort fails the broker at once: it confirms and delivers nothing more.
func (b *Broker) Abort(cause error) {
	b.stop(cause)
	if b.store != nil {
		b.store.Abort(cause)
	}
}

// Close takes back what consumers have prefetched, so that it returns uncounted,
// stores what is outstanding, and stops. It returns the failure, if there was one.
func (b *Broker) Close() error {
	recalled := make(chan struct{})
	b.step(func(s *core.Step) { b.rules.Core.BeginShutdown(s, func() { close(recalled) }) })
	select {
	case <-recalled:
	case <-b.ctx.Done():
	}
	b.step(func(s *core.Step) { b.rules.Core.FinishShutdown(s, errClosed) })
	b.mu.Lock()
	b.stop(errClosed)
	b.rules.Core.StopTimers()
	b.mu.Unlock()
	var err error
	if b.failures != nil {
		b.failures.Close()
	}
	if b.store != nil {
		err = b.store.Close()
	}
	b.workers.Wait()
	if cause := context.Cause(b.ctx); !errors.Is(cause, errClosed) {
		return cause
	}
	return err
}
