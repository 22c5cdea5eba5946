package bench

import (
	"context"
	"errors"
	"os"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/process"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

// processStart leaves out only the few milliseconds before Go's runtime is up.
var processStart = time.Now()

const poisonDeliveries = 3

// bench is one run.
type bench struct {
	Settings
	dir    string
	result Result
	rounds int
	// factory reaches the broker, and restart replaces both.
	factory *jms.ConnectionFactory
	restart func(context.Context) error
	// launcher goes before the command of a broker in a process of its own, and env into its environment.
	launcher, env []string
	httpURL       string

	phase   atomic.Pointer[string]
	handled atomic.Int64
	// measured is the process whose memory counts, and peak the most that it had.
	measured atomic.Pointer[process.Process]
	peak     atomic.Int64
}

// Run runs one workload, with resolved settings, on an empty store under
// $TMPDIR. A count that is wrong is an error.
func Run(ctx context.Context, s Settings) (_ Result, err error) {
	b := &bench{Settings: s, result: Result{
		Peer: "postbag", Workload: s.Workload, Durability: s.Durability, Transport: s.Transport,
		Producers: s.Producers, Consumers: s.Consumers, Size: s.Size,
	}}
	b.dir, err = os.MkdirTemp("", "postbag-bench-")
	if err != nil {
		return Result{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(b.dir)) }()
	b.enter("starting")
	stopWatching := b.watch()
	switch scale := scaleWorkloads[s.Workload]; {
	case scale != nil:
		err = b.withServer(ctx, scale)
	case shapes[s.Workload].run != nil:
		b.env = shapes[s.Workload].env
		err = b.withServer(ctx, (*bench).runShape)
	case s.HA != "":
		err = b.withGroup(ctx)
	case s.Workload == transferWorkload || s.Workload == forwardWorkload:
		err = b.transfer(ctx)
	default:
		err = b.withEmbedded(ctx)
	}
	stopWatching()
	b.result.PeakMiB = b.peak.Load()
	return b.result, err
}

func (b *bench) configured(config adapter.Config) adapter.Config {
	if b.Durability == Periodic {
		config.Sync = adapter.SyncPeriodic
	}
	if b.Transport == TCP {
		config.Listen = "127.0.0.1:0"
	}
	return config
}

func (b *bench) factoryOf(broker *adapter.Broker) *jms.ConnectionFactory {
	if b.Transport == TCP {
		return &jms.ConnectionFactory{URL: broker.URL()}
	}
	return broker.ConnectionFactory()
}

func (b *bench) withEmbedded(ctx context.Context) (err error) {
	config := b.configured(adapter.Config{DataDir: b.dir, MaxDeliveryNum: poisonDeliveries})
	var broker *adapter.Broker
	stop := func() error {
		if broker == nil {
			return nil
		}
		return broker.Close()
	}
	defer func() { err = errors.Join(err, stop()) }()
	b.restart = func(ctx context.Context) (err error) {
		err = stop()
		if err == nil {
			broker, err = adapter.Start(ctx, config)
		}
		if err == nil {
			b.factory = b.factoryOf(broker)
		}
		return err
	}
	if err := b.restart(ctx); err != nil {
		return err
	}
	b.result.StartupMS = time.Since(processStart).Milliseconds()
	b.measured.Store(&process.Process{Pid: int32(os.Getpid())})
	b.result.IdleMiB = b.residentMiB()
	return b.measure(ctx)
}

func (b *bench) measure(ctx context.Context) error {
	if err := b.warmUp(ctx); err != nil {
		return err
	}
	runtime.GC()
	b.enter(b.Workload)
	r := b.newRound(b.Settings, &b.result)
	defer r.close()
	return workloads[b.Workload].run(r, ctx)
}

func (b *bench) warmUp(ctx context.Context) error {
	b.enter("warming up")
	s := b.Settings
	s.Messages = min(s.Messages, 5_000)
	s.Seconds = 1
	s.Restart = false
	if !s.prefilled() {
		s.Messages = 0
	}
	for end := time.Now().Add(time.Duration(b.Warmup) * time.Second); time.Now().Before(end); {
		r := b.newRound(s, new(Result))
		err := workloads[s.Workload].run(r, ctx)
		r.close()
		if err == nil {
			err = r.discard(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) enter(phase string) {
	b.phase.Store(&phase)
	b.handled.Store(0)
}

// watch samples the memory and reports progress, until it is stopped.
func (b *bench) watch() (stop func()) {
	quit := make(chan struct{})
	done := make(chan struct{})
	go func() {
		defer close(done)
		for tick := time.Tick(100 * time.Millisecond); ; {
			select {
			case <-quit:
				b.residentMiB()
				return
			case <-tick:
			}
			b.residentMiB()
			if b.Progress != nil {
				b.Progress(*b.phase.Load(), b.handled.Load())
			}
		}
	}()
	return func() { close(quit); <-done }
}
