package simulation

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/assembly"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/peers"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/memory"
	"github.com/postbag/postbag/internal/wire"
)

var errCrash = errors.New("the machine crashed")

// machine is a broker's disk and clock, which outlast its instances.
type machine struct {
	world   *world
	name    string
	options assembly.Options
	disk    *memory.Disk
	// clockError is how far its wall clock is ahead.
	clockError time.Duration
	// running is nil while it is down.
	running         *instance
	counts          map[core.Count]int
	losesAdvisories bool
	// work counts the bodies that were read, and the turns of long loops.
	work int
	heap int64
	// reloading is the instance whose reload has not finished, or nil.
	reloading *instance
}

func newMachine(w *world, name string, queues ...wire.CreateQueue) *machine {
	return &machine{world: w, name: name, disk: memory.NewDisk(), counts: map[core.Count]int{}, options: assembly.Options{
		Core: core.Options{
			Routing:           routing.Options{DMQ: dmq, AutoCreate: true, MaxDeliveryNum: deliveryLimit},
			CreateDMQ:         true,
			IdempotencyWindow: 24 * time.Hour,
			MaxMemory:         1 << 20,
			Queues:            queues,
			Users:             (*access.Users)(nil),
			Persistent:        true,
		},
		Peers: peers.Options{Self: name, Open: true},
	}}
}

func (m *machine) wall() int64 { return epoch + int64(m.world.now+m.clockError) }

// instance is one run of a broker. It is the rules' Env and FailureCounter, as the shell is in production.
type instance struct {
	machine  *machine
	world    *world
	rules    *assembly.Broker
	store    *memory.Store
	releaser core.Releaser
	started  time.Duration
	flushes  uint64
	// questions counts the calls of OverBudget in this step.
	questions int
	// writing says that a write is on its way to the disk.
	writing bool
	// onCrash cuts its transports.
	onCrash []func()
}

func (m *machine) start() {
	if m.running != nil {
		return
	}
	i := &instance{machine: m, world: m.world, started: m.world.now}
	i.rules = assembly.New(m.options, i)
	var err error
	i.store, err = m.disk.Open(context.Background(), i.rules.Recovery, i.flush)
	if err := cmp.Or(err, i.rules.Recovery.Conflict()); err != nil {
		panic(fmt.Sprintf("%s does not recover: %v", m.name, err))
	}
	m.running = i
	i.step(func(s *core.Step) { i.rules.Start(s, i.store, i) })
	i.world.after(core.MaintainEvery, i.maintain)
}

// crash is also a failed write: any first part of what was waiting has reached the disk, and nobody is told.
func (m *machine) crash() {
	i := m.running
	m.running = nil
	i.store.Fail(errCrash, m.world.random.IntN(i.store.Pending()+1))
	for _, cut := range i.onCrash {
		cut()
	}
}

func (i *instance) isUp() bool { return i.machine.running == i }

func (i *instance) maintain() {
	if i.isUp() {
		i.step(i.rules.Core.SweepLimits)
		i.step(i.rules.Maintain)
		i.world.after(core.MaintainEvery, i.maintain)
	}
}

func (i *instance) step(change func(*core.Step)) {
	if !i.isUp() {
		return
	}
	i.questions = 0
	result := i.rules.Core.Run(change)
	i.checkBudget(result)
	if result.Failure != nil {
		panic(fmt.Sprintf("%s has failed: %v", i.machine.name, result.Failure))
	}
	i.record(result)
	release := func() {
		for _, count := range result.Counts {
			i.machine.counts[count.Count] += count.Times
		}
		i.releaser.Release(result.Outputs)
	}
	if i.store.Append(store.Entry{Ops: result.Ops, Stored: release}) {
		i.write()
		return
	}
	release()
	i.flush()
}

const (
	// stepQuestions is the budget of a step.
	stepQuestions = 20
	// maxStepWork is what that allows: up to 64 messages between two questions, and two
	// batches for the DMQ. No commit of the simulation has as many messages.
	maxStepWork = 2*64*stepQuestions + 2*2*1024
)

