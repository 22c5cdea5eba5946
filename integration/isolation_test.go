package integration

import (
	"context"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

// rigWithASuspect has an order that must run alone, in a stopped queue. A test that
// takes it to the gate is not parallel, because that holds up every listener of the process.
func rigWithASuspect(t *testing.T) *rig {
	r := newRig(t, overTCP, adapter.Config{MaxDeliveryNum: 1})
	r.send(orders, "crash")
	r.worker(workerRole{Queue: orders}).expect("seen crash")
	eventually(t, "it is back", func() bool { return r.info(orders).InFlight == 0 })
	ok(t, r.command(&wire.StopQueue{Name: string(orders), Receive: true, Stopped: true}))
	return r
}

// offerToTwoListeners starts that queue, and tells of each delivery's count.
func (r *rig) offerToTwoListeners() <-chan int {
	counts := make(chan int, 1)
	r.handle(mdb.ActivationSpec{Destination: orders, MaxSessions: 2}, func(_ context.Context, d *mdb.Delivery) error {
		counts <- d.Message.DeliveryCount()
		return nil
	})
	eventually(r, "both listen", func() bool { return r.info(orders).Consumers == 2 })
	ok(r, r.command(&wire.StopQueue{Name: string(orders), Receive: true}))
	return counts
}

// Each move would cost it its place at the gate, so two idle listeners could pass it back and forth for ever.
func TestAnIdleConsumerDoesNotTakeASuspectThatWaitsAtTheGate(t *testing.T) {
	r := rigWithASuspect(t)
	_, finish := r.busySession(jms.AutoAcknowledge)
	defer finish()
	counts := r.offerToTwoListeners()
	eventually(t, "it waits", func() bool { return r.info(orders).InFlight == 1 })
	_, idle := r.consumer(jms.AutoAcknowledge, orders)
	fails(t, errorOf(idle.ReceiveTimeout(r.ctx, 300*time.Millisecond)), jms.ErrNoMessage)
	finish()
	equal(t, "the count", await(t, counts, "the suspect"), 2)
}

func TestU5_ASuspectBehindAnotherListenerOfItsSessionIsSharedInTheEnd(t *testing.T) {
	t.Parallel() // it never reaches the gate
	r := rigWithASuspect(t)
	session, finish := r.busySession(jms.AutoAcknowledge)
	defer finish()
	r.listen(must(session.CreateConsumer(r.ctx, orders))(t), func(context.Context, *jms.Message) error { return nil })
	ok(t, r.command(&wire.StopQueue{Name: string(orders), Receive: true}))
	eventually(t, "it waits", func() bool { return r.info(orders).InFlight == 1 })
	_, idle := r.consumer(jms.AutoAcknowledge, orders)
	r.expect(idle, 2, "crash")
}

func TestAStopAndAPurgeTakeBackASuspectThatWaitsAtTheGate(t *testing.T) {
	r := rigWithASuspect(t)
	_, finish := r.busySession(jms.AutoAcknowledge)
	defer finish()
	counts := r.offerToTwoListeners()
	awaitGate := func() { eventually(t, "it waits", func() bool { return r.info(orders).InFlight == 1 }) }
	awaitGate()
	ok(t, r.command(&wire.StopQueue{Name: string(orders), Receive: true, Stopped: true}))
	equal(t, "in flight after the stop", r.info(orders).InFlight, 0)
	ok(t, r.command(&wire.StopQueue{Name: string(orders), Receive: true}))
	awaitGate()
	ok(t, r.command(&wire.PurgeQueue{Name: string(orders)}))
	equal(t, "the depth and the deliveries", []int{r.info(orders).Depth, len(counts)}, []int{0, 0})
}
