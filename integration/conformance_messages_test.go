package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/jms"
)

// roundTrip sends a message and receives it.
func (r *rig) roundTrip(settings func(*jms.Producer) *jms.Producer, m *jms.Message) (jms.Receipt, *jms.Message) {
	r.Helper()
	session, consumer := r.consumer(jms.AutoAcknowledge, orders)
	defer session.Close()
	return r.post(settings(session.CreateProducer()), orders, m), r.receive(consumer)
}

func defaults(p *jms.Producer) *jms.Producer { return p }

func TestConformance_3_4_HeaderFields(t *testing.T) {
	conform(t,
		clause{"3.4.11 the provider sets its headers", func(r *rig) {
			before := time.Now()
			receipt, m := r.roundTrip(defaults, r.text("x"))
			equal(r, "headers",
				[]any{m.Destination(), m.DeliveryMode(), m.ID(), m.Timestamp(), m.Expiration(), m.Priority(), m.DeliveryTime(), m.Redelivered(), m.ReplyTo},
				[]any{orders, jms.Persistent, receipt.MessageID, receipt.Timestamp, time.Time{}, 4, receipt.Timestamp, false, nil})
			equal(r, "the timestamp is that of the send", m.Timestamp().Before(before) || m.Timestamp().After(time.Now()), false)
		}},
		clause{"3.4.11 the client sets its headers", func(r *rig) {
			_, m := r.roundTrip(defaults, &jms.Message{CorrelationID: " 相関 ", Type: "a\r\nb", ReplyTo: news})
			equal(r, "headers", []any{m.CorrelationID, m.Type, m.ReplyTo}, []any{" 相関 ", "a\r\nb", news})
		}},
		clause{"3.4.3 each send has an ID of its own", func(r *rig) {
			first, m := r.roundTrip(func(p *jms.Producer) *jms.Producer { return p.WithPriority(9).WithTimeToLive(time.Hour) }, r.text("x"))
			second, again := r.roundTrip(defaults, m)
			equal(r, "the IDs", []bool{strings.HasPrefix(first.MessageID, "ID:"), first.MessageID != second.MessageID}, []bool{true, true})
			equal(r, "a forwarded message takes its new producer's settings", []any{again.Priority(), again.Expiration()}, []any{4, time.Time{}})
		}},
		clause{"3.4.2 3.4.9 3.4.10 3.4.13 the producer's settings show", func(r *rig) {
			receipt, m := r.roundTrip(func(p *jms.Producer) *jms.Producer {
				return p.WithDeliveryMode(jms.NonPersistent).WithTimeToLive(time.Hour).WithPriority(0).WithDeliveryDelay(time.Millisecond)
			}, r.text("x"))
			equal(r, "headers", []any{m.DeliveryMode(), m.Expiration(), m.Priority(), m.DeliveryTime()},
				[]any{jms.NonPersistent, receipt.Timestamp.Add(time.Hour), 0, receipt.Timestamp.Add(time.Millisecond)})
		}},
	)
}

func TestConformance_3_5_Properties(t *testing.T) {
	conform(t,
		clause{"3.5.1 a name is not empty, and not a header's", func(r *rig) {
			for _, name := range []string{"", "JMSType"} {
				fails(r, r.text("x").SetProperty(name, 1), jms.ErrInvalidArgument)
			}
		}},
		clause{"3.5.4 values widen and parse", func(r *rig) {
			_, m := r.roundTrip(defaults, r.text("x", "small", int8(7), "text", "42"))
			equal(r, "conversions",
				[]any{must(jms.As[int64](m.Property("small")))(r), must(jms.As[string](m.Property("small")))(r), must(jms.As[float32](m.Property("text")))(r)},
				[]any{int64(7), "7", float32(42)})
			fails(r, errorOf(jms.As[float64](m.Property("small"))), jms.ErrMessageFormat)
		}},
		clause{"3.5.6 3.5.8 only what was set is listed", func(r *rig) {
			_, m := r.roundTrip(defaults, r.text("x", "JMSXGroupID", "g", "JMSXGroupSeq", int32(1)))
			equal(r, "properties", m.Properties(), map[string]any{"JMSXGroupID": "g", "JMSXGroupSeq": int32(1)})
			equal(r, "an absent one", m.Property("jmsxgroupid"), nil)
		}},
		clause{"3.5.11 JMSXDeliveryCount counts deliveries", func(r *rig) {
			r.send(orders, "x")
			session, consumer := r.consumer(jms.ClientAcknowledge, orders)
			for count := int32(1); count <= 3; count++ {
				equal[any](r, "the count", r.receive(consumer).Property("JMSXDeliveryCount"), count)
				ok(r, session.Recover(r.ctx))
			}
		}},
	)
}

