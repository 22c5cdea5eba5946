package simulation

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func scheduled(plan message.Schedule) func(*message.Envelope) {
	return func(e *message.Envelope) { e.Schedule = &plan }
}

func (r *rig) schedulerRequest(action string, more map[string]any, changes ...func(*message.Envelope)) []byte {
	properties := map[string]any{message.ActionProperty: action}
	maps.Copy(properties, more)
	return r.message("", append(changes, sentTo(topicNamed(message.SchedulerDestination)), with(properties))...)
}

func (r *rig) removal(id string) []byte {
	return r.schedulerRequest(message.RemoveAction, map[string]any{message.ScheduleIDProperty: id})
}

func (s *session) schedules() (all []wire.ScheduleInfo) {
	s.rig.Helper()
	for after := uint64(0); ; {
		var page wire.SchedulePage
		s.must(&wire.ListSchedules{After: after})
		if err := json.Unmarshal(s.lastResult(), &page); err != nil {
			s.rig.Fatal(err)
		}
		all, after = append(all, page.Schedules...), page.Next
		if after == 0 {
			return all
		}
	}
}

func (r *rig) expectDepthAfter(span time.Duration, want int) {
	r.Helper()
	r.world.run(span)
	var got int
	if q := r.machine.running.rules.Core.Catalog.Named(work); q != nil {
		got = q.Messages.Counts().Depth
	}
	if got != want {
		r.Fatalf("at %v the queue has %d messages, want %d", r.world.now, got, want)
	}
}

func TestA6_AScheduledDelayRunsFromTheCommitAndTheLifetimeFromItsEnd(t *testing.T) {
	for _, wrongBy := range []time.Duration{-5 * time.Minute, 5 * time.Minute} {
		r := newRig(t)
		wrongClock := func(e *message.Envelope) { e.Timestamp += int64(wrongBy) }
		r.connect().must(sends(r.message("late", wrongClock, living(2*time.Second), scheduled(message.Schedule{Delay: 3 * time.Second}),
			with(map[string]any{message.DelayProperty: int64(3000)}))))
		r.expectDepthAfter(2900*time.Millisecond, 0)
		r.expectDepthAfter(2*time.Second, 1)
		e := r.connect().consume(work, 1).envelopes()[0]
		if e.Property(message.DelayProperty) != nil || e.Property(message.ScheduleIDProperty) == nil || e.Schedule != nil {
			t.Fatalf("the message would be scheduled again: %+v", e)
		}
	}
}

func delayed(delay time.Duration) func(*message.Envelope) {
	return func(e *message.Envelope) { e.Delay = delay }
}

func TestA6_ADelayIsNeitherStretchedByASendersClockNorRepeatedByAnotherBroker(t *testing.T) {
	near, far := joined(t)
	near.machine.clockError = time.Hour
	s := far.connect().consume(work, 10)
	subscriber := far.connect().subscribe("s", true, 10)
	near.world.run(time.Second)
	ahead := func(e *message.Envelope) { e.Timestamp += int64(time.Hour) }
	near.connect().must(sends(near.message("queued", delayed(5*time.Second), ahead), near.message("published", to(news), delayed(5*time.Second))))
	near.world.run(4 * time.Second)
	s.expect()
	subscriber.expect()
	near.world.run(2 * time.Second)
	s.expect("queued 1")
	subscriber.expect("published 1")
}

func TestA7_EachDueTimeMakesOneNewMessageThroughKills(t *testing.T) {
	r := newRig(t)
	r.connect().must(sends(r.message("tick", scheduled(message.Schedule{Delay: time.Second, Period: 10 * time.Second, Repeat: 3}))))
	r.expectDepthAfter(5*time.Second, 1)
	for _, want := range []int{2, 3, 4, 4} {
		r.restart()
		r.expectDepthAfter(10*time.Second, want)
	}
	ids := map[string]bool{}
	s := r.connect().consume(work, 10)
	for _, e := range s.envelopes() {
		ids[e.ID] = true
	}
	if len(ids) != 4 || len(s.schedules()) != 0 {
		t.Fatalf("the IDs are %v, and the schedules %v", ids, s.schedules())
	}
}

