package simulation

import (
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func keyedBy(key string) func(*message.Envelope) {
	return func(e *message.Envelope) { e.IdempotencyKey = key }
}

func identifiedAs(id string) func(*message.Envelope) {
	return func(e *message.Envelope) { e.ID = id }
}

func TestH3_OneKeyMakesOneMessageForEachUserAndDestinationWithinTheWindow(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "x", Send: []string{">"}}, access.Rights{User: "y", Send: []string{">"}})
	key := keyedBy("k")
	r.connectAs("x").must(sends(r.message("first", key, identifiedAs("ID:first")), r.message("same commit", key), r.message("", key, to(done))))
	r.connectAs("y").must(sends(r.message("other user", key)))
	r.machine.clockError = 24*time.Hour - time.Minute
	r.restart()
	x := r.connectAs("x")
	x.must(sends(r.message("repeat", key)))
	if got := string(x.lastResult()); got != `{"message_id":"ID:first"}` {
		t.Fatalf("the repeat has the result %s", got)
	}
	r.world.run(2 * time.Minute)
	if left := r.machine.running.rules.Core.IdempotencyKeys(); left != 0 {
		t.Fatalf("%d keys outlast their window", left)
	}
	x.must(sends(r.message("later", key)))
	s := r.connect().consume(work, 10)
	s.expect("first 1", "other user 1", "later 1")
	if e := s.envelopes()[0]; e.IdempotencyKey != "" {
		t.Fatal("a received message carries its key on")
	}
}

func TestH3_ARefusedSendLeavesNoKeyAndNoKeyIsForgottenEarly(t *testing.T) {
	r := newRigWith(t, func(o *core.Options) { o.MaxKeys, o.Queues = 2, []wire.CreateQueue{limitedTo(work, 1)} })
	s := r.connect()
	s.must(sends(r.message("a", keyedBy("a"))))
	s.expectError(sends(r.message("b", keyedBy("b"))), fault.Full)
	s.must(sends(r.message("a", keyedBy("a"))), &wire.PurgeQueue{Name: work}, sends(r.message("b", keyedBy("b"))))
	s.expectError(sends(r.message("c", keyedBy("c"), to(done))), fault.Full)
	s.must(sends(r.message("a", keyedBy("a"))))
	s.consume(work, 10).expect("b 1")
}

func cancelOf(id string, number uint64) *wire.Cancel {
	return &wire.Cancel{Destination: queueNamed(work), MessageID: id, Number: number}
}

func TestH4_ACancelHoldsItsMessageUntilTheTransactionEnds(t *testing.T) {
	r := newRig(t)
	s, lost, receiver := r.connect(), r.connect(), r.connect().consume(work, 10)
	for _, name := range []string{"now", "committed", "rolled back", "lost", "late"} {
		s.must(sends(r.message(name, identifiedAs("ID:"+name), delayed(time.Second))))
	}
	s.must(cancelOf("ID:now", 0), cancelOf("ID:committed", 1), cancelOf("ID:rolled back", 2))
	lost.must(cancelOf("ID:lost", 1))
	lost.expectError(cancelOf("ID:committed", 2), fault.InUse)
	r.world.run(2 * time.Second)
	receiver.expect("late 1")
	s.expectError(cancelOf("ID:late", 3), fault.NoMessage)
	s.must(&wire.Commit{Cancels: []uint64{1}}, &wire.RollBackCancels{Numbers: []uint64{2}})
	lost.lose()
	receiver.expect("late 1", "rolled back 1", "lost 1")
	r.connect().expectError(&wire.Commit{Cancels: []uint64{1}}, fault.RolledBack)
	r.expectCount(core.CancelTooLate, "", 1)
}

func TestH4_OnlyTheSendersUserOrAnAdminCancels(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "x", Send: []string{work}}, access.Rights{User: "y", Send: []string{work}})
	forged := func(e *message.Envelope) { e.Sender = "y" }
	r.connectAs("x").must(sends(r.message("", identifiedAs("ID:1"), forged), r.message("", identifiedAs("ID:2"))))
	r.restart()
	r.connectAs("y").expectError(cancelOf("ID:1", 0), fault.Security)
	r.connectAs("x").must(cancelOf("ID:1", 0))
	r.connect().must(cancelOf("ID:2", 0))
	r.expectDepths(map[string]int{work: 0})
}

