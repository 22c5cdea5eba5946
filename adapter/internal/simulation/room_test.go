package simulation

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/bridge"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// newRigWith starts a broker whose options a function has changed.
func newRigWith(t *testing.T, change func(*core.Options)) *rig {
	w := newWorld(1)
	r := &rig{t, w, newMachine(w, "a")}
	change(&r.machine.options.Core)
	r.machine.start()
	return r
}

func newRigWithRules(t *testing.T, rules ...routing.Rule) *rig {
	return newRigWith(t, func(o *core.Options) { o.Routing.Rules = rules })
}

func to(name string) func(*message.Envelope) {
	return func(e *message.Envelope) { e.Destination = message.Destination{Topic: name == news, Name: name} }
}

func transientOf(size int) func(*message.Envelope) {
	return func(e *message.Envelope) { e.NonPersistent, e.Body = true, make([]byte, size) }
}

func unanswered(envelope []byte) *wire.Commit {
	return &wire.Commit{Sends: [][]byte{envelope}, Unanswered: true}
}

func (s *session) subscribe(name string, durable bool, credit uint64) *session {
	s.rig.Helper()
	s.must(&wire.OpenConsumer{
		Consumer: 1, Destination: message.Destination{Topic: true, Name: news}, Subscription: wire.Subscription{Name: name, Durable: durable, Shared: true},
	}, creditUpTo(credit))
	return s
}

func creditUpTo(number uint64) *wire.Flow {
	return &wire.Flow{Consumer: 1, UpTo: number, UpToBytes: math.MaxUint64, Waiting: true}
}

func (s *session) expectOutcome(id uint64, want error) {
	s.rig.Helper()
	if got := s.outcome(id); !errors.Is(got, want) {
		s.rig.Fatalf("at %v request %d has the outcome %v, want %v", s.rig.world.now, id, got, want)
	}
}

func (r *rig) expectDepths(want map[string]int) {
	r.Helper()
	got := map[string]int{}
	for _, q := range r.machine.describe() {
		if !q.DMQ || q.Depth > 0 {
			got[q.Name] = q.Depth
		}
	}
	if !maps.Equal(got, want) {
		r.Fatalf("at %v the depths are %v, want %v", r.world.now, got, want)
	}
}

func TestB3_WhatDoesNotFitInMemorySpillsAndKeepsItsOrder(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	for _, name := range []string{"a", "b", "c"} {
		s.must(sends(r.message(name, transientOf(600<<10))))
	}
	s.must(sends(r.message("small", transientOf(1))))
	r.expectCount(core.Spilled, "", 2)
	s.consume(work, 0).must(creditUpTo(10))
	s.expect("a 1", "b 1", "c 1", "small 1")
}

func TestB3_ASenderWaitsUnderItsPolicyAndItsConnectionCarriesOn(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: work, MaxMessages: 1, WhenFull: routing.Wait})
	s := r.connect()
	s.must(sends(r.message("1")))
	second, withdrawn, third := s.start(sends(r.message("2"))), s.start(sends(r.message("never"))), s.start(sends(r.message("3")))
	s.must(sends(r.message("other", to(done))), &wire.Withdraw{ID: withdrawn})
	r.world.run(time.Hour)
	s.expectOutcome(second, errUnanswered)
	s.expectOutcome(withdrawn, fault.Full)

	s.consume(work, 10).must(&wire.Commit{Acks: numbers(1)})
	s.expectOutcome(second, nil)
	s.expectOutcome(third, errUnanswered)
	s.must(&wire.Commit{Acks: numbers(2)})
	s.expect("1 1", "2 1", "3 1")
}

func TestB3_ASendWithoutAnAnswerWaitsAndOutlastsItsConnection(t *testing.T) {
	r := newRig(t, limitedTo(work, 2))
	s := r.connect()
	s.must(sends(r.message("1")))
	s.start(&wire.Commit{Sends: [][]byte{r.message("2"), r.message("3")}, Unanswered: true})
	s.expectOutcome(s.start(sends(r.message("it would overtake"))), fault.Full)
	s.start(unanswered(r.message("4")))
	s.must(&wire.Bye{})

	receiver := r.connect().consume(work, 10)
	receiver.must(&wire.Commit{Acks: numbers(1)}, &wire.Commit{Acks: numbers(2)})
	receiver.expect("1 1", "2 1", "3 1", "4 1")
}