func TestConformance_3_8_Selection(t *testing.T) {
	conform(t,
		clause{"3.8.1 headers and properties select", func(r *rig) {
			m := r.text("wanted", "qty", int16(3), "金額", 99.5)
			m.Type, m.CorrelationID = "order", "it's"
			r.send(orders, "plain")
			id := r.post(r.producer().WithPriority(2).WithDeliveryMode(jms.NonPersistent), orders, m).MessageID
			for _, selector := range []string{
				"JMSPriority = 2", "JMSDeliveryMode = 'NON_PERSISTENT'", "JMSMessageID = '" + id + "'", "JMSType IS NOT NULL",
				"JMSCorrelationID = 'it''s'", "qty BETWEEN 1 and 3 AND 金額 > 99 AND JMSTimestamp > 0", "NOT qty = 4",
			} {
				equal(r, selector, r.browse(orders, jms.WithSelector(selector)), []string{"wanted"})
			}
		}},
		clause{"3.8.1 an empty selector is none", func(r *rig) {
			r.send(orders, "x")
			_, consumer := r.consumer(jms.AutoAcknowledge, orders, jms.WithSelector(" "))
			r.expect(consumer, 1, "x")
		}},
		clause{"3.8.1 J12 a bad selector fails at creation", func(r *rig) {
			session, bad := r.named("c", jms.AutoAcknowledge), jms.WithSelector("a = = 1")
			for _, err := range []error{
				errorOf(session.CreateConsumer(r.ctx, orders, bad)), errorOf(session.CreateBrowser(r.ctx, orders, bad)),
				errorOf(session.CreateDurableConsumer(r.ctx, news, "s", bad)), errorOf(session.CreateSharedConsumer(r.ctx, news, "s", bad)),
			} {
				fails(r, err, jms.ErrInvalidSelector, "position 5")
			}
			for _, excessive := range []string{strings.Repeat("(", 257) + "a" + strings.Repeat(")", 257), strings.Repeat("a OR ", 20_000) + "a"} {
				fails(r, errorOf(session.CreateConsumer(r.ctx, orders, jms.WithSelector(excessive))), jms.ErrInvalidSelector)
			}
		}},
	)
}

func TestConformance_3_9_to_3_11_Bodies(t *testing.T) {
	conform(t,
		clause{"3.9 a sent message can be changed and sent again", func(r *rig) {
			session, consumer := r.consumer(jms.Transacted, orders)
			m := r.text("x")
			for i := range 2 {
				ok(r, m.SetProperty("n", i))
				r.post(session.CreateProducer(), orders, m)
			}
			ok(r, session.Commit(r.ctx))
			equal(r, "the copies", []any{r.receive(consumer).Property("n"), r.receive(consumer).Property("n")}, []any{0, 1})
		}},
		clause{"3.10 one subscriber's changes do not reach another", func(r *rig) {
			session, first := r.consumer(jms.AutoAcknowledge, news)
			second := must(session.CreateConsumer(r.ctx, news))(r)
			r.post(r.producer(), news, jms.NewMapMessage(map[string]any{"b": []byte{1}}))
			must(r.receive(first).Map())(r)["b"].([]byte)[0] = 2
			equal(r, "the other copy", must(r.receive(second).Map())(r), map[string]any{"b": []byte{1}})
		}},
		clause{"3.11 a body reads only as its own kind", func(r *rig) {
			for kind, sent := range map[jms.Kind]*jms.Message{
				jms.KindNone: {}, jms.KindText: jms.NewTextMessage(""), jms.KindBytes: jms.NewBytesMessage(nil),
				jms.KindMap: jms.NewMapMessage(nil), jms.KindStream: jms.NewStreamMessage(),
			} {
				_, m := r.roundTrip(defaults, sent)
				equal(r, "what reads", []bool{m.Kind() == kind, errorOf(m.Text()) == nil, errorOf(m.Bytes()) == nil, errorOf(m.Map()) == nil, errorOf(m.Stream()) == nil},
					[]bool{true, kind == jms.KindText, kind == jms.KindBytes, kind == jms.KindMap, kind == jms.KindStream})
			}
		}},
	)
}
