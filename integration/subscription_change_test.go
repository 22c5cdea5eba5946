package integration

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

// publish sends each text to news, with the part before its dash as the region.
func (r *rig) publish(texts ...string) {
	r.Helper()
	for _, text := range texts {
		region, _, _ := strings.Cut(text, "-")
		r.post(r.producer(), news, r.text(text, "region", region))
	}
}

func (r *rig) subscription(name string) wire.QueueInfo {
	r.Helper()
	for _, q := range must(jmsHook.Session(r.operator()).Queues(r.ctx, wire.ListQueues{All: true}))(r) {
		if q.Subscription != nil && q.Name == name {
			return q
		}
	}
	r.Fatalf("there is no subscription %q", name)
	return wire.QueueInfo{}
}

// awaitChanged returns the texts of the dead messages, which a changed subscription has all left.
func (r *rig) awaitChanged(count int) (texts []string) {
	r.Helper()
	for _, entry := range r.awaitDead(count) {
		equal(r, "the cause", string(entry.Cause), "subscription_changed")
		texts = append(texts, textOf(entry.Message))
	}
	return texts
}

// auditor is a running handler of the durable subscription audit.
type auditor struct {
	rig  *rig
	stop func()
	mu   sync.Mutex
	seen []string
}

func auditSpec(selector string) mdb.ActivationSpec {
	return mdb.ActivationSpec{Destination: news, SubscriptionName: "audit", Durable: true, Selector: selector}
}

func (r *rig) startAuditor(spec mdb.ActivationSpec) *auditor {
	r.Helper()
	a, container := &auditor{rig: r}, &mdb.Container{Factory: r.factory()}
	container.HandleFunc(spec, func(_ context.Context, d *mdb.Delivery) error {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.seen = append(a.seen, textOf(d.Message))
		return nil
	})
	a.stop = r.run(container.Run)
	await(r, container.Ready(), "the container")
	return a
}

func (a *auditor) expect(texts ...string) {
	a.rig.Helper()
	eventually(a.rig, "the subscription is empty", func() bool { return a.rig.subscription("audit").Depth == 0 })
	a.mu.Lock()
	defer a.mu.Unlock()
	equal(a.rig, "the handled messages", sorted(a.seen), texts)
}

func TestS1_AnotherSpellingOfASelectorKeepsTheBacklog(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.startAuditor(auditSpec("region = 'eu' OR region = 'uk'")).stop()
	r.publish("eu-1", "uk-2", "us-3")
	r.restart()
	ok(t, r.subscribe(r.operator(), "audit", jms.WithSelector("((region='eu') or region\t= 'uk')")).Close())
	r.startAuditor(auditSpec("region='eu' OR region='uk'")).expect("eu-1", "uk-2")
	equal(t, "dead messages", len(r.dead(dmq.Filter{})), 0)
}

func TestS1_AChangeInJMSMovesTheBacklogToTheDMQ(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]struct {
		topic   jms.Topic
		options []jms.ConsumerOption
	}{
		"selector": {news, []jms.ConsumerOption{jms.WithSelector("region <> 'us'")}},
		"topic":    {"sport", nil},
		"no-local": {news, []jms.ConsumerOption{jms.WithNoLocal()}},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, adapter.Config{})
			factory := r.factory()
			factory.ClientID = "billing"
			s := r.sessionOf(factory, jms.AutoAcknowledge)
			ok(t, must(s.CreateDurableConsumer(r.ctx, news, "audit"))(t).Close())
			r.publish("eu-1")
			r.sendWith(r.producer().WithDeliveryDelay(century), news, "delayed")
			r.sendWith(r.producer().WithDeliveryMode(jms.NonPersistent), news, "not persistent")

			consumer := must(s.CreateDurableConsumer(r.ctx, change.topic, "audit", change.options...))(t)
			r.expectNone(consumer)
			equal(t, "the DMQ", r.awaitChanged(3), []string{"eu-1", "delayed", "not persistent"})
			ok(t, s.Close())

			// The last number was a non-persistent message's, and so was never stored.
			r.restart()
			r.post(r.producer(), change.topic, r.text("eu-2", "region", "eu"))
			r.restart()
			s = r.sessionOf(factory, jms.AutoAcknowledge)
			equal(t, "the new backlog", r.rest(must(s.CreateDurableConsumer(r.ctx, change.topic, "audit", change.options...))(t)), []string{"eu-2"})
		})
	}
}

func TestS1_AMessageOfAChangedSubscriptionCanBeReregistered(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	ok(t, r.subscribe(r.operator(), "audit").Close())
	r.publish("us-1")
	consumer := r.subscribe(r.operator(), "audit", jms.WithSelector("region = 'eu'"))
	must(r.dmq().Reregister(r.ctx, r.awaitDead(1)[0].ID))(t)
	r.expect(consumer, 1, "us-1")
}

func TestS1_AKillDuringTheMoveLosesAndDoublesNothing(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	ok(t, r.subscribe(r.operator(), "audit").Close())
	texts := numbered(6000)
	r.fill(news, texts)
	r.subscribe(r.operator(), "audit", jms.WithSelector("region = 'eu'"))
	r.crash()
	r.publish("eu-1")
	equal(t, "the backlog", r.rest(r.subscribe(r.operator(), "audit", jms.WithSelector("region = 'eu'"))), []string{"eu-1"})
	r.awaitDepth(deadQueue, len(texts))
	equal(t, "the DMQ", r.awaitChanged(len(texts)), texts)
}

