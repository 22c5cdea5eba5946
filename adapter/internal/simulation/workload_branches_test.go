package simulation

import (
	"errors"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// The route of XA. Beans take each message of booked and send it on to billed, which has little room.
const booked, billed = "booked", "billed"

// bean receives on one connection, and may send on a second one that joins. Its manager finishes each branch from a third.
type bean struct {
	scenario                  *scenario
	receiver, joiner, manager *client
	room                      *billedRoom
}

// billedRoom counts the prepared branches, for each of which billed must keep room.
type billedRoom struct{ limit, prepared int }

func (sc *scenario) addBeans(m *machine) {
	sc.addSink(m, wire.OpenConsumer{Destination: queueNamed(billed)}, endOf(booked, false))
	queues := m.options.Core.Queues
	at := slices.IndexFunc(queues, func(q wire.CreateQueue) bool { return q.Name == billed })
	room := &billedRoom{limit: queues[at].Settings.MaxMessages}
	for range 2 {
		b := &bean{sc, sc.newSender(m), sc.newSender(m), sc.newSender(m), room}
		b.receiver.consume(wire.OpenConsumer{Destination: queueNamed(booked)}, pick[uint64](sc.world, 0, 3), b.handle)
	}
	sc.checks = append(sc.checks, func() {
		manager := newClient(m)
		manager.ask(&wire.Branch{Step: wire.BranchRecover}, func(result []byte, _ error) {
			if string(result) != "[]" {
				sc.world.ledger.Complain("branches are left: %s", result)
			}
		})
		sc.world.run(time.Second)
	})
}

// work is one connection's part in a branch.
func (*bean) work(c *client, end *wire.Branch, then func(error)) {
	if !c.isConnected() {
		then(errCut)
		return
	}
	end.Step = wire.BranchEnd
	c.tell(&wire.Branch{XID: end.XID, Step: wire.BranchBegin})
	c.askNow(end, func(_ []byte, err error) { then(err) })
}

func (b *bean) handle(d *delivery, finished func()) {
	w := b.scenario.world
	xid := wire.XID(newMessageID(w))
	forwarded := newEnvelope(b.receiver.machine, queueNamed(billed))
	forwarded.Properties = d.envelope.Properties
	done := func(committed bool) {
		if !committed {
			d.fail(wire.Fail{Uncharged: true})
		}
		finished()
	}
	finish := func(err error) { b.finish(xid, err, done) }
	if b.receiver.socket != d.socket {
		w.after(0, finished)
		return
	}
	b.work(b.receiver, &wire.Branch{XID: xid, Acks: []wire.DeliveryID{d.event.DeliveryID}}, func(err error) {
		w.after(w.upTo(pick[time.Duration](w, 2, 2, 80)*time.Millisecond), func() {
			if err != nil {
				finish(err)
				return
			}
			b.work(pick(w, b.receiver, b.joiner), &wire.Branch{XID: xid, Sends: [][]byte{forwarded.Encode()}}, finish)
		})
	})
}

func (b *bean) finish(xid wire.XID, workErr error, done func(committed bool)) {
	w := b.scenario.world
	step := pick(w, wire.BranchPrepare, wire.BranchPrepare, wire.BranchPrepare, wire.BranchPrepare, wire.BranchCommitOnePhase, wire.BranchRollBack)
	if workErr != nil {
		step = wire.BranchRollBack
	}
	b.manager.ask(&wire.Branch{XID: xid, Step: step}, func(result []byte, err error) {
		if len(result) > 0 && err == nil {
			w.ledger.Complain("a branch with work was answered %s", result)
		}
		if err != nil && !errors.Is(err, fault.RolledBack|fault.NoMessage) {
			w.ledger.Complain("a branch was refused: %v", err)
		}
		if err != nil || step != wire.BranchPrepare {
			done(err == nil && step == wire.BranchCommitOnePhase)
			return
		}
		b.room.prepared++
		if b.room.limit > 0 && b.room.prepared > b.room.limit {
			w.ledger.Complain("%d branches are prepared, and %s has room for %d", b.room.prepared, billed, b.room.limit)
		}
		w.after(w.upTo(pick[time.Duration](w, 2, 2, 100)*time.Millisecond), func() {
			b.room.prepared--
			b.decide(xid, done)
		})
	})
}

// decide must succeed, whatever has happened since the prepare.
func (b *bean) decide(xid wire.XID, done func(committed bool)) {
	w := b.scenario.world
	ask := func(command wire.Command, want wire.BranchState, then func()) {
		b.manager.ask(command, func(result []byte, err error) {
			if err != nil || wire.BranchState(result) != want {
				w.ledger.Complain("a prepared branch answered %s with %q and %v", wire.Result(command), result, err)
			}
			then()
		})
	}
	if !w.oneIn(10) {
		step := pick(w, wire.BranchCommit, wire.BranchCommit, wire.BranchCommit, wire.BranchRollBack)
		ask(&wire.Branch{XID: xid, Step: step}, "", func() { done(step == wire.BranchCommit) })
		return
	}
	outcome := pick(w, wire.BranchCommitted, wire.BranchRolledBack)
	ask(&wire.SettleBranch{XID: xid, Outcome: outcome}, "", func() {
		ask(&wire.Branch{XID: xid, Step: pick(w, wire.BranchCommit, wire.BranchRollBack)}, outcome, func() {
			ask(&wire.Branch{XID: xid, Step: wire.BranchForget}, "", func() { done(true) })
		})
	})
}
