package simulation

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func resultOf[T any](s *session, command wire.Command) (result T) {
	s.rig.Helper()
	id := s.start(command)
	for range 1000 { // a recall may have to time out
		if !errors.Is(s.outcome(id), errUnanswered) {
			break
		}
		s.rig.world.run(instant)
	}
	if err := cmp.Or(s.outcome(id), json.Unmarshal(s.lastResult(), &result)); err != nil {
		s.rig.Fatalf("%T: %v", command, err)
	}
	return result
}

func named(id string) func(*message.Envelope) {
	return func(e *message.Envelope) { e.ID = "ID:" + id }
}

func delayedBy(delay time.Duration) func(*message.Envelope) {
	return func(e *message.Envelope) { e.Delay = delay }
}

func changeOf(action wire.Action, ids ...string) *wire.ChangeMessages {
	command := &wire.ChangeMessages{Selection: wire.Selection{Source: wire.Source{Queue: work}}, Action: action}
	for _, id := range ids {
		command.IDs = append(command.IDs, "ID:"+id)
	}
	if action == wire.ActionMove {
		command.To = done
	}
	return command
}

func forced(command *wire.ChangeMessages) *wire.ChangeMessages {
	command.Force = true
	return command
}

func (s *session) expectChanged(command *wire.ChangeMessages, want int) wire.Changes {
	s.rig.Helper()
	changes := resultOf[wire.Changes](s, command)
	if changes.Changed != want {
		s.rig.Fatalf("%s changed %d messages, want %d: %s", command.Action, changes.Changed, want, wire.Result(changes))
	}
	return changes
}

func (s *session) statuses(browse wire.Browse) []wire.MessageStatus {
	s.rig.Helper()
	browse.All = true
	s.must(&browse)
	page, err := wire.DecodePage(s.lastResult())
	if err != nil {
		s.rig.Fatal(err)
	}
	return page.Statuses
}

func (s *session) expectStates(name string, want ...wire.State) {
	s.rig.Helper()
	var got []wire.State
	for _, status := range s.statuses(wire.Browse{Queue: name}) {
		got = append(got, status.State)
	}
	if !slices.Equal(got, want) {
		s.rig.Fatalf("the states in %s are %q, want %q", name, got, want)
	}
}

// inEveryState leaves the queue work with a message that is retrying, one in flight, a delayed one and a ready one.
func (r *rig) inEveryState(holder *session) {
	r.connect().must(sends(r.message("retrying", named("retrying")), r.message("held", named("held")),
		r.message("delayed", named("delayed"), delayedBy(time.Hour)), r.message("ready", named("ready"))))
	holder.consume(work, 2).must(&wire.Flow{Consumer: 1, Taken: 2}, &wire.Fail{Deliveries: numbers(1), Delay: time.Hour, Detail: "no database"})
}

func TestO1_EveryMessageIsSeenWithItsStateAndItsHolder(t *testing.T) {
	r := newRig(t)
	r.inEveryState(r.connectAs("billing"))
	r.world.run(time.Minute)
	operator := r.connect()
	operator.expectStates(work, wire.StateRetrying, wire.StateInFlight, wire.StateDelayed, wire.StateReady)
	held := operator.statuses(wire.Browse{Queue: work, State: wire.StateInFlight})
	if len(held) != 1 || held[0].Holder.User != "billing" || held[0].HeldFor.Round(time.Second) != time.Minute {
		t.Fatalf("in flight: %s", wire.Result(held))
	}
	retrying := operator.statuses(wire.Browse{Queue: work, State: wire.StateRetrying})[0]
	if retrying.Detail != "no database" || time.Duration(retrying.Due-r.machine.wall()).Round(time.Minute) != 59*time.Minute {
		t.Errorf("retrying: %s", wire.Result(retrying))
	}
	consumers := resultOf[wire.ListPage[wire.ConsumerInfo]](operator, &wire.ListConsumers{Source: wire.Source{Queue: work}}).Items
	if len(consumers) != 1 || consumers[0].Connection != *held[0].Holder || consumers[0].InFlight != 1 || consumers[0].Oldest[0].ID != "ID:held" {
		t.Errorf("the consumers: %s", wire.Result(consumers))
	}
	if info := resultOf[[]wire.QueueInfo](operator, &wire.ListQueues{Name: work})[0]; info.LongestHold.Round(time.Second) != time.Minute || info.Unattended {
		t.Errorf("the queue: %s", wire.Result(info))
	}
}

