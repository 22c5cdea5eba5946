package simulation

import (
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter/internal/bridge"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// scenario is three brokers at work, whose settings and faults the seed chooses.
type scenario struct {
	world    *world
	machines []*machine
	cables   []*cable
	// operators has one for each machine.
	operators   []*client
	mortals     []mortal
	sinks       []*client
	movingSinks []*consumer

	lifetime         time.Duration
	pause, sinkPause time.Duration
	producing        bool
	// handled holds the IDs of the messages that a handler has seen.
	handled map[string]bool
	// checks run once every queue is empty.
	checks  []func()
	crashes int
	// furthestAhead is the most that any clock has been ahead.
	furthestAhead time.Duration
}

// mortal is a client that may be killed, and how to start another.
type mortal struct {
	client  *client
	replace func()
}

const crashesPerSeed = 40

func newScenario(w *world) *scenario {
	sc := &scenario{
		world:     w,
		handled:   map[string]bool{},
		lifetime:  pick(w, 0, 0, 150*time.Millisecond),
		pause:     pick[time.Duration](w, 30, 200) * time.Millisecond,
		sinkPause: pick[time.Duration](w, 1, 20) * time.Millisecond,
	}
	limited := func(name string, limits ...int) wire.CreateQueue {
		return wire.CreateQueue{Name: name, Settings: wire.QueueSettings{MaxMessages: pick(w, limits...)}}
	}
	inOrder := !w.oneIn(3)
	transferQueue := limited(toB, 40)
	transferQueue.Settings.Transfer = wire.TransferSettings{
		Peer: "b", Queue: arrived, InOrder: inOrder, Lifetime: sc.lifetime, ResendInterval: 50 * time.Millisecond, LongResendInterval: time.Second,
	}
	a := newMachine(w, "a", limited(work, 30), limited(done, 0, 2), limited(jobs, 30), limited(dmq, 0, 0, 5), transferQueue,
		limited(solo, 30), limited(timed, 0, 2), limited(wildY, 0, 10))
	b := newMachine(w, "b", limited(arrived, 0, 3), limited(jobs, 3, 30), limited(dmq, 0, 0, 2), limited(paced, 5), limited(booked, 30), limited(billed, 0, 1, 3))
	c := newMachine(w, "c", limited(jobs, 30), limited(virtualQueue, 0, 5), limited(operated, 0), limited(setAside, 0, 2))
	sc.machines = []*machine{a, b, c}
	for _, m := range sc.machines {
		m.options.Network = bridge.Options{Member: true, Active: true, MaxHops: 4, Filter: network.Filter{Include: networked}}
		m.options.Core.Routing.Rules = []routing.Rule{{Match: ">", WhenFull: pick(w, routing.Fail, routing.Wait)}, {Match: news, MaxMessages: pick(w, 0, 6)}, fanRule}
		m.start()
		sc.operators = append(sc.operators, newClient(m))
	}
	sc.cables = []*cable{connectMachines(a, b), connectMachines(b, c)}
	if w.oneIn(2) {
		sc.cables = append(sc.cables, connectMachines(c, a))
	}

	subscription := func(name string) wire.OpenConsumer {
		return wire.OpenConsumer{
			Destination:  message.Destination{Topic: true, Name: news},
			Selector:     numberProperty + " > 0",
			Subscription: wire.Subscription{Name: name, Durable: true, Shared: true},
		}
	}
	sc.addSink(a, wire.OpenConsumer{Destination: queueNamed(done)}, endOf(work, true))
	sc.addSink(b, wire.OpenConsumer{Destination: queueNamed(arrived)}, endOf(toB, inOrder))
	sc.addSink(a, subscription(localNews), endOf(localNews, true))
	sc.addSink(c, subscription(remoteNews), endOf(remoteNews, false))
	sc.addSink(b, wire.OpenConsumer{Destination: queueNamed(paced)}, endOf(paced, true))
	sc.addMovingSink(wire.OpenConsumer{Destination: queueNamed(jobs), Selector: pick(w, "", routeProperty+" = '"+jobs+"'")})
	sc.addMovingSink(wire.OpenConsumer{Destination: queueNamed(jobs), Selector: numberProperty + " > 20"})
	sc.addDestinationSinks()
	sc.addHandlerSinks()
	sc.addBeans(b)
	sc.addHandler(a)
	sc.addHandler(a)
	return sc
}

// play returns everything that is wrong.
func (sc *scenario) play() (problems []string) {
	w := sc.world
	defer func() {
		if failure := recover(); failure != nil {
			problems = []string{fmt.Sprintf("panic: %v\n%s", failure, debug.Stack())}
		}
	}()
	w.run(500 * time.Millisecond) // the subscriptions and the virtual topic's queue become known
	sc.producing = true
	sc.addProducer(sc.machines[0], work, toB)
	sc.addProducer(sc.machines[0], work, toB, news, jobs)
	sc.addProducer(sc.machines[1], jobs, jobs, fan, batched, booked)
	sc.addKeyedProducer(sc.machines[0])
	sc.addCanceller(sc.machines[1])
	sc.addProducer(sc.machines[0], fan, solo, timed)
	sc.addPacedProducer(sc.machines[1])
	sc.addSettingsChanges()

	sc.addOperator(sc.machines[2])
	w.faulty = true
	calm := pick[time.Duration](w, 15, 40, 120) * time.Millisecond
	for sc.crashes < crashesPerSeed {
		w.run(w.upTo(calm))
		sc.injectFault()
		sc.checkLimits()
	}
	sc.heal()
	sc.drain()
	for _, check := range sc.checks {
		check()
	}
	w.ledger.AllowDeletions(w.deletions)
	return w.ledger.Audit()
}

func (sc *scenario) injectFault() {
	w := sc.world
	at := w.random.IntN(len(sc.machines))
	m, operator := sc.machines[at], sc.operators[at]
	switch w.random.IntN(16) {
	case 0, 1, 2, 3:
		if m.running != nil {
			sc.crashes++
			m.crash()
			w.after(w.upTo(pick[time.Duration](w, 5, 60)*time.Millisecond), m.start)
		}
	case 4, 5:
		pick(w, sc.cables...).cut()
	case 6:
		pick(w, sc.sinks...).cut()
	case 7:
		pick(w, sc.mortals...).client.cut()
	case 8:
		i := w.random.IntN(len(sc.mortals))
		victim := sc.mortals[i]
		sc.mortals = slices.Delete(sc.mortals, i, i+1)
		victim.client.kill()
		victim.replace()
	case 9:
		m.clockError = pick(w, 0, 0, 0, time.Second, -time.Second, time.Hour, -time.Hour)
		sc.furthestAhead = max(sc.furthestAhead, m.clockError)
	case 10:
		m.disk.SetFull(true)
		w.after(w.upTo(100*time.Millisecond), func() { m.disk.SetFull(false) })
	case 11:
		moving := sc.movingSinks[0]
		sc.movingSinks = sc.movingSinks[1:]
		moving.close()
		sc.addMovingSink(moving.spec)
	case 12:
		sc.stopBriefly()
	default:
		sc.reregisterOne(operator)
	}
}

func (sc *scenario) stopBriefly() {
	w := sc.world
	send := w.oneIn(2)
	at := w.random.IntN(2)
	command := func(stopped bool) wire.Command {
		return &wire.StopTransfer{Name: sc.machines[1-at].name, Send: send, Receive: !send, Stopped: stopped}
	}
	if name := pick(w, [][]string{{work, done, toB, jobs}, {arrived, jobs}}[at]...); !w.oneIn(3) {
		command = func(stopped bool) wire.Command {
			return &wire.StopQueue{Name: name, Send: send, Receive: !send, Stopped: stopped}
		}
	}
	operator := sc.operators[at]
	operator.ask(command(true), func([]byte, error) {
		w.after(w.upTo(100*time.Millisecond), func() { operator.ask(command(false), func([]byte, error) {}) })
	})
}

func (sc *scenario) checkLimits() {
	for _, m := range sc.machines {
		if m.running == nil {
			continue
		}
		for _, q := range m.running.rules.Core.Catalog.All() {
			if limit, depth := q.Policy.MaxMessages, q.Messages.Counts().Depth; limit > 0 && depth > limit && !limitMayBeLowered(q) {
				sc.world.ledger.Complain("overfull: %s at %s has %d of %d messages", q, m.name, depth, limit)
			}
		}
	}
}

// heal restarts no broker, since that would free whatever is stuck in its memory.
func (sc *scenario) heal() {
	w := sc.world
	w.run(300 * time.Millisecond)
	w.faulty, sc.producing = false, false
	for _, m := range sc.machines {
		m.clockError = sc.furthestAhead // what was delayed by a clock that was ahead is due
		sc.addSink(m, wire.OpenConsumer{Destination: queueNamed(dmq)}, sc.deadArrival)
	}
}

// drain waits until every queue is empty.
func (sc *scenario) drain() {
	const timeout = 2 * time.Minute
	w := sc.world
	var left []string
	for deadline := w.now + timeout; w.now < deadline; {
		w.run(time.Second)
		left = nil
		for _, m := range sc.machines {
			left = append(left, m.nonEmptyQueues()...)
		}
		for _, m := range sc.mortals {
			if len(m.client.calls) > 0 {
				left = append(left, fmt.Sprintf("%s awaits an answer from %s", m.client.name, m.client.machine.name))
			}
		}
		if len(left) == 0 && !slices.ContainsFunc(sc.sinks, func(c *client) bool { return len(c.calls) > 0 }) {
			return
		}
	}
	w.ledger.Complain("stranded: %s", strings.Join(left, "; "))
}
