package integration

import (
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/openwire"
)

// interleaver is a connection whose first session has two orders, and has received the first in the branch "x".
type interleaver struct {
	*frames
	consumer openwire.ConsumerID
}

func (r *rig) interleaver() interleaver {
	r.send(orders, "first", "second")
	f := r.manager("interleaver")
	i := interleaver{f, f.consume(2, 2)}
	i.receive("x", 0, 0)
	return i
}

// receive is a branch that acknowledges the deliveries from first to last.
func (i interleaver) receive(name string, first, last int) *frames {
	i.xa(name, openwire.Begin, xaDone)
	i.call(&openwire.MessageAck{
		Consumer: i.consumer, Transaction: xidOf(name), Type: openwire.Consumed,
		First: i.deliveries[first].MessageID, Last: i.deliveries[last].MessageID, Count: int32(last - first + 1),
	})
	return i.xa(name, openwire.End, xaDone)
}

func (i interleaver) sendIn(name string, session int64) {
	m := i.order(name)
	m.Destination.Name = string(invoices)
	m.Transaction = xidOf(name)
	m.MessageID.Producer = openwire.ProducerID{Connection: i.name, Session: session}
	i.call(m)
}

func TestX1_ARollbackAfterItsSessionsNextBranchReturnsTheMessage(t *testing.T) {
	for name, interleave := range map[string]func(interleaver){
		"that branch has ended": func(i interleaver) {
			i.xa("y", openwire.End, xaDone).askXA("x", openwire.Rollback)
		},
		"that branch is open": func(i interleaver) {
			i.xa("x", openwire.Rollback, xaDone).askXA("y", openwire.End)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
			i := r.interleaver()
			i.xa("y", openwire.Begin, xaDone)
			i.sendIn("y", 1)
			interleave(i)
			i.awaitEnd()
			eventually(t, "nothing is in flight", func() bool { return r.info(orders).InFlight == 0 })
			equal(t, "the orders", r.drain(orders), []string{"first", "second"})
		})
	}
}

// The client takes the commit for that of the second order too, and so would neither acknowledge it nor deliver it again.
func TestX1_ACommitAfterItsSessionsNextBranchStrandsNoMessage(t *testing.T) {
	for name, interleave := range map[string]func(interleaver){
		"that branch is rolled back": func(i interleaver) {
			i.receive("y", 0, 1).xa("x", openwire.Commit, xaDone).askXA("y", openwire.Rollback)
		},
		"that branch is open": func(i interleaver) {
			i.xa("y", openwire.Begin, xaDone)
			i.sendIn("y", 1)
			i.xa("x", openwire.Commit, xaDone).askXA("y", openwire.End)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
			i := r.interleaver()
			interleave(i)
			i.awaitEnd()
			eventually(t, "nothing is in flight", func() bool { return r.info(orders).InFlight == 0 })
			equal(t, "what is left", [][]string{r.drain(orders), r.drain(invoices)}, [][]string{{"second"}, nil})
		})
	}
}

func TestX1_AMessageThatMayNotHaveComeAgainIsNotAcknowledgedWithTheNext(t *testing.T) {
	for name, test := range map[string]struct {
		steps func(interleaver)
		want  string
	}{
		"an empty branch before the rollback": {want: xaRolledBack, steps: func(i interleaver) {
			i.work("y", nil).xa("x", openwire.Rollback, xaDone)
		}},
		"an empty branch around the rollback": {want: xaRolledBack, steps: func(i interleaver) {
			i.xa("y", openwire.Begin, xaDone).xa("x", openwire.Rollback, xaDone).xa("y", openwire.End, xaDone)
		}},
		"an empty branch after the rollback": {want: xaDone, steps: func(i interleaver) {
			i.xa("x", openwire.Rollback, xaDone).work("y", nil)
		}},
		"a branch that stays open": {want: xaDone, steps: func(i interleaver) {
			i.xa("y", openwire.Begin, xaDone).xa("x", openwire.Rollback, xaDone)
		}},
		"another session's branch": {want: xaDone, steps: func(i interleaver) {
			i.xa("y", openwire.Begin, xaDone)
			i.sendIn("y", 2)
			i.xa("y", openwire.End, xaDone).xa("x", openwire.Rollback, xaDone)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
			i := r.interleaver()
			test.steps(i)
			i.receive("both", 0, 1).xa("both", openwire.Commit, test.want)
			if test.want == xaRolledBack {
				i.receive("again", 0, 1).xa("again", openwire.Commit, xaDone)
			}
			equal(t, "the depth", r.info(orders).Depth, 0)
		})
	}
}
