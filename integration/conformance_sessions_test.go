package integration

import (
	"context"
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/postbag/postbag/jms"
)

func TestConformance_6_1_Connections(t *testing.T) {
	conform(t,
		clause{"6.1.2 J14 a client ID is unique while its connection lasts", func(r *rig) {
			first := r.named("billing", jms.AutoAcknowledge)
			sibling := must(first.CreateSession(r.ctx, jms.Transacted))(r)
			factory := r.factory()
			factory.ClientID = "billing"
			ok(r, first.Close())
			fails(r, errorOf(factory.CreateSession(r.ctx, jms.AutoAcknowledge)), jms.ErrInUse, "billing")
			ok(r, sibling.Close())
			r.named("billing", jms.AutoAcknowledge)
		}},
		clause{"6.1.5 J8 a stopped session sends but delivers nothing", func(r *rig) {
			texts := numbered(100)
			r.fill(orders, texts)
			session, consumer := r.consumer(jms.DupsOKAcknowledge, orders)
			r.expect(consumer, 1, texts[:50]...)
			for range 2 {
				ok(r, session.Stop(r.ctx))
			}
			r.sendWith(session.CreateProducer(), orders, "sent while stopped")
			r.expectNone(consumer)
			fails(r, errorOf(consumer.ReceiveTimeout(r.ctx, 20*time.Millisecond)), jms.ErrNoMessage)
			equal(r, "kept from others", r.info(orders).InFlight, 0)
			blocked := background(func() error { return errorOf(consumer.Receive(r.ctx)) })
			ok(r, session.Start(r.ctx))
			ok(r, await(r, blocked, "the receive"))
			r.expect(consumer, 1, append(texts[51:], "sent while stopped")...)
		}},
		clause{"6.1.5 Stop waits for a running listener, which may itself stop", func(r *rig) {
			r.send(orders, "first", "second")
			session, consumer := r.consumer(jms.AutoAcknowledge, orders)
			entered, finish := make(chan error, 2), make(chan bool)
			r.listen(consumer, func(ctx context.Context, _ *jms.Message) error {
				entered <- session.Stop(ctx)
				<-finish
				return nil
			})
			ok(r, await(r, entered, "the listener"))
			brief, cancel := context.WithTimeout(r.ctx, 20*time.Millisecond)
			defer cancel()
			err := session.Stop(brief)
			close(finish)
			fails(r, err, context.DeadlineExceeded)
			ok(r, session.Stop(r.ctx))
			r.awaitDepth(orders, 1)
			equal(r, "calls while stopped", len(entered), 0)
			ok(r, session.Start(r.ctx))
			r.awaitDepth(orders, 0)
		}},
	)
}

func TestConformance_6_2_2_J15_TemporaryDestinations(t *testing.T) {
	kinds := func(r *rig, s *jms.Session) []jms.Destination {
		return []jms.Destination{must(s.CreateTemporaryQueue(r.ctx))(r), must(s.CreateTemporaryTopic(r.ctx))(r)}
	}
	conform(t,
		clause{"anyone sends, and only its own connection consumes", func(r *rig) {
			owner, stranger := r.session(jms.AutoAcknowledge), r.session(jms.AutoAcknowledge)
			sibling := must(owner.CreateSession(r.ctx, jms.AutoAcknowledge))(r)
			defer sibling.Close()
			for _, d := range kinds(r, owner) {
				fails(r, errorOf(stranger.CreateConsumer(r.ctx, d)), jms.ErrInvalidDestination, "another connection")
				if q, isQueue := d.(jms.Queue); isQueue {
					fails(r, errorOf(stranger.CreateBrowser(r.ctx, q)), jms.ErrInvalidDestination)
				}
				fails(r, stranger.DeleteTemporary(r.ctx, d), jms.ErrInvalidDestination)
				consumer := must(sibling.CreateConsumer(r.ctx, d))(r)
				r.sendWith(stranger.CreateProducer(), d, "reply")
				r.expect(consumer, 1, "reply")
			}
		}},
		clause{"it ends with its connection, not its session", func(r *rig) {
			owner := r.session(jms.AutoAcknowledge)
			creator := must(owner.CreateSession(r.ctx, jms.AutoAcknowledge))(r)
			temporaries := kinds(r, creator)
			ok(r, creator.Close())
			for _, d := range temporaries {
				r.send(d, "in time")
			}
			ok(r, owner.Close())
			for _, d := range temporaries {
				fails(r, r.trySend(r.producer(), d), jms.ErrInvalidDestination, "temporary")
			}
		}},
		clause{"it can be deleted once it has no consumer", func(r *rig) {
			session := r.session(jms.AutoAcknowledge)
			for _, d := range kinds(r, session) {
				consumer := must(session.CreateConsumer(r.ctx, d))(r)
				fails(r, session.DeleteTemporary(r.ctx, d), jms.ErrInUse)
				ok(r, consumer.Close())
				ok(r, session.DeleteTemporary(r.ctx, d))
				fails(r, r.trySend(r.producer(), d), jms.ErrInvalidDestination)
				fails(r, errorOf(session.CreateConsumer(r.ctx, d)), jms.ErrInvalidDestination)
			}
			fails(r, session.DeleteTemporary(r.ctx, orders), jms.ErrInvalidDestination, "not a temporary")
		}},
		clause{"it carries replies", func(r *rig) {
			server, requests := r.consumer(jms.AutoAcknowledge, orders)
			r.listen(requests, func(ctx context.Context, m *jms.Message) error {
				return errorOf(server.CreateProducer().Send(ctx, m.ReplyTo, &jms.Message{CorrelationID: m.ID()}))
			})
			client := r.session(jms.AutoAcknowledge)
			replies := must(client.CreateTemporaryQueue(r.ctx))(r)
			r.post(client.CreateProducer(), orders, &jms.Message{ReplyTo: replies})
			id := r.post(client.CreateProducer(), orders, &jms.Message{ReplyTo: replies}).MessageID
			consumer := must(client.CreateConsumer(r.ctx, replies, jms.WithSelector("JMSCorrelationID = '"+id+"'")))(r)
			equal(r, "the reply", r.receive(consumer).CorrelationID, id)
		}},
	)
}

