package core

import (
	"fmt"
	"time"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/cron"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// scheduler is the Kind of the one queue that holds schedules. Each is a message with
// an envelope's Schedule. Its history has the next due time, and as Deliveries how many of the
// series have been sent. Sending one and storing its next time are one step, so each time counts once.
type scheduler struct {
	core *Core
	// queue is nil until the first schedule.
	queue *Queue
	// keys lacks the schedules that have neither a name nor an owner.
	keys   map[*queue.Item]message.ScheduleKey
	byName map[string]*queue.Item
	// due holds every schedule that does not wait for room.
	due *btree.BTreeG[dueTime]
	// waiting holds the others by their destinations, and waitingOrder is the same, oldest first.
	waiting      map[message.Destination]*waitingSchedules
	waitingOrder ordered.List[*waitingSchedules]
	// retriesLeft is how many of them the round that began at retryAt has yet to try.
	retryAt     int64
	retriesLeft int

	requests []*scheduleRequest

	// startedAt is by the wall clock. What was due before that has been missed, but not what a test has moved the clock past.
	startedAt, advancedTo int64
	// unpaced is the bytes that it has sent since it last waited for the store, and pacing says that it does so now.
	unpaced   int64
	pacing    bool
	cronLines map[string]*cron.Line
}

type dueTime struct {
	at  int64
	seq uint64
}

func dueTimeOf(it *queue.Item) dueTime { return dueTime{it.Past().Due, it.Seq} }

func newScheduler(c *Core) *scheduler {
	isBefore := func(x, y dueTime) bool { return x.at < y.at || (x.at == y.at && x.seq < y.seq) }
	return &scheduler{
		core:      c,
		keys:      map[*queue.Item]message.ScheduleKey{},
		byName:    map[string]*queue.Item{},
		due:       btree.NewBTreeGOptions(isBefore, btree.Options{NoLocks: true}),
		waiting:   map[message.Destination]*waitingSchedules{},
		cronLines: map[string]*cron.Line{},
	}
}

func (*scheduler) Traits() Traits                   { return Traits{StoresAll: true, Internal: true} }
func (*scheduler) Load() error                      { return nil }
func (*scheduler) Recover(*Step, *queue.Item, bool) {}
func (*scheduler) Expire(*Step, *queue.Item)        {}
func (*scheduler) Close(*Step)                      {}

func (*scheduler) CompleteDeath(*queue.Item, *message.Envelope, *message.Death) bool { return true }

// Index takes the row's group for the schedule's key. A new schedule has no due time until start.
func (k *scheduler) Index(s *Step, it *queue.Item, r *store.Row) {
	it.Expires = 0 // the time to live is that of the messages which it makes
	k.queue.Messages.Add(it, "", s.Wall)
	k.queue.Messages.Block(it)
	key := message.ParseScheduleKey(r.Group)
	if key != (message.ScheduleKey{}) {
		k.keys[it] = key
	}
	switch {
	case key.Request:
		k.requests = append(k.requests, &scheduleRequest{item: it})
	case it.History != nil:
		k.due.Set(dueTimeOf(it))
		if key.Name != "" {
			k.byName[key.Name] = it
		}
	}
}

// appendTarget checks a client's message that has a Schedule, and adds the queue that keeps it.
func (k *scheduler) appendTarget(targets []Target, e *message.Envelope, sender *Conn) ([]Target, error) {
	const roomForID = 2 * message.MaxName
	if e.Size()-len(e.Body) > message.MaxProperties-roomForID {
		return nil, fault.New(fault.LimitExceeded, "a scheduled message's properties have at most %d bytes", message.MaxProperties-roomForID)
	}
	// A prepared branch does not keep a schedule's destination from being deleted. It is checked again when the message is due.
	if err := k.core.Sending.CheckSend(e.Destination); err != nil && !k.core.Sending.commitsPrepared {
		return nil, err
	}
	if err := k.checkOwner(k.byName[e.Schedule.Name], sender); err != nil {
		return nil, err
	}
	plan := *e.Schedule
	plan.Owner, plan.Request = sender.owner(), false
	return append(targets, k.targetFor(e, &plan)), nil
}

func (k *scheduler) targetFor(e *message.Envelope, plan *message.Schedule) Target {
	kept := *e
	kept.Schedule = plan
	return Target{Queue: k.existingOrPlanned(), Message: NewMessage(&kept)}
}

func (k *scheduler) existingOrPlanned() *Queue {
	if k.queue == nil {
		q := Planned(Definition{Scheduler: true})
		q.traits = k.Traits()
		return q
	}
	return k.queue
}

// start gives a new schedule its first time, and has it replace the one of its name.
func (k *scheduler) start(s *Step, it *queue.Item, plan *message.Schedule) {
	if plan.Request {
		return
	}
	due := k.firstDue(s, plan, s.Wall)
	if old := k.byName[plan.Name]; old != nil {
		if old.Past().Due <= s.Wall { // or a process that starts just then would make it skip this time
			due = old.Past().Due
		}
		k.remove(s, old)
	}
	if plan.Name != "" {
		k.byName[plan.Name] = it
	}
	k.setDue(s, it, due, 0)
}

func (k *scheduler) setDue(s *Step, it *queue.Item, due int64, sent uint32) {
	it.History = &queue.History{Due: due, Deliveries: sent}
	k.queue.StoreHistory(s, it)
	k.due.Set(dueTimeOf(it))
}

func (k *scheduler) remove(s *Step, it *queue.Item) {
	k.due.Delete(dueTimeOf(it))
	delete(k.byName, k.keys[it].Name)
	delete(k.keys, it)
	k.queue.Settle(s, it)
}

const scheduleIDForm = "ID:schedule-%d-%d"

// idOf has the time of arrival in it, because a restored store uses numbers again.
func (k *scheduler) idOf(it *queue.Item) string {
	if name := k.keys[it].Name; name != "" {
		return name
	}
	return fmt.Sprintf(scheduleIDForm, it.Seq, it.Arrived/int64(time.Millisecond))
}

// find returns the schedule of an ID or a name, or nil.
func (k *scheduler) find(id string) *queue.Item {
	var seq, arrived uint64
	if _, err := fmt.Sscanf(id, scheduleIDForm, &seq, &arrived); err != nil || k.queue == nil {
		return k.byName[id]
	}
	if it := k.queue.Messages.Get(seq); it != nil && !k.keys[it].Request && k.idOf(it) == id {
		return it
	}
	return nil
}

// checkOwner reports why a connection may not replace or cancel a schedule, which may be nil.
func (k *scheduler) checkOwner(it *queue.Item, c *Conn) error {
	if it == nil || c.rights.Admin || c.mayOwn(k.keys[it].Owner) {
		return nil
	}
	return c.deny(fmt.Sprintf("change the schedule %q, which belongs to another user", k.idOf(it)))
}

// Process serves the requests first, since one may remove a schedule that is due.
func (k *scheduler) Process(s *Step) (wake int64) {
	if k.core.closing || !k.serveRequests(s) || !k.retryWaiting(s) || !k.sendDue(s) {
		return Never // a read, the store or a later step makes the queue dirty again
	}
	wake = Never
	if first, found := k.due.Min(); found {
		wake = s.UptimeAt(first.at)
	}
	if len(k.waiting) > 0 {
		wake = min(wake, k.retryAt)
	}
	return wake
}

// Schedules returns how many there are, and how many of them are due and wait for room.
func (c *Core) Schedules() (count, waiting int) {
	k := c.scheduler
	if k.queue == nil {
		return 0, 0
	}
	count = k.queue.Messages.Counts().Depth - len(k.requests)
	return count, count - k.due.Len()
}
