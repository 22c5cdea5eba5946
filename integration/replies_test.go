package integration

import (
	"context"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const (
	repliesDropped   = "postbag_replies_dropped_total"
	transientExpired = "postbag_transient_messages_expired_total"
)

// request sends an order whose reply goes to a temporary queue of the session.
func (r *rig) request(caller *jms.Session) (replies jms.Queue) {
	r.Helper()
	replies = must(caller.CreateTemporaryQueue(r.ctx))(r)
	m := jms.NewTextMessage("request")
	m.ReplyTo = replies
	r.post(r.producer(), orders, m)
	return replies
}

func TestS9_AReplyToACallerThatHasGoneIsDroppedAndCounted(t *testing.T) {
	t.Parallel()
	answer := func(ctx context.Context, p *jms.Producer, request *jms.Message) error {
		if _, err := p.Send(ctx, request.ReplyTo, jms.NewTextMessage("reply")); err != nil {
			return err
		}
		return errorOf(p.Send(ctx, invoices, request))
	}
	for name, serve := range map[string]func(*rig){
		"a handler": func(r *rig) {
			r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error { return answer(ctx, d.Producer, d.Message) })
		},
		"a handler with another connection": func(r *rig) {
			producer := r.session(jms.AutoAcknowledge).CreateProducer()
			r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error { return answer(ctx, producer, d.Message) })
		},
		"a listener": func(r *rig) {
			s, consumer := r.consumer(jms.AutoAcknowledge, orders)
			r.listen(consumer, func(ctx context.Context, m *jms.Message) error { return answer(ctx, s.CreateProducer(), m) })
		},
		"a transaction": func(r *rig) {
			s, consumer := r.consumer(jms.Transacted, orders)
			ok(r, answer(r.ctx, s.CreateProducer(), r.receive(consumer)))
			ok(r, s.Commit(r.ctx))
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, adapter.Config{HTTP: anyPort, MaxDeliveryNum: 1})
			caller := r.session(jms.AutoAcknowledge)
			replies := r.request(caller)
			ok(t, caller.Close())
			serve(r)
			r.awaitDepth(orders, 0)
			equal(t, "invoices", r.drain(invoices), []string{"request"})
			r.awaitMetric(repliesDropped, 1)
			fails(t, r.trySend(r.producer(), replies), jms.ErrInvalidDestination)
		})
	}
}

func TestS9_AReplyAfterARestartWaitsForItsCallerToReconnect(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{MaxDeliveryNum: 1})
	caller := r.session(jms.AutoAcknowledge)
	consumer := must(caller.CreateConsumer(r.ctx, r.request(caller)))(t)
	r.stop()
	callersProxy := r.proxy
	r.proxy = newProxy(r)
	r.start()
	r.handle(mdb.ActivationSpec{Destination: orders, RedeliveryDelay: 10 * time.Millisecond}, func(ctx context.Context, d *mdb.Delivery) error {
		if d.Message.Redelivered() {
			callersProxy.SetTarget(r.url[len("nats://"):])
		}
		return errorOf(d.Producer.Send(ctx, d.Message.ReplyTo, jms.NewTextMessage("reply")))
	})
	r.expect(consumer, 1, "reply")
}

func TestS9_ExpiredMessagesOfTemporaryQueuesAndNonDurableSubscriptionsAreOnlyCounted(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{HTTP: anyPort})
	s, _ := r.consumer(jms.AutoAcknowledge, news)
	ok(t, r.subscribe(s, "audit").Close())
	brief := r.producer().WithTimeToLive(time.Millisecond)
	r.sendWith(brief, must(s.CreateTemporaryQueue(r.ctx))(t), "reply")
	r.sendWith(brief, news, "tick")
	r.awaitMetric(transientExpired, 2)
	equal(t, "the subscription of the dead message", r.awaitDead(1)[0].Subscription, "audit")
	equal(t, "deletions for lack of a DMQ", r.metric("postbag_expired_messages_deleted_total"), 0)
}

func TestS7_AHandlersContextEndsWithItsConnection(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	entered, causes := make(chan bool), make(chan error, 1)
	var calls atomic.Int64
	r.handle(mdb.ActivationSpec{Destination: orders}, func(ctx context.Context, d *mdb.Delivery) error {
		if calls.Add(1) == 1 {
			close(entered)
			<-ctx.Done()
			causes <- context.Cause(ctx)
		}
		return forward(ctx, d)
	})
	r.send(orders, "order")
	await(t, entered, "the handler")
	r.proxy.Cut()
	fails(t, await(t, causes, "the end of the context"), jms.ErrRolledBack, "interrupted")
	r.awaitDepth(orders, 0)
	equal(t, "invoices", r.drain(invoices), []string{"order"})
	equal(t, "dead messages", len(r.dead(dmq.Filter{})), 0)
}

func TestAgeCountsFromWhenAMessageIsDue(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{HTTP: anyPort})
	r.sendWith(r.producer().WithDeliveryDelay(30*time.Minute), orders, numbered(5)...)
	equal(t, "the age", r.metric(`postbag_queue_oldest_age_seconds{queue="orders"}`), 0)
	equal(t, "the delayed messages", r.metric(`postbag_queue_delayed{queue="orders"}`), 5)

	const delay = 500 * time.Millisecond
	due := time.Now().Add(delay)
	r.sendWith(r.producer().WithDeliveryDelay(delay), orders, "soon")
	s, consumer := r.consumer(jms.Transacted, orders)
	r.failTimes(s, consumer, "soon", 1, 1)
	ok(t, s.Close())
	r.restart()
	if age := r.info(orders).OldestAge; age <= 0 || age > time.Since(due) {
		t.Fatalf("the age is %v, and it has been due for %v", age, time.Since(due))
	}
}
