package simulation

import (
	"cmp"
	"fmt"
	"log/slog"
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

func sentTo(d message.Destination) func(*message.Envelope) {
	return func(e *message.Envelope) { e.Destination = d }
}

func with(properties map[string]any) func(*message.Envelope) {
	return func(e *message.Envelope) { e.Properties = message.EncodeMap(properties) }
}

// sendEach sends one message to each destination, named after that.
func (s *session) sendEach(destinations ...message.Destination) {
	s.rig.Helper()
	for _, d := range destinations {
		s.must(sends(s.rig.message(d.Name, sentTo(d))))
	}
}

func (s *session) open(spec wire.OpenConsumer, credit uint64) *session {
	s.rig.Helper()
	spec.Consumer = 1
	spec.Subscription.Name = cmp.Or(spec.Subscription.Name, newMessageID(s.rig.world))
	s.must(&spec, creditUpTo(credit))
	return s
}

func (s *session) envelopes() (all []*message.Envelope) {
	s.rig.Helper()
	s.rig.world.run(instant)
	for _, d := range eventsOf[*wire.Delivery](s) {
		e, err := message.Decode(d.Envelope)
		if err != nil {
			s.rig.Fatal(err)
		}
		all = append(all, e)
	}
	return all
}

// expectFrom checks the destinations of every delivery so far, in any order.
func (s *session) expectFrom(want ...string) {
	s.rig.Helper()
	var got []string
	for _, e := range s.envelopes() {
		got = append(got, e.Destination.Name)
	}
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		s.rig.Fatalf("at %v the deliveries are from %q, want %q", s.rig.world.now, got, want)
	}
}

func (s *session) expectError(command wire.Command, want error) {
	s.rig.Helper()
	s.expectOutcome(s.start(command), want)
}

func (s *session) lastResult() []byte {
	replies := eventsOf[*wire.Reply](s)
	return replies[len(replies)-1].Result
}

func usersWith(rights ...access.Rights) *access.Users {
	var accounts []access.Account
	for _, r := range rights {
		accounts = append(accounts, access.Account{Rights: r, Password: "secret"})
	}
	return access.NewUsers(accounts, slog.New(slog.DiscardHandler))
}

func newRigWithUsers(t *testing.T, rights ...access.Rights) *rig {
	return newRigWith(t, func(o *core.Options) { o.Users = usersWith(rights...) })
}

func TestA1_APatternGetsEachMessageOnceAlsoFromLaterDestinations(t *testing.T) {
	for _, named := range []func(string) message.Destination{queueNamed, topicNamed} {
		r := newRig(t)
		all := r.connect().open(wire.OpenConsumer{Destination: named("a.>"), Parts: []message.Destination{named("a.*"), named("a.b")}}, 10)
		one := r.connect().open(wire.OpenConsumer{Destination: named("*.c")}, 10)
		sender := r.connect()
		sender.sendEach(named("a"), named("a.b"), named("a.b.c"), named("ab"), named("b.c"), named("b.c.d"))
		all.expectFrom("a", "a.b", "a.b.c")
		one.expectFrom("b.c")
		sender.expectError(sends(r.message("", sentTo(named("a.*")))), fault.InvalidDestination)
	}
}

func TestA1_APatternNeverMatchesPostbagsOwnQueues(t *testing.T) {
	r := newRig(t, wire.CreateQueue{Name: toB, Settings: wire.QueueSettings{Transfer: wire.TransferSettings{Peer: "b", Queue: arrived}}})
	s, all := r.connect(), r.connect().consume(">", 10)
	temporary := queueNamed(message.NewTemporaryName(""))
	s.must(&wire.Temporary{Destination: temporary})
	s.sendEach(queueNamed(toB), queueNamed(message.ImportQueue), temporary, queueNamed(work))
	s.must(sends(r.message("", to("relay"), with(map[string]any{message.OutboxProperty: "x"})), r.message("", to(toB), living(time.Second))))
	r.world.run(time.Minute)
	all.expectFrom(work)
	r.connect().consume("relay", 1).expectFrom("relay")
	r.connect().consume(dmq, 1).expectFrom(toB)
}

