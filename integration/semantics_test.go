package integration

import (
	"context"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

func TestJ1_OrderHoldsPerPriorityAndTheHigherGoesFirst(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	p := r.producer()
	r.sendWith(p.WithPriority(0), orders, "0a", "0b")
	r.sendWith(p, orders, "4a")
	r.sendWith(p.WithPriority(9), orders, "9a")
	r.sendWith(p.WithPriority(4), orders, "4b")
	r.restart()
	p = r.producer()
	r.sendWith(p.WithDeliveryMode(jms.NonPersistent), orders, "4c")
	r.sendWith(p, orders, "4d")
	r.sendWith(p.WithPriority(9), orders, "9b")
	equal(t, "the order", r.drain(orders), []string{"9a", "9b", "4a", "4b", "4c", "4d", "0a", "0b"})
}

func TestJ2_AutomaticAcknowledgementIsStoredWhenReceiveReturns(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	r.send(orders, "first", "second")
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	r.expect(consumer, 1, "first")
	r.crash()
	equal(t, "what is left", r.drain(orders), []string{"second"})
}

func TestJ2_AListenersMessageIsAcknowledgedAfterItReturns(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		for _, mode := range []jms.SessionMode{jms.AutoAcknowledge, jms.DupsOKAcknowledge} {
			r.send(orders, "order")
			_, consumer := r.consumer(mode, orders)
			calls, verdicts := make(chan int), make(chan error)
			stop := r.listen(consumer, func(_ context.Context, m *jms.Message) error {
				calls <- m.DeliveryCount()
				return <-verdicts
			})
			for i, verdict := range []error{errPoison, nil} {
				equal(r, "the count", await(r, calls, "the listener"), i+1)
				equal(r, "depth during the call", r.info(orders).Depth, 1)
				verdicts <- verdict
			}
			stop()
			equal(r, "depth after Listen", r.info(orders).Depth, 0)
		}
	})
}

func TestJ3_AcknowledgeCoversTheSessionAndNoOther(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		r.send(orders, "o1", "o2", "o3")
		r.send(invoices, "i1", "i2")
		session, first := r.consumer(jms.ClientAcknowledge, orders)
		sibling := must(session.CreateSession(r.ctx, jms.ClientAcknowledge))(r)
		r.expect(first, 1, "o1", "o2")
		r.expect(must(session.CreateConsumer(r.ctx, invoices))(r), 1, "i1")
		r.expect(must(sibling.CreateConsumer(r.ctx, invoices))(r), 1, "i2")
		ok(r, session.Acknowledge(r.ctx))
		ok(r, session.Close())
		ok(r, sibling.Close())
		equal(r, "what is left", append(r.drain(orders), r.drain(invoices)...), []string{"o3", "i2"})
	})
}

func TestJ4_RecoverAndRollbackRedeliverAtOnceInOrder(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		for mode, undo := range map[jms.SessionMode]func(*jms.Session, context.Context) error{
			jms.ClientAcknowledge: (*jms.Session).Recover, jms.Transacted: (*jms.Session).Rollback,
		} {
			texts := numbered(300)
			r.fill(orders, texts)
			session, consumer := r.consumer(mode, orders)
			r.expect(consumer, 1, texts[:100]...)
			ok(r, undo(session, r.ctx))
			m := must(consumer.ReceiveNoWait(r.ctx))(r)
			equal(r, "the first again", []any{textOf(m), m.Property("JMSXDeliveryCount")}, []any{texts[0], int32(2)})
			r.expect(consumer, 2, texts[1:100]...)
			r.expect(consumer, 1, texts[100:]...)
			ok(r, session.Close())
			equal(r, "after Close", r.drain(orders), texts)
		}
	})
}

func TestJ5_ACommitCoversEverythingOrNothing(t *testing.T) {
	bothWays(t, adapter.Config{Queues: []adapter.QueueConfig{{Name: "small", MaxMessages: 1}}}, func(r *rig) {
		r.send(orders, "order")
		session, consumer := r.consumer(jms.Transacted, orders)
		work := func(count int, small ...string) {
			r.expect(consumer, count, "order")
			r.sendWith(session.CreateProducer(), invoices, "invoice")
			r.sendWith(session.CreateProducer(), jms.Queue("small"), small...)
			equal(r, "uncommitted sends", r.drain(invoices), nil)
		}
		work(1, "a")
		ok(r, session.Rollback(r.ctx))
		work(2, "b", "one too many")
		err := session.Commit(r.ctx)
		fails(r, err, jms.ErrRolledBack)
		fails(r, err, jms.ErrFull, "small")
		work(3, "c")
		ok(r, session.Commit(r.ctx))
		equal(r, "the queues", [][]string{r.drain(orders), r.drain(invoices), r.drain("small")}, [][]string{nil, {"invoice"}, {"c"}})
	})
}