func TestB3_ASendWithoutAnAnswerWaitsForTheDisk(t *testing.T) {
	r := newRig(t)
	s := r.connect().consume(work, 10)
	r.machine.disk.SetFull(true)
	s.expectOutcome(s.start(sends(r.message("refused"))), fault.Full)
	s.start(unanswered(r.message("parked")))
	r.world.run(time.Minute)
	s.expect()
	r.machine.disk.SetFull(false)
	r.world.run(time.Second)
	s.expect("parked 1")
}

func TestB3_AConnectionIsClosedOnlyIfItsOwnConsumersAloneBlockIt(t *testing.T) {
	r := newRig(t, limitedTo(work, 2))
	s, other := r.connect().consume(work, 1), r.connect().consume(work, 0)
	s.must(sends(r.message("held"), r.message("ready")))
	s.start(unanswered(r.message("parked")))
	s.must(&wire.Stalled{Stalled: true})
	r.world.run(time.Minute)
	if s.dropped != nil {
		t.Fatalf("it was closed beside another consumer: %v", s.dropped)
	}
	other.lose()
	r.world.run(2 * core.MaintainEvery)
	if !errors.Is(s.dropped, fault.Full) {
		t.Fatalf("it ended with %v", s.dropped)
	}
}

func TestB3_ASendThatFitsGoesAheadWhenTheOneBeforeItGivesUp(t *testing.T) {
	for name, giveUp := range map[string]func(*session, uint64){
		"withdrawn": func(s *session, id uint64) { s.must(&wire.Withdraw{ID: id}) },
		"lost":      func(s *session, _ uint64) { s.lose() },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigWithRules(t, routing.Rule{Match: work, MaxMessages: 2, WhenFull: routing.Wait})
			large, small, receiver := r.connect(), r.connect(), r.connect().consume(work, 1)
			large.must(sends(r.message("1"), r.message("2")))
			first, second := large.start(sends(r.message("3"), r.message("4"))), small.start(sends(r.message("5")))
			receiver.must(&wire.Commit{Acks: numbers(1)})
			r.world.run(time.Minute)
			giveUp(large, first)
			r.world.run(time.Second)
			small.expectOutcome(second, nil)
		})
	}
}

func TestB3_AConnectionIsClosedIfItsSendsWaitBehindOneThatItsOwnConsumersBlock(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: work, MaxMessages: 1, WhenFull: routing.Wait})
	s := r.connect().consume(work, 1)
	s.must(sends(r.message("held")))
	s.start(sends(r.message("its sender waits")))
	s.start(unanswered(r.message("parked behind that")))
	s.must(&wire.Stalled{Stalled: true})
	r.world.run(time.Minute)
	if !errors.Is(s.dropped, fault.Full) {
		t.Fatalf("it ended with %v", s.dropped)
	}
}

func TestB3_ConnectionsThatAllSendToTheQueueThatOnlyTheyConsumeDoNotWaitForEachOther(t *testing.T) {
	r := newRig(t, limitedTo(work, 3), limitedTo(done, 1))
	first, second := r.connect().consume(work, 1), r.connect().consume(work, 1)
	first.must(sends(r.message("1"), r.message("2"), r.message("3"), r.message("blocker", to(done))))
	first.start(unanswered(r.message("4")))
	elsewhere := second.start(unanswered(r.message("5", to(done))))
	first.must(&wire.Stalled{Stalled: true})
	second.must(&wire.Stalled{Stalled: true})
	r.world.run(time.Minute)
	if first.dropped != nil || second.dropped != nil {
		t.Fatalf("while another queue could free one of them, they ended with %v and %v", first.dropped, second.dropped)
	}

	second.start(unanswered(r.message("6")))
	r.connect().must(&wire.PurgeQueue{Name: done})
	second.expectOutcome(elsewhere, nil)
	r.world.run(time.Minute)
	if !errors.Is(first.dropped, fault.Full) || !errors.Is(second.dropped, fault.Full) {
		t.Fatalf("they ended with %v and %v", first.dropped, second.dropped)
	}
}