func TestO1_AMessageThatATransactionCancelsIsInFlightAndCanBeFreed(t *testing.T) {
	r := newRig(t)
	canceller, operator := r.connectAs("shop"), r.connect()
	canceller.must(sends(r.message("kept", named("kept"))), &wire.Cancel{Destination: queueNamed(work), MessageID: "ID:kept", Number: 1})
	operator.expectStates(work, wire.StateInFlight)
	operator.expectChanged(changeOf(wire.ActionRelease), 0)
	operator.expectChanged(forced(changeOf(wire.ActionRelease)), 1)
	r.connect().consume(work, 1).expect("kept 1")
}

func TestAQueueIsUnattendedOnlyWithReadyMessagesAndNoConsumer(t *testing.T) {
	r := newRig(t)
	operator := r.connect()
	expect := func(name string, want bool) {
		t.Helper()
		if got := resultOf[[]wire.QueueInfo](operator, &wire.ListQueues{Name: name})[0].Unattended; got != want {
			t.Fatalf("%s is unattended: %v", name, got)
		}
	}
	operator.must(sends(r.message("later", delayedBy(time.Minute)), r.message("dead", living(time.Millisecond))))
	expect(work, false)
	r.world.run(time.Minute)
	expect(work, true)
	expect(dmq, false)
	r.connect().consume(work, 0)
	expect(work, false)
}

func TestARateCoversTheRecentPast(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	for range 60 {
		s.must(sends(r.message("a"), r.message("b")))
		r.world.run(time.Second - instant)
	}
	own := func() wire.ConnectionInfo {
		return resultOf[wire.ListPage[wire.ConnectionInfo]](s, new(wire.ListConnections)).Items[0]
	}
	if info := own(); info.Sent != 120 || math.Abs(info.SendRate-2) > 0.25 {
		t.Errorf("while it sends: %s", wire.Result(info))
	}
	r.world.run(20 * time.Second)
	if info := own(); info.SendRate != 0 {
		t.Errorf("afterwards: %s", wire.Result(info))
	}
}

func TestO2_AHolderIsNamedAndForceMarksTheMessage(t *testing.T) {
	for _, action := range []wire.Action{wire.ActionDelete, wire.ActionMove, wire.ActionDeadLetter, wire.ActionRelease} {
		r := newRig(t)
		holder, operator := r.connectAs("billing"), r.connect()
		r.inEveryState(holder)
		refusal := operator.expectChanged(changeOf(action, "held"), 0).Outcomes[0].Refusal
		if !errors.Is(refusal, fault.InUse) || !strings.Contains(refusal.Text, `user "billing"`) || holder.dropped != nil {
			t.Fatalf("%s: %v", action, refusal)
		}
		operator.expectChanged(forced(changeOf(action, "held")), 1)
		if holder.dropped == nil {
			t.Fatalf("%s left the connection open", action)
		}
		r.restart()
		operator = r.connect()
		switch action {
		case wire.ActionDelete:
			r.expectDepths(map[string]int{work: 3})
		case wire.ActionDeadLetter:
			dead := operator.consume(dmq, 10)
			dead.expect("held operator")
			if detail := dead.envelopes()[0].Death.Detail; !strings.HasPrefix(detail, "possibly processed") {
				t.Errorf("the dead message has the detail %q", detail)
			}
		default:
			name := cmp.Or(changeOf(action).To, work)
			if status := operator.statuses(wire.Browse{Queue: name, IDs: []string{"ID:held"}})[0]; !status.PossiblyProcessed || !strings.HasPrefix(status.Detail, "possibly processed") {
				t.Errorf("after %s: %s", action, wire.Result(status))
			}
			operator.consume(name, 1).expect("held 2")
		}
	}
}

