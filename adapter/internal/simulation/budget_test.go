package simulation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Every step of the simulation is checked against its budget. These tests give it work that would exceed that.

// many is more messages than a step may touch.
const many = 2 * maxStepWork

func (s *session) fill(changes ...func(*message.Envelope)) {
	const perCommit = maxStepWork / 4
	for sent := 0; sent < many; sent += perCommit {
		s.must(sends(slices.Repeat([][]byte{s.rig.message("one of many", changes...)}, perCommit)...))
	}
}

func TestB1_APurgeTakesManyStepsAndDeliversNothingMeanwhile(t *testing.T) {
	r := newRig(t)
	operator, s := r.connect(), r.connect().consume(work, 0)
	operator.fill()
	purge := core.NewRequest(wire.Request{Command: &wire.PurgeQueue{Name: work}})
	r.machine.running.step(func(step *core.Step) { operator.conn.Handle(step, purge) })
	s.must(creditUpTo(10), sends(r.message("later")))
	r.world.run(time.Second)
	s.expect("later 1")
	r.expectDepths(map[string]int{work: 1})
}

func TestB1_AWaveOfExpiriesTakesManySteps(t *testing.T) {
	for _, deletes := range []routing.Switch{routing.Off, routing.On} {
		r := newRigWithRules(t, routing.Rule{Match: work, DeleteExpired: deletes})
		r.connect().fill(living(time.Hour))
		r.machine.clockError = 2 * time.Hour
		s := r.connect().consume(work, 10)
		r.world.run(time.Minute)
		s.expect()
		r.expectCount(map[routing.Switch]core.Event{routing.Off: core.Died, routing.On: core.ExpiredByPolicy}[deletes],
			map[routing.Switch]message.Cause{routing.Off: message.Expired}[deletes], many)
	}
}

func TestB1_ManyConsumersAndSubscriptionsAreServedInManySteps(t *testing.T) {
	const each = maxStepWork / 8
	r := newRig(t)
	var sessions []*session
	for i := range 16 {
		sessions = append(sessions, r.connect().subscribe(fmt.Sprint(i), true, each), r.connect().consume(work, each))
	}
	operator := r.connect()
	operator.must(&wire.StopQueue{Name: work, Receive: true, Stopped: true})
	operator.fill()
	operator.must(&wire.StopQueue{Name: work, Receive: true}, sends(slices.Repeat([][]byte{r.message("news", to(news))}, each)...))
	r.world.run(time.Second)
	for i, s := range sessions {
		if got := len(eventsOf[*wire.Delivery](s)); got != each {
			t.Errorf("consumer %d got %d messages, want %d", i, got, each)
		}
	}
}

func TestB1_ADeletedQueueGivesItsMemoryBack(t *testing.T) {
	r := newRigWith(t, func(o *core.Options) { o.MaxMemory = many * 300 })
	s := r.connect()
	for range 2 {
		s.fill(transientOf(0))
		s.must(&wire.DeleteQueue{Name: work})
		r.world.run(time.Second)
	}
	r.expectCount(core.Spilled, "", 0)
}

func correlatedTo(id string) func(*message.Envelope) {
	return func(e *message.Envelope) { e.CorrelationID = id }
}

func (s *session) await(consumer uint64, correlationID string) {
	s.must(&wire.OpenConsumer{Consumer: consumer, Destination: queueNamed(work), Selector: "JMSCorrelationID = '" + correlationID + "'"},
		&wire.Flow{Consumer: consumer, UpTo: 1, UpToBytes: 1 << 20, Waiting: true})
}

func TestB2_ACallCostsNothingForTheBacklogOrTheOtherCallers(t *testing.T) {
	r := newRig(t)
	r.connect().fill(correlatedTo("abandoned"))
	r.restart()
	others, caller := r.connect(), r.connect()
	for i := range uint64(300) {
		others.await(i+1, fmt.Sprint("other ", i))
	}
	r.world.run(time.Minute)

	before := r.machine.work
	caller.await(1, "call")
	caller.must(sends(r.message("reply", correlatedTo("call"))), &wire.Commit{Acks: numbers(1)})
	caller.expect("reply 1")
	if work := r.machine.work - before; work > 10 {
		t.Errorf("the call read or examined %d messages", work)
	}
}

func TestB2_ASelectorsScanDoesNotStarveTheOtherConsumers(t *testing.T) {
	r := newRig(t)
	r.connect().fill()
	r.restart()
	scanner, s := r.connect(), r.connect()
	scanner.must(&wire.OpenConsumer{Consumer: 1, Destination: queueNamed(work), Selector: "absent > 0"}, creditUpTo(1))
	probe := scanner.start(&wire.Probe{Consumer: 1})
	s.consume(work, 1).expect("one of many 1")
	scanner.expectOutcome(probe, errUnanswered)
	r.world.run(time.Minute)
	scanner.expectOutcome(probe, nil)
}

func TestOneConnectionsBrowsesAreBounded(t *testing.T) {
	r := newRig(t)
	r.connect().must(sends(r.message("on the disk")))
	r.restart()
	s := r.connect()
	const browses = 300
	r.machine.running.step(func(step *core.Step) {
		for id := range uint64(browses) {
			s.conn.Handle(step, core.NewRequest(wire.Request{ID: 100 + id, Command: &wire.Browse{Queue: work}}))
		}
	})
	r.world.run(time.Second)
	s.expectOutcome(100+browses/2, nil)
	s.expectOutcome(100+browses-1, fault.LimitExceeded)
}