func TestH4_AllCopiesAreCancelledWhileTheyAreDelayedAndNoneAfter(t *testing.T) {
	r := newRigWithRules(t, fanRule)
	s := r.connect().open(wire.OpenConsumer{Destination: topicNamed("*.v"), Subscription: wire.Subscription{Name: "s", Shared: true}}, 0)
	s.must(sends(r.message("", to(fan), identifiedAs("ID:1"), delayed(time.Hour)), r.message("", to(fan), identifiedAs("ID:2"))))
	s.must(&wire.Cancel{Destination: queueNamed(fan), MessageID: "ID:1"})
	s.expectError(&wire.Cancel{Destination: queueNamed(fan), MessageID: "ID:2"}, fault.NoMessage)
	r.expectDepths(map[string]int{wildX: 1, wildY: 1, "s": 1})
}

func TestB2_OnlyTheFirstCancelReadsADeepQueue(t *testing.T) {
	r := newRig(t)
	r.connect().fill()
	r.connect().must(sends(r.message("", identifiedAs("ID:1")), r.message("", identifiedAs("ID:2"))))
	r.restart()
	s := r.connect()
	first := s.start(cancelOf("ID:1", 0))
	r.world.run(time.Second)
	s.expectOutcome(first, nil)
	before := r.machine.work
	s.must(cancelOf("ID:2", 0), sends(r.message("", identifiedAs("ID:3"))), cancelOf("ID:3", 0))
	if work := r.machine.work - before; work > 20 {
		t.Fatalf("two more cancels took %d turns", work)
	}
	r.expectDepths(map[string]int{work: many})
}

func TestH5_ARequestNeverReachesTheDMQ(t *testing.T) {
	r := newRig(t)
	request := func(e *message.Envelope) { e.Request, e.TTL = true, time.Second }
	s := r.connect().consume(work, 1)
	s.must(sends(r.message("rejected", request), r.message("expired", request)), &wire.Fail{Deliveries: numbers(1), Reject: true})
	r.world.run(2 * time.Second)
	r.expectDepths(map[string]int{work: 0})
	r.expectCount(core.RequestDropped, "", 2)
}

func TestAdvancingTheClockMovesWhatWaitsAndNotWhatIsSentLater(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.must(sends(r.message("", delayed(2*time.Hour), to(done)), r.message("", scheduled(message.Schedule{Cron: "0 * * * *"}))))
	r.machine.running.step(func(step *core.Step) { r.machine.running.rules.Core.Advance(step, 3*time.Hour, func() {}) })
	r.expectDepthAfter(time.Second, 3)
	r.restart()
	s = r.connect().consume(done, 10)
	s.must(sends(r.message("alive", living(time.Minute), to(done)), r.message("waiting", delayed(time.Minute), to(done))))
	s.expect(" 1", "alive 1")
}

func TestH4_ACancelThatCommitsLeavesNothingInTheDMQ(t *testing.T) {
	r := newRig(t)
	s, dead := r.connect(), r.connect().consume(dmq, 10)
	for _, name := range []string{"committed", "rolled back"} {
		s.must(sends(r.message(name, identifiedAs("ID:"+name), living(time.Second))))
	}
	s.must(cancelOf("ID:committed", 1), cancelOf("ID:rolled back", 2))
	r.world.run(2 * time.Second)
	s.must(&wire.Commit{Cancels: []uint64{1}}, &wire.RollBackCancels{Numbers: []uint64{2}})
	dead.expect("rolled back expired")
}

func TestH4_ACancelDoesNotCommitOnceAChangedSubscriptionHasGivenItsMessageToTheDMQ(t *testing.T) {
	r := newRig(t)
	s, topic := r.connect(), topicNamed(news)
	subscribe := func(selector string) {
		terms := wire.OpenConsumer{Destination: topic, Selector: selector, Subscription: wire.Subscription{Name: "s", Shared: true, Durable: true}}
		r.connect().open(terms, 0).must(&wire.Release{Consumer: 1, Close: true})
	}
	subscribe("")
	s.must(sends(r.message("held", identifiedAs("ID:1"), delayed(time.Hour), func(e *message.Envelope) { e.Destination = topic })))
	s.must(&wire.Cancel{Destination: topic, MessageID: "ID:1", Number: 1})
	subscribe("a = 1")
	r.connect().consume(dmq, 10).expect("held subscription_changed")
	s.expectError(&wire.Commit{Cancels: []uint64{1}}, fault.RolledBack)
}

func TestH5_AFailedRequestIsDeletedThoughTheDMQCouldNotTakeIt(t *testing.T) {
	r := newRigWith(t, func(o *core.Options) { o.Routing.DMQ, o.CreateDMQ = "", false })
	s := r.connect().consume(work, 10)
	s.must(sends(r.message("request", func(e *message.Envelope) { e.Request, e.NonPersistent = true, true })))
	s.must(&wire.Fail{Deliveries: numbers(1), Reject: true})
	s.expect("request 1")
	r.expectCount(core.RequestDropped, "", 1)
}
