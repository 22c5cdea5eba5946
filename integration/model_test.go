package integration

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
)

var modelSeeds = flag.Uint64("model.seeds", 6, "how many seeds the model test runs")

const (
	modelSteps = 400
	modelLimit = 3
)

// The model has two queues, and a topic with one durable subscription.
var modelDestinations = []jms.Destination{orders, invoices, news}

// entry is the model's idea of a message.
type entry struct {
	text                 string
	to                   jms.Destination
	priority, colour     int
	volatile, expires    bool
	deliveries, failures int
	holder               *actor
}

// actor is a session with a consumer of each destination.
type actor struct {
	session   *jms.Session
	mode      jms.SessionMode
	consumers map[jms.Destination]*jms.Consumer
	// picky says that its consumers of queues take only colour 0.
	picky   bool
	pending []*entry
}

// model is what the rules say a broker holds. It has no prefetch, no journal and no clock.
type model struct {
	*rig
	random *rand.Rand
	actors []*actor
	// current tends to act several times in a row.
	current    int
	prefetcher *actor
	live       []*entry // in order of arrival
	dead       []string
	sent       int
	trace      []string
}

func TestRandomWorkMatchesASimpleModel(t *testing.T) {
	t.Parallel()
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &model{
				rig:    parallelRig(t, []placement{overTCP, ownProcess}[seed%2], adapter.Config{MaxDeliveryNum: modelLimit, Sync: adapter.SyncPeriodic}),
				random: rand.New(rand.NewPCG(seed, 0)),
			}
			defer func() {
				if t.Failed() {
					t.Log("the last steps:", m.trace[max(len(m.trace)-40, 0):])
				}
			}()
			for _, mode := range []jms.SessionMode{jms.Transacted, jms.Transacted, jms.ClientAcknowledge, jms.AutoAcknowledge} {
				m.actors = append(m.actors, &actor{mode: mode, picky: len(m.actors) == 1})
				m.open(m.actors[len(m.actors)-1])
			}
			for range modelSteps {
				m.step()
			}
			m.compare()
		})
	}
}

func (m *model) open(a *actor) {
	a.session, a.consumers = m.session(a.mode), map[jms.Destination]*jms.Consumer{}
	var selector string
	if a.picky {
		selector = "colour = 0"
	}
	for _, q := range modelDestinations[:2] {
		a.consumers[q] = must(a.session.CreateConsumer(m.ctx, q, jms.WithSelector(selector)))(m)
	}
	a.consumers[news] = m.subscribe(a.session, "model")
}

func (m *model) step() {
	if m.random.IntN(3) == 0 {
		m.current = m.random.IntN(len(m.actors))
	}
	a, to := m.actors[m.current], modelDestinations[m.random.IntN(len(modelDestinations))]
	name, act := "send", func() { m.sendOne(a, to) }
	switch n := m.random.IntN(100); {
	case n < 32:
	case n < 70:
		name, act = "receive", func() { m.receiveOne(a, to) }
	case n < 82:
		name, act = "commit", func() { m.commit(a) }
	case n < 93:
		name, act = "undo", func() { m.undo(a) }
	case n < 95:
		name, act = "reopen", func() { m.passTo(a); ok(m, a.session.Close()); m.returnHeld(a); m.open(a) }
	case n < 98:
		name, act = "compare", m.compare
	default:
		name, act = "restart", m.restartBroker
	}
	m.trace = append(m.trace, fmt.Sprintf("%d:%s:%s", m.current, name, to))
	act()
}

func (m *model) sendOne(a *actor, to jms.Destination) {
	m.sent++
	e := &entry{
		text: fmt.Sprint(m.sent), to: to, priority: 3 + m.random.IntN(3), colour: m.random.IntN(2),
		volatile: m.random.IntN(8) == 0, expires: m.random.IntN(8) == 0,
	}
	p := a.session.CreateProducer().WithPriority(e.priority).WithTimeToLive(time.Hour)
	if e.expires {
		p = p.WithTimeToLive(time.Nanosecond)
	}
	if e.volatile {
		p = p.WithDeliveryMode(jms.NonPersistent)
	}
	m.post(p, to, m.text(e.text, "colour", e.colour))
	a.pending = append(a.pending, e)
	if a.mode != jms.Transacted {
		m.arrive(a)
	}
}

func (m *model) arrive(a *actor) {
	for _, e := range a.pending {
		if e.expires {
			m.moveToDMQ(e, dmq.Expired)
		} else {
			m.live = append(m.live, e)
		}
	}
	a.pending = nil
}