func TestO2_APrefetchedMessageIsRecalledAndNeedsNoForce(t *testing.T) {
	r := newRig(t)
	operator, s := r.connect(), r.connect().consume(work, 10)
	operator.must(sends(r.message("prefetched")))
	id := operator.start(changeOf(wire.ActionMove))
	operator.expectOutcome(id, errUnanswered)
	s.must(&wire.Release{Consumer: 1, Numbers: []uint64{1}, Received: 1})
	operator.expectOutcome(id, nil)
	r.connect().consume(done, 1).expect("prefetched 1")
}

func TestO2_AMoveThatTheTargetRefusesChangesNothing(t *testing.T) {
	r := newRig(t, limitedTo(done, 1), limitedTo(dmq, 1))
	holder, operator := r.connect(), r.connect()
	r.inEveryState(holder)
	operator.must(sends(r.message("there", sentTo(queueNamed(done))), r.message("dead", living(time.Nanosecond))))
	r.world.run(time.Second)
	for _, action := range []wire.Action{wire.ActionMove, wire.ActionDeadLetter} {
		if halt := operator.expectChanged(forced(changeOf(action, "held", "ready")), 0).Halt; !errors.Is(halt, fault.Full) {
			t.Fatalf("%s ended with %v", action, halt)
		}
	}
	operator.must(&wire.PurgeQueue{Name: done}, &wire.StopQueue{Name: done, Send: true, Stopped: true})
	if halt := operator.expectChanged(forced(changeOf(wire.ActionMove, "held")), 0).Halt; !errors.Is(halt, fault.Stopped) {
		t.Fatalf("the move ended with %v", halt)
	}
	if holder.dropped != nil {
		t.Error("the holder's connection was closed")
	}
	operator.expectStates(work, wire.StateRetrying, wire.StateInFlight, wire.StateDelayed, wire.StateReady)
}

func TestO2_AMovedMessageKeepsItsDelayAndItsCountAndIsChargedAfresh(t *testing.T) {
	r := newRig(t)
	r.inEveryState(r.connect())
	operator := r.connect()
	operator.expectChanged(changeOf(wire.ActionMove, "retrying", "delayed", "ready"), 3)
	r.restart()
	r.connect().expectStates(done, wire.StateReady, wire.StateDelayed, wire.StateReady)
	s := r.connect().consume(done, 10)
	s.expect("retrying 2", "ready 1")
	if d := eventsOf[*wire.Delivery](s)[0]; d.Charged != 0 || s.envelopes()[0].ID != "ID:retrying" || s.envelopes()[0].Destination.Name != done {
		t.Errorf("it came as %+v, charged %d times", s.envelopes()[0], d.Charged)
	}
}

func TestO2_AReleaseOutlastsARestartAndAMove(t *testing.T) {
	r := newRig(t)
	r.inEveryState(r.connect())
	r.connect().expectChanged(changeOf(wire.ActionRelease), 2)
	r.restart()
	operator := r.connect()
	operator.expectStates(work, wire.StateReady, wire.StateReady, wire.StateReady, wire.StateReady)
	operator.expectChanged(changeOf(wire.ActionMove, "delayed"), 1)
	operator.expectStates(done, wire.StateReady)
}