// checkBudget catches a loop that does not ask whether it may go on.
func (i *instance) checkBudget(result core.Result) {
	work := len(result.Ops) + len(result.Logs)
	for _, output := range result.Outputs {
		work += output.Events()
	}
	if work > maxStepWork {
		panic(fmt.Sprintf("a step of %s exceeds its budget, with %d operations, log lines and events", i.machine.name, work))
	}
}

func (i *instance) record(result core.Result) {
	w := i.world
	for _, line := range result.Logs {
		if line.Message == "a message was deleted" {
			w.deletions++
		}
		if w.trace != nil {
			w.tracef("%s logs %s %v", i.machine.name, line.Message, line.Args)
		}
	}
	if w.trace != nil && len(result.Ops) > 0 {
		w.tracef("%s stores %q", i.machine.name, store.EncodeOps(nil, result.Ops))
	}
}

func (i *instance) write() {
	if i.writing || i.store.Pending() == 0 {
		return
	}
	i.writing = true
	entries := i.store.Pending()
	i.world.after(i.world.upTo(3*time.Millisecond), func() {
		i.writing = false
		i.store.Flush(entries)
		i.write()
	})
}

func (i *instance) flush() {
	i.releaser.Flush()
	i.flushes++
}

func (i *instance) Now() core.Time {
	return core.Time{Wall: i.machine.wall(), Uptime: int64(i.world.now-i.started) + 1}
}

func (i *instance) Rand() uint64    { return i.world.random.Uint64() }
func (i *instance) LiveHeap() int64 { return i.machine.heap }
func (i *instance) Flushes() uint64 { return i.flushes }

// OverBudget counts the questions, since a step takes no simulated time. Under faults it also says yes at random.
func (i *instance) OverBudget() bool {
	i.questions++
	i.machine.work++
	if i.world.faulty && i.world.oneIn(10) {
		i.questions += stepQuestions
	}
	return i.questions > stepQuestions
}

func (i *instance) Paced(_ int64, run func(*core.Step)) { i.Later(run) }

func (i *instance) Later(run func(*core.Step)) {
	i.world.after(i.world.upTo(time.Millisecond), func() { i.step(run) })
}

func (i *instance) ReadBodies(queueID uint64, seqs []uint64, done func(*core.Step, map[uint64][]byte, error)) {
	i.world.after(i.world.upTo(3*time.Millisecond), func() {
		i.machine.work += len(seqs)
		bodies, err := i.store.Read(queueID, seqs)
		i.Later(func(s *core.Step) { done(s, bodies, err) })
	})
}

func (i *instance) NewTimer(run func(*core.Step)) core.Timer { return &timer{instance: i, run: run} }

type timer struct {
	instance *instance
	run      func(*core.Step)
	// version tells the last setting from those that it has replaced.
	version int
}

func (t *timer) Stop() { t.version++ }

func (t *timer) Reset(d time.Duration) {
	t.version++
	set := t.version
	t.instance.world.after(d, func() {
		if t.version == set {
			t.instance.step(t.run)
		}
	})
}

// Record sends the advisory once, or with faults up to twice or not at all.
func (i *instance) Record(key store.Key, failures, limit int) {
	if failures < limit || i.machine.losesAdvisories {
		return
	}
	advisories := 1
	if i.world.faulty {
		advisories = i.world.random.IntN(3)
	}
	for range advisories {
		i.Later(func(s *core.Step) { i.rules.Core.OnLimitReached(s, []store.Key{key}) })
	}
}

func (*instance) Forget(store.Key) {}

func (m *machine) describe() (queues []wire.QueueInfo) {
	listing := m.running.rules.Core.Catalog.NewListing(wire.ListQueues{All: true})
	for finished := false; !finished; {
		m.running.step(func(s *core.Step) {
			finished = listing.Continue(s, func(q wire.QueueInfo) { queues = append(queues, q) })
		})
	}
	return queues
}

func (m *machine) nonEmptyQueues() (found []string) {
	for _, q := range m.running.rules.Core.Catalog.All() {
		if counts := q.Messages.Counts(); counts.Depth > 0 {
			found = append(found, fmt.Sprintf("%s at %s has %+v", q, m.name, counts))
		}
	}
	return found
}
