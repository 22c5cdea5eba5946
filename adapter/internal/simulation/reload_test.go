package simulation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// reload begins one, as a node does. The settings also hold for the machine's next instance.
func (m *machine) reload(o core.Options, accounts []access.Account) (err error) {
	if o.Users == (*access.Users)(nil) {
		o.Users = usersWith()
	}
	users := o.Users.(*access.Users).Prepare(accounts)
	if i := m.running; i != nil {
		i.step(func(s *core.Step) {
			m.reloading = i
			err = i.rules.Core.Reload(s, core.NewReconfiguration(o, users), func() { m.reloading = nil })
		})
	}
	if err != nil {
		m.reloading = nil
		return err
	}
	m.options.Core = o
	return nil
}

func (r *rig) tryReload(change func(*core.Options), accounts ...access.Account) error {
	o := r.machine.options.Core
	change(&o)
	defer r.world.run(instant)
	return r.machine.reload(o, accounts)
}

func (r *rig) reload(change func(*core.Options), accounts ...access.Account) {
	r.Helper()
	if err := r.tryReload(change, accounts...); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) reloadRules(rules ...routing.Rule) {
	r.Helper()
	r.reload(func(o *core.Options) { o.Routing.Rules = rules })
}

// reloadRights keeps the passwords that usersWith gave.
func (r *rig) reloadRights(rights ...access.Rights) {
	r.Helper()
	var accounts []access.Account
	for _, each := range rights {
		accounts = append(accounts, access.Account{Rights: each, Password: "secret"})
	}
	r.reload(func(*core.Options) {}, accounts...)
}

func (r *rig) expectReloading(want bool) {
	r.Helper()
	if got := r.machine.reloading != nil; got != want {
		r.Fatalf("at %v a reload is under way: %t, want %t", r.world.now, got, want)
	}
}

func (s *session) expectClosedConsumers(want int) {
	s.rig.Helper()
	closed := slices.DeleteFunc(eventsOf[*wire.Warning](s), func(w *wire.Warning) bool { return w.Closed == 0 || !w.Err.Is(fault.Security) })
	if len(closed) != want || s.dropped != nil {
		s.rig.Fatalf("%d consumers were closed, want %d; the transport has ended with %v", len(closed), want, s.dropped)
	}
}

func (s *session) expectNoneCharged() {
	s.rig.Helper()
	for _, d := range eventsOf[*wire.Delivery](s) {
		if d.Charged > 0 {
			s.rig.Fatalf("delivery %d has been charged %d times", d.Number, d.Charged)
		}
	}
}

func receiving(patterns ...string) access.Rights {
	return access.Rights{User: "app", Receive: patterns}
}
func sending(patterns ...string) access.Rights { return access.Rights{User: "app", Send: patterns} }

func TestO3_AReloadDeclaresQueuesAndWhatItDeclaredOutlastsIt(t *testing.T) {
	r := newRig(t, limitedTo(work, 1))
	s := r.connect()
	s.must(sends(r.message("1")), sends(r.message("adopted", to(done))))
	r.reload(func(o *core.Options) {
		o.Queues = []wire.CreateQueue{limitedTo(work, 2), limitedTo(done, 1), limitedTo(jobs, 3)}
		o.Routing.AutoCreate = false
	})
	r.expectReloading(false)
	s.must(sends(r.message("2")))
	s.expectError(sends(r.message("3")), fault.Full)
	s.expectError(sends(r.message("4", to(done))), fault.Full)
	s.expectError(sends(r.message("5", to("undeclared"))), fault.InvalidDestination)
	s.expectError(&wire.UpdateQueue{Name: jobs}, fault.IllegalState)

	r.reload(func(o *core.Options) { o.Queues = nil })
	s.must(&wire.UpdateQueue{Name: jobs})
	r.restart()
	r.expectSettings(work, wire.QueueSettings{MaxMessages: 2})
	r.expectSettings(jobs, wire.QueueSettings{MaxMessages: 3})
}

