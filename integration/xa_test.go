package integration

import (
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func TestX1_ABranchIsJoinedAndFinishedFromAnyConnection(t *testing.T) {
	for name, config := range map[string]adapter.Config{"stored": {}, "in memory": {NonPersistent: true}} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, overTCP, withOpenWire(config))
			r.send(orders, "order")
			receiver, sender, manager := r.manager("receiver"), r.manager("sender"), r.manager("manager")
			consumer := receiver.pull()
			for _, end := range []openwire.Step{openwire.Rollback, openwire.CommitPrepared} {
				receiver.work("x", &consumer)
				sender.work("x", nil, invoices)
				manager.xa("x", openwire.CommitPrepared, xaOutOfOrder).xa("x", openwire.Prepare, xaPrepared).xa("x", openwire.Forget, xaOutOfOrder)
				sender.xa("x", openwire.Begin, xaDone).xa("x", openwire.End, xaOutOfOrder)
				equal(t, "the depths", []int{r.info(orders).Depth, r.info(invoices).Depth}, []int{1, 0})
				manager.xa("x", end, xaDone).xa("x", end, xaUnknown)
			}
			sender.work("y", nil, invoices)
			manager.xa("y", openwire.Commit, xaDone)
			r.send(orders, "only received")
			receiver.call(&openwire.RemoveInfo{Object: &consumer})
			receiver.work("w", new(receiver.pull())).xa("w", openwire.Prepare, xaPrepared).xa("w", openwire.CommitPrepared, xaDone)
			manager.work("z", nil).xa("z", openwire.Prepare, xaReadOnly).xa("z", openwire.CommitPrepared, xaUnknown)
			equal(t, "what is left", [][]string{r.drain(orders), r.drain(invoices), manager.recovered()}, [][]string{nil, {"x", "y"}, nil})
		})
	}
}

func TestX1_ABranchThatHasLostAPartIsNeverPrepared(t *testing.T) {
	r := parallelRig(t, ownProcess, withOpenWire(adapter.Config{}))
	r.send(orders, "order")
	for name, interrupt := range map[string]func(*frames){
		"its connection": func(f *frames) {
			f.Close()
			eventually(t, "the broker has noticed", func() bool { return r.info(orders).InFlight == 0 })
		},
		"the broker": func(*frames) { r.crash() },
	} {
		receiver := r.manager("receiver of " + name)
		interrupt(receiver.work(name, new(receiver.pull())))
		r.manager(name).work(name, nil, invoices).xa(name, openwire.Prepare, xaRolledBack).xa(name, openwire.Rollback, xaDone)
	}
	r.manager("unended").xa("x", openwire.Begin, xaDone)
	r.manager("hasty").work("x", nil, invoices).xa("x", openwire.Commit, xaRolledBack)
	equal(t, "what is left", [][]string{r.drain(orders), r.drain(invoices)}, [][]string{{"order"}, nil})
}

func TestX1_OneMessageIsAcknowledgedByOneBranch(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{}))
	r.send(orders, "order")
	f := r.manager("twice")
	consumer := f.pull()
	f.work("first", &consumer, invoices).work("second", &consumer, invoices)
	f.xa("second", openwire.Commit, xaRolledBack).xa("first", openwire.Commit, xaDone)
	equal(t, "the invoices", r.drain(invoices), []string{"first"})
}

func TestX1_ABranchIsItsUsers(t *testing.T) {
	r := parallelRig(t, overTCP, withUsers(t, withOpenWire(adapter.Config{})))
	shop, billing := r.managerAs("shop", "shop"), r.managerAs("billing", "billing")
	shop.work("denied", nil, jms.Queue("payroll")).xa("denied", openwire.Prepare, xaRolledBack)
	shop.work("x", nil, orders).xa("x", openwire.Prepare, xaPrepared)
	billing.xa("x", openwire.Rollback, xaTryAgain).xa("x", openwire.CommitPrepared, xaTryAgain)
	equal(t, "what each recovers", [][]string{shop.recovered(), billing.recovered(), r.manager("admin").recovered()}, [][]string{{"x"}, nil, {"x"}})
	for user, count := range map[string]int{"shop": 1, "billing": 0, "watcher": 1} {
		operator := admin.New(r.as(user, jms.AutoAcknowledge))
		equal(t, "what "+user+" lists", len(listed(t, operator.Transactions(r.ctx))), count)
		fails(t, operator.CommitTransaction(r.ctx, xidOf("x").XID()), jms.ErrSecurity)
	}
}