func TestA7_TimesMissedInAnOutageOrForLackOfRoomFireOnceInAll(t *testing.T) {
	for _, plan := range []message.Schedule{{Period: time.Minute, Repeat: message.RepeatForEver}, {Name: "minutely", Cron: "* * * * *"}} {
		r := newRig(t, limitedTo(work, 2))
		r.connect().must(sends(r.message("tick", scheduled(plan))))
		r.machine.crash()
		r.world.run(10*time.Minute + time.Second)
		r.machine.start()
		r.expectDepthAfter(time.Second, 1)
		r.expectDepthAfter(10*time.Minute, 2)
		s := r.connect()
		if listed := s.schedules(); len(listed) != 1 || !strings.Contains(listed[0].Waiting, "max_messages") {
			t.Fatalf("the schedules are %+v", listed)
		}
		s.must(&wire.PurgeQueue{Name: work})
		r.expectDepthAfter(time.Second, 1)
		r.expectDepthAfter(time.Minute, 2)
	}
}

func TestA7_ACronLineStartsASeriesAtEachOfItsTimes(t *testing.T) {
	r := newRig(t)
	r.world.run(time.Hour - time.Duration(r.machine.wall())%time.Hour + time.Minute)
	r.connect().must(sends(r.message("", scheduled(message.Schedule{Cron: "CRON_TZ=UTC 0 * * * *", Delay: time.Second, Period: time.Second, Repeat: 2}))))
	r.expectDepthAfter(59*time.Minute, 0)
	r.expectDepthAfter(time.Minute, 3)
	r.expectDepthAfter(time.Hour, 6)
}

func TestA7_ANameReplacesItsScheduleWithoutLosingATimeThatIsDue(t *testing.T) {
	r := newRig(t, limitedTo(work, 1))
	s, plan := r.connect(), scheduled(message.Schedule{Name: "report", Cron: "* * * * *"})
	s.must(sends(r.message("old", plan)), sends(r.message("old", plan)))
	r.world.run(2 * time.Minute)
	r.restart()
	s = r.connect()
	s.must(sends(r.message("new", plan)))
	s.consume(work, 10).must(&wire.Commit{Acks: numbers(1)})
	r.world.run(200 * time.Millisecond)
	s.expect("old 1", "new 1")
	s.must(sends(r.message("again", plan), r.removal("report"), r.removal("unknown")))
	if listed := s.schedules(); len(listed) != 0 {
		t.Fatalf("the schedules are %+v", listed)
	}
	s.expectError(&wire.CancelSchedule{ID: "report"}, fault.NoMessage)
}

func TestA7_AUserBrowsesAndRemovesOnlyItsOwnSchedules(t *testing.T) {
	r := newRigWithUsers(t, access.Rights{User: "x", Send: []string{work}}, access.Rights{User: "y", Send: []string{work}})
	x, y := r.connectAs("x"), r.connectAs("y")
	after := func(delay time.Duration) func(*message.Envelope) { return scheduled(message.Schedule{Delay: delay}) }
	x.must(sends(r.message("x1", after(time.Hour)), r.message("x2", after(2*time.Hour)), r.message("x3", after(3*time.Hour))))
	y.must(sends(r.message("y1", scheduled(message.Schedule{Name: "n", Cron: "0 0 1 1 *", Owner: "x"}))))
	x.expectError(sends(r.removal("n")), fault.Security)
	x.expectError(&wire.CancelSchedule{ID: "n"}, fault.Security)
	x.expectError(sends(r.message("", scheduled(message.Schedule{Name: "n", Cron: "* * * * *"}))), fault.Security)
	x.expectError(sends(r.schedulerRequest("remove all", nil)), fault.InvalidArgument)

	toItself := func(e *message.Envelope) { e.ReplyTo = queueNamed(message.SchedulerDestination) }
	x.expectError(sends(r.schedulerRequest(message.BrowseAction, nil, toItself)), fault.InvalidArgument)

	replies := queueNamed(message.NewTemporaryName("x"))
	x.must(&wire.Temporary{Destination: replies})
	x.consume(replies.Name, 10).must(sends(r.schedulerRequest(message.BrowseAction, nil, func(e *message.Envelope) { e.ReplyTo = replies })))
	x.expectFrom(replies.Name, replies.Name, replies.Name)
	x.must(sends(r.removal(x.envelopes()[0].Property(message.ScheduleIDProperty).(string))))
	now := r.machine.wall() / int64(time.Millisecond)
	x.must(sends(r.schedulerRequest(message.RemoveAllAction, map[string]any{message.StartTimeProperty: fmt.Sprint(now), message.EndTimeProperty: now + 9_000_000})))
	if own, all := x.schedules(), r.connect().schedules(); len(own) != 1 || len(all) != 2 {
		t.Fatalf("the user has %+v, of %+v", own, all)
	}
	r.machine.clockError = 4 * time.Hour
	r.world.run(time.Minute)
	r.connect().consume(work, 10).expect("x3 1")
}