func TestA1_APatternGetsOnlyWhatItsUserMayReceive(t *testing.T) {
	for _, named := range []func(string) message.Destination{queueNamed, topicNamed} {
		r := newRigWithUsers(t, access.Rights{User: "eu", Receive: []string{"orders.eu.>"}})
		eu := r.connectAs("eu").open(wire.OpenConsumer{Destination: named("orders.>")}, 10)
		r.connect().sendEach(named("orders.eu"), named("orders.eu.fr"), named("orders.us.ny"))
		eu.expectFrom("orders.eu.fr")
		eu.expectError(&wire.OpenConsumer{Consumer: 2, Destination: named("bills.>")}, fault.Security)
		eu.expectError(&wire.OpenConsumer{Consumer: 2, Destination: named("orders.eu.fr"), Parts: []message.Destination{named("orders.us.ny")}}, fault.Security)
	}
}

func TestA1_ASubscriptionsBacklogIsNotGivenToAUserWhoHasLostTheRight(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "u", Receive: []string{">"}})
	spec := wire.OpenConsumer{Destination: topicNamed("a.>"), Subscription: wire.Subscription{Name: "s", Durable: true, Shared: true}}
	r.connectAs("u").open(spec, 0)
	r.connect().sendEach(topicNamed("a.secret"), topicNamed("a.open"))
	r.machine.options.Core.Users = usersWith(access.Rights{User: "u", Receive: []string{"a.open"}})
	r.restart()
	r.connectAs("u").open(spec, 10).expectFrom("a.open")
}