func TestJ5_LifetimeAndDelayRunFromTheSend(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		const period = 300 * time.Millisecond
		session, consumer := r.consumer(jms.Transacted, orders)
		r.sendWith(session.CreateProducer().WithTimeToLive(period), orders, "expired")
		r.sendWith(session.CreateProducer().WithDeliveryDelay(period), orders, "due")
		r.sendWith(session.CreateProducer().WithDeliveryDelay(time.Hour), orders, "not due")

		clock := r.post(r.producer().WithDeliveryDelay(period), invoices, r.text("clock"))
		_, waiter := r.consumer(jms.AutoAcknowledge, invoices)
		due := r.receive(waiter).DeliveryTime()
		equal(r, "the delivery time", due, clock.Timestamp.Add(period))
		equal(r, "it came early", time.Now().Before(due), false)

		ok(r, session.Commit(r.ctx))
		equal(r, "deliverable at once", r.rest(consumer), []string{"due"})
		r.awaitDead(1)
	})
}

func TestJ6_EachModeRefusesTheOthersVerbs(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		fails(r, r.session(jms.Transacted).Recover(r.ctx), jms.ErrIllegalState)
		for _, mode := range []jms.SessionMode{jms.AutoAcknowledge, jms.ClientAcknowledge, jms.DupsOKAcknowledge} {
			session := r.session(mode)
			fails(r, session.Commit(r.ctx), jms.ErrIllegalState, "not transacted")
			fails(r, session.Rollback(r.ctx), jms.ErrIllegalState, "not transacted")
			ok(r, session.Recover(r.ctx))
		}
	})
}

func TestJ7_ClosingAConsumerSettlesNothing(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		r.send(orders, "held", "untouched")
		session, consumer := r.consumer(jms.Transacted, orders)
		r.expect(consumer, 1, "held")
		ok(r, consumer.Close())
		_, other := r.consumer(jms.AutoAcknowledge, orders)
		r.expect(other, 1, "untouched")
		r.expectNone(other)
		equal(r, "depth", r.info(orders).Depth, 1)
		ok(r, session.Commit(r.ctx))
		equal(r, "depth", r.info(orders).Depth, 0)
	})
}

func TestJ7_ClosingASessionRollsBackAndWakesItsReceives(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		r.send(orders, "held")
		session, consumer := r.consumer(jms.Transacted, orders)
		r.expect(consumer, 1, "held")
		producer := session.CreateProducer()
		r.sendWith(producer, invoices, "uncommitted")
		blocked := background(func() error { return errorOf(consumer.Receive(r.ctx)) })
		for range 2 {
			ok(r, session.Close())
			ok(r, consumer.Close())
		}
		fails(r, await(r, blocked, "the receive"), jms.ErrClosed)
		fails(r, r.trySend(producer, invoices), jms.ErrClosed)
		fails(r, session.Commit(r.ctx), jms.ErrClosed)
		fails(r, errorOf(session.CreateConsumer(r.ctx, orders)), jms.ErrClosed)
		_, other := r.consumer(jms.AutoAcknowledge, orders)
		r.expect(other, 2, "held")
		equal(r, "invoices", r.drain(invoices), nil)
	})
}

func TestJ7_ARunningListenerIsSettledThoughCloseDoesNotWait(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		r.send(orders, "running", "untouched")
		session, consumer := r.consumer(jms.Transacted, orders)
		entered, proceed := make(chan bool), make(chan bool)
		ended := background(func() error {
			return consumer.Listen(r.ctx, func(ctx context.Context, m *jms.Message) error {
				entered <- true
				<-proceed
				if _, err := session.CreateProducer().Send(ctx, invoices, m); err != nil {
					return err
				}
				return session.Commit(ctx)
			})
		})
		await(r, entered, "the listener")
		fails(r, errorOf(consumer.ReceiveNoWait(r.ctx)), jms.ErrIllegalState, "listener")
		ok(r, session.Close())
		close(proceed)
		ok(r, await(r, ended, "Listen"))
		equal(r, "the queues", [][]string{r.drain(orders), r.drain(invoices)}, [][]string{{"untouched"}, {"running"}})
	})
}

