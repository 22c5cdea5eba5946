package simulation

import (
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func updateOfWork(u wire.QueueUpdate) *wire.UpdateQueue {
	return &wire.UpdateQueue{Name: work, Update: u}
}

func (r *rig) expectSettings(name string, want wire.QueueSettings) {
	r.Helper()
	if got := r.machine.running.rules.Core.Catalog.Named(name).Def.Settings; got != want {
		r.Fatalf("queue %q has the settings %+v, want %+v", name, got, want)
	}
}

func TestAnUpdateChangesWhatItNamesOnceAndOutlastsARestart(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: ">", DeleteWhenIdle: time.Minute})
	s := r.connect().consume(work, 0)
	s.must(updateOfWork(wire.QueueUpdate{MaxMessages: new(5), TTL: new(time.Hour)}))
	r.connect().must(updateOfWork(wire.QueueUpdate{MaxMessages: new(7)}))
	s.lastID--
	s.must(updateOfWork(wire.QueueUpdate{MaxMessages: new(5), TTL: new(time.Hour)})) // a retry
	r.restart()
	r.world.run(time.Hour)
	r.expectDepths(map[string]int{work: 0})
	r.expectSettings(work, wire.QueueSettings{MaxMessages: 7, TTL: time.Hour})
}

func TestAnUpdateThatIsRefusedChangesNothing(t *testing.T) {
	r := newRig(t, limitedTo(done, 3))
	s := r.connect()
	transfer := wire.QueueSettings{Transfer: wire.TransferSettings{Peer: "b", Queue: arrived}}
	s.must(&wire.CreateQueue{Name: work}, &wire.CreateQueue{Name: toB, Settings: transfer}, sends(r.message("waiting", to(toB))))
	for _, c := range []struct {
		name   string
		update wire.QueueUpdate
		want   error
	}{
		{"absent", wire.QueueUpdate{}, fault.InvalidDestination},
		{done, wire.QueueUpdate{}, fault.IllegalState},
		{work, wire.QueueUpdate{MaxBytes: new(int64(-1))}, fault.InvalidArgument},
		{work, wire.QueueUpdate{MaxDeliveryNum: new(513)}, fault.InvalidArgument},
		{work, wire.QueueUpdate{ResendCount: new(1)}, fault.InvalidArgument},
		{dmq, wire.QueueUpdate{TTL: new(time.Hour)}, fault.InvalidArgument},
		{toB, wire.QueueUpdate{Serial: new(true)}, fault.InvalidArgument},
		{toB, wire.QueueUpdate{Lifetime: new(time.Hour)}, fault.InUse},
	} {
		c.update.MaxMessages = new(9)
		s.expectError(&wire.UpdateQueue{Name: c.name, Update: c.update}, c.want)
	}
	r.expectSettings(work, wire.QueueSettings{})
	r.expectSettings(toB, transfer)

	s.must(&wire.DeleteQueue{Name: done})
	s.expectError(new(limitedTo(done, 4)), fault.InUse)
}

func TestAnUpdateTakesTheQueuesAdmin(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "owner", AdminOf: []string{work}}, access.Rights{User: "other", Send: []string{">"}, Receive: []string{">"}})
	update := updateOfWork(wire.QueueUpdate{MaxMessages: new(1)})
	r.connectAs("owner").must(&wire.CreateQueue{Name: work}, update)
	r.connectAs("other").expectError(update, fault.Security)
}

func TestU13_ALowerLimitEvictsNothingAndAHigherOneWakesProducers(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: work, WhenFull: routing.Wait})
	operator, s := r.connect(), r.connect()
	s.sendNamed("1", "2", "3")
	operator.must(updateOfWork(wire.QueueUpdate{MaxMessages: new(2)}))
	r.expectDepths(map[string]int{work: 3})

	pair, single := s.start(sends(r.message("4"), r.message("5"))), s.start(sends(r.message("6")))
	operator.must(updateOfWork(wire.QueueUpdate{MaxMessages: new(1)}))
	s.expectOutcome(pair, fault.LimitExceeded)
	s.expectOutcome(single, errUnanswered)
	operator.must(updateOfWork(wire.QueueUpdate{MaxMessages: new(4)}))
	s.expectOutcome(single, nil)
}