func TestO3_AReloadThatAQueueRefusesChangesNothing(t *testing.T) {
	r := newRigWithUsers(t, sending(">"))
	s := r.connectAs("app")
	s.sendNamed("1")
	toPeer := wire.CreateQueue{Name: work, Settings: wire.QueueSettings{Transfer: wire.TransferSettings{Peer: "b", Queue: arrived}}}
	err := r.tryReload(func(o *core.Options) {
		o.Queues = []wire.CreateQueue{limitedTo(done, 1), toPeer}
		o.Routing.Rules = []routing.Rule{{Match: ">", MaxMessages: 1}}
	}, access.Account{Rights: access.Rights{User: "another"}, Password: "secret"})
	if err == nil || !fault.Flatten(err).Is(fault.IllegalState) {
		t.Fatalf("making a local queue a transfer queue gave %v", err)
	}
	s.sendNamed("2")
	r.connectAs("app").sendNamed("3")
	r.expectDepths(map[string]int{work: 3})
}

func TestO3_AReloadAppliesPoliciesToWhatExists(t *testing.T) {
	r := newRig(t)
	s, dead := r.connect(), r.connect().consume(dmq, 10)
	s.must(sends(r.message("failed"), r.message("earlier")), &wire.CreateQueue{Name: done})
	r.connect().consume(work, 1).must(&wire.Fail{Deliveries: numbers(1), Delay: time.Hour}, &wire.Bye{})
	r.connect().consume("idle", 0).lose()
	r.reload(func(o *core.Options) {
		o.Routing.MaxDeliveryNum = 1
		o.Routing.Rules = []routing.Rule{
			{Match: ">", TTL: time.Minute, DeleteExpired: routing.On}, {Match: "idle", DeleteWhenIdle: time.Minute},
			{Match: fan, Forward: []routing.Forward{{To: queueNamed(done)}}},
		}
	})
	s.must(sends(r.message("later"), r.message("forwarded", to(fan))))
	dead.expect("failed max_deliveries")
	r.expectDepths(map[string]int{work: 2, done: 1, "idle": 0, dmq: 1})
	r.world.run(time.Hour)
	r.expectDepths(map[string]int{work: 1, done: 0, dmq: 1})
}

func TestO3_ExclusiveAppliesToOpenConsumers(t *testing.T) {
	r := newRig(t)
	first, second := r.connect().consume(work, 10), r.connect().consume(work, 10)
	r.reloadRules(routing.Rule{Match: work, Exclusive: routing.On})
	r.connect().sendNamed("1", "2", "3")
	first.expect("1 1", "2 1", "3 1")
	r.reloadRules()
	r.connect().sendNamed("4")
	second.expect("4 1")
}

func TestO3_ASendThatWaitsFollowsTheNewPolicy(t *testing.T) {
	waits := routing.Rule{Match: work, MaxMessages: 1, WhenFull: routing.Wait}
	for _, c := range []struct {
		added routing.Rule
		want  error
	}{
		{routing.Rule{Match: work, MaxMessages: 2}, nil},
		{routing.Rule{Match: work, WhenFull: routing.Fail}, fault.Full},
		{routing.Rule{Match: work, Forward: []routing.Forward{{To: queueNamed(done)}}}, nil},
		{routing.Rule{Match: done, MaxMessages: 2}, errUnanswered},
	} {
		r := newRigWithRules(t, waits)
		s := r.connect()
		s.sendNamed("1")
		waiting := s.start(sends(r.message("2")))
		r.reloadRules(waits, c.added)
		r.world.run(time.Second)
		s.expectOutcome(waiting, c.want)
	}
}

func TestO3_ASubscriptionIsNotClosedForWhatItWasAllowedToMiss(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: news, MaxMessages: 1, WhenFull: routing.Drop})
	s := r.connect().subscribe("s", true, 0)
	s.must(sends(r.message("kept", to(news)), r.message("missed", to(news))))
	r.reloadRules()
	s.must(sends(r.message("later", to(news))), creditUpTo(10))
	s.expect("kept 1", "later 1")
}

func TestB1_AReloadOfManyQueuesTakesManySteps(t *testing.T) {
	r := newRig(t)
	var declared []wire.CreateQueue
	for i := range many {
		declared = append(declared, wire.CreateQueue{Name: fmt.Sprint("q", i)})
	}
	r.reload(func(o *core.Options) { o.Queues = declared })
	r.world.run(time.Minute)
	r.reloadRules(routing.Rule{Match: ">", MaxMessages: 7})
	r.expectReloading(true)
	r.world.run(time.Minute)
	r.expectReloading(false)
	limited := slices.DeleteFunc(r.machine.describe(), func(q wire.QueueInfo) bool { return q.Settings.MaxMessages != 7 })
	if len(limited) != many {
		t.Fatalf("%d queues have the policy, want %d", len(limited), many)
	}
}