func TestJ7_AListenerMayCloseItsOwnConsumerOrSession(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		r.send(orders, "consumer", "session", "untouched")
		for range 2 {
			session, consumer := r.consumer(jms.AutoAcknowledge, orders)
			ok(r, consumer.Listen(r.ctx, func(_ context.Context, m *jms.Message) error {
				if textOf(m) == "consumer" {
					return consumer.Close()
				}
				return session.Close()
			}))
		}
		_, other := r.consumer(jms.AutoAcknowledge, orders)
		r.expect(other, 1, "untouched")
		equal(r, "depth", r.info(orders).Depth, 0)
	})
}

func TestJ9_ReceiveNoWaitFindsEveryConfirmedMessage(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		_, first := r.consumer(jms.DupsOKAcknowledge, orders)
		_, second := r.consumer(jms.AutoAcknowledge, orders)
		// Either may have prefetched what the other asks for.
		for i, text := range numbered(120) {
			consumer := []*jms.Consumer{first, first, first, second}[i%4]
			r.send(orders, text)
			equal(r, "the message", textOf(must(consumer.ReceiveNoWait(r.ctx))(r)), text)
			r.expectNone(consumer)
		}
		fails(r, errorOf(first.ReceiveTimeout(r.ctx, time.Millisecond)), jms.ErrNoMessage)
		ctx, cancel := context.WithTimeout(r.ctx, time.Millisecond)
		defer cancel()
		fails(r, errorOf(first.Receive(ctx)), context.DeadlineExceeded)
	})
}

func TestJ10_ChangingAMessageChangesNoCopyOfIt(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		session, consumer := r.consumer(jms.Transacted, orders)
		body := []byte("original")
		m := jms.NewBytesMessage(body)
		ok(r, m.SetProperty("state", "original"))
		r.post(session.CreateProducer(), orders, m)
		equal(r, "the ID of what was sent", m.ID(), "")
		for end := session.Commit; m.DeliveryCount() < 2; end = session.Rollback {
			copy(body, "tampered")
			m.CorrelationID = "tampered"
			ok(r, m.SetProperty("state", "tampered"))
			ok(r, end(r.ctx))
			m = r.receive(consumer)
			body = must(m.Bytes())(r)
			equal(r, "the message", []any{string(body), m.CorrelationID, m.Property("state")}, []any{"original", "", "original"})
		}
	})
}

func TestJ11_ValuesKeepTheirTypeAndTextThroughTheStore(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	values := map[string]any{
		"yes": true, "byte": int8(-128), "short": int16(300), "int": int32(1), "long": int64(math.MaxInt64), "native": 1,
		"float": float32(0.1), "double": math.Inf(-1), "empty": "", "金額": " 二行\r\n\x00\xff ", "Case": "upper", "case": "lower",
	}
	text := jms.NewTextMessage("\ufeff \r\n")
	for name, value := range values {
		ok(t, text.SetProperty(name, value))
	}
	fields := map[string]any{"": nil, "bytes": []byte{0, 1}, "a b": int16(2)}
	list := []any{nil, "two", float32(3), []byte{4}}
	for _, m := range []*jms.Message{text, jms.NewMapMessage(fields), jms.NewStreamMessage(list...), jms.NewBytesMessage(nil), {}} {
		r.post(r.producer(), orders, m)
	}
	r.restart()
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	m := r.expect(consumer, 1, "\ufeff \r\n")
	equal(t, "properties", m.Properties(), values)
	equal(t, "the ID's start", strings.HasPrefix(m.ID(), "ID:"), true)
	equal(t, "an int as a long", must(jms.As[int64](m.Property("int")))(t), 1)
	fails(t, errorOf(jms.As[int32](m.Property("long"))), jms.ErrMessageFormat)
	fails(t, errorOf(m.Bytes()), jms.ErrMessageFormat, "text")
	equal(t, "the map", must(r.receive(consumer).Map())(t), fields)
	equal(t, "the stream", must(r.receive(consumer).Stream())(t), list)
	equal(t, "the bytes", must(r.receive(consumer).Bytes())(t), nil)
	equal(t, "the kind", r.receive(consumer).Kind(), jms.KindNone)
}