func TestX2_APreparedBranchOutlastsAKillAndABackup(t *testing.T) {
	r := parallelRig(t, ownProcess, withOpenWire(adapter.Config{Queues: []adapter.QueueConfig{{Name: "invoices", MaxMessages: 2}}}))
	r.send(orders, "committed", "rolled back")
	r.prepareOrder("commit")
	r.prepareOrder("rollback")
	r.manager("settled").work("settled", nil, jms.Queue("other")).xa("settled", openwire.Prepare, xaPrepared)
	ok(t, r.admin().RollBackTransaction(r.ctx, xidOf("settled").XID()))
	file := r.backUp()
	for _, restart := range []func(){r.crash, func() { r.goBackTo(file) }} {
		restart()
		f := r.manager("recovery")
		equal(t, "the branches", f.recovered(), []string{"commit", "rollback", "settled"})
		equal(t, "the orders that can be received", r.drain(orders), nil)
		fails(t, r.trySend(r.producer(), invoices), jms.ErrFull)
		f.xa("commit", openwire.CommitPrepared, xaDone).xa("rollback", openwire.Rollback, xaDone)
		f.xa("settled", openwire.CommitPrepared, xaHeuristicRollback).xa("settled", openwire.Forget, xaDone)
		r.crash()
		equal(t, "what is left", [][]string{r.drain(orders), r.drain(invoices), r.manager("after").recovered()}, [][]string{{"rolled back"}, {"commit"}, nil})
	}
}

func TestX2_APreparedBranchsMessagesAreLeftAlone(t *testing.T) {
	r := parallelRig(t, inProcess, withOpenWire(adapter.Config{Policies: []adapter.PolicyConfig{{Match: "invoices", DeleteWhenIdle: time.Minute}}}))
	r.sendWith(r.producer().WithTimeToLive(time.Hour), orders, "order")
	f := r.prepareOrder("x")
	f.call(&openwire.RemoveInfo{Object: &openwire.ConnectionID{Name: f.name}})
	ok(t, hook.Open(adapter.Broker{}).Advance(r.embedded, 2*time.Hour))
	ok(t, r.command(&wire.PurgeQueue{Name: "orders"}))
	for _, name := range []string{"orders", "invoices"} {
		fails(t, r.command(&wire.DeleteQueue{Name: name}), jms.ErrInUse, "postbag transaction list")
	}
	m := listed(t, r.admin().Messages(r.ctx, admin.Source{Queue: "orders"}, admin.MessageQuery{State: admin.Prepared}))
	equal(t, "the prepared messages", len(m), 1)
	r.manager("manager").xa("x", openwire.Rollback, xaDone)
	equal(t, "what has expired", textOf(r.awaitDead(1)[0].Message), "order")
}

func TestX2_TheCommitOfAPreparedBranchIsNeverRefused(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{Queues: []adapter.QueueConfig{{Name: "invoices", MaxMessages: 5}}}))
	f := r.manager("manager").work("x", nil, invoices, invoices, news).xa("x", openwire.Prepare, xaPrepared)
	_, late := r.consumer(jms.AutoAcknowledge, news)
	r.send(invoices, "a", "b", "c")
	f.work("y", nil, invoices).xa("y", openwire.Prepare, xaRolledBack)
	ok(t, r.command(&wire.StopQueue{Name: "invoices", Send: true, Stopped: true}))
	f.xa("x", openwire.CommitPrepared, xaDone)
	equal(t, "the invoices", r.drain(invoices), []string{"a", "b", "c", "x", "x"})
	r.expect(late, 1, "x")
}

