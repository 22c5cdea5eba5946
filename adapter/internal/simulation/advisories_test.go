package simulation

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func (s *session) watch(topic string) *session {
	s.rig.Helper()
	return s.open(wire.OpenConsumer{Destination: topicNamed(topic)}, 100)
}

// expectAdvice checks one property of every advisory so far, after a minus for a removal.
func (s *session) expectAdvice(property string, want ...string) {
	s.rig.Helper()
	var got []string
	for _, e := range s.envelopes() {
		text := fmt.Sprint(e.Property(property))
		if e.Property(message.AdvisoryRemoved) == true {
			text = "-" + text
		}
		got = append(got, text)
	}
	if !slices.Equal(got, want) {
		s.rig.Fatalf("the advisories have the %s %q, want %q", property, got, want)
	}
}

func TestAdvisoriesTellOfWhatExistsAndOfEachChangeWithinTheUsersRights(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "u", Receive: []string{"open.>"}}, access.Rights{User: "other", Receive: []string{">"}})
	admin := r.connect()
	admin.sendEach(queueNamed("open.old"), queueNamed("secret.old"), topicNamed("open.t"), topicNamed("secret.t"))
	r.connectAs("other").consume("open.old", 0)
	queues, topics := r.connectAs("u").watch(message.QueueAdvisories), r.connectAs("u").watch(message.TopicAdvisories)
	consumers, temporaries := r.connectAs("u").watch(message.ConsumerAdvisories+">"), r.connectAs("u").watch(message.TemporaryQueueAdvisories)
	everything := r.connect().watch(">")

	other := r.connectAs("other").consume("open.old", 0)
	other.must(&wire.Temporary{Destination: queueNamed(message.NewTemporaryName("other"))})
	other.lose()
	r.connect().consume("secret.new", 0)
	admin.must(&wire.CreateQueue{Name: "open.new"}, &wire.DeleteQueue{Name: "open.new"})
	own := message.NewTemporaryName("u")
	queues.must(&wire.Temporary{Destination: queueNamed(own)})

	queues.expectAdvice(message.AdvisoryDestination, "open.old", "open.new", "-open.new")
	topics.expectAdvice(message.AdvisoryDestination, "open.t")
	temporaries.expectAdvice(message.AdvisoryDestination, own)
	consumers.expectAdvice(message.AdvisoryConsumerCount, "1", "2", "-1")
	consumers.expectAdvice(message.AdvisoryUser, "<nil>", "<nil>", "-<nil>")
	everything.expectFrom()
}

func TestAUserIsToldOnlyOfItsOwnConnections(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "u"}, access.Rights{User: "monitor", Monitor: true})
	u := r.connectAs("u").watch(message.ConnectionAdvisories)
	monitor := r.connectAs("monitor").watch(message.ConnectionAdvisories)
	r.connectAs("u").lose()
	u.expectAdvice(message.AdvisoryUser, "u", "u", "-u")
	if got := len(monitor.envelopes()); got != 4 {
		t.Fatalf("the monitor has %d advisories, want 4", got)
	}
}

func TestA8_OtherAdvisoriesAreRefusedAndNobodyPublishesOne(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	for _, rest := range []string{">", "*", "Expired.Queue.a", "Producer.Queue.>", "Consumer.Other.a", "MasterBroker"} {
		s.expectError(&wire.OpenConsumer{Destination: topicNamed(message.AdvisoryPrefix + rest), Subscription: wire.Subscription{Name: "s"}}, fault.InvalidDestination)
	}
	s.expectError(sends(r.message("", sentTo(topicNamed(message.QueueAdvisories)))), fault.InvalidDestination)
}

func TestAnotherBrokersConsumersAreAdvisedOf(t *testing.T) {
	near, far := joined(t)
	early := far.connect().consume(work, 0)
	near.world.run(time.Second)
	watcher := near.connect().watch(message.ConsumerAdvisories + ">")
	far.connect().subscribe("s", false, 0).lose()
	near.world.run(time.Minute)
	early.lose()
	near.world.run(time.Second)
	watcher.expectAdvice(message.AdvisoryDestination, work, news, "-"+news, "-"+work)
	watcher.expectAdvice(message.AdvisoryConsumerCount, "1", "1", "-0", "-0")
}

func TestB1_TheReplayOfManyDestinationsTakesManySteps(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	for i := range 100 {
		s.sendEach(topicNamed(fmt.Sprint(i)))
	}
	open := core.NewRequest(wire.Request{Command: &wire.OpenConsumer{Destination: topicNamed(message.TopicAdvisories), Subscription: wire.Subscription{Name: "s", Shared: true}}})
	r.machine.running.step(func(step *core.Step) { s.conn.Handle(step, open) })
	if queues := r.machine.running.rules.Core.Catalog.All(); queues[len(queues)-1].Messages.Counts().Depth == 100 {
		t.Fatal("one step has made them all")
	}
	r.world.run(time.Second)
	r.expectDepths(map[string]int{"s": 100})
}
