package integration

import (
	"context"
	"testing"

	"github.com/postbag/postbag/jms"
)

func TestConformance_8_3_J14_Subscriptions(t *testing.T) {
	urgent := jms.WithSelector("JMSPriority > 4")
	conform(t,
		clause{"8.3.1 a selector and no-local filter a plain subscription", func(r *rig) {
			session, remote := r.consumer(jms.AutoAcknowledge, news, jms.WithNoLocal())
			picky := must(session.CreateConsumer(r.ctx, news, urgent))(r)
			sibling := must(session.CreateSession(r.ctx, jms.AutoAcknowledge))(r)
			defer sibling.Close()
			r.sendWith(sibling.CreateProducer().WithPriority(9), news, "local")
			r.send(news, "remote")
			equal(r, "what each got", [][]string{r.rest(remote), r.rest(picky)}, [][]string{{"remote"}, {"local"}})
		}},
		clause{"8.3.2 a shared subscription divides its messages and ends with its last consumer", func(r *rig) {
			holder := r.session(jms.ClientAcknowledge)
			first := must(holder.CreateSharedConsumer(r.ctx, news, "s"))(r)
			session := r.session(jms.AutoAcknowledge)
			second := must(session.CreateSharedConsumer(r.ctx, news, "s"))(r)
			fails(r, errorOf(session.CreateSharedConsumer(r.ctx, news, "s", urgent)), jms.ErrInUse)
			fails(r, errorOf(session.CreateSharedConsumer(r.ctx, "other", "s")), jms.ErrInUse)
			fails(r, errorOf(session.CreateSharedConsumer(r.ctx, news, "n", jms.WithNoLocal())), jms.ErrInvalidArgument)
			r.send(news, "a", "b", "left behind")
			r.expect(first, 1, "a")
			r.expect(second, 1, "b")
			ok(r, first.Close())
			ok(r, second.Close())
			r.expectNone(must(session.CreateSharedConsumer(r.ctx, news, "s"))(r))
			ok(r, holder.Acknowledge(r.ctx))
		}},
		clause{"8.3.2 a name is scoped by client ID and durability", func(r *rig) {
			anonymous := r.session(jms.AutoAcknowledge)
			consumers := []*jms.Consumer{
				must(anonymous.CreateSharedConsumer(r.ctx, news, "s"))(r),
				must(anonymous.CreateSharedDurableConsumer(r.ctx, news, "s"))(r),
				must(r.named("a", jms.AutoAcknowledge).CreateSharedConsumer(r.ctx, news, "s"))(r),
				must(r.named("b", jms.AutoAcknowledge).CreateDurableConsumer(r.ctx, news, "s"))(r),
			}
			r.send(news, "x")
			for _, consumer := range consumers {
				equal(r, "its messages", r.rest(consumer), []string{"x"})
			}
		}},
		clause{"8.3.3 an unshared durable subscription needs a client ID and has one consumer", func(r *rig) {
			fails(r, errorOf(r.session(jms.AutoAcknowledge).CreateDurableConsumer(r.ctx, news, "s")), jms.ErrIllegalState, "ClientID")
			session := r.named("c", jms.AutoAcknowledge)
			fails(r, errorOf(session.CreateDurableConsumer(r.ctx, news, "")), jms.ErrInvalidArgument, "name")
			consumer := must(session.CreateDurableConsumer(r.ctx, news, "s"))(r)
			fails(r, errorOf(session.CreateDurableConsumer(r.ctx, news, "s")), jms.ErrInUse)
			ok(r, consumer.Close())
			fails(r, errorOf(session.CreateSharedDurableConsumer(r.ctx, news, "s")), jms.ErrInUse, "shared")
		}},
		clause{"8.3.3 it keeps messages while nobody listens, except no-local ones", func(r *rig) {
			session := r.named("c", jms.AutoAcknowledge)
			must(session.CreateDurableConsumer(r.ctx, news, "s", jms.WithNoLocal()))(r)
			ok(r, session.Close())
			r.send(news, "while away")
			session = r.named("c", jms.AutoAcknowledge)
			r.sendWith(session.CreateProducer(), news, "local")
			equal(r, "its messages", r.rest(must(session.CreateDurableConsumer(r.ctx, news, "s", jms.WithNoLocal()))(r)), []string{"while away"})
		}},
		clause{"8.3.3 other terms start it afresh", func(r *rig) {
			session := r.named("c", jms.AutoAcknowledge)
			for _, terms := range []struct {
				topic   jms.Topic
				options []jms.ConsumerOption
			}{{news, nil}, {news, []jms.ConsumerOption{urgent}}, {"other", []jms.ConsumerOption{urgent}}, {"other", []jms.ConsumerOption{urgent, jms.WithNoLocal()}}} {
				consumer := must(session.CreateDurableConsumer(r.ctx, terms.topic, "s", terms.options...))(r)
				r.sendWith(r.producer().WithPriority(9), terms.topic, "fresh", "stale")
				r.expect(consumer, 1, "fresh")
				ok(r, consumer.Close())
			}
		}},
		clause{"8.3.3 unsubscribing fails while it is in use", func(r *rig) {
			session := r.named("c", jms.ClientAcknowledge)
			consumer := must(session.CreateDurableConsumer(r.ctx, news, "s"))(r)
			r.send(news, "held", "waiting")
			fails(r, session.Unsubscribe(r.ctx, "s"), jms.ErrInUse)
			r.receive(consumer)
			ok(r, consumer.Close())
			fails(r, session.Unsubscribe(r.ctx, "s"), jms.ErrInUse)
			ok(r, session.Acknowledge(r.ctx))
			fails(r, r.operator().Unsubscribe(r.ctx, "s"), jms.ErrInvalidDestination)
			ok(r, session.Unsubscribe(r.ctx, "s"))
			fails(r, session.Unsubscribe(r.ctx, "s"), jms.ErrInvalidDestination)
			r.expectNone(must(session.CreateDurableConsumer(r.ctx, news, "s"))(r))
		}},
		clause{"8.3.4 a shared durable subscription outlives its consumers", func(r *rig) {
			session := r.session(jms.AutoAcknowledge)
			ok(r, must(session.CreateSharedDurableConsumer(r.ctx, news, "s"))(r).Close())
			r.send(news, "a", "b")
			r.expect(must(session.CreateSharedDurableConsumer(r.ctx, news, "s"))(r), 1, "a")
			r.expect(must(r.session(jms.AutoAcknowledge).CreateSharedDurableConsumer(r.ctx, news, "s"))(r), 1, "b")
			fails(r, errorOf(session.CreateSharedDurableConsumer(r.ctx, news, "s", urgent)), jms.ErrInUse)
		}},
	)
}

