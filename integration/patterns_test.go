package integration

import (
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

// origins receives so many messages, and returns each as "text in destination from original destination", sorted.
func (r *rig) origins(c *jms.Consumer, count int) (lines []string) {
	r.Helper()
	for range count {
		m := r.receive(c)
		line := fmt.Sprint(textOf(m), " in ", m.Destination())
		if sentTo := m.OriginalDestination(); sentTo != nil {
			line += fmt.Sprint(" from ", sentTo)
		}
		lines = append(lines, line)
	}
	r.expectNone(c)
	slices.Sort(lines)
	return lines
}

func TestA1_APatternGetsEachMessageOnceThroughAKill(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	r.send(orders, "before")
	r.perish("orders.dead", r.text("dead"))
	s, consumer := r.consumer(jms.AutoAcknowledge, jms.Queue(">"))
	subscriber := must(s.CreateSharedDurableConsumer(r.ctx, "prices.*", "all"))(t)
	r.send(jms.Queue("orders.eu.large"), "later")
	r.send(jms.Topic("prices.gold"), "one part")
	r.send(jms.Topic("prices.gold.spot"), "two parts")
	fails(t, r.trySend(r.producer(), jms.Queue("orders.*")), jms.ErrInvalidDestination, "pattern")
	equal(t, "a browse", sorted(r.browse("orders.>")), []string{"before", "later"})

	r.crash()
	r.send(invoices, "after")
	r.send(jms.Topic("prices.tin"), "after")
	equal(t, "the queues", r.origins(consumer, 3), []string{"after in invoices", "before in orders", "later in orders.eu.large"})
	equal(t, "the topics", r.origins(subscriber, 2), []string{"after in prices.tin", "one part in prices.gold"})
}

// The first release took a pattern for a plain name. Its directory has one message in orders.> and one in orders.eu.
func TestA1_AStoredQueueThatNowReadsAsAPatternKeepsItsMessages(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{DataDir: unpackFormat(t, "format1-pattern")})
	equal(t, "a browse", r.browse("orders.>"), []string{"in the queue of that name"})
	equal(t, "its depth", r.info("orders.>").Depth, 1)
	fails(t, r.trySend(r.producer(), jms.Queue("orders.>")), jms.ErrInvalidDestination, "pattern")
	equal(t, "a consumer", sorted(r.drain("orders.>")), []string{"in a matching queue", "in the queue of that name"})
}

func TestA1_NoPatternOrAdvisoryShowsWhatAUsersRightsDeny(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	s := r.as("billing", jms.AutoAcknowledge)
	queues := must(s.CreateConsumer(r.ctx, jms.Queue(">")))(t)
	topics := must(s.CreateConsumer(r.ctx, jms.Topic(">")))(t)
	advisories := must(s.CreateConsumer(r.ctx, jms.Topic(message.QueueAdvisories)))(t)
	for _, to := range []jms.Destination{jms.Queue("salaries"), jms.Queue("orders.secret"), jms.Topic("orders"), orders, news} {
		r.send(to, "m")
	}
	equal(t, "the queues", r.origins(queues, 1), []string{"m in orders"})
	equal(t, "the topics", r.origins(topics, 1), []string{"m in news"})
	equal(t, "the advisory", r.receive(advisories).Property(message.AdvisoryDestination), any("orders"))
	r.expectNone(advisories)
	for m, err := range must(s.CreateBrowser(r.ctx, ">"))(t).Messages(r.ctx) {
		t.Errorf("a browse shows %v, with the error %v", m, err)
	}
}

func TestA1_AnAdvisoryIsAPlainMessageInGo(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	s, advisories := r.consumer(jms.AutoAcknowledge, jms.Topic(message.ConsumerAdvisories+"Queue.orders"))
	summary := func() []any {
		m := r.receive(advisories)
		return []any{m.Property(message.AdvisoryDestination), m.Property(message.AdvisoryRemoved) == true, m.Property(message.AdvisoryConsumerCount)}
	}
	consumer := must(s.CreateConsumer(r.ctx, orders))(t)
	equal(t, "the start", summary(), []any{"orders", false, int32(1)})
	ok(t, consumer.Close())
	equal(t, "the end", summary(), []any{"orders", true, int32(0)})
	fails(t, errorOf(s.CreateConsumer(r.ctx, jms.Topic(message.AdvisoryPrefix+"SlowConsumer.Queue.orders"))), jms.ErrInvalidDestination, "advisor")

	r.crash()
	r.consumer(jms.AutoAcknowledge, orders)
	equal(t, "a start after the kill", summary(), []any{"orders", false, int32(1)})
}

