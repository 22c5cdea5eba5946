package integration

import (
	"testing"
	"time"

	"github.com/postbag/postbag/jms"
)

func TestConformance_4_1_Queues(t *testing.T) {
	conform(t,
		clause{"4.1.2 each message goes to one consumer", func(r *rig) {
			_, first := r.consumer(jms.AutoAcknowledge, orders)
			_, second := r.consumer(jms.AutoAcknowledge, orders)
			r.fill(orders, numbered(50))
			var got []string
			for range 25 {
				got = append(got, textOf(r.receive(first)), textOf(r.receive(second)))
			}
			equal(r, "all", sorted(append(got, r.rest(first)...)), numbered(50))
		}},
		clause{"4.1.2 J13 messages that are passed over keep their place and count", func(r *rig) {
			for i, text := range numbered(6) {
				r.post(r.producer(), orders, r.text(text, "odd", i%2 == 1))
			}
			_, picky := r.consumer(jms.AutoAcknowledge, orders, jms.WithSelector("odd"))
			equal(r, "the selected", r.rest(picky), []string{"m0001", "m0003", "m0005"})
			_, other := r.consumer(jms.AutoAcknowledge, orders)
			r.expect(other, 1, "m0000", "m0002", "m0004")
		}},
		clause{"4.1.6 J13 browsing shows the order of delivery and consumes nothing", func(r *rig) {
			r.send(orders, "a", "b")
			r.sendWith(r.producer().WithPriority(9), orders, "urgent")
			r.sendWith(r.producer().WithDeliveryDelay(time.Hour), orders, "not yet")
			r.expire(orders, "expired")
			for range 2 {
				equal(r, "browsed", r.browse(orders), []string{"urgent", "a", "b"})
			}
			_, consumer := r.consumer(jms.AutoAcknowledge, orders)
			r.expect(consumer, 1, "urgent", "a", "b")
			equal(r, "browsed", r.browse(orders), nil)
			r.awaitDead(1)
			equal(r, "D2 the DMQ", r.browse(deadQueue), []string{"expired"})
		}},
	)
}

func TestConformance_4_2_Topics(t *testing.T) {
	conform(t,
		clause{"4.2.2 each subscription gets what is published while it exists", func(r *rig) {
			r.send(news, "unheard")
			_, first := r.consumer(jms.AutoAcknowledge, news)
			r.send(news, "early")
			_, second := r.consumer(jms.AutoAcknowledge, news)
			r.send(news, "late")
			r.send(jms.Queue(news), "a queue of the same name")
			equal(r, "what each got", [][]string{r.rest(first), r.rest(second)}, [][]string{{"early", "late"}, {"late"}})
		}},
		clause{"4.2.8 redelivery concerns one subscription", func(r *rig) {
			session, failing := r.consumer(jms.Transacted, news)
			_, other := r.consumer(jms.AutoAcknowledge, news)
			r.send(news, "x")
			r.failTimes(session, failing, "x", 1, 2)
			equal[jms.Destination](r, "its destination", r.expect(other, 1, "x").Destination(), news)
			r.expectNone(other)
		}},
	)
}