func TestB3_ConnectionsThatBlockEachOtherAreClosedAndOneThatOnlyWaitsForThemIsNot(t *testing.T) {
	r := newRig(t, limitedTo(work, 1), limitedTo(done, 1))
	first, second, third := r.connect().consume(work, 1), r.connect().consume(done, 1), r.connect().consume(jobs, 1)
	first.must(sends(r.message("held"), r.message("held", to(done))))
	first.start(unanswered(r.message("parked", to(done))))
	second.start(unanswered(r.message("parked")))
	third.start(unanswered(r.message("parked")))
	for _, s := range []*session{third, second, first} {
		s.must(&wire.Stalled{Stalled: true})
	}
	r.world.run(time.Minute)
	if !errors.Is(first.dropped, fault.Full) || !errors.Is(second.dropped, fault.Full) || third.dropped != nil {
		t.Fatalf("they ended with %v, %v and %v", first.dropped, second.dropped, third.dropped)
	}
}

func TestS6_ACommitThatHoldsReceivesWaitsOutAFullOrStoppedQueue(t *testing.T) {
	r := newRig(t, limitedTo(done, 1))
	s, operator := r.connect().consume(work, 10), r.connect()
	s.must(sends(r.message("order"), r.message("blocker", to(done))))
	commit := s.start(&wire.Commit{Sends: [][]byte{r.message("invoice", to(done))}, Acks: numbers(1), HoldsReceives: true})
	operator.must(&wire.StopQueue{Name: done, Send: true, Stopped: true}, &wire.PurgeQueue{Name: done})
	r.world.run(time.Hour)
	s.expectOutcome(commit, errUnanswered)
	operator.must(&wire.StopQueue{Name: done, Send: true})
	s.expectOutcome(commit, nil)
	r.expectDepths(map[string]int{work: 0, done: 1})
}

func TestS6_ACommitThatHasWaitedOutAStopNeedsNoRoomForWhatItReplaces(t *testing.T) {
	r := newRig(t, limitedTo(work, 1))
	s, operator := r.connect().consume(work, 1), r.connect()
	s.must(sends(r.message("1")))
	operator.must(&wire.StopQueue{Name: work, Send: true, Stopped: true})
	commit := s.start(&wire.Commit{Sends: [][]byte{r.message("2")}, Acks: numbers(1), HoldsReceives: true})
	operator.must(&wire.StopQueue{Name: work, Send: true})
	r.world.run(time.Minute)
	s.expectOutcome(commit, nil)
}

func TestS6_AMessageThatWaitedOutAStopOfItsOwnFullQueueIsDeliveredAgain(t *testing.T) {
	r := newRig(t, limitedTo(work, 1))
	s, operator := r.connect().consume(work, 10), r.connect()
	s.must(sends(r.message("1")))
	operator.must(&wire.StopQueue{Name: work, Send: true, Stopped: true})
	s.expectOutcome(s.start(&wire.Commit{Sends: [][]byte{r.message("2")}, Acks: numbers(1)}), fault.Stopped)
	var lack wire.Shortage
	replies := eventsOf[*wire.Reply](s)
	if err := json.Unmarshal(replies[len(replies)-1].Result, &lack); err != nil {
		t.Fatal(err)
	}
	s.must(&wire.Fail{Deliveries: numbers(1), Uncharged: true, Awaits: lack.Room})
	s.expect("1 1")
	operator.must(&wire.StopQueue{Name: work, Send: true})
	s.expect("1 1", "1 2")
}

func TestS6_ACommitDoesNotWaitForEverForTheQueueThatItReceivesFrom(t *testing.T) {
	r := newRig(t, limitedTo(work, 2))
	s := r.connect().consume(work, 1)
	s.must(sends(r.message("1"), r.message("2")))
	commit := s.start(&wire.Commit{Sends: [][]byte{r.message("3"), r.message("4")}, Acks: numbers(1), HoldsReceives: true})
	s.expectOutcome(commit, errUnanswered)
	r.world.run(time.Minute)
	s.expectOutcome(commit, fault.Full)
}

