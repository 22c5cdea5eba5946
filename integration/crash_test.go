package integration

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func sorted(texts []string) []string { return slices.Sorted(slices.Values(texts)) }

func TestD12_AKillDuringMovesLeavesEachMessageInOneQueue(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{MaxDeliveryNum: 2})
	expiring, failing := numbered(1500), numbered(300)
	r.inBulk(func(p *jms.Producer) {
		r.sendWith(p, invoices, failing...)
		for i, text := range expiring {
			r.sendWith(p.WithTimeToLive(time.Duration(i+1)*2*time.Millisecond), orders, text)
		}
	})
	stop := r.handle(mdb.ActivationSpec{Destination: invoices, RedeliveryDelay: -1},
		func(context.Context, *mdb.Delivery) error { return errPoison })
	for range 5 {
		moved := r.info(deadQueue).Depth
		eventually(t, "more have moved", func() bool { return r.info(deadQueue).Depth >= min(moved+50, 1800) })
		r.crash()
	}
	r.awaitDepth(orders, 0)
	r.awaitDepth(invoices, 0)
	stop()
	got := map[jms.Destination][]string{}
	for _, e := range r.dead(dmq.Filter{}) {
		got[e.Origin] = append(got[e.Origin], textOf(e.Message))
	}
	equal(t, "the expired", sorted(got[orders]), expiring)
	equal(t, "the poison", sorted(got[invoices]), failing)
}

func TestD12_AKillDuringReregistrationLeavesEachMessageInOneQueue(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	texts := numbered(300)
	r.fill(orders, texts)
	stop := r.handle(mdb.ActivationSpec{Destination: orders}, func(context.Context, *mdb.Delivery) error { return mdb.Reject(nil) })
	entries := r.awaitDead(len(texts))
	stop()
	client := dmq.New(r.session(jms.AutoAcknowledge))
	progress := make(chan error)
	go func() {
		for _, e := range entries {
			progress <- errorOf(client.Reregister(r.ctx, e.ID))
		}
	}()
	for i := range entries {
		ok(t, await(t, progress, "a re-registration"))
		if i%100 == 10 {
			r.crash()
		}
	}
	r.awaitDead(0)
	equal(t, "the queue", sorted(r.drain(orders)), texts)
}

func TestU2_KillingAWorkerNeverCondemnsWhatItHadOnlyPrefetched(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{MaxDeliveryNum: 3})
	// The quick ones make each new worker prefetch the ones behind them.
	r.fill(orders, []string{"hang"})
	r.fill(orders, numbered(50))
	seen, prefetched := map[string]bool{}, 0
	for range 10 {
		r.inBulk(func(p *jms.Producer) {
			r.sendWith(p.WithPriority(9), orders, slices.Repeat([]string{"quick"}, 30)...)
			r.sendWith(p.WithPriority(8), orders, "hang")
		})
		worker := r.worker(workerRole{Queue: orders, Listen: true})
		for text := ""; text != "hang"; {
			text, _, _ = strings.Cut(worker.expect("seen"), " ")
			seen[text] = true
		}
		prefetched += r.info(orders).InFlight - 1
		worker.kill()
		eventually(t, "its messages are back", func() bool { return r.info(orders).InFlight == 0 })
	}
	if prefetched == 0 {
		t.Fatal("no worker had anything prefetched")
	}
	for _, e := range r.dead(dmq.Filter{}) {
		equal(t, "a dead message", textOf(e.Message), "hang")
	}
	equal(t, "what application code saw", slices.Sorted(maps.Keys(seen)), []string{"hang", "quick"})
	left := slices.DeleteFunc(r.drain(orders), func(text string) bool { return seen[text] })
	equal(t, "the rest", left, numbered(50))
}

func TestU3_AMessageThatCrashesItsProcessDiesAndTheOthersComplete(t *testing.T) {
	const limit = 3
	t.Parallel()
	for _, name := range []string{"remote", "embedded"} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, adapter.Config{MaxDeliveryNum: limit})
			good := numbered(60)
			r.fill(orders, slices.Insert(slices.Clone(good), 20, "crash"))
			work := role{Worker: &workerRole{Queue: orders, Sessions: 4, URL: r.proxy.url()}}
			if name == "embedded" {
				r.stop()
				work.Broker = &brokerRole{r.config}
			}
			for range limit + 1 {
				worker := spawn(t, work, &r.log)
				worker.expect("seen crash")
				await(t, worker.ended, "the crash")
			}
			if name == "embedded" {
				r.start()
			}
			entry := r.awaitDead(1)[0]
			equal(t, "the entry", []any{textOf(entry.Message), entry.Deliveries}, []any{"crash", limit + 1})
			r.worker(workerRole{Queue: orders})
			r.awaitDepth(orders, 0)
			equal(t, "completed", sorted(r.drain("done")), good)
			r.awaitDead(1)
		})
	}
}