func (m *model) moveToDMQ(e *entry, cause dmq.Cause) {
	m.dead = append(m.dead, fmt.Sprint(e.text, " ", e.to, " ", cause, " ", e.deliveries))
	m.remove(e)
}

func (m *model) remove(e *entry) {
	m.live = slices.DeleteFunc(m.live, func(other *entry) bool { return other == e })
}

func (m *model) inOrder(wanted func(*entry) bool) []*entry {
	entries := slices.DeleteFunc(slices.Clone(m.live), func(e *entry) bool { return !wanted(e) })
	slices.SortStableFunc(entries, func(a, b *entry) int { return cmp.Compare(b.priority, a.priority) })
	return entries
}

func (m *model) receiveOne(a *actor, from jms.Destination) {
	m.passTo(a)
	m.barrier(a) // whatever was on its way has now arrived
	next := m.inOrder(func(e *entry) bool {
		return e.to == from && e.holder == nil && (!a.picky || from == news || e.colour == 0)
	})
	got, err := a.consumers[from].ReceiveNoWait(m.ctx)
	if len(next) == 0 {
		fails(m, err, jms.ErrNoMessage)
		return
	}
	ok(m, err)
	e := next[0]
	equal(m, "the message and its count", fmt.Sprint(textOf(got), " ", got.DeliveryCount()), fmt.Sprint(e.text, " ", e.deliveries+1))
	e.deliveries++
	e.holder = a
	if a.mode == jms.AutoAcknowledge {
		m.remove(e)
	}
}

// passTo lets only one actor have prefetch. With several, the rules do not say
// which message is whose; nor, after a kill, which were out.
func (m *model) passTo(a *actor) {
	if last := m.prefetcher; last != nil && last != a {
		ok(m, errors.Join(last.session.Stop(m.ctx), last.session.Start(m.ctx)))
		m.barrier(last)
	}
	m.prefetcher = a
}

// barrier waits until the broker has heard all that the actor has said.
func (m *model) barrier(a *actor) { must(a.session.CreateBrowser(m.ctx, orders))(m) }

func (m *model) settle(a *actor) error {
	if a.mode == jms.Transacted {
		return a.session.Commit(m.ctx)
	}
	return a.session.Acknowledge(m.ctx)
}

func (m *model) commit(a *actor) {
	ok(m, m.settle(a))
	m.live = slices.DeleteFunc(m.live, func(e *entry) bool { return e.holder == a })
	m.arrive(a)
}

func (m *model) undo(a *actor) {
	m.passTo(a)
	if a.mode == jms.Transacted {
		ok(m, a.session.Rollback(m.ctx))
	} else {
		ok(m, a.session.Recover(m.ctx))
	}
	m.returnHeld(a)
}

func (m *model) returnHeld(a *actor) {
	a.pending = nil
	for _, e := range m.inOrder(func(e *entry) bool { return e.holder == a }) {
		e.holder, e.failures = nil, e.failures+1
		if e.failures == modelLimit {
			m.moveToDMQ(e, dmq.MaxDeliveries)
		}
	}
}

// restartBroker kills a broker that has a process of its own, and stops another.
func (m *model) restartBroker() {
	m.passTo(nil)
	m.compare() // a non-persistent message is safe only once it is dead
	killed := m.placement == ownProcess
	if killed {
		m.crash()
	} else {
		m.restart()
	}
	for _, a := range m.actors {
		m.barrier(a)
		if slices.ContainsFunc(m.live, func(e *entry) bool { return e.holder == a }) {
			fails(m, m.settle(a), jms.ErrRolledBack)
			a.pending = nil
		}
	}
	m.live = slices.DeleteFunc(m.live, func(e *entry) bool { return e.volatile })
	for _, e := range m.inOrder(func(e *entry) bool { return e.holder != nil }) {
		// Only the first hand-over that is lost goes uncharged.
		e.holder = nil
		if killed && e.deliveries > e.failures+1 {
			e.failures++
		}
		if e.failures == modelLimit {
			m.moveToDMQ(e, dmq.MaxDeliveries)
		}
	}
}

func (m *model) compare() {
	var dead []string
	for _, e := range m.awaitDead(len(m.dead)) {
		dead = append(dead, fmt.Sprint(textOf(e.Message), " ", e.Origin, " ", e.Cause, " ", e.Deliveries))
	}
	equal(m, "the DMQ", sorted(dead), sorted(m.dead))
	for _, q := range []jms.Queue{orders, invoices} {
		var want []string
		for _, e := range m.inOrder(func(e *entry) bool { return e.to == q }) {
			want = append(want, e.text)
		}
		equal(m, string(q), m.browse(q), want)
	}
}