func TestB4_ASlowSubscribersBacklogSpillsAndEndsWithIt(t *testing.T) {
	r := newRig(t)
	slow, publisher := r.connect().subscribe("slow", false, 0), r.connect()
	var want []string
	for i := range 10 {
		publisher.must(sends(r.message(fmt.Sprint(i), to(news), transientOf(200<<10))))
		want = append(want, fmt.Sprint(i, " 1"))
	}
	r.expectCount(core.Spilled, "", 8)
	slow.must(creditUpTo(10))
	slow.expect(want...)

	r.restart()
	r.expectDepths(map[string]int{})
	r.restart()
	snapshot, _ := r.machine.running.store.Snapshot(t.Context())
	for definition, messages := range snapshot.Queues {
		if messages > 0 {
			t.Errorf("the store keeps %d messages of %s", messages, definition)
		}
	}
}

func TestB4_AFullSubscriptionIsClosedMissesOrHoldsThePublisherAsItsPolicySays(t *testing.T) {
	for name, c := range map[string]struct {
		whenFull routing.WhenFull
		durable  bool
		outcome  error
		warning  string
		received []string
	}{
		"non-durable":   {routing.Fail, false, nil, "it lost 3 messages", nil},
		"durable":       {routing.Fail, true, fault.Full, "", []string{"1 1", "2 1"}},
		"wait":          {routing.Wait, false, errUnanswered, "", []string{"1 1", "2 1"}},
		"drop":          {routing.Drop, false, nil, "misses messages", []string{"1 1", "2 1"}},
		"drop, durable": {routing.Drop, true, nil, "misses messages", []string{"1 1", "2 1"}},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRigWithRules(t, routing.Rule{Match: "topic://>", MaxMessages: 2, WhenFull: c.whenFull})
			slow, publisher := r.connect().subscribe("slow", c.durable, 0), r.connect()
			publisher.must(sends(r.message("1", to(news)), r.message("2", to(news))))
			publisher.expectOutcome(publisher.start(sends(r.message("3", to(news)))), c.outcome)
			warnings := eventsOf[*wire.Warning](slow)
			if (len(warnings) == 1) != (c.warning != "") || (c.warning != "" && !strings.Contains(warnings[0].Err.Text, c.warning)) {
				t.Errorf("the warnings are %s", wire.Result(warnings))
			}
			slow.must(creditUpTo(10))
			slow.expect(c.received...)
		})
	}
}

func TestB4_ASubscriberThatPassesItsLimitWhileItReconnectsIsToldWhatItLost(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: "topic://>", MaxMessages: 2})
	r.connect().subscribe("slow", false, 0).lose()
	r.connect().must(sends(r.message("1", to(news)), r.message("2", to(news)), r.message("3", to(news))))
	back := r.connect().subscribe("slow", false, 10)
	if warnings := eventsOf[*wire.Warning](back); len(warnings) != 1 || !strings.Contains(warnings[0].Err.Text, "lost 3 messages") {
		t.Errorf("the warnings are %s", wire.Result(warnings))
	}
}

func TestB4_APublisherDoesNotWaitForASubscriptionThatHasEnded(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: "topic://>", MaxMessages: 1, WhenFull: routing.Wait})
	slow, publisher := r.connect().subscribe("slow", false, 1), r.connect()
	publisher.must(sends(r.message("held", to(news))))
	waiting := publisher.start(sends(r.message("2", to(news))))
	r.world.run(time.Minute)
	slow.must(&wire.Release{Consumer: 1, Received: 1, Close: true})
	publisher.expectOutcome(waiting, nil)
}

// joined returns two brokers of one network. The second has the rules.
func joined(t *testing.T, rules ...routing.Rule) (near, far *rig) {
	w := newWorld(1)
	near, far = &rig{t, w, newMachine(w, "a")}, &rig{t, w, newMachine(w, "b")}
	far.machine.options.Core.Routing.Rules = rules
	for _, m := range []*machine{near.machine, far.machine} {
		m.options.Network = bridge.Options{Member: true, Active: true, MaxHops: 4}
		m.start()
	}
	connectMachines(near.machine, far.machine)
	return near, far
}