func TestO3_OnlyARevokedUserIsDisconnectedAndNothingIsCharged(t *testing.T) {
	admin := func(user, password string) access.Account {
		return access.Account{Rights: access.Rights{User: user, Admin: true}, Password: password}
	}
	r := newRigWithUsers(t, admin("removed", "").Rights, admin("changed", "").Rights, admin("kept", "").Rights)
	kept := r.connectAs("kept")
	kept.sendNamed("1", "2")
	r.connectAs("kept").consume(work, 2).lose() // the next loss to a crash would be charged
	removed, changed := r.connectAs("removed").consume(work, 1), r.connectAs("changed").consume(work, 1)
	removed.must(&wire.Claim{DeliveryID: numbers(1)[0]})
	changed.must(&wire.Claim{DeliveryID: numbers(1)[0]})

	r.reload(func(*core.Options) {}, admin("changed", "another"), admin("kept", "secret"), admin("added", "secret"))
	if removed.dropped != access.ErrRevoked || changed.dropped != access.ErrRevoked || kept.dropped != nil { //nolint:errorlint // its kind is not enough
		t.Fatalf("the transports have ended with %v, %v and %v", removed.dropped, changed.dropped, kept.dropped)
	}
	added := r.connectAs("added").consume(work, 2)
	added.expect("1 3", "2 3")
	added.expectNoneCharged()
}

func TestO3_AConsumerEndsWithItsRightAndItsMessagesReturnUncharged(t *testing.T) {
	for _, from := range []wire.OpenConsumer{
		{Destination: queueNamed(work)},
		{Destination: queueNamed(work + ".>")},
		{Destination: queueNamed(done), Parts: []message.Destination{queueNamed(work)}},
		{Destination: topicNamed(work), Subscription: wire.Subscription{Name: "s", Durable: true, Shared: true}},
	} {
		r := newRigWithUsers(t, receiving(work, done))
		s := r.connectAs("app").open(from, 10)
		for _, name := range []string{"in hand", "prefetched"} {
			r.connect().must(sends(r.message(name, sentTo(message.Destination{Topic: from.Destination.Topic, Name: work}))))
		}
		r.reloadRights(receiving(done))
		s.expectClosedConsumers(1)
		r.expectReloading(true)
		s.must(&wire.Release{Consumer: 1, Numbers: []uint64{2}, Received: 2})
		r.expectReloading(false)
		s.expectError(&wire.Commit{Acks: numbers(1)}, fault.RolledBack)
		s.expectError(&wire.OpenConsumer{Consumer: 2, Destination: queueNamed(work)}, fault.Security)

		r.reloadRights(receiving(work, done))
		again := r.connectAs("app").open(from, 10)
		again.expect("in hand 2", "prefetched 1")
		again.expectNoneCharged()
	}
}

func TestO3_AClientThatDoesNotAnswerLosesItsMessagesToo(t *testing.T) {
	r := newRigWithUsers(t, receiving(work))
	r.connectAs("app").open(wire.OpenConsumer{Destination: queueNamed(work), KeepsPrefetch: true}, 10)
	r.connect().sendNamed("held")
	other := r.connect().consume(work, 10)
	r.reloadRights(receiving())
	r.world.run(2 * time.Second)
	r.expectReloading(false)
	other.expect("held 2")
	other.expectNoneCharged()
}

func TestO3_APatternsConsumerFollowsItsUsersRights(t *testing.T) {
	for _, named := range []func(string) message.Destination{queueNamed, topicNamed} {
		r := newRigWithUsers(t, receiving("a.kept", "a.lost"))
		sender, s := r.connect(), r.connectAs("app").open(wire.OpenConsumer{Destination: named("a.*")}, 2)
		sender.sendEach(named("a.lost"), named("a.kept"), named("a.lost"))
		r.reloadRights(receiving("a.kept"))
		s.must(&wire.Release{Consumer: 1, Received: 2}, creditUpTo(10))
		s.expectClosedConsumers(0)
		s.expectError(&wire.Commit{Acks: numbers(1)}, fault.RolledBack)
		s.must(&wire.Commit{Acks: numbers(2)})
		sender.sendEach(named("a.kept"))
		s.expectFrom("a.lost", "a.kept", "a.kept")

		r.reloadRights(receiving("a.kept", "a.lost"))
		s.expectFrom("a.lost", "a.kept", "a.kept", "a.lost", "a.lost")
	}
}