func TestO2_ActionsNeedTheQueuesAdminAndTheRightToSend(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "worker", Receive: []string{work}}, access.Rights{User: "reader", Receive: []string{work}},
		access.Rights{User: "ops", AdminOf: []string{work}}, access.Rights{User: "monitor", Monitor: true})
	r.inEveryState(r.connectAs("worker"))
	reader, ops, monitor := r.connectAs("reader"), r.connectAs("ops"), r.connectAs("monitor")
	byID := changeOf(wire.ActionDelete)
	byID.Source = wire.Source{ID: resultOf[[]wire.QueueInfo](ops, &wire.ListQueues{Name: work})[0].ID}
	for _, s := range []*session{reader, monitor} {
		s.expectError(changeOf(wire.ActionDelete), fault.Security)
		s.expectError(byID, fault.Security)
	}
	monitor.expectError(&wire.Browse{QueueID: byID.ID, All: true}, fault.Security)
	ops.expectError(changeOf(wire.ActionMove), fault.Security)

	inFlight := wire.Browse{Queue: work, State: wire.StateInFlight}
	holder := ops.statuses(inFlight)[0].Holder
	if holder == nil || reader.statuses(inFlight)[0].Holder != nil {
		t.Fatal("the holder is for the queue's admin to see, and not for another receiver")
	}
	ops.expectError(&wire.CloseConnection{ID: holder.ID}, fault.Security)
	for s, want := range map[*session][2]int{reader: {1, 0}, ops: {1, 1}, monitor: {5, 1}} {
		connections := resultOf[wire.ListPage[wire.ConnectionInfo]](s, new(wire.ListConnections)).Items
		consumers := resultOf[wire.ListPage[wire.ConsumerInfo]](s, new(wire.ListConsumers)).Items
		if got := [2]int{len(connections), len(consumers)}; got != want {
			t.Errorf("a user sees %v connections and consumers, want %v", got, want)
		}
	}
	ops.expectChanged(forced(changeOf(wire.ActionDelete)), 4)
}

// resume is the next transport of a connection, on which its last request is repeated.
func (r *rig) resume(name string, repeated uint64) *session {
	s := &session{rig: r, lastID: 1000}
	s.conn = r.machine.running.rules.Core.Attach(s, "")
	s.must(&wire.Hello{Connection: name, Envelope: message.EnvelopeVersion})
	s.lastID = repeated - 1
	return s
}

func TestO4_ARetryGetsTheSameCountAfterACrash(t *testing.T) {
	r := newRig(t)
	r.connect().must(sends(r.message("a"), r.message("b"), r.message("c")))
	command := changeOf(wire.ActionDelete)
	command.Limit = 2
	r.resume("operator", 7).expectChanged(command, 2)
	r.restart()
	r.resume("operator", 7).expectChanged(command, 2)
	r.expectDepths(map[string]int{work: 1})
}

func TestO4_AnInterruptedPurgeCountsAllThatItDeleted(t *testing.T) {
	for _, crashes := range []bool{false, true} {
		r := newRig(t)
		r.connect().fill()
		first := r.resume("operator", 7)
		r.machine.running.step(func(step *core.Step) {
			first.conn.Handle(step, core.NewRequest(wire.Request{ID: 7, Command: &wire.PurgeQueue{Name: work}}))
		})
		first.lose()
		if crashes {
			r.restart()
		}
		second := r.resume("operator", 7)
		if depth := resultOf[[]wire.QueueInfo](r.connect(), &wire.ListQueues{Name: work})[0].Depth; depth == 0 || depth == many {
			t.Fatalf("the purge was not under way: %d are left", depth)
		}
		r.connect().must(sends(r.message("later")))
		if purged := resultOf[int](second, &wire.PurgeQueue{Name: work}); purged != many {
			t.Errorf("it says %d, want %d", purged, many)
		}
		r.expectDepths(map[string]int{work: 1})
	}
}

func TestB1_EachActionTakesBatches(t *testing.T) {
	for _, action := range []wire.Action{wire.ActionDelete, wire.ActionMove, wire.ActionDeadLetter, wire.ActionRelease} {
		r := newRig(t)
		r.connect().fill(delayedBy(time.Hour))
		r.restart()
		operator, command, changed := r.connect(), changeOf(action), 0
		for isFirst := true; isFirst || command.After < command.Through; isFirst = false {
			changes := resultOf[wire.Changes](operator, command)
			command.After, command.Through = changes.After, changes.Through
			changed += changes.Changed
		}
		if changed != many {
			t.Errorf("%s changed %d of %d", action, changed, many)
		}
	}
}

