//go:build unix

package integration

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/ledger"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// torture keeps every kind of work going, in real processes, while faults are
// applied. The seed fixes the faults and the messages, though not their timing.
type torture struct {
	*rig
	// front is where the producers send: the same broker, or one that transfers to it.
	front *rig
	// members are the other brokers of a network, where nothing keeps its order.
	members []*rig
	random  *rand.Rand
	ledger  *ledger.Ledger
	bug     bug

	clients   []*tortured
	spawned   int
	readers   sync.WaitGroup
	stopSinks []func()
	// faults counts what has been done, by name.
	faults map[string]int
}

type tortured struct {
	job job
	at  *rig
	*process
}

func newTorture(t *testing.T, seed uint64, config adapter.Config, planted bug) *torture {
	r := newRig(t, ownProcess, tortureConfig(config))
	return beginTorture(t, seed, r, r, planted)
}

func tortureConfig(config adapter.Config) adapter.Config {
	config.MaxDeliveryNum = tortureLimit
	// The limits keep the producers from running away.
	for _, q := range []jms.Queue{handled, batched} {
		config.Queues = append(config.Queues, adapter.QueueConfig{Name: string(q), MaxMessages: 500})
	}
	for _, q := range []jms.Queue{out, backlog} {
		config.Queues = append(config.Queues, adapter.QueueConfig{Name: string(q), MaxDeliveryNum: adapter.Unlimited})
	}
	return config
}

func beginTorture(t *testing.T, seed uint64, front, back *rig, planted bug) *torture {
	x := prepareTorture(t, seed, front, back, planted)
	x.begin()
	return x
}

func prepareTorture(t *testing.T, seed uint64, front, back *rig, planted bug) *torture {
	t.Logf("seed %d", seed)
	x := &torture{
		rig: back, front: front, random: rand.New(rand.NewPCG(seed, 0)),
		ledger: ledger.New(), bug: planted, faults: map[string]int{},
	}
	for _, r := range append([]*rig{front, back}, back.nodes...) {
		r.ctx = t.Context() // the test's own timeout applies
	}
	for _, name := range tortureSubscriptions {
		ok(t, x.subscribe(x.operator(), name).Close())
	}
	return x
}

func (x *torture) begin() {
	x.Cleanup(x.readers.Wait)
	for _, j := range []job{producing, producing, producing, handling, handling, batching, subscribing} {
		x.clients = append(x.clients, x.hire(j, x.placeFor(j)))
	}
	for _, r := range append([]*rig{x.rig}, x.members...) {
		x.clients = append(x.clients, x.hire(reviving, r))
	}
	x.sink(out, 0)
	x.sink(backlog, 6*time.Second)
	for _, r := range x.brokers() {
		x.sinkTheDead(r)
	}
}

func (x *torture) brokers() []*rig {
	return append(slices.Compact([]*rig{x.front, x.rig}), x.members...)
}

// placeFor chooses among a network's brokers, except for the subscriptions, which are the first one's.
func (x *torture) placeFor(j job) *rig {
	switch {
	case len(x.members) > 0 && j != subscribing:
		return x.brokers()[x.random.IntN(len(x.brokers()))]
	case j == producing:
		return x.front
	}
	return x.rig
}

func (x *torture) hire(j job, at *rig) *tortured {
	x.spawned++
	c := &tortureRole{URL: at.clientURL(), Job: j, QueuesOnly: x.front != x.rig, Lane: fmt.Sprint("p", x.spawned), Seed: x.random.Uint64(), Bug: x.bug}
	p := spawn(x, role{Torture: c}, &x.log)
	x.readers.Go(func() {
		for line := range p.lines {
			x.hear(line)
		}
	})
	return &tortured{j, at, p}
}

func (x *torture) hear(line string) {
	words := strings.Fields(line)
	if len(words) < 3 || words[0] == "failed" {
		x.ledger.Complain("a client said: %s", line)
		return
	}
	n, _ := strconv.Atoi(words[2])
	first := ledger.Ticket{Lane: words[1], N: n}
	switch words[0] {
	case "ok":
		x.ledger.Conclude(first, ledger.Confirmed)
	case "perishable":
		x.ledger.MayPerish(first)
	case "no":
		x.ledger.Conclude(first, ledger.Refused)
	default:
		var legs []ledger.Leg
		for i, to := range words[3:] {
			routes := []string{to}
			if to == string(news) {
				routes = tortureSubscriptions
			}
			for _, route := range routes {
				legs = append(legs, ledger.Leg{Ticket: ledger.Ticket{Lane: first.Lane, N: n + i}, Route: route})
			}
		}
		x.ledger.Announce(legs...)
	}
}

// arrivalOf reads a message at the end of its route.
func (x *torture) arrivalOf(m *jms.Message, route string) ledger.Arrival {
	a := ledger.Arrival{Leg: ledger.Leg{Route: route}}
	a.Lane, _ = m.Property("lane").(string)
	a.N, _ = m.Property("n").(int)
	a.Revived, _ = m.Property("revived").(bool)
	a.Unordered = m.Property("unordered") == true || len(x.members) > 0
	if passed, ok := m.Property("route").(string); ok {
		a.Route = passed
	}
	if body, _ := m.Bytes(); m.Property("sum") != int64(crc32.ChecksumIEEE(body)) {
		x.ledger.Complain("damaged: %v", a.Leg)
	}
	if m.Property("failures") == 1000 && route == string(out) && a.Route != string(batched) && !a.Revived {
		x.ledger.Complain("a failed handler's send was committed: %v", a.Leg)
	}
	return a
}