func TestU11_WithTheBrokerDownEachCallReturnsAndSaysWhatHappened(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	r.send(orders, "held", "held too")
	lost := make(chan error, 8)
	factory := r.factory()
	factory.OnException = func(err error) { lost <- err }
	auto := r.sessionOf(factory, jms.AutoAcknowledge)
	tx := must(auto.CreateSession(r.ctx, jms.Transacted))(t)
	manual := must(auto.CreateSession(r.ctx, jms.ClientAcknowledge))(t)
	idle := must(auto.CreateConsumer(r.ctx, invoices))(t)
	r.receive(must(manual.CreateConsumer(r.ctx, orders))(t))
	r.sendWith(tx.CreateProducer(), invoices, "uncommitted")
	r.kill()
	fails(t, await(t, lost, "OnException"), jms.ErrUnavailable)

	for name, call := range map[string]func(context.Context) error{
		"connect": func(ctx context.Context) error { return errorOf(factory.CreateSession(ctx, jms.Transacted)) },
		"send": func(ctx context.Context) error {
			return errorOf(auto.CreateProducer().Send(ctx, invoices, r.text("x")))
		},
		"commit":   tx.Commit,
		"ack":      manual.Acknowledge,
		"consumer": func(ctx context.Context) error { return errorOf(auto.CreateConsumer(ctx, orders)) },
		"receive":  func(ctx context.Context) error { return errorOf(idle.Receive(ctx)) },
		"no wait":  func(ctx context.Context) error { return errorOf(idle.ReceiveNoWait(ctx)) },
		"timeout":  func(ctx context.Context) error { return errorOf(idle.ReceiveTimeout(ctx, time.Millisecond)) },
		"dmq":      func(ctx context.Context) error { return dmq.New(auto).Delete(ctx, "1-1") },
	} {
		ctx, cancel := context.WithTimeout(r.ctx, 50*time.Millisecond)
		err := await(t, background(func() error { return call(ctx) }), name)
		cancel()
		if !errors.Is(err, jms.ErrUnavailable) || errors.Is(err, jms.ErrOutcomeUnknown) {
			t.Errorf("%s: got %v, want only ErrUnavailable", name, err)
		}
	}
	ok(t, errors.Join(tx.Close(), manual.Close()))
	r.start()
	r.sendWith(auto.CreateProducer(), invoices, "afterwards")
	equal(t, "what was stored", r.rest(idle), []string{"afterwards"})
}

func TestU11_AnUnansweredSendIsOfUnknownOutcome(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	producer := r.session(jms.AutoAcknowledge).CreateProducer()
	r.proxy.LoseAnswers()
	ctx, cancel := context.WithTimeout(r.ctx, 200*time.Millisecond)
	defer cancel()
	receipt, err := producer.Send(ctx, orders, r.text("in doubt"))
	fails(t, err, jms.ErrOutcomeUnknown)
	fails(t, err, context.DeadlineExceeded)
	equal(t, "it also says that nothing happened", errors.Is(err, jms.ErrUnavailable), false)
	r.proxy.Cut()
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	equal(t, "the ID", r.receive(consumer).ID(), receipt.MessageID)
}

// interruptions are the ways in which a request in flight loses its answer.
func interruptions(t *testing.T, test func(r *rig, interrupt func(done func() bool))) {
	t.Parallel()
	for name, end := range map[string]func(*rig){"cut": func(r *rig) { r.proxy.Cut() }, "kill": (*rig).crash, "stop": (*rig).restart} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, ownProcess, adapter.Config{})
			r.drain(orders)
			r.drain(invoices)
			test(r, func(done func() bool) {
				eventually(t, "the broker has acted", done)
				end(r)
			})
		})
	}
}

func TestASendWhoseAnswerIsLostTakesEffectOnce(t *testing.T) {
	interruptions(t, func(r *rig, interrupt func(func() bool)) {
		producer := r.session(jms.AutoAcknowledge).CreateProducer()
		r.proxy.LoseAnswers()
		sent := background(func() error { return r.trySend(producer, orders) })
		// Consuming it first leaves only the record of the request to stop a repeat.
		interrupt(func() bool { return len(r.drain(orders)) == 1 })
		ok(r, await(r, sent, "the send"))
		equal(r, "repeats", r.drain(orders), nil)
	})
}