func TestX2_ASubscriptionIsHandedOverWhileABranchHoldsItsMessage(t *testing.T) {
	r := parallelRig(t, ownProcess, withUsers(t, withOpenWire(adapter.Config{})))
	f := r.dialFrames("subscriber").greet(0)
	login := f.login(passwordOf(root))
	login.ClientID = "reader"
	f.call(login)
	consumer := openwire.ConsumerID{SessionID: openwire.SessionID{Connection: f.name, Session: 1}, Consumer: 1}
	f.call(&openwire.ConsumerInfo{Consumer: consumer, Destination: wireDestination(news), Subscription: "all", Prefetch: 1})
	r.send(news, "headline")
	for len(f.deliveries) == 0 {
		f.read()
	}
	f.work("x", &consumer).xa("x", openwire.Prepare, xaPrepared)

	name := admin.DurableName{ClientID: "reader", Name: "all"}
	ok(t, r.admin().UpdateSubscription(r.ctx, name, admin.SubscriptionUpdate{Owner: new("billing")}))
	r.manager("manager").xa("x", openwire.Rollback, xaDone)
	equal(t, "the depth", must(r.admin().Subscription(r.ctx, name))(t).Depth, 1)
}

func TestX2_AScheduledSendCommitsAfterItsQueueWasDeleted(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{NoAutoCreate: true}))
	ok(t, r.command(&wire.CreateQueue{Name: "invoices"}))
	f := r.manager("manager").xa("x", openwire.Begin, xaDone)
	m := must(openwire.FromEnvelope(&message.Envelope{
		ID: message.NewID(), Destination: wireDestination(invoices).Address(), Kind: message.TextBody, Body: []byte("later"),
		Properties: message.EncodeMap(map[string]any{message.DelayProperty: int64(1)}),
	}))(t)
	m.Transaction = xidOf("x")
	equal(t, "the send", f.call(m), "")
	f.xa("x", openwire.End, xaDone).xa("x", openwire.Prepare, xaPrepared)
	ok(t, r.command(&wire.DeleteQueue{Name: "invoices"}))
	f.xa("x", openwire.CommitPrepared, xaDone)
	equal(t, "the dead message", textOf(r.awaitDead(1)[0].Message), "later")
}

func TestS6_APrepareThatHoldsReceivesWaitsForRoom(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{Queues: []adapter.QueueConfig{{Name: "invoices", MaxMessages: 1}}}))
	r.send(orders, "order")
	r.send(invoices, "in the way")
	f := r.manager("bean")
	consumer := f.pull()
	f.work("timed out", &consumer, invoices).askXA("timed out", openwire.Prepare)
	r.awaitWaitingProducers(invoices, 1)
	r.manager("reaper").xa("timed out", openwire.Rollback, xaDone)
	equal(t, "the prepare", f.answerOfXA(), xaRolledBack)

	f.work("x", &consumer, invoices).askXA("x", openwire.Prepare)
	r.awaitWaitingProducers(invoices, 1)
	equal(t, "the invoices", r.drain(invoices), []string{"in the way"})
	equal(t, "the prepare", f.answerOfXA(), xaPrepared)
	f.xa("x", openwire.CommitPrepared, xaDone)
	equal(t, "what is left", [][]string{r.drain(orders), r.drain(invoices)}, [][]string{nil, {"x"}})
}

func TestA5_TheNextExclusiveConsumerWaitsForAPreparedBranch(t *testing.T) {
	r := parallelRig(t, ownProcess, withOpenWire(adapter.Config{Policies: []adapter.PolicyConfig{{Match: "orders", Exclusive: true}}}))
	r.send(orders, "first", "second")
	r.prepareOrder("x")
	r.crash()
	equal(t, "what is delivered meanwhile", r.drain(orders), nil)
	r.manager("recovery").xa("x", openwire.Rollback, xaDone)
	equal(t, "the orders", r.drain(orders), []string{"first", "second"})
}