func TestA2_AVirtualTopicFillsEachConsumersQueueThroughAKill(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	const topic = jms.Topic("VirtualTopic.orders")
	queues := []jms.Queue{"Consumer.billing.VirtualTopic.orders", "Consumer.audit.VirtualTopic.>"}
	for _, q := range queues {
		s, _ := r.consumer(jms.AutoAcknowledge, q)
		ok(t, s.Close())
	}
	r.send(topic, "before")
	r.crash()
	r.send(topic, "after")
	for _, q := range queues {
		_, consumer := r.consumer(jms.AutoAcknowledge, q)
		where := fmt.Sprint(" in ", q, " from ", topic)
		equal(t, string(q), r.origins(consumer, 2), []string{"after" + where, "before" + where})
	}
}

var splitOrders = []adapter.PolicyConfig{{Match: "queue://orders", Forward: []adapter.ForwardConfig{
	{To: "orders.all"}, {To: "orders.large", Selector: "total > 1000"},
}}}

func TestA3_AForwardReachesAllItsTargetsOrNoneThroughAKill(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{Policies: splitOrders, Queues: []adapter.QueueConfig{{Name: "orders.large", MaxMessages: 1}}})
	r.post(r.producer(), orders, r.text("large", "total", 2000))
	fails(t, errorOf(r.producer().Send(r.ctx, orders, r.text("refused", "total", 3000))), jms.ErrFull, "orders.large")
	r.post(r.producer(), orders, r.text("small", "total", 5))
	r.send(jms.Queue("orders.a,b"), "comma")
	r.crash()
	_, consumer := r.consumer(jms.AutoAcknowledge, jms.Queue("orders.>"))
	equal(t, "the copies", r.origins(consumer, 4), []string{
		"comma in orders.a,b", "large in orders.all from orders", "large in orders.large from orders", "small in orders.all from orders",
	})
}

func TestA3_OnlyAnAdminsImportGetsPastAForward(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{Policies: splitOrders}))
	e := &message.Envelope{ID: message.NewID(), Timestamp: 1, Destination: message.Destination{Name: "orders"}}
	commit := &wire.Commit{Sends: [][]byte{e.Encode()}, Literal: true}
	fails(t, r.commandAs("shop", commit), jms.ErrSecurity, "administer")
	ok(t, r.command(commit))
	equal(t, "the queues", r.namesSeenBy(root), []string{"DMQ", "orders"})
}

func TestA4_ACopyDiesAndIsReregisteredInItsOwnQueue(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{Policies: splitOrders})
	r.post(r.producer(), orders, r.text("large", "total", 2000))
	stop := r.handle(mdb.ActivationSpec{Destination: jms.Queue("*.large")}, func(context.Context, *mdb.Delivery) error { return mdb.Reject(errPoison) })
	dead := r.awaitDead(1)[0]
	stop()
	equal(t, "the origin", dead.Origin, jms.Destination(jms.Queue("orders.large")))
	must(r.dmq().Reregister(r.ctx, dead.ID))(t)
	equal(t, "the depths", []int{r.info("orders.all").Depth, r.info("orders.large").Depth}, []int{1, 1})
}

