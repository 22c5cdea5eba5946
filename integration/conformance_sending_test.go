package integration

import (
	"testing"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
)

func TestConformance_7_3_J16_AsynchronousSend(t *testing.T) {
	conform(t,
		clause{"7.3.3 7.3.8 order holds among synchronous sends, and of completions", func(r *rig) {
			session := r.session(jms.AutoAcknowledge)
			var want, completed []string
			for i, text := range numbered(3000) {
				if i%500 == 7 {
					r.sendWith(session.CreateProducer(), orders, text)
					continue
				}
				want = append(want, text)
				ok(r, session.CreateProducer().SendAsync(r.ctx, orders, r.text(text), func(receipt jms.Receipt, err error) {
					if err == nil && receipt.MessageID != "" {
						completed = append(completed, text)
					}
				}))
			}
			ok(r, session.Close())
			equal(r, "completions", completed, want)
			equal(r, "the queue", r.browse(orders), numbered(3000))
		}},
		clause{"7.3.2 a failure is reported once, by the call or the callback", func(r *rig) {
			session := r.session(jms.AutoAcknowledge)
			var outcomes []error
			record := func(_ jms.Receipt, err error) { outcomes = append(outcomes, err) }
			fails(r, session.CreateProducer().WithPriority(10).SendAsync(r.ctx, orders, r.text("x"), record), jms.ErrInvalidArgument)
			ok(r, session.CreateProducer().SendAsync(r.ctx, deadQueue, r.text("x"), record))
			ok(r, session.CreateProducer().SendAsync(r.ctx, orders, r.text("x"), nil))
			ok(r, session.Close())
			fails(r, session.CreateProducer().SendAsync(r.ctx, orders, r.text("x"), record), jms.ErrClosed)
			equal(r, "callbacks", len(outcomes), 1)
			fails(r, outcomes[0], jms.ErrInvalidDestination)
		}},
		clause{"7.3.4 a commit waits for the callbacks", func(r *rig) {
			session := r.session(jms.Transacted)
			release := make(chan bool)
			ok(r, session.CreateProducer().SendAsync(r.ctx, orders, r.text("x"), func(jms.Receipt, error) { <-release }))
			committed := background(func() error { return session.Commit(r.ctx) })
			early := r.browse(orders)
			close(release)
			ok(r, await(r, committed, "the commit"))
			equal(r, "before and after", [][]string{early, r.browse(orders)}, [][]string{nil, {"x"}})
		}},
	)
}

func TestConformance_7_4_to_7_10_DeliveryOptions(t *testing.T) {
	conform(t,
		clause{"7.8 a message expires in each subscription", func(r *rig) {
			session, subscriber := r.consumer(jms.AutoAcknowledge, news)
			r.subscribe(session, "audit")
			r.subscribe(session, "archive")
			r.expire(news, "x")
			r.awaitDead(2)
			r.expectNone(subscriber)
			equal(r, "from the topic", len(r.dead(dmq.Filter{Origin: news, Cause: dmq.Expired})), 2)
		}},
		clause{"7.9 a delayed message waits, and belongs to the subscriptions of its send", func(r *rig) {
			_, early := r.consumer(jms.AutoAcknowledge, news)
			r.sendWith(r.producer().WithDeliveryDelay(200*time.Millisecond), news, "x")
			_, late := r.consumer(jms.AutoAcknowledge, news)
			due := r.receive(early).DeliveryTime()
			equal(r, "it came early", time.Now().Before(due), false)
			r.expectNone(late)
		}},
		clause{"7.10 a setting does not change the producer it came from", func(r *rig) {
			_, m := r.roundTrip(func(p *jms.Producer) *jms.Producer {
				p.WithPriority(9)
				return p
			}, r.text("x"))
			equal(r, "the priority", m.Priority(), 4)
		}},
	)
}
