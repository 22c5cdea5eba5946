package integration

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

func TestH4_ACancelIsPartOfItsTransaction(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	ids := map[string]string{}
	for _, text := range []string{"committed", "rolled back", "closed", "killed"} {
		ids[text] = r.post(r.producer(), orders, r.text(text)).MessageID
	}
	cancel := func(text string) *jms.Session {
		s := r.session(jms.Transacted)
		ok(t, s.CreateProducer().Cancel(r.ctx, orders, ids[text]))
		return s
	}
	committed, rolledBack, closed, killed := cancel("committed"), cancel("rolled back"), cancel("closed"), cancel("killed")
	fails(t, committed.CreateProducer().Cancel(r.ctx, orders, ids["committed"]), jms.ErrNoMessage)
	fails(t, committed.CreateProducer().Cancel(r.ctx, orders, ids["killed"]), jms.ErrInUse)
	unsent := r.post(committed.CreateProducer(), orders, r.text("never sent"))
	ok(t, committed.CreateProducer().Cancel(r.ctx, orders, unsent.MessageID))
	equal(t, "what is delivered meanwhile", r.drain(orders), nil)

	ok(t, committed.Commit(r.ctx))
	ok(t, rolledBack.Rollback(r.ctx))
	ok(t, closed.Close())
	eventually(t, "the rollback", func() bool { return r.info(orders).WaitingForRoom == 1 })
	equal(t, "what is let go", r.drain(orders), []string{"rolled back", "closed"})
	r.crash()
	fails(t, killed.Commit(r.ctx), jms.ErrRolledBack)
	equal(t, "what a kill lets go", r.drain(orders), []string{"killed"})
	fails(t, r.producer().Cancel(r.ctx, orders, ids["killed"]), jms.ErrNoMessage)
	fails(t, r.producer().Cancel(r.ctx, orders, "42"), jms.ErrInvalidArgument)
}

func TestH4_AMessageIsEitherDeliveredOrCancelled(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{Sync: adapter.SyncPeriodic})
	_, consumer := r.consumer(jms.AutoAcknowledge, orders)
	var outcomes sync.Map
	var settled sync.WaitGroup
	note := func(id string) {
		if _, twice := outcomes.LoadOrStore(id, true); twice {
			t.Errorf("%s was both delivered and cancelled", id)
			return
		}
		settled.Done()
	}
	r.listen(consumer, func(_ context.Context, m *jms.Message) error {
		note(m.ID())
		return nil
	})
	for i := range 200 {
		settled.Add(1)
		id := r.post(r.producer().WithDeliveryDelay(time.Duration(i)*10*time.Microsecond), orders, r.text("")).MessageID
		if err := r.producer().Cancel(r.ctx, orders, id); err != nil {
			fails(t, err, jms.ErrNoMessage)
		} else {
			note(id)
		}
	}
	await(t, background(func() bool { settled.Wait(); return true }), "an outcome for each message")
}
