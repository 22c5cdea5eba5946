package integration

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

const anyPort = "127.0.0.1:0"

// expire sends messages that expire at once.
func (r *rig) expire(to jms.Destination, texts ...string) {
	r.Helper()
	r.sendWith(r.producer().WithTimeToLive(time.Nanosecond), to, texts...)
}

func TestD1_TheDMQIsTheNamedQueueAndIsCreatedLikeAnyOther(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{DeadMessageQueue: "morgue"})
	fails(t, r.command(&wire.ListQueues{Name: "morgue"}), jms.ErrInvalidDestination)
	ok(t, r.command(&wire.CreateQueue{Name: "morgue"}))
	r.send(deadQueue, "an ordinary queue here")
	r.expire(orders, "late")
	r.awaitDead(1)
	equal(t, "the named queue", r.drain("morgue"), []string{"late"})
	equal(t, "the queue called DMQ", r.drain(deadQueue), []string{"an ordinary queue here"})
}

func TestD2_TheDMQIsReceivedFromButNeverSentTo(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		r.expire(orders, "late")
		_, consumer := r.consumer(jms.AutoAcknowledge, deadQueue)
		equal[jms.Destination](r, "its destination", r.expect(consumer, 1, "late").Destination(), orders)

		for _, mode := range []jms.SessionMode{jms.AutoAcknowledge, jms.Transacted} {
			fails(r, r.trySend(r.session(mode).CreateProducer(), deadQueue), jms.ErrInvalidDestination, "dead message queue")
		}
		refused := make(chan error, 2)
		ok(r, r.producer().SendAsync(r.ctx, deadQueue, r.text("x"), func(_ jms.Receipt, err error) { refused <- err }))
		r.send(orders, "handled")
		r.handle(mdb.ActivationSpec{Destination: orders}, func(_ context.Context, d *mdb.Delivery) error {
			refused <- r.trySend(d.Producer, deadQueue)
			return nil
		})
		for range 2 {
			fails(r, await(r, refused, "the refusal"), jms.ErrInvalidDestination)
		}
		r.expectNone(consumer)
	})
}

func TestD3_AnExpiredMessageMovesWholeWithNoConsumer(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		m := r.text("late", "total", int32(7))
		m.CorrelationID, m.Type, m.ReplyTo = "c", "t", invoices
		receipt := r.post(r.producer().WithTimeToLive(50*time.Millisecond).WithPriority(7), orders, m)
		got := r.awaitDead(1)[0].Message
		equal(r, "the message",
			[]any{got.ID(), textOf(got), got.Properties(), got.CorrelationID, got.Type, got.ReplyTo, got.Priority(), got.Expiration()},
			[]any{receipt.MessageID, "late", m.Properties(), "c", "t", invoices, 7, receipt.Timestamp.Add(50 * time.Millisecond)})
		equal(r, "depth", r.info(orders).Depth, 0)
	})
}

func TestD3_APrefetchedMessageIsNotHandedOverAfterItsExpiry(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		r.fill(orders, numbered(200))
		_, consumer := r.consumer(jms.DupsOKAcknowledge, orders)
		r.expect(consumer, 1, numbered(200)...)
		r.sendWith(r.producer().WithTimeToLive(300*time.Millisecond), orders, "late")
		equal(r, "its deliveries", r.awaitDead(1)[0].Deliveries, 0)
		r.expectNone(consumer)
	})
}

func TestD3_AMessageThatExpiresWhileHeldMayBeAcknowledged(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		kept, keeper := r.consumer(jms.ClientAcknowledge, orders)
		returned, returner := r.consumer(jms.ClientAcknowledge, invoices)
		short := r.producer().WithTimeToLive(2 * time.Second)
		r.sendWith(short, orders, "kept")
		r.sendWith(short, invoices, "returned")
		r.sendWith(short, jms.Queue("clock"), "clock")
		r.expect(keeper, 1, "kept")
		r.expect(returner, 1, "returned")
		r.awaitDead(1)
		ok(r, kept.Acknowledge(r.ctx))
		ok(r, returned.Recover(r.ctx))
		r.awaitDead(2)
		r.expectNone(returner)
		equal(r, "the DMQ", r.drain(deadQueue), []string{"clock", "returned"})
	})
}