// sink empties a queue into the ledger, and rests for a while each time. It is
// never killed and sets no deadline, so it always learns its commits' outcome.
func (x *torture) sink(q jms.Queue, rest time.Duration) {
	session, consumer := x.consumer(jms.Transacted, q)
	x.stopSinks = append(x.stopSinks, x.run(func(running context.Context) error {
		for running.Err() == nil {
			var batch []ledger.Arrival
			for len(batch) < 200 {
				m, err := consumer.ReceiveTimeout(running, 10*time.Millisecond)
				if err != nil {
					break
				}
				batch = append(batch, x.arrivalOf(m, string(q)))
			}
			err := session.Commit(x.ctx)
			if errors.Is(err, jms.ErrOutcomeUnknown) && x.ctx.Err() == nil {
				// A broker that loses data can lose the connection too. The batch counts
				// as arrived, so that this is never what a "lost" comes from.
				x.ledger.Complain("forgotten: %v", err)
				err = nil
			}
			if err == nil {
				for _, a := range batch {
					x.ledger.Arrive(a)
				}
			} else if !errors.Is(err, jms.ErrRolledBack) && x.ctx.Err() == nil {
				return err
			}
			if len(batch) < 200 {
				sleep(running, rest)
			}
		}
		return nil
	}))
}

// sinkTheDead deletes the entries that the operator leaves.
func (x *torture) sinkTheDead(r *rig) {
	dead := dmq.New(r.session(jms.AutoAcknowledge))
	x.stopSinks = append(x.stopSinks, x.run(func(running context.Context) error {
		for ; running.Err() == nil; sleep(running, 50*time.Millisecond) {
			for e, err := range dead.List(running, dmq.Filter{Selector: "NOT revive"}) {
				if err != nil || dead.Delete(x.ctx, e.ID) != nil {
					break // what is left shows as stranded, and a wrong deletion as lost
				}
				if err := checkDeath(e); err != nil {
					x.ledger.Complain("%v", err)
				}
				a := x.arrivalOf(e.Message, fmt.Sprint(e.Origin))
				routes := []string{cmp.Or(e.Subscription, a.Route)}
				if e.Subscription == x.machines()[0].config.Name && e.Subscription != "" {
					routes = tortureSubscriptions // it died on its way to their broker
				}
				for _, a.Route = range routes {
					a.Dead = true
					x.ledger.Arrive(a)
				}
			}
		}
		return nil
	}))
}

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
}

// finish ends the producing, waits until every queue is empty, and returns what is wrong.
func (x *torture) finish() []string {
	for _, c := range x.clients {
		if c.job == producing {
			c.kill()
		}
	}
	var left []wire.QueueInfo
	// In a network a message can slip past one count, and so all must stay empty for a while.
	calm := time.Duration(len(x.members)) * time.Second
	for remaining, changed := -1, time.Now(); remaining != 0 || time.Since(changed) < calm; time.Sleep(50 * time.Millisecond) {
		left = nil
		for _, r := range x.brokers() { // in the direction of travel, so that no message is missed
			left = append(left, must(jmsHook.Session(r.operator()).Queues(x.ctx, wire.ListQueues{All: true}))(x)...)
			for _, other := range r.status().Brokers {
				left = append(left, wire.QueueInfo{Name: "for " + other.Name, Depth: other.Backlog})
			}
		}
		left = slices.DeleteFunc(left, func(q wire.QueueInfo) bool { return q.Depth == 0 })
		total := 0
		for _, q := range left {
			total += q.Depth
		}
		if total != remaining {
			remaining, changed = total, time.Now()
		} else if time.Since(changed) > waitLimit {
			x.ledger.Complain("stranded: %+v", left)
			break
		}
	}
	for _, stop := range x.stopSinks {
		stop()
	}
	for _, c := range x.clients {
		c.kill()
	}
	x.readers.Wait()
	l, log := x.ledger, ""
	for _, r := range x.brokers() {
		for _, node := range slices.Compact(append([]*rig{r}, r.machines()...)) {
			log += node.log.String()
		}
	}
	if x.faults[diskFilled] > 0 {
		l.AllowDeletions(strings.Count(log, "a message was deleted"))
	} else if strings.Contains(log, "the store failed") {
		l.Complain("the store failed, with a disk that works")
	}
	for _, alarm := range []string{"damaged", "lost data", "panic:", "fatal error:"} {
		if strings.Contains(log, alarm) {
			l.Complain("the log says %q", alarm)
		}
	}
	x.Logf("faults: %v", x.faults)
	totals := l.Totals()
	x.Logf("%d of %d sends and commits were confirmed; %d messages arrived, %d of them dead and %d re-registered",
		totals.Confirmed, totals.Attempts, totals.Arrived, totals.Dead, totals.Revived)
	return l.Audit()
}

// pass is finish for a run that must be clean, and must have done every kind of work.
func (x *torture) pass() {
	x.Helper()
	// A restart would free whatever these leave stuck in the broker's memory.
	rounds := 0
	x.inflict(linkFaults, func() bool { rounds++; return rounds > 8+x.faults[brokerKills]/10 })
	if problems := x.finish(); len(problems) > 0 {
		x.Fatalf("%d problems:\n%s", len(problems), strings.Join(problems[:min(len(problems), 30)], "\n"))
	}
	if totals := x.ledger.Totals(); totals.Dead == 0 || totals.Revived == 0 {
		x.Fatal("no message died, or none was re-registered")
	}
}
