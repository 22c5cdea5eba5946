package integration

import (
	"slices"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func (r *rig) subscribe(s *jms.Session, name string, options ...jms.ConsumerOption) *jms.Consumer {
	r.Helper()
	return must(s.CreateSharedDurableConsumer(r.ctx, news, name, options...))(r)
}

func TestAPublishReachesEveryDurableSubscriptionThroughKills(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	names, texts, selector := []string{"a", "b", "c"}, numbered(600), jms.WithSelector("JMSPriority = 4")
	for _, name := range names {
		ok(t, r.subscribe(r.operator(), name, selector).Close())
	}
	session := r.session(jms.Transacted)
	progress := make(chan error, len(texts))
	go func() {
		for _, text := range texts {
			_, _ = session.CreateProducer().Send(r.ctx, news, jms.NewTextMessage(text))
			_, _ = session.CreateProducer().WithPriority(1).Send(r.ctx, news, jms.NewTextMessage("unwanted"))
			progress <- session.Commit(r.ctx)
		}
	}()
	for i := range texts {
		ok(t, await(t, progress, "a commit"))
		if i%200 == 50 {
			r.crash()
		}
	}
	r.crash()
	for _, name := range names {
		equal(t, name, r.rest(r.subscribe(r.session(jms.DupsOKAcknowledge), name, selector)), texts)
	}
}

func TestAPublishThatOneSubscriptionCannotTakeReachesNone(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{Policies: []adapter.PolicyConfig{{Match: "topic://>", MaxMessages: 1}}})
	session := r.session(jms.AutoAcknowledge)
	full := r.subscribe(session, "a")
	r.send(news, "fills it")
	other := r.subscribe(session, "b")
	fails(t, r.trySend(r.producer(), news), jms.ErrFull, "max_messages", `subscription "a"`)
	equal(t, "the full one", r.rest(full), []string{"fills it"})
	r.expectNone(other)
}

func TestD8_ATopicsDeadMessageReturnsToItsOneSubscription(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{MaxDeliveryNum: 1})
	session := r.session(jms.Transacted)
	failing, other := r.subscribe(session, "billing"), r.subscribe(r.session(jms.AutoAcknowledge), "audit")
	r.send(news, "poison")
	r.expect(other, 1, "poison")
	r.failTimes(session, failing, "poison", 1, 1)
	r.crash()
	entry := r.awaitDead(1)[0]
	equal(t, "the entry", []any{entry.Origin, entry.Subscription, entry.Cause}, []any{news, "billing", dmq.MaxDeliveries})
	must(r.dmq().Reregister(r.ctx, entry.ID))(t)
	r.failTimes(session, failing, "poison", 1, 1)
	r.expectNone(other)

	entry = r.awaitDead(1)[0]
	ok(t, failing.Close())
	ok(t, session.Unsubscribe(r.ctx, "billing"))
	fails(t, errorOf(r.dmq().Reregister(r.ctx, entry.ID)), jms.ErrInvalidDestination, "subscription")
	r.awaitDead(1)
}

func TestAMessageThatFailsAsItsPlainSubscriptionEndsIsStillBuried(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{MaxDeliveryNum: 1})
	session, consumer := r.consumer(jms.Transacted, news)
	r.send(news, "poison")
	r.receive(consumer)
	ok(t, session.Close())
	equal(t, "the subscription", r.awaitDead(1)[0].Subscription, "")
}

func TestB4_ASlowSubscriberMissesNothingAndHarmsNobody(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{MaxMemory: 4 << 20, HTTP: anyPort, Sync: adapter.SyncPeriodic})
	session := r.session(jms.DupsOKAcknowledge)
	var slow *jms.Consumer
	for range 8 {
		slow = must(session.CreateConsumer(r.ctx, news))(t)
	}
	_, quick := r.consumer(jms.DupsOKAcknowledge, news)
	durable := r.subscribe(session, "durable")
	var texts []string
	for _, text := range numbered(100) {
		texts = append(texts, text+strings.Repeat(".", 100<<10))
		r.send(news, texts[len(texts)-1])
		r.expect(quick, 1, texts[len(texts)-1])
	}
	ok(t, r.trySend(r.producer().WithDeliveryMode(jms.NonPersistent), orders))
	equal(t, "the durable one's depth", r.metric(`postbag_subscription_depth{client_id="",subscription="durable",topic="news"}`), 100)
	equal(t, "missed", r.metric("postbag_topic_messages_missed_total"), 0)
	equal(t, "spilled", r.metric("postbag_messages_spilled_total"), 8*89)
	equal(t, "what the slow one kept", r.rest(slow), texts)
	equal(t, "what the durable one kept", r.rest(durable), texts)
}