func TestConformance_6_2_Sessions(t *testing.T) {
	conform(t,
		clause{"6.2.7 a transaction spans queues and topics", func(r *rig) {
			_, subscriber := r.consumer(jms.AutoAcknowledge, news)
			r.send(orders, "order")
			session, consumer := r.consumer(jms.Transacted, orders)
			for count, end := range []func(context.Context) error{session.Rollback, session.Commit} {
				r.expect(consumer, count+1, "order")
				r.sendWith(session.CreateProducer(), news, "news")
				r.sendWith(session.CreateProducer(), invoices, "invoice")
				r.expectNone(subscriber)
				ok(r, end(r.ctx))
			}
			equal(r, "the outcome", [][]string{r.rest(consumer), r.rest(subscriber), r.drain(invoices)}, [][]string{nil, {"news"}, {"invoice"}})
		}},
		clause{"6.2.9 a session's producers share one order", func(r *rig) {
			session, subscriber := r.consumer(jms.AutoAcknowledge, news)
			for _, text := range numbered(20) {
				r.sendWith(session.CreateProducer(), news, text)
			}
			equal(r, "the order", r.rest(subscriber), numbered(20))
		}},
		clause{"6.2.10 Acknowledge is ignored where it does not apply", func(r *rig) {
			r.send(orders, "x")
			session, consumer := r.consumer(jms.Transacted, orders)
			r.receive(consumer)
			ok(r, session.Acknowledge(r.ctx))
			ok(r, session.Rollback(r.ctx))
			r.expect(consumer, 2, "x")
		}},
		clause{"6.2.10 a listener can recover its own message", func(r *rig) {
			r.send(orders, "x")
			session, consumer := r.consumer(jms.AutoAcknowledge, orders)
			ok(r, consumer.Listen(r.ctx, func(ctx context.Context, m *jms.Message) error {
				if m.Redelivered() {
					return consumer.Close()
				}
				return session.Recover(ctx)
			}))
			equal(r, "depth", r.info(orders).Depth, 0)
		}},
		clause{"6.2.13 J8 a session's listeners never overlap", func(r *rig) {
			session := r.session(jms.AutoAcknowledge)
			var running, overlaps atomic.Int32
			for _, q := range []jms.Queue{orders, invoices, "third"} {
				r.fill(q, numbered(200))
				defer r.awaitDepth(q, 0)
				r.listen(must(session.CreateConsumer(r.ctx, q))(r), func(context.Context, *jms.Message) error {
					overlaps.Add(running.Add(1) - 1)
					runtime.Gosched()
					running.Add(-1)
					return nil
				})
			}
			r.Cleanup(func() { equal(r, "overlaps", overlaps.Load(), 0) })
		}},
		clause{"6.2.14 two sessions' listeners do run side by side", func(r *rig) {
			first := r.session(jms.AutoAcknowledge)
			second := must(first.CreateSession(r.ctx, jms.AutoAcknowledge))(r)
			defer second.Close()
			meeting := make(chan bool)
			for _, session := range []*jms.Session{first, second} {
				r.listen(must(session.CreateConsumer(r.ctx, orders))(r), func(ctx context.Context, _ *jms.Message) error {
					select {
					case meeting <- true:
					case <-meeting:
					case <-ctx.Done():
					}
					return nil
				})
			}
			r.send(orders, "a", "b")
			r.awaitDepth(orders, 0)
		}},
		clause{"6.2.15 closing acknowledges nothing", func(r *rig) {
			r.send(orders, "x")
			session, consumer := r.consumer(jms.ClientAcknowledge, orders)
			r.receive(consumer)
			ok(r, session.Close())
			fails(r, session.Acknowledge(r.ctx), jms.ErrClosed)
			_, consumer = r.consumer(jms.AutoAcknowledge, orders)
			r.expect(consumer, 2, "x")
		}},
	)
}