func TestASendThatNeverArrivedIsRepeated(t *testing.T) {
	interruptions(t, func(r *rig, interrupt func(func() bool)) {
		producer := r.session(jms.AutoAcknowledge).CreateProducer()
		r.proxy.LoseRequests()
		sent := make(chan error, 1)
		ok(r, producer.SendAsync(r.ctx, orders, r.text("once"), func(_ jms.Receipt, err error) { sent <- err }))
		interrupt(func() bool { return true })
		ok(r, await(r, sent, "the send"))
		equal(r, "the queue", r.drain(orders), []string{"once"})
	})
}

func TestACommitWhoseAnswerIsLostTakesEffectOnce(t *testing.T) {
	interruptions(t, func(r *rig, interrupt func(func() bool)) {
		r.send(orders, "order")
		session, consumer := r.consumer(jms.Transacted, orders)
		r.expect(consumer, 1, "order")
		r.sendWith(session.CreateProducer(), invoices, "invoice")
		r.proxy.LoseAnswers()
		committed := background(func() error { return session.Commit(r.ctx) })
		interrupt(func() bool { return r.info(invoices).Depth == 1 })
		ok(r, await(r, committed, "the commit"))
		r.expectNone(consumer)
		equal(r, "invoices", r.drain(invoices), []string{"invoice"})
	})
}

func TestATransactionWhoseMessagesWereTakenBackRollsBack(t *testing.T) {
	interruptions(t, func(r *rig, interrupt func(func() bool)) {
		r.send(orders, "order")
		session, consumer := r.consumer(jms.Transacted, orders)
		r.expect(consumer, 1, "order")
		r.sendWith(session.CreateProducer(), invoices, "invoice")
		interrupt(func() bool { return true })
		fails(r, session.Commit(r.ctx), jms.ErrRolledBack)
		r.expect(consumer, 2, "order")
		ok(r, session.Commit(r.ctx))
		equal(r, "what is left", append(r.drain(orders), r.drain(invoices)...), nil)
	})
}

func TestAListenersLostAcknowledgementIsRepeated(t *testing.T) {
	interruptions(t, func(r *rig, interrupt func(func() bool)) {
		_, consumer := r.consumer(jms.AutoAcknowledge, orders)
		seen := make(chan string, 8)
		r.listen(consumer, func(_ context.Context, m *jms.Message) error {
			if textOf(m) == "first" && !m.Redelivered() {
				r.proxy.LoseRequests()
			}
			seen <- textOf(m)
			return nil
		})
		r.send(orders, "first")
		interrupt(func() bool { return await(r, seen, "a message") == "first" })
		r.send(orders, "second")
		equal(r, "the next message", await(r, seen, "a message"), "second")
	})
}

func TestANonPersistentSendIsNotRepeatedAfterARestart(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	r.send(orders, "persistent")
	producer := r.session(jms.AutoAcknowledge).CreateProducer().WithDeliveryMode(jms.NonPersistent)
	r.proxy.LoseAnswers()
	sent := background(func() error { return r.trySend(producer, orders) })
	r.awaitDepth(orders, 2)
	r.crash()
	fails(t, await(t, sent, "the send"), jms.ErrOutcomeUnknown)
	equal(t, "what survived", r.drain(orders), []string{"persistent"})
}

func TestKillsDuringHandlersGiveOneInvoicePerOrder(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	texts := numbered(1200)
	producer := r.session(jms.AutoAcknowledge).CreateProducer()
	r.handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 4}, forward)
	progress := make(chan error, len(texts))
	go func() {
		for _, text := range texts {
			progress <- errorOf(producer.Send(r.ctx, orders, jms.NewTextMessage(text)))
		}
	}()
	for i := range texts {
		ok(t, await(t, progress, "a send"))
		if i%250 == 100 {
			r.crash()
		}
	}
	r.awaitDepth(orders, 0)
	equal(t, "invoices", sorted(r.drain(invoices)), texts)
	r.awaitDead(0)
}

func TestASilentClientLosesItsMessages(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, "held")
	session, consumer := r.consumer(jms.ClientAcknowledge, orders)
	r.expect(consumer, 1, "held")
	r.proxy.LoseRequests()
	r.expect(must(r.operator().CreateConsumer(r.ctx, orders))(t), 2, "held")
	fails(t, session.Acknowledge(r.ctx), jms.ErrRolledBack)
}