func TestD3_AQueuesLifetimeAndAMessageThatExpiredWhileTheBrokerWasDown(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{Queues: []adapter.QueueConfig{{Name: "orders", TTL: 500 * time.Millisecond}}})
	r.sendWith(r.producer().WithTimeToLive(time.Hour), orders, "capped")
	r.crash()
	equal(t, "the cause", r.awaitDead(1)[0].Cause, dmq.Expired)
}

// withoutRoom is the three cases in which the DMQ cannot take a message.
func withoutRoom(t *testing.T, test func(*rig)) {
	t.Parallel()
	for name, config := range map[string]adapter.Config{
		"none named":   {NoDMQ: true},
		"non-existent": {DeadMessageQueue: "morgue"},
		"full":         {Queues: []adapter.QueueConfig{{Name: "DMQ", MaxMessages: 1}}},
	} {
		t.Run(name, func(t *testing.T) {
			config.HTTP, config.MaxDeliveryNum = anyPort, 2
			r := parallelRig(t, overTCP, config)
			if name == "full" {
				r.expire(invoices, "filler")
				r.awaitDead(1)
			}
			test(r)
		})
	}
}

func TestD4_AnExpiredMessageIsDeletedLoggedAndCountedWhenTheDMQCannotTakeIt(t *testing.T) {
	withoutRoom(t, func(r *rig) {
		receipt := r.post(r.producer().WithTimeToLive(time.Nanosecond), orders, r.text("late"))
		r.awaitDepth(orders, 0)
		equal(r, "deletions", r.metric("postbag_expired_messages_deleted_total"), 1)
		equal(r, "logged", strings.Contains(r.log.String(), receipt.MessageID), true)
	})
}

func TestD5_TheLastAllowedFailureMovesTheMessage(t *testing.T) {
	bothWays(t, adapter.Config{Queues: []adapter.QueueConfig{{Name: "invoices", MaxDeliveryNum: 1}}}, func(r *rig) {
		for q, limit := range map[jms.Queue]int{orders: 10, invoices: 1} {
			r.send(q, "poison")
			session, consumer := r.consumer(jms.Transacted, q)
			r.failTimes(session, consumer, "poison", 1, limit)
			r.expectNone(consumer)
			r.awaitDepth(q, 0)
			entry := r.dead(dmq.Filter{Origin: q})[0]
			equal(r, "the entry", []any{entry.Cause, entry.Deliveries}, []any{dmq.MaxDeliveries, limit})
		}
	})
}

func TestD5_EveryKindOfHandOverCountsAndTheCountSurvivesRestarts(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{MaxDeliveryNum: 3})
	r.send(orders, "poison")
	session, consumer := r.consumer(jms.ClientAcknowledge, orders)
	must(consumer.Receive(r.ctx))(t)
	ok(t, session.Recover(r.ctx))
	r.crash()
	equal(t, "the count", must(consumer.ReceiveNoWait(r.ctx))(t).DeliveryCount(), 2)
	ok(t, session.Close())
	r.restart()
	_, consumer = r.consumer(jms.AutoAcknowledge, orders)
	r.listen(consumer, func(context.Context, *jms.Message) error { return errPoison })
	equal(t, "deliveries", r.awaitDead(1)[0].Deliveries, 3)
}

func TestD5_ZeroMeansNoLimit(t *testing.T) {
	file := filepath.Join(t.TempDir(), "broker.properties")
	ok(t, os.WriteFile(file, []byte("RMMaxDeliveryNum=0\nsync=periodic\n"), 0o600))
	r := parallelRig(t, inProcess, must(adapter.LoadConfig(file))(t))
	r.send(orders, "poison")
	session, consumer := r.consumer(jms.Transacted, orders)
	r.failTimes(session, consumer, "poison", 1, 520)
	r.awaitDead(0)
}

func TestD5_TheFirstHandOverLostToACrashShowsButIsNotCharged(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{MaxDeliveryNum: 2})
	r.send(orders, "hang")
	worker := r.worker(workerRole{Queue: orders})
	worker.expect("seen hang 1")
	worker.kill()
	session, consumer := r.consumer(jms.Transacted, orders)
	r.failTimes(session, consumer, "hang", 2, 3)
	equal(t, "deliveries", r.awaitDead(1)[0].Deliveries, 3)
}

