package integration

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func TestC4_ConsumersAndSubscriptionsResumeOnTheNewMaster(t *testing.T) {
	t.Parallel()
	g := sharedStore(t, adapter.Config{})
	g.url = g.nodes[1].proxy.url() + " , " + g.nodes[0].proxy.Address() // a plain list, with the standby first
	_, queue := g.consumer(jms.AutoAcknowledge, invoices)
	session, plain := g.consumer(jms.AutoAcknowledge, news)
	durable := g.subscribe(g.session(jms.AutoAcknowledge), "kept")
	replies := must(session.CreateTemporaryQueue(g.ctx))(t)
	reply := must(session.CreateConsumer(g.ctx, replies))(t)
	g.handle(mdb.ActivationSpec{Destination: orders}, forward)
	g.send(news, "before")
	g.expect(plain, 1, "before")

	g.master().kill()
	for _, to := range []jms.Destination{orders, news, replies} {
		g.sendWith(session.CreateProducer(), to, "after")
	}
	g.expect(queue, 1, "after")
	g.expect(plain, 1, "after")
	g.expect(reply, 1, "after")
	g.expect(durable, 1, "before", "after")
}

func TestC4_AnInterruptedSendOrCommitTakesEffectOnce(t *testing.T) {
	t.Parallel()
	g := sharedStore(t, adapter.Config{})
	for _, stored := range []bool{true, false} {
		master := g.master()
		plain, transacted := g.session(jms.AutoAcknowledge), g.session(jms.Transacted)
		g.sendWith(transacted.CreateProducer(), orders, "in a transaction")
		if stored {
			master.proxy.LoseAnswers()
		} else {
			master.proxy.LoseRequests()
		}
		sent := background(func() error { return g.trySend(plain.CreateProducer(), orders) })
		committed := background(func() error { return transacted.Commit(g.ctx) })
		if stored {
			master.awaitDepth(orders, 2)
		}
		master.kill()
		ok(t, await(t, sent, "the send"))
		ok(t, await(t, committed, "the commit"))
		equal(t, "the orders", len(g.drain(orders)), 2)
		master.start()
	}
}

// Brokers that share no store cannot know each other's outcomes, whichever the client was with first.
func TestC4_ASendInDoubtIsNotRepeatedAtAnUnrelatedBroker(t *testing.T) {
	first := parallelRig(t, ownProcess, adapter.Config{})
	second := newRig(t, ownProcess, adapter.Config{})
	p := first.sessionOf(&jms.ConnectionFactory{URL: "failover:(" + first.proxy.url() + "," + second.proxy.url() + ")?randomize=false&maxReconnectAttempts=1"}, jms.AutoAcknowledge).CreateProducer()
	for _, r := range []*rig{first, second} {
		first.sendWith(p, invoices, "it is here now")
		r.proxy.LoseAnswers()
		sent := background(func() error { return r.trySend(p, orders) })
		r.awaitDepth(orders, 1)
		r.kill()
		fails(t, await(t, sent, "the send"), jms.ErrOutcomeUnknown)
		first.sendWith(p, invoices, "it has moved")
		r.start()
	}
	equal(t, "the orders at each", []int{first.info(orders).Depth, second.info(orders).Depth}, []int{1, 1})
}

func (r *rig) failoverFactory(options string) (*jms.ConnectionFactory, <-chan error) {
	exceptions := make(chan error, 16)
	return &jms.ConnectionFactory{
		URL: fmt.Sprintf("failover:(tcp://%s)?%s", r.proxy.Address(), options), OnException: func(err error) { exceptions <- err },
	}, exceptions
}

func TestC4_AFailoverURLWaitsForTheFirstBroker(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.stop()
	factory, _ := r.failoverFactory("")
	fails(t, errorOf(factory.CreateSession(r.within(50*time.Millisecond), jms.AutoAcknowledge)), context.DeadlineExceeded)
	connected := background(func() error {
		session, err := factory.CreateSession(r.ctx, jms.AutoAcknowledge)
		if err == nil {
			session.Close()
		}
		return err
	})
	limited, _ := r.failoverFactory("startupMaxReconnectAttempts=2")
	fails(t, errorOf(limited.CreateSession(r.ctx, jms.AutoAcknowledge)), jms.ErrUnavailable, "after number 3")
	r.start()
	ok(t, await(t, connected, "the connection"))
}

func TestC4_TheURLsTimeoutEndsACallThatHasNoBroker(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	factory, lost := r.failoverFactory("timeout=1000")
	p := r.sessionOf(factory, jms.AutoAcknowledge).CreateProducer()
	r.stop()
	fails(t, await(t, lost, "the loss"), jms.ErrUnavailable)
	fails(t, r.trySend(p, orders), jms.ErrUnavailable, "timeout of 1s")
	r.start()
	eventually(t, "a send succeeds", func() bool { return r.trySend(p, orders) == nil })
	equal(t, "the orders", len(r.drain(orders)), 1)
}

func TestC4_AfterMaxReconnectAttemptsEverythingEnds(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	factory, _ := r.failoverFactory("maxReconnectAttempts=2")
	session := r.sessionOf(factory, jms.AutoAcknowledge)
	consumer := must(session.CreateConsumer(r.ctx, invoices))(t)
	received := background(func() error { return errorOf(consumer.Receive(r.ctx)) })
	container := &mdb.Container{Factory: factory}
	container.HandleFunc(mdb.ActivationSpec{Destination: orders}, forward)
	must(r.operator().CreateConsumer(r.ctx, orders))(t)
	ran := background(func() error { return container.Run(r.ctx) })
	eventually(t, "the handler is there", func() bool { return r.info(orders).Consumers == 2 })
	r.stop()
	fails(t, await(t, received, "the receive"), jms.ErrUnavailable, "maxReconnectAttempts=2")
	fails(t, await(t, ran, "the container"), jms.ErrUnavailable, "maxReconnectAttempts=2")
	fails(t, r.trySend(session.CreateProducer(), orders), jms.ErrClosed)
}

func TestC4_AnOptionWithoutEffectIsReported(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	factory, exceptions := r.failoverFactory("randomize=false&priorityBackup=true&jms.prefetchPolicy.all=1")
	r.sessionOf(factory, jms.AutoAcknowledge)
	equal(t, "the report", await(t, exceptions, "the report").Error(), "these options of the URL have no effect: jms.prefetchPolicy.all, priorityBackup")
	factory, _ = r.failoverFactory("timeout=soon")
	fails(t, errorOf(factory.CreateSession(r.ctx, jms.AutoAcknowledge)), jms.ErrInvalidArgument, "timeout", "soon")
}

func TestC4_RandomizeSpreadsConnectionsAndItsAbsenceKeepsTheOrder(t *testing.T) {
	first := parallelRig(t, overTCP, adapter.Config{})
	second := newRig(t, overTCP, adapter.Config{})
	for q, option := range map[jms.Queue]string{orders: "", invoices: "?randomize=false"} {
		for range 40 {
			session := first.sessionOf(&jms.ConnectionFactory{URL: "failover:(" + first.url + "," + second.url + ")" + option}, jms.AutoAcknowledge)
			first.sendWith(session.CreateProducer(), q, "m")
			session.Close()
		}
	}
	if spread, ordered := len(first.drain(orders)), len(first.drain(invoices)); spread == 0 || spread == 40 || ordered != 40 {
		t.Errorf("of 40, the first broker got %d at random and %d in order", spread, ordered)
	}
}
