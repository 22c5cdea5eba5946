package core

import (
	"cmp"
	"fmt"
	"log/slog"
	"math"
	"strconv"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// maxScheduleRequests bounds those that wait to be served.
const maxScheduleRequests = 1024

// scheduleRequest is a browse, or the removal of many schedules. It may take many steps, so it
// is stored among them until it is done. It concerns those that were there before it.
type scheduleRequest struct {
	item *queue.Item
	// next is the number of the next schedule to look at.
	next uint64
}

// unschedule is a commit's removal of one schedule, which comes before one of its targets.
type unschedule struct {
	id     string
	before int
}

func isScheduleRequest(e *message.Envelope) bool {
	return e.Destination.Name == message.SchedulerDestination && e.Death == nil
}

// planRequest adds a message to the scheduler to what its commit does.
func (k *scheduler) planRequest(plan *commitPlan, e *message.Envelope, sender *Conn) error {
	remove, kept, err := k.readRequest(e, sender)
	if remove != "" {
		plan.unschedules = append(plan.unschedules, unschedule{remove, len(plan.targets)})
	} else {
		plan.targets = append(plan.targets, kept)
	}
	return err
}

// readRequest checks a message to the scheduler. It returns the ID of the one schedule to remove, or else the target that keeps the request.
func (k *scheduler) readRequest(e *message.Envelope, sender *Conn) (remove string, kept Target, err error) {
	switch action := e.Property(message.ActionProperty); {
	case action == message.RemoveAction:
		id, _ := e.Property(message.ScheduleIDProperty).(string)
		if id == "" {
			return "", kept, fault.New(fault.InvalidArgument, "the action %s needs the property %s", action, message.ScheduleIDProperty)
		}
		return id, kept, k.checkOwner(k.find(id), sender)
	case action != message.BrowseAction && action != message.RemoveAllAction:
		return "", kept, fault.New(fault.InvalidArgument, "a message to %s needs the property %s, with %s, %s or %s",
			message.SchedulerDestination, message.ActionProperty, message.BrowseAction, message.RemoveAction, message.RemoveAllAction)
	case action == message.BrowseAction && (e.ReplyTo.Name == "" || e.ReplyTo.Name == message.SchedulerDestination):
		return "", kept, fault.New(fault.InvalidArgument, "the action %s needs a JMSReplyTo other than the scheduler", action)
	case len(k.requests) >= maxScheduleRequests:
		return "", kept, fault.New(fault.Full, "%d requests wait for the scheduler", len(k.requests))
	case action == message.BrowseAction:
		err = cmp.Or(sender.authorizeSend(e.ReplyTo), k.core.Sending.CheckSend(e.ReplyTo))
	}
	_, _, spanErr := spanOf(e)
	return "", k.targetFor(e, &message.Schedule{Owner: sender.owner(), Request: true}), cmp.Or(err, spanErr)
}

// spanOf returns the first and last due time that a request is about. With only one of them, ActiveMQ would remove every schedule.
func spanOf(e *message.Envelope) (first, last int64, err error) {
	start, end := e.Property(message.StartTimeProperty), e.Property(message.EndTimeProperty)
	if start == nil && end == nil {
		return math.MinInt64, math.MaxInt64, nil
	}
	first, startErr := strconv.ParseInt(fmt.Sprint(start), 10, 64)
	last, endErr := strconv.ParseInt(fmt.Sprint(end), 10, 64)
	if startErr != nil || endErr != nil {
		return 0, 0, fault.New(fault.InvalidArgument, "%s and %s go together, and are Unix milliseconds", message.StartTimeProperty, message.EndTimeProperty)
	}
	return first, last, nil
}

// cancel reports whether there was such a schedule.
func (k *scheduler) cancel(s *Step, id string) bool {
	it := k.find(id)
	if it != nil {
		k.remove(s, it)
	}
	return it != nil
}

func (k *scheduler) serveRequests(s *Step) bool {
	for len(k.requests) > 0 {
		r := k.requests[0]
		if r.item.Body == nil {
			k.queue.FetchBodies(s, k.queue.Messages.From(r.item.Seq))
			return false
		}
		if !k.serve(s, r, k.queue.Envelope(r.item)) {
			return false
		}
		k.requests = k.requests[1:]
		k.remove(s, r.item)
	}
	return !k.pacing
}

func (k *scheduler) serve(s *Step, r *scheduleRequest, request *message.Envelope) bool {
	owner := k.keys[r.item].Owner
	rights := k.core.rightsOfOwner(owner)
	first, last, _ := spanOf(request) // it was checked
	isChosen := func(it *queue.Item) bool {
		key, due := k.keys[it], it.Past().Due/int64(time.Millisecond)
		return !key.Request && (key.Owner == owner || (rights != nil && rights.Admin)) && due >= first && due <= last
	}
	if request.Property(message.ActionProperty) == message.BrowseAction {
		return k.browse(s, r, request.ReplyTo, isChosen)
	}
	return k.queue.visitFrom(&r.next, r.item.Seq, func(it *queue.Item) {
		if isChosen(it) {
			k.remove(s, it)
		}
	})
}

// browse sends each chosen schedule's message, as it was scheduled.
func (k *scheduler) browse(s *Step, r *scheduleRequest, replyTo message.Destination, isChosen func(*queue.Item) bool) bool {
	for !k.pacing {
		var it *queue.Item
		for it = range k.queue.between(r.next, r.item.Seq) {
			break
		}
		switch {
		case it == r.item:
			return true
		case !isChosen(it):
		case it.Body == nil:
			k.queue.FetchBodies(s, k.queue.between(it.Seq, r.item.Seq))
			return false
		default:
			e := k.labelled(it, k.queue.Envelope(it))
			e.ID, e.Type = k.core.newMessageID(), message.AdvisoryType
			e.NonPersistent, e.TTL = true, 0
			e.SentTo, e.Destination = e.Destination, replyTo
			if err := k.sendAs(s, k.keys[r.item].Owner, e); err != nil {
				s.Log(slog.LevelWarn, "a browse of the schedules ends early, because its answer was refused", "to", replyTo.String(), "reason", err)
				return true
			}
		}
		r.next = it.Seq + 1
		if !k.mayGoOn(s) {
			break
		}
	}
	return false
}