func TestO3_ASendThatWaitsEndsWithItsRightUnlessItsSenderTakesItForDone(t *testing.T) {
	r := newRigWith(t, func(o *core.Options) {
		o.Users = usersWith(sending(work))
		o.Routing.Rules = []routing.Rule{{Match: work, MaxMessages: 1, WhenFull: routing.Wait}}
	})
	s := r.connectAs("app")
	s.sendNamed("1")
	awaited := s.start(sends(r.message("refused")))
	s.start(unanswered(r.message("2")))
	r.reloadRights(sending())
	s.expectOutcome(awaited, fault.Security)
	receiver := r.connect().consume(work, 10)
	receiver.must(&wire.Commit{Acks: numbers(1)}, &wire.Commit{Acks: numbers(2)})
	receiver.expect("1 1", "2 1")
}

func TestO3_AnOpenTransactionFailsWithALostRightAndIsNotCharged(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "app", Send: []string{work, done}, Receive: []string{work}})
	s := r.connectAs("app").consume(work, 10)
	s.must(sends(r.message("order"), r.message("cancelled", identifiedAs("ID:1"), delayed(time.Hour))), cancelOf("ID:1", 1))
	r.reloadRights(receiving(work))
	s.expectError(&wire.Commit{Cancels: []uint64{1}}, fault.RolledBack)
	s.expectError(&wire.Commit{Acks: numbers(1), Sends: [][]byte{r.message("invoice", to(done))}}, fault.Security)
	s.must(&wire.Fail{Deliveries: numbers(1)})
	r.world.run(time.Hour)
	s.expect("order 1", "order 2", "cancelled 1")
	s.expectNoneCharged()
}

func TestO3_ABrowseThatIsUnderWayEndsWithItsRight(t *testing.T) {
	r := newRigWithUsers(t, receiving(work))
	r.connect().sendNamed("on the disk")
	r.restart()
	s := r.connectAs("app")
	r.machine.running.step(func(step *core.Step) {
		s.conn.Handle(step, core.NewRequest(wire.Request{ID: 100, Command: &wire.Browse{Queue: work}}))
	})
	r.reloadRights(receiving())
	s.expectOutcome(100, fault.Security)
}

func TestO3_SchedulesAndAdvisoriesFollowTheirUsersRights(t *testing.T) {
	r := newRigWithUsers(t, sending(">"))
	s, dead := r.connectAs("app").watch("ActiveMQ.Advisory.Queue"), r.connect().consume(dmq, 10)
	s.must(sends(r.message("due", scheduled(message.Schedule{Delay: time.Hour}))))
	before := len(s.envelopes())
	r.reloadRights(sending(done))
	r.connect().must(&wire.CreateQueue{Name: "hidden"}, &wire.CreateQueue{Name: done})
	r.world.run(2 * time.Hour)
	dead.expect("due rejected")
	if got := len(s.envelopes()) - before; got != 1 {
		t.Fatalf("%d further advisories came, want that of queue done", got)
	}
}

func TestO3_AFormerAdminGivesUpAnotherUsersClientID(t *testing.T) {
	r := newRigWithUsers(t, receiving(news), access.Rights{User: "ops", Admin: true})
	connect := func(user string) *session {
		s := &session{rig: r}
		s.conn = r.machine.running.rules.Core.Attach(s, user)
		s.must(&wire.Hello{Connection: newMessageID(r.world), ClientID: "billing"})
		return s
	}
	connect("app").subscribe("s", true, 0).must(&wire.Bye{})
	connect("ops")
	r.reloadRights(receiving(news), access.Rights{User: "ops"})
	connect("app")
}

func TestC5_AQueueThatIsNoLongerSerialServesAnotherBroker(t *testing.T) {
	near, far := joined(t, routing.Rule{Match: work, Serial: routing.On})
	far.connect().consume(work, 0).sendNamed("1")
	remote := near.connect().consume(work, 10)
	near.world.run(time.Minute)
	far.connect().consume(work, 0) // the other broker's consumer is matched again, among the same selectors
	near.world.run(time.Minute)
	remote.expect()
	far.reloadRules()
	near.world.run(time.Minute)
	remote.expect("1 1")
}