func TestA7_AMessageThatCanNeverBeSentGoesToTheDMQ(t *testing.T) {
	r := newRigWith(t, func(o *core.Options) { o.Routing.AutoCreate = false })
	s := r.connect()
	s.must(&wire.CreateQueue{Name: work}, sends(r.message("orphan", scheduled(message.Schedule{Delay: time.Second}))), &wire.DeleteQueue{Name: work})
	r.world.run(2 * time.Second)
	s.consume(dmq, 1).expect("orphan rejected")
}

func TestA7_ARefusedMessageIsReregisteredToAllThatItWasFor(t *testing.T) {
	for _, d := range []message.Destination{topicNamed(virtualTopic), queueNamed(fan)} {
		r := newRigWithUsers(t, access.Rights{User: "u", Send: []string{">"}})
		r.connect().must(&wire.CreateQueue{Name: virtualQueue})
		r.connectAs("u").must(sends(r.message("refused", sentTo(d), scheduled(message.Schedule{Delay: time.Second}))))
		r.machine.options.Core.Users = usersWith(access.Rights{User: "u"})
		r.machine.options.Core.Routing.Rules = []routing.Rule{fanRule}
		r.restart()
		r.world.run(2 * time.Second)
		entry := wire.Ref{Queue: r.machine.running.rules.Core.Catalog.Named(dmq).ID, Seq: 1}
		s := r.connect()
		s.must(&wire.Reregister{Entry: entry.EntryID(), MessageID: newMessageID(r.world), Timestamp: r.machine.wall()})
		s.consume(virtualQueue, 10).expect("refused 1")
	}
}

func TestA4_ASchedulesCopyThatIsRejectedUnseenReturnsToItsOneSubscription(t *testing.T) {
	r := newRig(t)
	s, other := r.connect().subscribe("s", true, 10), r.connect().subscribe("other", true, 10)
	s.must(sends(r.message("due", to(news), scheduled(message.Schedule{Delay: time.Second}))))
	r.world.run(2 * time.Second)
	s.must(&wire.Fail{Deliveries: numbers(1), Reject: true, Extra: -1})
	r.world.run(time.Second)
	entry := wire.Ref{Queue: r.machine.running.rules.Core.Catalog.Named(dmq).ID, Seq: 1}
	s.must(&wire.Reregister{Entry: entry.EntryID(), MessageID: newMessageID(r.world), Timestamp: r.machine.wall()})
	other.expect("due 1")
}

func TestB1_AWaveOfDueTimesAndARemovalOfAllTakeManyStepsAndSurviveAKill(t *testing.T) {
	r := newRig(t)
	s := r.connect()
	s.fill(scheduled(message.Schedule{Delay: time.Minute}))
	s.fill(scheduled(message.Schedule{Delay: time.Hour}))
	r.restart()
	r.expectDepthAfter(2*time.Minute, many)
	s = r.connect()
	request := core.NewRequest(wire.Request{ID: 99, Command: sends(r.schedulerRequest(message.RemoveAllAction, nil))})
	r.machine.running.step(func(step *core.Step) { s.conn.Handle(step, request) })
	for s.outcome(99) != nil {
		r.world.run(10 * time.Microsecond)
	}
	if left, _ := r.machine.running.rules.Core.Schedules(); left == 0 {
		t.Fatal("the removal has ended before the kill")
	}
	r.machine.crash()
	r.machine.clockError = 2 * time.Hour
	r.machine.start()
	r.expectDepthAfter(time.Minute, many)
}
