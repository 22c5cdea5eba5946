package integration

import (
	"context"
	"fmt"
	"iter"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func (r *rig) admin() *admin.Client { return admin.New(r.operator()) }

func sourceOf(q jms.Queue) admin.Source { return admin.Source{Queue: string(q)} }

func listed[T any](t testing.TB, items iter.Seq2[T, error]) (all []T) {
	t.Helper()
	for item, err := range items {
		ok(t, err)
		all = append(all, item)
	}
	return all
}

func TestO4_AMoveCountsTrulyThroughKillsLostAnswersAndASecondRun(t *testing.T) {
	r := parallelRig(t, ownProcess, adapter.Config{})
	texts := numbered(3000)
	r.fill(orders, texts)
	operator := admin.New(r.session(jms.AutoAcknowledge))
	batches := 0
	move := admin.Change{Action: admin.Move, To: string(invoices), PerSecond: 2000}
	interrupted, interrupt := context.WithCancel(r.ctx)
	var restarted <-chan bool
	move.Progress = func(so admin.Tally) {
		batches++
		switch batches {
		case 2, 4:
			r.proxy.LoseAnswers()
			restarted = background(func() bool {
				r.awaitDepthAbove(invoices, so.Changed) // the next batch is stored, and the operator has not heard
				r.crash()
				return true
			})
		case 3, 5:
			await(t, restarted, "the restart")
		case 6:
			interrupt()
		}
	}
	tally, err := operator.ChangeMessages(interrupted, sourceOf(orders), admin.MessageQuery{}, move)
	fails(t, err, context.Canceled)
	equal(t, "the count of the interrupted move", tally.Changed, r.info(invoices).Depth)

	move.Progress, move.PerSecond = nil, 0
	run := func() admin.Tally {
		return must(operator.ChangeMessages(r.ctx, sourceOf(orders), admin.MessageQuery{}, move))(t)
	}
	twin := background(run)
	equal(t, "the counts", tally.Changed+run().Changed+await(t, twin, "the second run").Changed, len(texts))
	equal(t, "the messages", r.drain(invoices), texts)
}

func (r *rig) awaitDepthAbove(q jms.Queue, depth int) {
	eventually(r, "the queue grows", func() bool { return r.info(q).Depth > depth })
}

func TestO2_APrefetchedMessageIsTakenAndAReceivedOneOnlyByForce(t *testing.T) {
	bothWays(t, adapter.Config{}, func(r *rig) {
		r.send(orders, numbered(200)...)
		session, consumer := r.consumer(jms.Transacted, orders)
		for _, text := range numbered(100) { // so that the client prefetches
			r.expect(consumer, 1, text)
		}
		ok(r, session.Commit(r.ctx))
		held := r.receive(consumer)
		r.sendWith(session.CreateProducer(), invoices, "never")

		tally := must(r.admin().ChangeMessages(r.ctx, sourceOf(orders), admin.MessageQuery{}, admin.Change{Action: admin.Delete}))(r)
		equal(r, "deleted and refused", []any{tally.Changed, tally.Refused, tally.Refusals[0].MessageID}, []any{99, 1, held.ID()})
		fails(r, tally.Refusals[0].Err, jms.ErrInUse, fmt.Sprint("pid ", os.Getpid()))

		tally = must(r.admin().ChangeMessages(r.ctx, sourceOf(orders), admin.MessageQuery{}, admin.Change{Action: admin.DeadLetter, Force: true}))(r)
		equal(r, "forced", tally.Changed, 1)
		fails(r, session.Commit(r.ctx), jms.ErrRolledBack)
		equal(r, "the holder's send", r.drain(invoices), nil)
		equal(r, "the cause", r.awaitDead(1)[0].Cause, dmq.ByOperator)
		r.send(orders, "afterwards")
		r.expect(consumer, 1, "afterwards")
	})
}

func TestO1_AJavaClientIsListedWithWhatItHoldsAndCanBeClosed(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	r.send(orders, "first", "second")
	f := r.dialFrames("billing-7.example-41234-1767000000000-1:1").greet(0).logIn()
	f.consume(10, 2)
	consumers := listed(t, r.admin().Consumers(r.ctx, sourceOf(orders)))
	who := consumers[0].Connection
	equal(t, "the consumer", []any{len(consumers), consumers[0].InFlight, len(consumers[0].Oldest), who.Protocol, who.Address, who.Program},
		[]any{1, 2, 2, "openwire", f.LocalAddr().String(), "Postbag on billing-7.example"})

	ok(t, r.admin().CloseConnection(r.ctx, who.ID))
	f.awaitEnd()
	for _, m := range listed(t, r.admin().Messages(r.ctx, sourceOf(orders), admin.MessageQuery{})) {
		equal(t, "a message that came back", []any{m.State, m.PossiblyProcessed, m.Message.Redelivered()}, []any{admin.Ready, true, true})
	}
	equal(t, "the messages", r.drain(orders), []string{"first", "second"})
}

func TestO2_AMessageInDoubtIsSeenAndNoForceTakesIt(t *testing.T) {
	m := chain(t, 2)
	inDoubtAtB(m)
	equal(t, "the state", listed(t, m[0].admin().Messages(m[0].ctx, sourceOf(orders), admin.MessageQuery{}))[0].State, admin.InDoubt)
	for _, change := range []admin.Change{{Action: admin.Delete}, {Action: admin.Release}, {Action: admin.DeadLetter}, {Action: admin.Move, To: string(invoices)}} {
		change.Force = true
		tally := must(m[0].admin().ChangeMessages(m[0].ctx, sourceOf(orders), admin.MessageQuery{}, change))(t)
		equal(t, "changed and refused", []int{tally.Changed, tally.Refused}, []int{0, 1})
		fails(t, tally.Refusals[0].Err, jms.ErrInUse, "network forget")
	}
}

func TestAQueueWithAConsumerElsewhereIsNotUnattended(t *testing.T) {
	m := chain(t, 2)
	m[0].send(orders, "unwanted")
	equal(t, "without a consumer", m[0].info(orders).Unattended, true)
	m[1].collect(orders, jms.WithSelector("wanted = TRUE"))
	m[0].awaitWant("b", orders, true)
	equal(t, "with one at another broker", m[0].info(orders).Unattended, false)
}

func TestO2_MessagesMoveIntoAndOutOfATransferQueue(t *testing.T) {
	tokyo, osaka := twoSites(t, overTCP, adapter.Config{})
	ok(t, tokyo.admin().StopQueue(tokyo.ctx, string(toOsaka), admin.Receive))
	tokyo.send(toOsaka, "first", "second")
	for _, route := range [][2]jms.Queue{{toOsaka, backlog}, {backlog, toOsaka}} {
		tally := must(tokyo.admin().ChangeMessages(tokyo.ctx, sourceOf(route[0]), admin.MessageQuery{}, admin.Change{Action: admin.Move, To: string(route[1])}))(t)
		equal(t, "moved", tally.Changed, 2)
	}
	tokyo.restart()
	ok(t, tokyo.admin().StartQueue(tokyo.ctx, string(toOsaka), admin.Receive))
	equal(t, "what arrives", delivered(tokyo, osaka), []string{"first", "second"})
}

func TestO4_AChangeStopsAtItsCountAndSaysWhetherMoreMatch(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, numbered(5)...)
	atMost := func(count int, selector string) (admin.Tally, error) {
		query := admin.MessageQuery{Selector: selector}
		return r.admin().ChangeMessages(r.ctx, sourceOf(orders), query, admin.Change{Action: admin.Delete, AtMost: count})
	}
	tally, err := atMost(2, "")
	fails(t, err, jms.ErrLimitExceeded)
	equal(t, "deleted and left", []int{tally.Changed, r.info(orders).Depth}, []int{2, 3})
	oldest := listed(t, r.admin().Messages(r.ctx, sourceOf(orders), admin.MessageQuery{}))[0].Message
	equal(t, "deleted", must(atMost(1, fmt.Sprintf("JMSMessageID = '%s'", oldest.ID())))(t).Changed, 1)
	equal(t, "the rest", r.drain(orders), numbered(5)[3:])
}

func TestO2_AMoveNeedsNoFreeMemory(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{NonPersistent: true, MaxMemory: 1 << 20})
	texts := slices.Repeat([]string{strings.Repeat("x", 110_000)}, 9)
	r.send(orders, texts...)
	move := admin.Change{Action: admin.Move, To: string(invoices)}
	equal(t, "moved", must(r.admin().ChangeMessages(r.ctx, sourceOf(orders), admin.MessageQuery{}, move))(t).Changed, len(texts))
}

func TestO2_TheAuditSaysThatAMessageWasPossiblyProcessed(t *testing.T) {
	r := parallelRig(t, overTCP, adapter.Config{})
	r.send(orders, "held")
	_, consumer := r.consumer(jms.Transacted, orders)
	held := r.receive(consumer)
	must(r.admin().ChangeMessages(r.ctx, sourceOf(orders), admin.MessageQuery{}, admin.Change{Action: admin.Delete, Force: true, Each: func(admin.Outcome) {}}))(t)
	equal(t, "the lines", strings.Count(r.log.String(), "message="+held.ID()+" possibly_processed=true"), 1)
}
