package integration

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

func TestU8_AGroupWaitsForItsFailedMessageAndOthersDoNot(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		groups, texts := []string{"slow", "b", "c", "d", "e", "f"}, numbered(60)
		r.inBulk(func(p *jms.Producer) {
			for _, text := range texts {
				for _, group := range groups {
					r.post(p, orders, r.text(text, "JMSXGroupID", group))
				}
			}
		})
		var mu sync.Mutex
		calls, others := map[any][]string{}, 0
		othersDone := make(chan bool)
		r.handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 4, RedeliveryDelay: 20 * time.Millisecond},
			func(_ context.Context, d *mdb.Delivery) error {
				group, count := d.Message.Property("JMSXGroupID"), d.Message.DeliveryCount()
				failing := group == "slow" && textOf(d.Message) == texts[30]
				if failing && count == 3 {
					<-othersDone
				}
				mu.Lock()
				defer mu.Unlock()
				calls[group] = append(calls[group], textOf(d.Message))
				if group != "slow" {
					others++
					if others == 5*len(texts) {
						close(othersDone)
					}
				}
				if failing && count < 3 {
					return errPoison
				}
				return nil
			})
		r.awaitDepth(orders, 0)
		mu.Lock()
		defer mu.Unlock()
		equal(r, "the failing group", calls["slow"], slices.Insert(slices.Clone(texts), 30, texts[30], texts[30]))
		for _, group := range groups[1:] {
			equal(r, group, calls[group], texts)
		}
	})
}

func TestASerialQueueHasOneUnsettledMessageAtATime(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{MaxDeliveryNum: 3, Queues: []adapter.QueueConfig{{Name: "orders", Mode: adapter.Serial}}})
	r.send(orders, "held", "poison", "last")
	session, consumer := r.consumer(jms.ClientAcknowledge, orders)
	r.expect(consumer, 1, "held")
	r.expectNone(consumer)
	calls := make(chan string, 8)
	r.handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 4, RedeliveryDelay: 20 * time.Millisecond},
		func(_ context.Context, d *mdb.Delivery) error {
			calls <- textOf(d.Message)
			if textOf(d.Message) == "poison" {
				return errPoison
			}
			return nil
		})
	ok(t, session.Acknowledge(r.ctx))
	for _, want := range []string{"poison", "poison", "poison", "last"} {
		equal(t, "the call", await(t, calls, "a call"), want)
	}
}

func TestU9_AnUrgentOrSelectedMessageIsNextBehindAHundredThousand(t *testing.T) {
	const depth = 100_000
	r := newRig(t, overTCP, adapter.Config{Sync: adapter.SyncPeriodic})
	session := r.session(jms.Transacted)
	for i := range depth {
		if _, err := session.CreateProducer().Send(r.ctx, orders, jms.NewTextMessage(fmt.Sprint(i))); err != nil {
			t.Fatal(err)
		}
	}
	ok(t, session.Commit(r.ctx))
	r.restart()

	_, picky := r.consumer(jms.AutoAcknowledge, orders, jms.WithSelector("rare"))
	r.post(r.producer(), orders, r.text("needle", "rare", true))
	equal(t, "browsed by selector", r.browse(orders, jms.WithSelector("rare")), []string{"needle"})
	r.expect(picky, 1, "needle")

	// On one connection, the send's answer follows whatever was on its way.
	session, consumer := r.consumer(jms.DupsOKAcknowledge, orders)
	for i := range 3000 {
		r.expect(consumer, 1, fmt.Sprint(i))
	}
	r.sendWith(session.CreateProducer().WithPriority(9), orders, "urgent")
	r.expect(consumer, 1, "urgent", "3000")
	ok(t, session.Close())
	rest := r.browse(orders)
	equal(t, "browsed to the end", []any{len(rest), rest[len(rest)-1]}, []any{depth - 3001, fmt.Sprint(depth - 1)})
}

func TestJ12_SelectorsChooseForHandlersAndInTheDMQ(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	for i, text := range numbered(6) {
		r.post(r.producer(), orders, r.text(text, "n", i))
	}
	r.handle(mdb.ActivationSpec{Destination: orders, Selector: "n >= 3"}, func(context.Context, *mdb.Delivery) error { return mdb.Reject(nil) })
	r.awaitDead(3)
	equal(t, "left", r.browse(orders), numbered(3))
	entries := r.dead(dmq.Filter{Selector: "n * 2 = 8"})
	equal(t, "filtered", []any{len(entries), textOf(entries[0].Message)}, []any{1, "m0004"})
}

func TestU8_NeitherAPriorityNorAnotherSelectorOvertakesAFailedMember(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.post(r.producer(), orders, r.text("first", "JMSXGroupID", "g", "step", 1))
	session, failing := r.consumer(jms.Transacted, orders)
	r.failTimes(session, failing, "first", 1, 1)
	r.post(r.producer().WithPriority(9), orders, r.text("second", "JMSXGroupID", "g", "step", 2))
	_, picky := r.consumer(jms.AutoAcknowledge, orders, jms.WithSelector("step = 2"))
	r.expectNone(picky)
	ok(t, picky.Close())
	r.expect(failing, 2, "first")
	r.expect(failing, 1, "second")
}

func TestPrefetchThatNobodyWantsDoesNotBlockAGroupOrASerialQueue(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{Sync: adapter.SyncPeriodic, Queues: []adapter.QueueConfig{{Name: "orders", Mode: adapter.Serial}}})
	for _, q := range []jms.Queue{orders, invoices} {
		for _, step := range []int{1, 1, 1, 1, 1, 1, 2} {
			r.post(r.producer(), q, r.text(fmt.Sprint(step), "JMSXGroupID", "g", "step", step))
		}
		_, idle := r.consumer(jms.AutoAcknowledge, q, jms.WithSelector("step = 1"))
		r.expect(idle, 1, "1", "1", "1", "1", "1")
		_, waiting := r.consumer(jms.AutoAcknowledge, q, jms.WithSelector("step = 2"))
		r.expect(waiting, 1, "2")
	}
}

func TestALongScanLetsOtherRequestsThrough(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{NonPersistent: true})
	r.inBulk(func(p *jms.Producer) {
		for range 3000 {
			r.post(p, orders, r.text("hay", "n", -1))
		}
		r.post(p, orders, r.text("needle", "n", 1))
	})
	_, consumer := r.consumer(jms.AutoAcknowledge, orders, jms.WithSelector(strings.Repeat("n > 1 OR ", 5000)+"n = 1"))
	found := background(func() error { return errorOf(consumer.ReceiveNoWait(r.ctx)) })
	// A scan in one turn would let only the first one or two in before it.
	answered := 0
	for ; r.info(orders).InFlight == 0 && len(found) == 0; answered++ {
		r.send(invoices, "meanwhile")
	}
	ok(t, await(t, found, "the needle"))
	if answered < 5 {
		t.Fatalf("only %d requests were answered during the scan", answered)
	}
	equal(t, "browsed", len(r.browse(orders, jms.WithSelector(strings.Repeat("n = 0 OR ", 500)+"n = -1"))), 3000)
}