func TestX3_AnOperatorSettlesABranchAndItsManagerIsTold(t *testing.T) {
	r := parallelRig(t, overTCP, withOpenWire(adapter.Config{HTTP: "127.0.0.1:0"}))
	r.send(orders, "order")
	holder, xid := r.prepareOrder("x"), xidOf("x").XID()
	got := listed(t, r.admin().Transactions(r.ctx))[0]
	equal(t, "the transaction", []any{got.XID, got.State, got.Receives, got.From, got.Sends, got.To},
		[]any{"7:78:00ff", "prepared", 1, []jms.Destination{orders}, 1, []jms.Destination{invoices}})
	r.visitor().get("/metrics").find(`postbag_transactions_prepared 1\n`)
	fails(t, r.admin().ForgetTransaction(r.ctx, xid), jms.ErrIllegalState, "still prepared")
	fails(t, r.admin().CommitTransaction(r.ctx, "7:79:"), jms.ErrNoMessage)

	ok(t, r.admin().CommitTransaction(r.ctx, " "+strings.ToUpper(xid)))
	holder.awaitEnd()
	fails(t, r.admin().RollBackTransaction(r.ctx, xid), jms.ErrIllegalState, "committed")
	r.awaitLog(`action="transaction commit"`)
	r.visitor().get("/metrics").find(`postbag_transactions_prepared 0\n`)
	f := r.manager("manager").xa("x", openwire.Rollback, xaHeuristicCommit).xa("x", openwire.CommitPrepared, xaHeuristicCommit)
	ok(t, r.admin().ForgetTransaction(r.ctx, xid))
	equal(t, "what is left", [][]string{r.drain(orders), r.drain(invoices), f.recovered()}, [][]string{nil, {"x"}, nil})
}

func TestX3_TheConsoleShowsAndSettlesABranchInDoubt(t *testing.T) {
	r := parallelRig(t, inProcess, withOpenWire(adapter.Config{HTTP: "127.0.0.1:0"}))
	r.send(orders, "order")
	r.prepareOrder("x")
	ok(t, hook.Open(adapter.Broker{}).Advance(r.embedded, time.Hour))
	v := r.visitor()
	v.get("/").find("No manager has finished 1 prepared transaction")
	v.get("/transactions").find("7:78:00ff")
	form := v.get("/transaction/settle?xid=7:78:00ff&action=Roll+back")
	v.open("/transaction/settle?xid=7:78:00ff&action=Roll+back", map[string][]string{"token": {form.find(tokenPattern)}})
	v.get("/transactions").find("rolled back by an operator")
	equal(t, "the orders", r.drain(orders), []string{"order"})
}

func TestC4_AReplayedBranchTakesEffectOnce(t *testing.T) {
	r := parallelRig(t, ownProcess, withOpenWire(adapter.Config{}))
	for _, committed := range []bool{false, true, true} {
		f := r.dialFrames("replaying").greet(0).logIn()
		f.xa("x", openwire.Begin, xaDone)
		m := f.order("once")
		m.Transaction = xidOf("x")
		f.call(m)
		f.askXA("x", openwire.End)
		f.answerOfXA() // nobody waits for it in a replay
		f.xa("x", openwire.Prepare, xaPrepared)
		if committed {
			f.xa("x", openwire.CommitPrepared, xaDone).xa("x", openwire.CommitPrepared, xaUnknown)
		}
		r.crash()
	}
	equal(t, "what is left", [][]string{r.drain(orders), r.manager("after").recovered()}, [][]string{{"once"}, nil})
}

// The replay has only the sends of the branch, since another connection has received in it.
func TestC4_AReplayedPrepareThatWasRefusedIsRefusedAgain(t *testing.T) {
	for name, interrupt := range map[string]func(r *rig, receiver, sender *frames){
		"while it waited for room": func(r *rig, _, sender *frames) {
			sender.askXA("x", openwire.Prepare)
			r.awaitWaitingProducers(invoices, 1)
			sender.Close()
			r.awaitWaitingProducers(invoices, 0)
		},
		"before a kill": func(r *rig, receiver, sender *frames) {
			receiver.call(&openwire.RemoveInfo{Object: &openwire.ConnectionID{Name: receiver.name}})
			sender.xa("x", openwire.Prepare, xaRolledBack)
			r.crash()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := parallelRig(t, ownProcess, withOpenWire(adapter.Config{Queues: []adapter.QueueConfig{{Name: "invoices", MaxMessages: 1}}}))
			r.send(orders, "order")
			r.send(invoices, "in the way")
			receiver := r.manager("receiver")
			receiver.work("x", new(receiver.pull()))
			sender := func() *frames { return r.dialFrames("sender").greet(0).logIn().work("x", nil, invoices) }
			interrupt(r, receiver, sender())
			equal(t, "the invoices", r.drain(invoices), []string{"in the way"})
			sender().xa("x", openwire.Prepare, xaRolledBack).xa("x", openwire.Rollback, xaDone).xa("x", openwire.Rollback, xaUnknown)
		})
	}
}