func TestA1_APatternIsBrowsedQueueByQueueWithinTheUsersRights(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "u", Receive: []string{"a", "a.x", "a.z", "b"}})
	r.connect().sendEach(queueNamed("a.z"), queueNamed("a.y"), queueNamed("a.x"), queueNamed("a.x"), queueNamed("a"), queueNamed("b"))
	s := r.connectAs("u")
	var got []string
	for page := new(wire.Page); !page.Done; {
		s.must(&wire.Browse{Queue: "a.>", After: page.Next})
		page, _ = wire.DecodePage(s.lastResult())
		for _, stored := range page.Messages {
			e, _ := message.Decode(stored.Envelope)
			got = append(got, e.Type)
		}
	}
	if want := []string{"a", "a.x", "a.x", "a.z"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestA1_APatternsQueuesTakeTurnsAndAProbeFindsAnyMessage(t *testing.T) {
	r := newRig(t)
	r.connect().sendEach(slices.Repeat([]message.Destination{queueNamed("q.1"), queueNamed("q.2"), queueNamed("q.3")}, 5)...)
	r.restart()
	s := r.connect().consume("q.*", 1)
	s.must(creditUpTo(2), creditUpTo(3))
	s.expectFrom("q.1", "q.2", "q.3")

	r.connect().must(sends(r.message("", to("q.4"), correlatedTo("rare"))))
	r.restart()
	for selector, want := range map[string][]string{"JMSCorrelationID LIKE 'r%'": {"q.4"}, "JMSCorrelationID LIKE 'x%'": nil} {
		s = r.connect()
		requests := []wire.Command{&wire.OpenConsumer{Consumer: 1, Destination: queueNamed("q.*"), Selector: selector}, creditUpTo(1), &wire.Probe{Consumer: 1}}
		r.machine.running.step(func(step *core.Step) {
			for i, command := range requests {
				s.conn.Handle(step, core.NewRequest(wire.Request{ID: uint64(100 + i), Command: command}))
			}
		})
		r.world.run(time.Second)
		s.expectFrom(want...)
		if last, isReply := s.events[len(s.events)-1].(*wire.Reply); !isReply || last.ID != 102 {
			t.Fatalf("the last event is %+v, and not the probe's answer", s.events[len(s.events)-1])
		}
	}
}

func TestB1_ACompositeHasFewPatternsThatLookAtEveryQueue(t *testing.T) {
	spec := wire.OpenConsumer{Consumer: 1, Destination: queueNamed("*.0"), Subscription: wire.Subscription{Name: "s"}}
	for i := range 16 {
		spec.Parts = append(spec.Parts, queueNamed(fmt.Sprint("*.", i+1)), topicNamed(fmt.Sprint("*.", i)), queueNamed(fmt.Sprint(i, ".>")))
	}
	s := newRig(t).connect()
	s.expectError(&spec, fault.LimitExceeded)
	spec.Destination = queueNamed(work)
	s.must(&spec)
}

func TestU5_AnIdleConsumerOfAPatternTakesOverAnothersPrefetch(t *testing.T) {
	r := newRig(t)
	busy, idle := r.connect().consume("q.1", 10), r.connect().consume("q.*", 1)
	sender := r.connect()
	sender.sendEach(queueNamed("q.2"))
	idle.must(&wire.Flow{Consumer: 1, UpTo: 1, Taken: 1})
	sender.sendEach(queueNamed("q.1"), queueNamed("q.1"))
	idle.must(&wire.Flow{Consumer: 1, UpTo: 2, UpToBytes: 1 << 20, Taken: 1, Waiting: true})
	r.world.run(100 * time.Millisecond)
	if len(eventsOf[*wire.Recall](busy)) != 1 {
		t.Fatal("the busy consumer was not asked for its prefetch")
	}
	busy.must(&wire.Release{Consumer: 1, Numbers: []uint64{2}, Received: 2})
	idle.expectFrom("q.2", "q.1")
}

func TestA1_AStoredQueueWhoseNameIsAPatternKeepsItsMessagesForThatPattern(t *testing.T) {
	r := newRig(t, wire.CreateQueue{Name: "old.>"})
	r.machine.running.step(func(s *core.Step) {
		e := newEnvelope(r.machine, queueNamed("old.>"))
		r.machine.running.rules.Core.Catalog.Named("old.>").Enqueue(s, core.NewMessage(e))
	})
	r.restart()
	r.connect().consume(">", 10).expectFrom()
	r.connect().consume("old.>", 10).expectFrom("old.>")
	r.connect().expectError(&wire.CreateQueue{Name: "new.>"}, fault.InvalidDestination)
}

func TestA1_APatternReachesTheQueuesAndTopicsOfAnotherBroker(t *testing.T) {
	near, far := joined(t)
	sender := near.connect()
	sender.sendEach(queueNamed("a.early"))
	queues, topics := far.connect().consume("a.>", 10), far.connect().open(wire.OpenConsumer{Destination: topicNamed("a.*")}, 10)
	near.world.run(time.Second)
	sender.sendEach(queueNamed("a.late"), topicNamed("a.news"), queueNamed("b"), topicNamed("b"))
	near.world.run(time.Second)
	queues.expectFrom("a.early", "a.late")
	topics.expectFrom("a.news")

	queues.must(&wire.Commit{Acks: numbers(1, 2)}, &wire.DeleteQueue{Name: "a.late"})
	sender.sendEach(queueNamed("a.late"))
	near.world.run(time.Second)
	queues.expectFrom("a.early", "a.late", "a.late")
}

func TestA2_AVirtualTopicFillsEachOfItsQueuesOnce(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: ">", DeleteWhenIdle: time.Second})
	r.connect().consume("Consumer.A.VirtualTopic.x", 0).lose()
	r.connect().consume("Consumer.A.VirtualTopic.>", 0).lose()
	r.world.run(time.Hour)
	r.restart()
	subscriber := r.connect().open(wire.OpenConsumer{Destination: topicNamed("VirtualTopic.x")}, 10)
	r.connect().sendEach(topicNamed("VirtualTopic.x"), topicNamed("VirtualTopic.y"), topicNamed("x"))
	subscriber.expectFrom("VirtualTopic.x")
	r.restart()
	r.connect().consume("Consumer.A.VirtualTopic.>", 10).expect("VirtualTopic.x 1", "VirtualTopic.y 1")
	if got := r.connect().consume("Consumer.A.VirtualTopic.x", 10).envelopes(); len(got) != 1 || got[0].SentTo != topicNamed("VirtualTopic.x") {
		t.Fatalf("the queue has %+v", got)
	}
}

func TestA2_APatternForEveryApplicationEmptiesTheirQueuesToo(t *testing.T) {
	const billing, audit, all = "Consumer.billing.VirtualTopic.x", "Consumer.audit.VirtualTopic.x", "Consumer.*.VirtualTopic.x"
	r := newRigWithRules(t)
	r.connect().consume(billing, 0).lose()
	r.connect().consume(audit, 0).lose()
	r.connect().sendEach(topicNamed("VirtualTopic.x"))
	s := r.connect().consume(all, 10)
	r.connect().sendEach(queueNamed(audit))
	r.world.run(time.Second)
	s.expectFrom(billing, audit, audit)
}

func TestA2_ARightToSomeOfAPatternsQueuesIsNoneToItsOwn(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "u", Receive: []string{"Consumer.A.VirtualTopic.*"}})
	r.connect().consume("Consumer.A.VirtualTopic.>", 0)
	s := r.connectAs("u").consume("Consumer.A.VirtualTopic.>", 10)
	r.connect().sendEach(topicNamed("VirtualTopic.x.secret"))
	s.expectFrom()
}

