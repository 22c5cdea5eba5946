package simulation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func (s *session) sendNamed(names ...string) {
	s.rig.Helper()
	for _, name := range names {
		s.must(sends(s.rig.message(name)))
	}
}

var (
	exclusive = wire.OpenConsumer{Destination: queueNamed(work), Exclusive: true}
	likeJava  = wire.OpenConsumer{Destination: queueNamed(work), KeepsGroups: true, KeepsPrefetch: true}
)

func TestA5_TheNextExclusiveConsumerGoesOnInOrderOnceTheLastHasSettled(t *testing.T) {
	r := newRig(t)
	plain, first, second := r.connect().consume(work, 10), r.connect().open(exclusive, 1), r.connect().open(exclusive, 10)
	plain.sendNamed("1", "2")
	first.must(&wire.Release{Consumer: 1, Received: 1, Close: true})
	second.expect()
	first.must(&wire.Fail{Deliveries: numbers(1)})
	second.expect("1 2", "2 1")
	plain.expect()
	second.lose()
	plain.expect("1 3", "2 2")
}

func TestA5_AnExclusiveConsumerStartsWithThePrefetchOfOthers(t *testing.T) {
	r := newRig(t)
	plain := r.connect().consume(work, 2)
	plain.sendNamed("1", "2", "3")
	s := r.connect().open(exclusive, 10)
	plain.must(&wire.Release{Consumer: 1, Numbers: []uint64{1, 2}, Received: 2})
	s.expect("1 1", "2 1", "3 1")
}

func TestA5_APolicyMakesEveryConsumerExclusiveAndAHigherPriorityTakesOver(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: work, Exclusive: routing.On})
	first, second := r.connect().consume("*", 10), r.connect().consume(work, 10)
	first.sendNamed("1", "2")
	urgent := r.connect().open(wire.OpenConsumer{Destination: queueNamed(work), Priority: 1}, 10)
	first.sendNamed("3")
	r.world.run(3 * time.Second) // the recall goes unanswered
	first.expect("1 1", "2 1")
	second.expect()
	urgent.expect("3 1")
}

func TestA5_AHigherPriorityIsServedFirstAlsoAtAnotherBroker(t *testing.T) {
	near, far := joined(t)
	low := near.connect().consume(work, 10)
	high := near.connect().open(wire.OpenConsumer{Destination: queueNamed(work), Priority: 1}, 2)
	highest := far.connect().open(wire.OpenConsumer{Destination: queueNamed(work), Priority: 2}, 1)
	near.world.run(time.Second)
	low.sendNamed("1", "2", "3", "4")
	near.world.run(time.Second)
	highest.expect("1 1")
	high.expect("2 1", "3 1")
	low.expect("4 1")
}

func TestA5_ANetworkHasOneExclusiveConsumerWhateverItsClocksSay(t *testing.T) {
	near, far := joined(t)
	first := far.connect().open(exclusive, 10)
	near.world.run(time.Second)
	near.machine.clockError = -time.Hour
	plain, second := near.connect().consume(work, 10), near.connect().open(exclusive, 10)
	plain.must(sends(near.message("1"), near.message("2", inGroup("g", 0))))
	near.world.run(5 * time.Second)
	first.expect("1 1", "2 1")
	first.must(&wire.Commit{Acks: numbers(1, 2)}, &wire.Release{Consumer: 1, Received: 2, Close: true})
	remote := far.connect().consume(work, 10)
	remote.sendNamed("3")
	near.world.run(5 * time.Second)
	second.expect("3 1")
	plain.expect()
	remote.expect()
}

func inGroup(name string, sequence int32) func(*message.Envelope) {
	return with(map[string]any{message.GroupProperty: name, message.GroupSequenceProperty: sequence})
}

// holderOf sends one message of a group, and settles it. It returns who got it, and whether as the group's first.
func holderOf(r *rig, change func(*message.Envelope), consumers ...*session) (holder int, isFirst bool) {
	r.Helper()
	id := newMessageID(r.world)
	consumers[0].must(sends(r.message(id, change)))
	for i, s := range consumers {
		if got := s.envelopes(); len(got) > 0 && got[len(got)-1].Type == id {
			d := eventsOf[*wire.Delivery](s)[len(got)-1]
			s.must(&wire.Commit{Acks: numbers(d.Number)}, &wire.Flow{Consumer: 1, UpTo: 100, UpToBytes: 1 << 30, Taken: d.Number, Waiting: true})
			return i, d.FirstOfGroup
		}
	}
	r.Fatal("nobody got the message")
	return 0, false
}