func TestD6_AMessageThatTheDMQCannotTakeStaysDeliverable(t *testing.T) {
	withoutRoom(t, func(r *rig) {
		r.send(orders, "poison")
		session, consumer := r.consumer(jms.Transacted, orders)
		r.failTimes(session, consumer, "poison", 1, 5)
		switch {
		case r.config.NoDMQ:
			return
		case r.config.DeadMessageQueue != "":
			ok(r, r.command(&wire.CreateQueue{Name: "morgue"}))
		default:
			r.drain(deadQueue)
		}
		r.failTimes(session, consumer, "poison", 6, 6)
		equal(r, "deliveries", r.awaitDead(1)[0].Deliveries, 6)
	})
}

func TestD7_DeadMessagesNeitherExpireNorCount(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{
		MaxDeliveryNum: 2, Queues: []adapter.QueueConfig{{Name: "DMQ", TTL: time.Nanosecond, MaxDeliveryNum: 1}},
	})
	r.expire(orders, "late")
	session, consumer := r.consumer(jms.Transacted, deadQueue)
	r.failTimes(session, consumer, "late", 1, 3)
	r.restart()
	r.failTimes(session, consumer, "late", 4, 5)
	equal(t, "the cause", r.awaitDead(1)[0].Cause, dmq.Expired)
}

func TestD8_ReregisteringMakesANewMessageInOneStep(t *testing.T) {
	bothWays(t, adapter.Config{MaxDeliveryNum: 2}, func(r *rig) {
		first := r.post(r.producer().WithTimeToLive(time.Hour).WithPriority(6), orders, r.text("poison", "total", 7.5))
		session, consumer := r.consumer(jms.Transacted, orders)
		r.failTimes(session, consumer, "poison", 1, 2)
		entry := r.awaitDead(1)[0]

		second := must(r.dmq().Reregister(r.ctx, entry.ID))(r)
		r.awaitDead(0)
		m := r.expect(consumer, 1, "poison")
		equal(r, "the message", []any{m.ID(), m.OriginalID(), m.Timestamp(), m.Expiration(), m.Priority(), m.Properties()},
			[]any{second.MessageID, first.MessageID, second.Timestamp, second.Timestamp.Add(time.Hour), 6, map[string]any{"total": 7.5}})
		if second.MessageID == first.MessageID || !second.Timestamp.After(first.Timestamp) {
			r.Fatalf("%v is not newer than %v", second, first)
		}
		fails(r, errorOf(r.dmq().Reregister(r.ctx, entry.ID)), jms.ErrNoMessage)
		ok(r, session.Rollback(r.ctx))
		r.failTimes(session, consumer, "poison", 2, 2)
		r.awaitDead(1)
	})
}

func TestD8_AnEntryStaysWhenItsQueueIsFullOrGone(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{Queues: []adapter.QueueConfig{{Name: "orders", MaxMessages: 1}}})
	r.expire(orders, "late")
	id := r.awaitDead(1)[0].ID
	r.send(orders, "filler")
	fails(t, errorOf(r.dmq().Reregister(r.ctx, id)), jms.ErrFull, "max_messages")
	ok(t, r.command(&wire.DeleteQueue{Name: "orders"}))
	fails(t, errorOf(r.dmq().Reregister(r.ctx, id)), jms.ErrInvalidDestination, "orders")
	equal(t, "the entry", textOf(must(r.dmq().Get(r.ctx, id))(t).Message), "late")
	ok(t, r.dmq().Delete(r.ctx, id))
	fails(t, errorOf(r.dmq().Get(r.ctx, id)), jms.ErrNoMessage)
}

func TestD9_AStopSurvivesARestartAndLeavesRepairsPossible(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{MaxDeliveryNum: 1})
	r.send(orders, "poison")
	session, consumer := r.consumer(jms.Transacted, orders)
	r.failTimes(session, consumer, "poison", 1, 1)
	ok(t, r.command(&wire.StopQueue{Name: "DMQ", Receive: true, Stopped: true}))
	ok(t, r.command(&wire.StopQueue{Name: "orders", Send: true, Receive: true, Stopped: true}))
	r.crash()

	id := r.awaitDead(1)[0].ID
	_, undertaker := r.consumer(jms.AutoAcknowledge, deadQueue)
	r.expectNone(undertaker)
	fails(t, r.trySend(r.producer(), orders), jms.ErrStopped, "orders")
	must(r.dmq().Reregister(r.ctx, id))(t)
	r.expectNone(consumer)

	ok(t, r.command(&wire.StopQueue{Name: "orders", Receive: true}))
	r.expect(consumer, 1, "poison")
	fails(t, r.trySend(r.producer(), orders), jms.ErrStopped)
}