func TestA2_ARightThatEndsInTheRestIsNoneToTheTopicBeforeThat(t *testing.T) {
	const stem, pattern = "Consumer.A.VirtualTopic.x", "Consumer.A.VirtualTopic.x.>"
	r := newRigWithUsers(t, access.Rights{User: "rest", Receive: []string{pattern}}, access.Rights{User: "both", Receive: []string{stem, pattern}})
	both, rest := r.connectAs("both").consume(pattern, 10), r.connectAs("rest")
	r.connect().sendEach(topicNamed("VirtualTopic.x"))
	both.expectFrom(pattern)
	rest.expectError(&wire.OpenConsumer{Consumer: 1, Destination: queueNamed(pattern)}, fault.Security)
	rest.expectError(&wire.Browse{Queue: pattern, All: true}, fault.Security)
}

func TestA2_AVirtualTopicsQueueIsFilledFromAnotherBrokerUntilItIsDeleted(t *testing.T) {
	near, far := joined(t)
	far.connect().consume(virtualQueue, 0).lose()
	near.world.run(time.Second)
	far.machine.crash()
	near.restart()
	near.connect().sendEach(topicNamed(virtualTopic))
	far.machine.start()
	s := far.connect().consume(virtualQueue, 10)
	near.world.run(5 * time.Second)
	s.expectFrom(virtualQueue)

	s.must(&wire.Commit{Acks: numbers(1)}, &wire.Release{Consumer: 1, Received: 1, Close: true}, &wire.DeleteQueue{Name: virtualQueue})
	near.world.run(time.Second)
	near.connect().sendEach(topicNamed(virtualTopic))
	near.expectDepths(map[string]int{virtualQueue: 0})
}

func TestA3_AForwardReachesAllItsTargetsOrNone(t *testing.T) {
	r := newRigWithRules(t, fanRule, routing.Rule{Match: wildY, MaxMessages: 1})
	s := r.connect()
	s.must(&wire.CreateQueue{Name: virtualQueue})
	s.sendEach(queueNamed(fan))
	s.expectError(sends(r.message("", to(fan))), fault.Full)
	s.must(&wire.PurgeQueue{Name: wildY}, &wire.StopQueue{Name: virtualQueue, Send: true, Stopped: true})
	s.expectError(sends(r.message("", to(fan))), fault.Stopped)
	r.expectDepths(map[string]int{wildX: 1, wildY: 0, virtualQueue: 1})
}

func TestA3_ATransferIsForwardedAndWaitsForRoomInEachTarget(t *testing.T) {
	r := newRig(t, wire.CreateQueue{Name: work, Settings: wire.QueueSettings{Transfer: wire.TransferSettings{Peer: "b", Queue: fan}}})
	peer := &rig{t, r.world, newMachine(r.world, "b", limitedTo(wildY, 1))}
	peer.machine.options.Core.Routing.Rules = []routing.Rule{fanRule}
	peer.machine.start()
	connectMachines(r.machine, peer.machine)
	r.connect().must(sends(r.message("1"), r.message("2")))
	r.world.run(time.Minute)
	peer.expectDepths(map[string]int{wildX: 1, wildY: 1})
	peer.connect().must(&wire.PurgeQueue{Name: wildY})
	r.world.run(time.Second)
	peer.expectDepths(map[string]int{wildX: 2, wildY: 1})
}

func TestA4_ACopyDiesAndIsReregisteredInItsOwnQueue(t *testing.T) {
	r := newRigWithRules(t, fanRule)
	subscriber := r.connect().open(wire.OpenConsumer{Destination: topicNamed("*.v"), Subscription: wire.Subscription{Name: "s", Durable: true, Shared: true}}, 10)
	s := r.connect().consume("*.y", 10)
	s.sendEach(queueNamed(fan))
	for i, receiver := range []*session{s, subscriber} {
		receiver.must(&wire.Fail{Deliveries: numbers(1), Reject: true})
		entry := wire.Ref{Queue: r.machine.running.rules.Core.Catalog.Named(dmq).ID, Seq: uint64(i + 1)}
		r.world.run(time.Second)
		receiver.must(&wire.Reregister{Entry: entry.EntryID(), MessageID: newMessageID(r.world), Timestamp: r.machine.wall()})
	}
	s.expectFrom(wildY, wildY)
	subscriber.expectFrom(virtualTopic, virtualTopic)
	r.expectDepths(map[string]int{wildX: 1, wildY: 1, "s": 1})
}