func TestB4_ACopyThatCanNeverFitASubscriptionElsewhereDiesAndHoldsUpNoOther(t *testing.T) {
	near, far := joined(t, routing.Rule{Match: "topic://>", MaxBytes: 1000})
	dead, subscriber := near.connect().consume(dmq, 10), far.connect().subscribe("s", true, 10)
	near.world.run(time.Second)
	large := func(e *message.Envelope) { e.Body = make([]byte, 2000) }
	near.connect().must(sends(near.message("large", to(news), large), near.message("small", to(news))))
	near.world.run(time.Minute)
	subscriber.expect("small 1")
	dead.expect("large transfer_failed")
}

func TestB4_ASlowSubscriberDoesNotHoldItsTopicUpOnAFullDisk(t *testing.T) {
	r := newRig(t)
	slow, publisher := r.connect().subscribe("slow", false, 0), r.connect()
	publisher.must(sends(r.message("1", to(news), transientOf(400<<10))))
	quick := r.connect().subscribe("quick", false, 10)
	r.machine.disk.SetFull(true)
	publisher.must(sends(r.message("2", to(news), transientOf(1))))
	quick.expect("2 1")
	if warnings := eventsOf[*wire.Warning](slow); len(warnings) != 1 || warnings[0].Closed != 1 {
		t.Errorf("the warnings are %s", wire.Result(warnings))
	}
}

func TestASpilledMessageAtItsLimitReachesTheDMQThoughItsSubscriptionEnds(t *testing.T) {
	r := newRig(t)
	r.machine.losesAdvisories = true
	s := r.connect().subscribe("s", false, 1)
	s.must(sends(r.message("bad", to(news), transientOf(2<<20))))
	s.must(&wire.Fail{Deliveries: numbers(1), Extra: deliveryLimit}, &wire.Release{Consumer: 1, Received: 1, Close: true})
	r.connect().consume(dmq, 1).expect("bad max_deliveries")
}

func TestB6_SendsAreRefusedBeforeMemoryRunsOutAndConsumersDrain(t *testing.T) {
	r := newRigWith(t, func(o *core.Options) { o.MemoryLimit = 100_000 })
	s := r.connect().consume(work, 1)
	r.machine.heap = 60_000
	s.must(sends(slices.Repeat([][]byte{r.message("the memory is not yet the broker's")}, 100)...))
	s.expectOutcome(s.start(sends(r.message("refused"))), fault.Full)
	s.must(&wire.Commit{Acks: numbers(1), Sends: [][]byte{r.message("1", to(done)), r.message("2", to(done))}})
	r.machine.heap = 50_000
	s.must(sends(r.message("taken")))
}

func TestB3_ALargeCommitThatWaitsIsNotStarvedBySmallOnes(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: work, MaxMessages: 2, WhenFull: routing.Wait})
	receiver, large, rival := r.connect().consume(work, 10), r.connect(), r.connect()
	rival.must(sends(r.message("1")))
	large.start(sends(r.message("2"), r.message("3")))
	rival.start(sends(r.message("4")))
	receiver.must(&wire.Commit{Acks: numbers(1)}, &wire.Commit{Acks: numbers(2)})
	receiver.expect("1 1", "2 1", "3 1", "4 1")
}

func TestB4_AFullSubscriptionAtAnotherBrokerHoldsUpOnlyItsOwnTopic(t *testing.T) {
	a, b := joined(t, routing.Rule{Match: news, MaxMessages: 1})
	w := a.world
	prices := message.Destination{Topic: true, Name: "prices"}
	full, other := b.connect().subscribe("full", true, 10), b.connect()
	other.must(&wire.OpenConsumer{Consumer: 1, Destination: prices, Subscription: wire.Subscription{Name: "other"}}, creditUpTo(10))
	w.run(time.Second)

	a.connect().must(sends(a.message("1", to(news)), a.message("2", to(news)), a.message("3", to(news))),
		sends(a.message("price", func(e *message.Envelope) { e.Destination = prices })))
	w.run(time.Minute)
	other.expect("price 1")
	for number := range uint64(2) {
		full.must(&wire.Commit{Acks: numbers(number + 1)})
		w.run(time.Second)
	}
	full.expect("1 1", "2 1", "3 1")
}