func TestConformance_8_5_to_8_8_Consumers(t *testing.T) {
	conform(t,
		clause{"8.5 a receive waits for a message", func(r *rig) {
			_, consumer := r.consumer(jms.AutoAcknowledge, orders)
			fails(r, errorOf(consumer.ReceiveTimeout(r.ctx, 0)), jms.ErrNoMessage)
			blocked := background(func() error { return errorOf(consumer.Receive(r.ctx)) })
			r.send(orders, "x")
			ok(r, await(r, blocked, "the receive"))
		}},
		clause{"8.7 a listener that panics gets its message again, and others meanwhile", func(r *rig) {
			r.send(orders, "panic", "next")
			_, consumer := r.consumer(jms.AutoAcknowledge, orders)
			var seen []string
			ok(r, consumer.Listen(r.ctx, func(_ context.Context, m *jms.Message) error {
				seen = append(seen, textOf(m))
				if len(seen) == 1 {
					panic("once")
				} else if len(seen) == 3 {
					return consumer.Close()
				}
				return nil
			}))
			equal(r, "calls", seen, []string{"panic", "next", "panic"})
		}},
		clause{"8.8 closing wakes a receive", func(r *rig) {
			_, consumer := r.consumer(jms.AutoAcknowledge, news)
			blocked := background(func() error { return errorOf(consumer.Receive(r.ctx)) })
			ok(r, consumer.Close())
			fails(r, await(r, blocked, "the receive"), jms.ErrClosed)
			fails(r, consumer.Listen(r.ctx, func(context.Context, *jms.Message) error { return nil }), jms.ErrClosed)
		}},
	)
}