func TestDeadMessagesAreCountedByOriginCauseAndError(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "ops", AdminOf: []string{done}})
	s := r.connect().consume(work, 10)
	for i, detail := range []string{"rare", "common", "common"} {
		s.must(sends(r.message("m")), &wire.Fail{Deliveries: numbers(uint64(i + 1)), Reject: true, Detail: detail})
	}
	s.must(sends(r.message("stale", sentTo(queueNamed(done)), living(time.Nanosecond))))
	count := func(user string, filter wire.DeadFilter) (summary string, groups []wire.DeadGroup) {
		groups = resultOf[[]wire.DeadGroup](r.connectAs(user), &wire.CountDead{Selection: wire.Selection{Dead: &filter}, Errors: 5})
		for _, g := range groups {
			summary += fmt.Sprintf("%s %s %d:", g.Origin.Name, g.Cause, g.Count)
			for _, e := range g.Errors {
				summary += fmt.Sprintf(" %q %d", e.Text, e.Count)
			}
			summary += ";"
		}
		return summary, groups
	}
	for range 2 {
		r.world.run(time.Second)
		if own, _ := count("ops", wire.DeadFilter{}); own != `done expired 1: "" 1;` {
			t.Fatalf("an origin's admin sees %s", own)
		}
		all, groups := count("", wire.DeadFilter{})
		if all != `work rejected 3: "common" 2 "rare" 1;done expired 1: "" 1;` {
			t.Fatalf("an admin sees %s", all)
		}
		before := r.machine.work
		if one, _ := count("", wire.DeadFilter{Error: groups[0].Errors[1].Key}); one != `work rejected 1: "rare" 1;` || r.machine.work-before > 1 {
			t.Fatalf("by its error: %s, with %d bodies read", one, r.machine.work-before)
		}
		r.restart()
	}
	everything := &wire.ChangeMessages{Selection: wire.Selection{Dead: new(wire.DeadFilter)}, Action: wire.ActionDelete}
	r.connectAs("ops").expectChanged(everything, 1)
	everything.Action, everything.To = wire.ActionReregister, "elsewhere"
	r.connect().expectChanged(everything, 3)
	r.expectDepths(map[string]int{"elsewhere": 3, work: 0, done: 0})
}