func TestS1_AFullDMQRefusesTheChange(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{Queues: []adapter.QueueConfig{{Name: "DMQ", MaxMessages: 2}}})
	ok(t, r.subscribe(r.operator(), "audit").Close())
	r.publish("eu-1", "eu-2", "eu-3")
	_, err := r.operator().CreateSharedDurableConsumer(r.ctx, news, "audit", jms.WithSelector("region = 'uk'"))
	fails(t, err, jms.ErrFull, "audit", "DMQ")
	equal(t, "the backlog", r.rest(r.subscribe(r.operator(), "audit")), []string{"eu-1", "eu-2", "eu-3"})
}

func TestS1_WithoutADMQTheBacklogIsDeletedLoggedAndCounted(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{HTTP: anyPort, NoDMQ: true})
	ok(t, r.subscribe(r.operator(), "audit").Close())
	r.publish("eu-1", "eu-2")
	r.expectNone(r.subscribe(r.operator(), "audit", jms.WithSelector("region = 'eu'")))
	r.awaitLog("cause=subscription_changed")
	r.awaitMetric("postbag_backlog_messages_deleted_total", 2)
}

func TestS1_AHandlersNewSelectorKeepsWhatItMatches(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.startAuditor(auditSpec("region IN ('eu', 'uk')")).stop()
	r.publish("eu-1", "uk-2", "us-3", "eu-4")
	r.restart()
	changed := r.startAuditor(auditSpec("region IN ('eu', 'us')"))
	r.publish("uk-5", "us-6")
	changed.expect("eu-1", "eu-4", "us-6")
	dead := r.awaitDead(1)[0]
	equal(t, "the DMQ", r.awaitChanged(1), []string{"uk-2"})

	must(r.dmq().Reregister(r.ctx, dead.ID))(t)
	changed.expect("eu-1", "eu-4", "uk-2", "us-6")
}

func TestS1_WhatMatchesNobodyWaitsForRoomInTheDMQ(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{Queues: []adapter.QueueConfig{{Name: "DMQ", MaxMessages: 1}}})
	r.startAuditor(auditSpec("")).stop()
	r.publish("uk-1", "uk-2", "eu-3")
	changed := r.startAuditor(auditSpec("region = 'eu'"))
	r.awaitLog("stays where it is")
	r.restart()
	_, consumer := r.consumer(jms.AutoAcknowledge, deadQueue)
	r.expect(consumer, 1, "uk-1", "uk-2")
	changed.expect("eu-3")
}

func TestS1_AHandlerOnAnotherTopicIsRefused(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.startAuditor(auditSpec("")).stop()
	r.publish("eu-1")
	spec, container := auditSpec(""), &mdb.Container{Factory: r.factory()}
	spec.Destination = jms.Topic("sport")
	container.HandleFunc(spec, forward)
	fails(t, container.Run(r.within(waitLimit)), jms.ErrInUse, `"news"`, `"sport"`, "subscription delete")
	r.startAuditor(auditSpec("")).expect("eu-1")
}

func TestS1_OldAndNewHandlersRunTogether(t *testing.T) {
	t.Parallel()
	for _, durable := range []bool{true, false} {
		t.Run(map[bool]string{true: "durable", false: "non-durable"}[durable], func(t *testing.T) {
			r := parallelRig(t, overTCP, adapter.Config{})
			oldSpec, newSpec := auditSpec("region = 'uk'"), auditSpec("region = 'eu'")
			oldSpec.Durable, newSpec.Durable = durable, durable
			old, changed := r.startAuditor(oldSpec), r.startAuditor(newSpec)
			r.publish("uk-1", "eu-2", "us-3")
			old.expect("uk-1")
			changed.expect("eu-2")

			r.post(r.producer().WithDeliveryDelay(century), news, r.text("uk-4", "region", "uk"))
			old.stop()
			r.publish("uk-5", "eu-6")
			equal(t, "the DMQ", r.awaitChanged(1), []string{"uk-4"})
			changed.expect("eu-2", "eu-6")
		})
	}
}

func TestS1_BothSelectorsOutlastARestartAndARollbackRestoresTheOld(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	old, changed := r.startAuditor(auditSpec("region = 'uk'")), r.startAuditor(auditSpec("region = 'eu'"))
	r.restart()
	r.publish("uk-1", "eu-2")
	old.expect("uk-1")
	changed.expect("eu-2")

	changed.stop()
	eventually(t, "the old selector is the only one", func() bool { return r.subscription("audit").Subscription.Selector == "region = 'uk'" })
	r.publish("eu-3", "uk-4")
	old.expect("uk-1", "uk-4")
	equal(t, "dead messages", len(r.dead(dmq.Filter{})), 0)
}

func TestS1_ARunThatFailsToStartLeavesTheOldSelectorInForce(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{NoAutoCreate: true})
	r.startAuditor(auditSpec("region = 'eu'")).stop()
	r.publish("eu-1")
	container := &mdb.Container{Factory: r.factory()}
	container.HandleFunc(auditSpec("region = 'uk'"), forward)
	container.HandleFunc(mdb.ActivationSpec{Destination: jms.Queue("mistyped")}, forward)
	fails(t, container.Run(r.ctx), jms.ErrInvalidDestination)
	r.publish("eu-2", "uk-3")
	r.startAuditor(auditSpec("region = 'eu'")).expect("eu-1", "eu-2")
	equal(t, "dead messages", len(r.dead(dmq.Filter{})), 0)
}
