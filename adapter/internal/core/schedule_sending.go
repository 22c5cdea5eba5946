package core

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// retrySchedulesEvery is how often the schedules that wait for room are tried.
const retrySchedulesEvery = 100 * time.Millisecond

// waitingSchedules is those that are due for one destination which has no room, in order.
type waitingSchedules struct {
	destination message.Destination
	items       []*queue.Item
	reason      error
	place       ordered.Link[*waitingSchedules]
}

// mayGoOn reports whether a loop may send more now. Waiting for the store keeps a wave of due times from swamping the journal.
func (k *scheduler) mayGoOn(s *Step) bool {
	if k.unpaced >= readBytes && !k.pacing {
		k.pacing = true
		bytes := k.unpaced
		resume := func(s *Step) {
			k.pacing, k.unpaced = false, 0
			k.queue.MarkDirty(s)
		}
		s.WhenStored(func() { k.core.env.Paced(bytes, resume) })
	}
	return !k.pacing && !k.queue.pause()
}

// sendDue reports whether it has finished, as do the scheduler's other loops.
func (k *scheduler) sendDue(s *Step) bool {
	for first, found := k.due.Min(); found && first.at <= s.Wall; first, found = k.due.Min() {
		it := k.queue.Messages.Get(first.seq)
		if it.Body == nil {
			k.queue.FetchBodies(s, k.inOrderOfTime)
			return false
		}
		k.due.Delete(first)
		k.sendOrWait(s, it)
		if !k.mayGoOn(s) {
			return false
		}
	}
	return true
}

// inOrderOfTime yields the schedules that are due, or soon will be.
func (k *scheduler) inOrderOfTime(yield func(*queue.Item) bool) {
	soon := message.After(k.core.step.Wall, time.Second)
	k.due.Scan(func(due dueTime) bool { return due.at <= soon && yield(k.queue.Messages.Get(due.seq)) })
}

func (k *scheduler) sendOrWait(s *Step, it *queue.Item) {
	kept := k.queue.Envelope(it)
	if line := k.waiting[kept.Destination]; line != nil {
		line.items = append(line.items, it)
		return
	}
	lack := k.send(s, it, kept, false)
	if lack == nil {
		return
	}
	line := &waitingSchedules{destination: kept.Destination, items: []*queue.Item{it}, reason: lack}
	line.place.Value = line
	k.waiting[line.destination] = line
	k.waitingOrder.PushBack(&line.place)
}

func (k *scheduler) retryWaiting(s *Step) bool {
	if s.Uptime < k.retryAt {
		return true
	}
	k.retriesLeft = cmp.Or(k.retriesLeft, len(k.waiting))
	for k.retriesLeft > 0 {
		line := k.waitingOrder.First()
		if !k.retryLine(s, line) {
			return false
		}
		k.retriesLeft--
		k.waitingOrder.PushBack(&line.place)
		if len(line.items) == 0 {
			line.place.Remove()
			delete(k.waiting, line.destination)
		}
		if k.retriesLeft > 0 && !k.mayGoOn(s) {
			return false
		}
	}
	k.retryAt = s.After(retrySchedulesEvery)
	return true
}

func (k *scheduler) retryLine(s *Step, line *waitingSchedules) bool {
	for len(line.items) > 0 {
		switch it := line.items[0]; {
		case it.State() == queue.Gone:
		case it.Body == nil:
			k.queue.FetchBodies(s, slices.Values(line.items))
			return false
		default:
			if lack := k.send(s, it, k.queue.Envelope(it), true); lack != nil {
				line.reason = lack
				return true
			}
		}
		line.items[0] = nil
		line.items = line.items[1:]
		if !k.mayGoOn(s) {
			return false
		}
	}
	return true
}

// send makes a schedule's message, or returns why that must wait. One that can never be sent goes to the DMQ.
func (k *scheduler) send(s *Step, it *queue.Item, kept *message.Envelope, waited bool) error {
	c, plan := k.core, kept.Schedule
	if plan == nil { // the store is damaged, and the step has failed
		return nil
	}
	e := k.messageOf(s, it, kept)
	var err error
	switch ended := c.temporaries.hasEnded(e.Destination); {
	case ended && s.Uptime < c.temporaries.ownersDue:
		return errOwnerAwaited
	case ended:
		s.count(ReplyDropped, "")
		k.remove(s, it)
		return nil
	default:
		err = k.sendAs(s, plan.Owner, e)
	}
	if err != nil && !IsShortage(err) {
		err = k.moveToDMQ(s, e, err)
	}
	if err == nil {
		k.advance(s, it, plan, waited)
	}
	return err
}

// sendAs checks the owner's rights as they are now.
func (k *scheduler) sendAs(s *Step, owner string, e *message.Envelope) error {
	sending := k.core.Sending
	if rights := k.core.rightsOfOwner(owner); rights == nil || !maySend(rights, e.Destination) {
		return fault.New(fault.Security, "user %q may not send to %s", owner, e.Destination)
	}
	targets, err := sending.Route(nil, NewMessage(e), nil)
	if err != nil {
		return err
	}
	if err := sending.Admit(targets); err != nil {
		return err
	}
	sending.placeAll(s, targets)
	k.unpaced += int64(e.Size() + itemOverhead*(1+len(targets)))
	return nil
}

// refusedWhenDue starts the detail of the death of a message that could not be sent. It is stored, and isRefusedWhenDue reads it.
const refusedWhenDue = "it was due by its schedule, and was refused: "

// moveToDMQ returns the refusal if the DMQ cannot take the message either, which then waits.
func (k *scheduler) moveToDMQ(s *Step, e *message.Envelope, refusal error) error {
	deadLetters := k.core.deadLetters
	if deadLetters.checkRoom(1, int64(e.Size())) != nil {
		return refusal
	}
	e.Death = &message.Death{Cause: message.Rejected, Time: s.Wall, Detail: message.CutDetail(refusedWhenDue + refusal.Error())}
	deadLetters.usable().Enqueue(s, NewMessage(e))
	s.count(Died, message.Rejected)
	k.unpaced += int64(e.Size() + itemOverhead)
	return nil
}

// isRefusedWhenDue tells such a dead message from one that a consumer has rejected.
func isRefusedWhenDue(e *message.Envelope) bool {
	return e.Death != nil && e.Death.Deliveries == 0 && e.Death.Subscription == "" && strings.HasPrefix(e.Death.Detail, refusedWhenDue)
}

// messageOf removes what asked for the schedule, so that the message is not delayed again if its receiver sends it on.
func (k *scheduler) messageOf(s *Step, it *queue.Item, kept *message.Envelope) *message.Envelope {
	e := k.labelled(it, kept, message.DelayProperty, message.PeriodProperty, message.RepeatProperty, message.CronProperty)
	repeats := kept.Schedule.Repeat != 0 || kept.Schedule.Cron != ""
	if repeats {
		e.ID = k.core.newMessageID()
	}
	if repeats || e.TTL > 0 {
		e.Timestamp = s.Wall
	}
	return e
}

// labelled returns a schedule's message with its ID, and without some properties.
func (k *scheduler) labelled(it *queue.Item, kept *message.Envelope, without ...string) *message.Envelope {
	properties, _ := message.DecodeMap(kept.Properties) // they were checked
	for _, name := range without {
		delete(properties, name)
	}
	properties[message.ScheduleIDProperty] = k.idOf(it)
	e := *kept
	e.Schedule = nil
	e.Properties = message.EncodeMap(properties)
	return &e
}