func TestA5_AGroupStaysWithAJavaConsumerUntilItIsClosedOrThatEnds(t *testing.T) {
	r := newRig(t)
	x, y := r.connect().open(likeJava, 100), r.connect().open(likeJava, 100)
	var got []string
	send := func(sequence int32, consumers ...*session) {
		holder, isFirst := holderOf(r, inGroup("g", sequence), consumers...)
		got = append(got, fmt.Sprint(holder, isFirst))
	}
	for _, sequence := range []int32{0, 0, 0, -1, 0, 0} {
		send(sequence, x, y)
	}
	y.lose()
	send(0, x)
	last := r.connect().open(exclusive, 100)
	send(0, x, last)
	if want := []string{"0 true", "0 false", "0 false", "0 false", "1 true", "1 false", "0 true", "1 false"}; !slices.Equal(got, want) {
		t.Fatalf("got %q, want %q", got, want)
	}
}

func TestA5_AGroupStaysWithAJavaConsumerAtAnotherBrokerUntilItIsClosed(t *testing.T) {
	near, far := joined(t)
	owner, sender := far.connect().open(likeJava, 100), near.connect()
	near.world.run(time.Second)
	sender.must(sends(near.message("first", inGroup("g", 0))))
	near.world.run(time.Second)
	local := near.connect().open(likeJava, 100)
	sender.must(sends(near.message("second", inGroup("g", 0)), near.message("other", inGroup("h", 0)), near.message("last", inGroup("g", -1))))
	near.world.run(time.Second)
	sender.must(sends(near.message("anew", inGroup("g", 0))))
	near.world.run(time.Second)
	owner.expect("first 1", "second 1", "last 1")
	local.expect("other 1", "anew 1")
}

func TestA5_ASerialQueueWaitsForTheOwnerOfItsFirstMessagesGroup(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: work, Serial: routing.On})
	owner, other := r.connect().open(likeJava, 1), r.connect().open(likeJava, 10)
	owner.must(sends(r.message("1", inGroup("g", 0)), r.message("2", inGroup("g", 0)), r.message("3")), &wire.Commit{Acks: numbers(1)})
	other.expect()
	owner.must(creditUpTo(2), &wire.Commit{Acks: numbers(2)})
	owner.expect("1 1", "2 1")
	other.expect("3 1")
}

func TestA5_ASerialQueueFindsThatOwnerAmongSeveral(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: work, Serial: routing.On})
	first := r.connect().open(likeJava, 1)
	first.must(sends(r.message("1", inGroup("g", 0))), &wire.Commit{Acks: numbers(1)})
	second := r.connect().open(likeJava, 1)
	second.must(sends(r.message("2", inGroup("h", 0))), &wire.Commit{Acks: numbers(1)})
	other := r.connect().open(likeJava, 10)
	other.must(sends(r.message("3", inGroup("g", 0))))
	other.must(sends(r.message("urgent", inGroup("h", 0), func(e *message.Envelope) { e.Priority = 9 })))
	first.must(creditUpTo(2))
	second.must(creditUpTo(2))
	second.expect("2 1", "urgent 1")
	second.must(&wire.Commit{Acks: numbers(2)})
	first.expect("1 1", "3 1")
}

func TestA5_AGroupGoesWithItsFailedMessageInASerialQueue(t *testing.T) {
	r := newRigWithRules(t, routing.Rule{Match: work, Serial: routing.On})
	first, second := r.connect().open(likeJava, 1), r.connect().open(likeJava, 1)
	first.must(sends(r.message("1", inGroup("g", 0)), r.message("2", inGroup("g", 0))), &wire.Fail{Deliveries: numbers(1)})
	second.expect("1 2")
	second.must(&wire.Commit{Acks: numbers(1)}, &wire.Release{Consumer: 1, Received: 1, Close: true})
	first.must(creditUpTo(2))
	first.expect("1 1", "2 1")
}

func TestA5_AGroupAtAnotherBrokerDoesNotSplitASerialQueue(t *testing.T) {
	near, far := joined(t)
	sender := near.connect()
	sender.must(&wire.CreateQueue{Name: work, Settings: wire.QueueSettings{Serial: true}})
	remote := far.connect().open(likeJava, 10)
	sender.must(sends(near.message("1", inGroup("g", 0))))
	near.world.run(time.Second)
	local := near.connect().open(likeJava, 10)
	sender.must(sends(near.message("2", inGroup("g", 0))))
	near.world.run(5 * time.Second)
	remote.expect("1 1")
	local.expect("2 1")
}

func TestA5_InGoAGroupMovesOnceNoneOfItIsUnsettled(t *testing.T) {
	r := newRig(t)
	x, y := r.connect().consume(work, 100), r.connect().consume(work, 100)
	first, _ := holderOf(r, inGroup("g", 0), x, y)
	if second, _ := holderOf(r, inGroup("g", 0), x, y); second == first {
		t.Fatal("the idle consumer got no work")
	}
}
