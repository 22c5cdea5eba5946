package integration

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

const yearly = "CRON_TZ=UTC 0 3 1 7 *"

func (r *rig) schedules() (all []admin.Schedule) {
	r.Helper()
	for s, err := range admin.New(r.operator()).Schedules(r.ctx) {
		ok(r, err)
		all = append(all, s)
	}
	return all
}

// repeat schedules a message and its repeats as a Java client does, since a cron line would take a minute.
func (r *rig) repeat(to jms.Queue, text string, repeats int32) {
	r.Helper()
	ok(r, errorOf(jmsHook.Session(r.operator()).Send(r.ctx, &message.Envelope{
		ID: message.NewID(), Timestamp: 1, Priority: 4, Destination: message.Destination{Name: string(to)}, Kind: message.TextBody, Body: []byte(text),
		Schedule: &message.Schedule{Period: 50 * time.Millisecond, Repeat: repeats},
	}, nil)))
}

// In a bubble of package synctest, the sender's clock really is decades from the broker's.
func TestA6_ADelayDoesNotDependOnTheSendersClock(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	const delay = 200 * time.Millisecond
	for _, after2000 := range []time.Duration{0, century} {
		began := time.Now()
		var receipts []jms.Receipt
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(after2000)
			receipts = sendDelayedEachWay(t, r.url, delay)
		})
		sent := time.Now()
		for _, receipt := range receipts {
			m := r.receive(consumer)
			if waited := time.Since(began); waited < delay {
				t.Errorf("it came after %v", waited)
			}
			if receipt.Timestamp.Before(began) || receipt.Timestamp.After(sent) || !m.Timestamp().Equal(receipt.Timestamp) {
				t.Errorf("sent at %v, its receipt says %v and the message %v", began, receipt.Timestamp, m.Timestamp())
			}
		}
	}
}

func sendDelayedEachWay(t *testing.T, url string, delay time.Duration) (receipts []jms.Receipt) {
	ctx := t.Context()
	plain := must((&jms.ConnectionFactory{URL: url}).CreateSession(ctx, jms.AutoAcknowledge))(t)
	defer plain.Close()
	transacted := must(plain.CreateSession(ctx, jms.Transacted))(t)
	defer transacted.Close()
	for _, s := range []*jms.Session{plain, transacted} {
		producer := s.CreateProducer().WithDeliveryDelay(delay).WithTimeToLive(time.Hour)
		receipts = append(receipts, must(producer.Send(ctx, orders, new(jms.Message)))(t))
		done := make(chan jms.Receipt, 1)
		ok(t, producer.SendAsync(ctx, orders, new(jms.Message), func(receipt jms.Receipt, _ error) { done <- receipt }))
		receipts = append(receipts, <-done)
	}
	ok(t, transacted.Commit(ctx))
	return receipts
}

func TestA7_AScheduleMakesEachMessageOnceThroughAKill(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	ok(t, r.producer().Schedule(r.ctx, "report", yearly, invoices, r.text("report")))
	r.repeat(orders, "tick", 9)
	eventually(t, "it has begun", func() bool { return len(r.browse(orders)) > 0 })
	r.crash()
	eventually(t, "it has ended", func() bool { return len(r.schedules()) == 1 })

	ids := map[string]bool{}
	for m, err := range must(r.operator().CreateBrowser(r.ctx, orders))(t).Messages(r.ctx) {
		ok(t, err)
		ids[m.ID()] = true
	}
	// Times that were missed during the kill give one message in all.
	if depth := r.info(orders).Depth; depth != len(ids) || depth > 10 {
		t.Errorf("there are %d messages with %d IDs, want at most 10 that differ", depth, len(ids))
	}
	left := r.schedules()[0]
	equal(t, "the schedule", []any{left.ID, left.Destination, left.Due.UTC().Format("Jan 2 15:04")}, []any{"report", invoices, "Jul 1 03:00"})
}

func TestA7_ASchedulesChangesArePartOfTheTransaction(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	s := r.session(jms.Transacted)
	p := s.CreateProducer()
	ok(t, p.Schedule(r.ctx, "report", yearly, orders, r.text("dropped")))
	ok(t, s.Rollback(r.ctx))
	equal(t, "after a rollback", r.schedules(), nil)

	ok(t, p.Schedule(r.ctx, "report", yearly, orders, r.text("replaced")))
	ok(t, p.Schedule(r.ctx, "report", yearly, news, r.text("kept")))
	ok(t, p.Unschedule(r.ctx, "unknown"))
	ok(t, s.Commit(r.ctx))
	ok(t, p.Unschedule(r.ctx, "report"))
	listed := r.schedules()
	equal(t, "after a commit", []any{len(listed), listed[0].Destination}, []any{1, news})
	ok(t, s.Commit(r.ctx))
	equal(t, "after the next", r.schedules(), nil)
	fails(t, admin.New(s).CancelSchedule(r.ctx, "report"), jms.ErrNoMessage)

	fails(t, p.Schedule(r.ctx, "report", "0 3 * *", orders, r.text("")), jms.ErrInvalidArgument, "five fields")
	fails(t, p.Schedule(r.ctx, "report", "", orders, r.text("")), jms.ErrInvalidArgument, "five fields")
	fails(t, p.Schedule(r.ctx, "", yearly, orders, r.text("")), jms.ErrInvalidArgument, "name")
	fails(t, p.Unschedule(r.ctx, ""), jms.ErrInvalidArgument, "name")
	fails(t, p.WithDeliveryDelay(time.Hour).Schedule(r.ctx, "report", yearly, orders, r.text("")), jms.ErrInvalidArgument, "delivery delay")
	fails(t, p.Schedule(r.ctx, "report", yearly, jms.Queue("orders.>"), r.text("")), jms.ErrInvalidDestination, "pattern")
}

func TestA7_AScheduleBelongsToItsUser(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, adapter.Config{}))
	shop := r.as("shop", jms.AutoAcknowledge).CreateProducer()
	billing := r.as("billing", jms.AutoAcknowledge)
	fails(t, shop.Schedule(r.ctx, "report", yearly, invoices, r.text("")), jms.ErrSecurity)
	ok(t, shop.Schedule(r.ctx, "report", yearly, orders, r.text("")))
	fails(t, billing.CreateProducer().Schedule(r.ctx, "report", yearly, invoices, r.text("")), jms.ErrSecurity)
	fails(t, billing.CreateProducer().Unschedule(r.ctx, "report"), jms.ErrSecurity)
	for s, err := range admin.New(billing).Schedules(r.ctx) {
		t.Errorf("another user sees %+v, with the error %v", s, err)
	}
	equal(t, "the owner", r.schedules()[0].Owner, "shop")
	ok(t, shop.Unschedule(r.ctx, "report"))
	equal(t, "the schedules", r.schedules(), nil)
}