func TestD9_AStoppedQueueHandsOverNothingThatWasPrefetched(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		texts := numbered(400)
		r.fill(orders, texts)
		_, consumer := r.consumer(jms.DupsOKAcknowledge, orders)
		r.expect(consumer, 1, texts[:200]...)
		ok(r, r.command(&wire.StopQueue{Name: "orders", Receive: true, Stopped: true}))
		r.expectNone(consumer)
		ok(r, r.command(&wire.StopQueue{Name: "orders", Receive: true}))
		r.expect(consumer, 1, texts[200:]...)
	})
}

func TestD10_TheNonPersistentAdapterWritesNothingAndDeletesItsDead(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{NonPersistent: true, MaxDeliveryNum: 2, HTTP: anyPort})
	r.expire(orders, "late")
	r.send(orders, "poison", "good")
	session, consumer := r.consumer(jms.Transacted, orders)
	r.failTimes(session, consumer, "poison", 1, 2)
	r.awaitDepth(orders, 1)
	equal(t, "deletions", r.metric("postbag_expired_messages_deleted_total")+r.metric("postbag_failed_messages_deleted_total"), 2)
	fails(t, errorOf(r.dmq().Get(r.ctx, "1-1")), jms.ErrInvalidDestination, "no dead message queue")
	r.restart()
	r.expectNone(consumer)
	equal(t, "files", len(must(os.ReadDir(r.config.DataDir))(t)), 0)
}

func TestD11_ADeadMessageRecordsItsDeath(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{MaxDeliveryNum: 3})
	began := time.Now()
	r.send(orders, "error", "panic", "reject")
	stop := r.handle(mdb.ActivationSpec{Destination: orders, RedeliveryDelay: -1}, func(_ context.Context, d *mdb.Delivery) error {
		switch textOf(d.Message) {
		case "panic":
			panic("out of teapots")
		case "reject":
			return fmt.Errorf("parse: %w", mdb.Reject(errPoison))
		}
		return fmt.Errorf("attempt %d\nfailed: 在庫なし", d.Message.DeliveryCount())
	})
	r.awaitDead(3)
	stop()
	r.crash()
	got := map[string][]any{}
	for _, e := range r.awaitDead(3) {
		got[textOf(e.Message)] = []any{e.Cause, e.Origin, e.Deliveries, e.Detail, e.Time.After(began) && e.Time.Before(time.Now())}
	}
	equal(t, "the entries", got, map[string][]any{
		"error":  {dmq.MaxDeliveries, orders, 3, "attempt 3\nfailed: 在庫なし", true},
		"panic":  {dmq.MaxDeliveries, orders, 3, "panic: out of teapots", true},
		"reject": {dmq.Rejected, orders, 1, "parse: poison", true},
	})
	equal(t, "filtered by cause", len(r.dead(dmq.Filter{Cause: dmq.Rejected})), 1)
	equal(t, "filtered by origin", len(r.dead(dmq.Filter{Origin: invoices})), 0)
}

func TestMetricsShowDepthFlightAgeAndCauses(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{HTTP: anyPort, MaxDeliveryNum: 1})
	r.expire(orders, "late")
	r.send(orders, "poison", "held", "waiting")
	session, consumer := r.consumer(jms.Transacted, orders)
	r.failTimes(session, consumer, "poison", 1, 1)
	ok(t, session.Close())
	r.awaitDead(2)
	_, consumer = r.consumer(jms.Transacted, orders)
	r.expect(consumer, 1, "held")
	for series, want := range map[string]float64{
		`postbag_queue_depth{queue="orders"}`:                 2,
		`postbag_queue_in_flight{queue="orders"}`:             1,
		`postbag_queue_depth{queue="DMQ"}`:                    2,
		`postbag_dead_messages_total{cause="expired"}`:        1,
		`postbag_dead_messages_total{cause="max_deliveries"}`: 1,
		`postbag_expired_messages_deleted_total`:              0,
	} {
		equal(t, series, r.metric(series), want)
	}
	equal(t, "it has an age", r.metric(`postbag_queue_oldest_age_seconds{queue="orders"}`) > 0, true)
	status, _ := r.get("/readyz")
	equal(t, "/readyz", status, 200)
}