func TestS6_AMessageStopsWaitingForRoomThatCanNoLongerCome(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.must(new(limitedTo(done, 3)), sends(r.message("order"), r.message("1", to(done)), r.message("2", to(done))))
	room := &wire.Room{In: wire.QueueLimits, Queue: r.machine.running.rules.Core.Catalog.Named(done).ID, Messages: 2}
	s.consume(work, 10).must(&wire.Fail{Deliveries: numbers(1), Uncharged: true, Awaits: room})
	s.expect("order 1")
	s.must(&wire.UpdateQueue{Name: done, Update: wire.QueueUpdate{MaxMessages: new(1)}})
	s.expect("order 1", "order 2")
}

func TestU7_AnUpdateMovesWaitingMessagesThatArePastTheNewLimit(t *testing.T) {
	r := newRig(t)
	dead, s := r.connect().consume(dmq, 10), r.connect()
	s.sendNamed("ready", "retrying", "fresh")
	s.consume(work, 2).must(&wire.Fail{Deliveries: numbers(1)}, &wire.Fail{Deliveries: numbers(2), Delay: time.Hour}, &wire.Bye{})
	r.connect().must(updateOfWork(wire.QueueUpdate{MaxDeliveryNum: new(1)}))
	r.world.run(time.Second)
	dead.expect("ready max_deliveries", "retrying max_deliveries")
	r.connect().consume(work, 10).expect("fresh 1")
}

func TestB1_ALoweredDeliveryLimitIsAppliedInManySteps(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.fill()
	s.consume(work, 0)
	for failed := uint64(0); failed < many; {
		s.must(creditUpTo(failed + 512))
		var batch []uint64
		for ; failed < uint64(len(eventsOf[*wire.Delivery](s))); failed++ {
			batch = append(batch, failed+1)
		}
		s.must(&wire.Fail{Deliveries: numbers(batch...), Delay: time.Hour})
	}
	s.must(&wire.DeleteQueue{Name: dmq}) // so that each message leaves a line in the log
	s.must(updateOfWork(wire.QueueUpdate{MaxDeliveryNum: new(1)}))
	r.world.run(time.Minute)
	r.expectDepths(map[string]int{work: many})

	s.must(&wire.CreateQueue{Name: dmq}, updateOfWork(wire.QueueUpdate{MaxDeliveryNum: new(0)}), updateOfWork(wire.QueueUpdate{MaxDeliveryNum: new(1)}))
	r.world.run(time.Minute)
	r.expectCount(core.Died, message.MaxDeliveries, many)
}

func TestAQueueThatBecomesSerialTakesItsPrefetchBack(t *testing.T) {
	r := newRig(t)
	operator, s := r.connect(), r.connect()
	s.sendNamed("1", "2", "3")
	s.consume(work, 10)
	operator.must(updateOfWork(wire.QueueUpdate{Serial: new(true)}))
	if len(eventsOf[*wire.Recall](s)) != 1 {
		t.Fatal("the prefetch was not recalled")
	}
	s.must(&wire.Release{Consumer: 1}, creditUpTo(10))
	s.expect("1 1", "2 1", "3 1", "1 1")
	operator.must(updateOfWork(wire.QueueUpdate{Serial: new(false)}))
	s.expect("1 1", "2 1", "3 1", "1 1", "2 1", "3 1")
}

func TestAnUpdateShortensATransfersResendInterval(t *testing.T) {
	r := newRig(t)
	peer := &rig{t, r.world, newMachine(r.world, "b")}
	peer.machine.options.Core.Routing.Rules = []routing.Rule{{Match: arrived, MaxMessages: 1}}
	peer.machine.start()
	connectMachines(r.machine, peer.machine)
	slow := wire.TransferSettings{Peer: "b", Queue: arrived, ResendInterval: time.Hour, LongResendInterval: time.Hour}
	s := r.connect()
	s.must(&wire.CreateQueue{Name: work, Settings: wire.QueueSettings{Transfer: slow}})
	s.sendNamed("1", "2")
	stepsIn := func(span time.Duration) uint64 {
		before := peer.machine.running.flushes
		r.world.run(span)
		return peer.machine.running.flushes - before
	}
	r.world.run(time.Minute)
	quiet := stepsIn(10 * time.Second)
	s.must(updateOfWork(wire.QueueUpdate{ResendInterval: new(100 * time.Millisecond), LongResendInterval: new(100 * time.Millisecond)}))
	if busy := stepsIn(10 * time.Second); busy < quiet+50 {
		t.Fatalf("the peer ran %d steps in 10 s, and %d before the update", busy, quiet)
	}
}