func TestA5_AnExclusiveConsumerGetsAllUntilItEnds(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	_, plain := r.consumer(jms.AutoAcknowledge, orders)
	_, first := r.consumer(jms.AutoAcknowledge, orders, jms.WithExclusive())
	r.send(orders, "a", "b", "c")
	r.expectNone(plain)
	r.expect(first, 1, "a")

	r.crash()
	eventually(t, "both are back", func() bool { return r.info(orders).Consumers == 2 })
	handled := make(chan string, 2)
	r.handle(mdb.ActivationSpec{Destination: orders, Exclusive: true, MaxSessions: 4}, func(_ context.Context, d *mdb.Delivery) error {
		handled <- textOf(d.Message)
		return nil
	})
	eventually(t, "the handler stands by", func() bool { return r.info(orders).Consumers == 3 })
	equal(t, "the first one's", textOf(r.receive(first)), "b")
	ok(t, first.Close())
	r.send(orders, "d")
	equal(t, "the next one's", next(t, handled, 2), []string{"c", "d"})
	r.expectNone(plain)
}

func TestA5_AConsumerOfAHigherPriorityIsServedFirst(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	s := r.session(jms.ClientAcknowledge)
	served := make(chan int, 1)
	for _, priority := range []int{0, 9, 1} {
		own := must(s.CreateSession(r.ctx, jms.AutoAcknowledge))(t)
		defer own.Close() // while the broker can still confirm its acknowledgements
		consumer := must(own.CreateConsumer(r.ctx, orders, jms.WithConsumerPriority(priority)))(t)
		r.listen(consumer, func(context.Context, *jms.Message) error { served <- priority; return nil })
	}
	// Until its listener is waiting, another may be served. Taking turns would never give five in a row.
	fiveInARow := func() {
		inARow := 0
		eventually(t, "priority 9 gets all", func() bool {
			r.sendWith(s.CreateProducer(), orders, "m")
			inARow++
			if await(t, served, "a message") != 9 {
				inARow = 0
			}
			return inARow == 5
		})
	}
	fiveInARow()
	r.awaitDepth(orders, 0)
	r.crash()
	fiveInARow()
}

func TestA5_AWrongConsumerOptionIsRefused(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	s := r.operator()
	fails(t, errorOf(s.CreateConsumer(r.ctx, orders, jms.WithConsumerPriority(128))), jms.ErrInvalidArgument, "128")
	fails(t, errorOf(s.CreateConsumer(r.ctx, orders, jms.WithConsumerPriority(-1))), jms.ErrInvalidArgument, "-1")
	fails(t, errorOf(s.CreateConsumer(r.ctx, news, jms.WithExclusive())), jms.ErrInvalidArgument, "queue's consumer")
	container := &mdb.Container{Factory: r.factory()}
	container.HandleFunc(mdb.ActivationSpec{Destination: news, Exclusive: true}, forward)
	fails(t, container.Run(r.ctx), jms.ErrInvalidArgument, "Exclusive")
}

// One pair of brokers serves all features, since each takes a while to start.
func TestA1_ToA7_EachFeatureWorksAcrossANetwork(t *testing.T) {
	m := chain(t, 2, func(_ int, c *adapter.Config) { c.Policies = splitOrders })
	a, b := m[0], m[1]

	subscriber := b.collect(jms.Topic("prices.>"))
	a.awaitSubscriptions("b", 1)
	a.send(jms.Topic("prices.gold"), "price")
	equal(t, "a wildcard subscription", next(t, subscriber, 1), []string{"price"})

	_, copies := b.consumer(jms.AutoAcknowledge, jms.Queue("orders.>"))
	a.post(a.producer(), orders, a.text("large", "total", 2000))
	equal(t, "a forward's copies", b.origins(copies, 2), []string{"large in orders.all from orders", "large in orders.large from orders"})

	const virtualQueue = jms.Queue("Consumer.b.VirtualTopic.X")
	virtual := b.collect(virtualQueue)
	a.awaitWant("b", virtualQueue, true)
	a.send(jms.Topic("VirtualTopic.X"), "first", "second")
	equal(t, "a virtual topic", next(t, virtual, 2), []string{"first", "second"})

	_, plain := b.consumer(jms.AutoAcknowledge, invoices, jms.WithConsumerPriority(9))
	exclusive := b.collect(invoices, jms.WithExclusive())
	a.send(invoices, "x", "y")
	a.repeat(invoices, "scheduled", 1)
	equal(t, "an exclusive consumer", next(t, exclusive, 4), []string{"x", "y", "scheduled", "scheduled"})
	b.expectNone(plain)
}