func TestAListingGoesBackwardsAndCutsBodiesBetweenCharacters(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	for i := range 70 {
		s.must(sends(r.message(strconv.Itoa(i+1), func(e *message.Envelope) { e.Kind, e.Body = message.TextBody, []byte("日本語") })))
	}
	var got []string
	browse := wire.Browse{Queue: work, All: true, Backward: true, Limit: 3, MaxBody: 8, After: wire.Cursor{Seq: 60, Last: 66}}
	for page := new(wire.Page); !page.Done; browse.After = page.Next {
		s.must(new(browse))
		page, _ = wire.DecodePage(s.lastResult())
		for i, stored := range page.Messages {
			e, _ := message.Decode(stored.Envelope)
			got = append(got, fmt.Sprint(e.Type, string(e.Body), page.Statuses[i].Size, page.Statuses[i].Cut))
		}
	}
	if want := []string{"66日本11 true", "65日本11 true", "64日本11 true", "63日本11 true", "62日本11 true", "61日本11 true"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestS1_AnOperatorsNewSelectorMovesWhatItLeavesOutToTheDMQ(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "owner", Receive: []string{news}}, access.Rights{User: "other", Receive: []string{news}})
	name, owner, other := wire.DurableName{Name: "audit"}, r.connectAs("owner"), r.connectAs("other")
	create := &wire.CreateSubscription{DurableName: name, Topic: news, Shared: true}
	owner.must(create, create)
	owner.expectError(&wire.CreateSubscription{DurableName: name, Topic: news, Shared: true, Selector: "a = 1"}, fault.InUse)
	owner.expectError(&wire.CreateSubscription{DurableName: wire.DurableName{Name: "x"}, Topic: "secret", Shared: true}, fault.Security)
	r.connect().must(sends(r.message("wanted", to(news)), r.message("unwanted", to(news))))
	update := &wire.UpdateSubscription{DurableName: name, Selector: new("JMSType = 'wanted'")}
	id := resultOf[[]wire.QueueInfo](owner, &wire.ListQueues{Durable: &name})[0].ID
	for _, command := range []wire.Command{create, update, &wire.PurgeSubscription{DurableName: name}, &wire.DeleteSubscription{DurableName: name}, &wire.Browse{QueueID: id, All: true}} {
		other.expectError(command, fault.Security)
	}
	owner.expectError(&wire.UpdateSubscription{DurableName: name, Settings: wire.QueueUpdate{MaxMessages: new(5)}}, fault.Security)
	owner.must(update)
	r.restart()
	r.connect().consume(dmq, 10).expect("unwanted subscription_changed")
	if purged := resultOf[int](r.connectAs("owner"), &wire.PurgeSubscription{DurableName: name}); purged != 1 {
		t.Errorf("%d were left", purged)
	}
}

func TestB2_ALimitBoundsTheMessagesThatABatchChoosesAndNotItsSearch(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.must(sends(r.message("a"), r.message("b"), r.message("wanted"), r.message("c"), r.message("wanted"), r.message("wanted")))
	command := changeOf(wire.ActionDelete)
	command.Selector, command.Limit = "JMSType = 'wanted'", 2
	command.After = s.expectChanged(command, 2).After
	s.expectChanged(command, 1)
	s.consume(work, 10).expect("a 1", "b 1", "c 1")
}

func TestS2_ANewSubscriptionCannotTakeAClientIDThatAnotherUserHasOpen(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "billing", Receive: []string{news}}, access.Rights{User: "other", Receive: []string{news}})
	billing := &session{rig: r}
	billing.conn = r.machine.running.rules.Core.Attach(billing, "billing")
	billing.must(&wire.Hello{Connection: "billing", ClientID: "ledger", Envelope: message.EnvelopeVersion})
	create := wire.CreateSubscription{DurableName: wire.DurableName{Name: "audit", ClientID: "ledger"}, Topic: news}
	r.connectAs("other").expectError(new(create), fault.InUse)
	create.Owner = "other"
	r.connect().expectError(new(create), fault.InUse)
	create.Owner = "billing"
	r.connect().must(&create)
}

func TestO2_AMessageThatIsTakenFromACancelKeepsItsDelay(t *testing.T) {
	r := newRig(t)
	r.connect().must(sends(r.message("kept", named("kept"), delayedBy(time.Hour))), &wire.Cancel{Destination: queueNamed(work), MessageID: "ID:kept", Number: 1})
	operator := r.connect()
	operator.expectChanged(forced(changeOf(wire.ActionMove)), 1)
	operator.expectStates(done, wire.StateDelayed)
}

func TestO3_AMoveThatWaitsForARecallEndsWithTheRightToItsTarget(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "ops", AdminOf: []string{work}, Send: []string{done}})
	operator, holder := r.connectAs("ops"), r.connect().consume(work, 10)
	r.connect().must(sends(r.message("prefetched")))
	id := operator.start(changeOf(wire.ActionMove))
	r.reloadRights(access.Rights{User: "ops", AdminOf: []string{work}})
	holder.must(&wire.Release{Consumer: 1, Numbers: []uint64{1}, Received: 1})
	operator.expectOutcome(id, fault.Security)
	r.expectDepths(map[string]int{work: 1})
}