func TestWhatEndsWithAConnectionSurvivesACutAndNotItsProcess(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	session := r.named("c", jms.AutoAcknowledge)
	replies := must(session.CreateTemporaryQueue(r.ctx))(t)
	consumer, subscriber := must(session.CreateConsumer(r.ctx, replies))(t), must(session.CreateConsumer(r.ctx, news))(t)
	r.send(replies, "reply")
	r.send(news, "news")
	r.proxy.Cut()
	r.expect(consumer, 1, "reply")
	r.expect(subscriber, 1, "news")

	r.crash()
	r.expectNone(consumer)
	r.expectNone(subscriber)
	r.send(replies, "after the restart")
	r.send(news, "after the restart")
	r.expect(consumer, 1, "after the restart")
	r.expect(subscriber, 1, "after the restart")

	// To the broker this is the death of the client.
	r.proxy.SetTarget("")
	r.proxy.Cut()
	r.sessionOf(&jms.ConnectionFactory{URL: r.url, ClientID: "c"}, jms.AutoAcknowledge)
	eventually(t, "the temporary queue has ended", func() bool { return r.trySend(r.producer(), replies) != nil })
}

func TestAPoolOnATopicGetsEachMessageOnce(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	ok(t, r.subscribe(r.operator(), "billing").Close())
	r.send(news, "while away")
	r.drain(invoices)
	for _, spec := range []mdb.ActivationSpec{
		{Destination: news}, {Destination: news, MaxSessions: 3},
		{Destination: news, MaxSessions: 2, SubscriptionName: "billing", Durable: true},
	} {
		container := &mdb.Container{Factory: r.factory()}
		container.HandleFunc(spec, forward)
		r.run(container.Run)
		await(t, container.Ready(), "the container")
	}
	r.send(news, "a", "b")
	r.awaitDepth(invoices, 7)
	equal(t, "invoices", sorted(r.drain(invoices)), []string{"a", "a", "a", "b", "b", "b", "while away"})
}

func TestOneLargeCommitAndAnAbsentDurableSubscriberCostAPromptOneNothing(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{NonPersistent: true, MaxMemory: 4 << 20})
	body := strings.Repeat("x", 100<<10)
	ok(t, must(r.operator().CreateSharedDurableConsumer(r.ctx, "ticks", "absent"))(t).Close())
	for errorOf(r.producer().WithDeliveryMode(jms.NonPersistent).Send(r.ctx, jms.Topic("ticks"), r.text(body))) == nil {
	}
	_, prompt := r.consumer(jms.AutoAcknowledge, news)
	r.fill(news, slices.Repeat([]string{body}, 9))
	equal(t, "received", len(r.rest(prompt)), 9)
}

func TestAConsumerThatReconnectsDoesNotEmptyASubscriptionWithNewTerms(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	old := r.subscribe(r.session(jms.AutoAcknowledge), "s", jms.WithSelector("version = 1"))
	r.proxy.SetTarget("")
	r.proxy.Cut()
	eventually(t, "the new terms are accepted", func() bool {
		consumer, err := r.operator().CreateSharedDurableConsumer(r.ctx, news, "s")
		return err == nil && consumer.Close() == nil
	})
	r.send(news, "kept")
	r.proxy.SetTarget(strings.TrimPrefix(r.url, "nats://"))
	fails(t, errorOf(old.Receive(r.ctx)), jms.ErrInUse, "other terms")
	r.expect(r.subscribe(r.operator(), "s"), 1, "kept")
}

func TestASubscriberHearsWhatItsSessionPublishedDuringARestart(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	session, subscriber := r.consumer(jms.AutoAcknowledge, news)
	r.stop()
	ok(t, session.CreateProducer().SendAsync(r.ctx, news, r.text("own"), nil))
	r.start()
	r.expect(subscriber, 1, "own")
}
