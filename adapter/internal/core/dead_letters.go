package core

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// RetryEvery is how often something that waits for room looks again, in case nothing tells it.
const RetryEvery = 500 * time.Millisecond

// deadLetters moves messages to the DMQ.
type deadLetters struct {
	core *Core
	// atLimit holds the messages whose advisory is awaited, with the uptime since when.
	atLimit map[store.Key]int64
	// transferLog keeps a backlog that fails whole from filling the log. The DMQ has each message.
	transferLog logLimiter
}

func newDeadLetters(c *Core) *deadLetters {
	return &deadLetters{core: c, atLimit: map[store.Key]int64{}, transferLog: logLimiter{first: 10}}
}

// pendingDead is one queue's messages that are to leave it for the DMQ.
type pendingDead struct {
	waiting []death
	// moving says that a batch is being read or stored.
	moving bool
	// stuck holds those that must not be delivered, and which the DMQ has refused.
	stuck   []death
	retryAt int64
}

type death struct {
	item  *queue.Item
	cause message.Cause
}

func (p *pendingDead) isEmpty() bool { return len(p.waiting)+len(p.stuck) == 0 && !p.moving }

func itemsOf(deaths []death) iter.Seq[*queue.Item] {
	return func(yield func(*queue.Item) bool) {
		for _, d := range deaths {
			if !yield(d.item) {
				return
			}
		}
	}
}

// Stuck returns the messages that wait for room in the DMQ.
func (q *Queue) Stuck() (count int, items iter.Seq[*queue.Item]) {
	return len(q.dead.stuck), itemsOf(q.dead.stuck)
}

// MarkDead sends a message on its way to the DMQ.
func (q *Queue) MarkDead(s *Step, it *queue.Item, cause message.Cause) {
	delete(q.holders, it)
	q.Messages.MarkDead(it)
	q.dead.waiting = append(q.dead.waiting, death{it, cause})
	q.MarkDirty(s)
}

// FailTransfer is MarkDead for a message with a Transit. The failure is stored with
// the verdict, because the move itself may come much later.
func (q *Queue) FailTransfer(s *Step, it *queue.Item, cause message.Cause, detail string) {
	transit := *it.History.Transit
	transit.Number = 0
	transit.Cause = cause
	q.MarkDead(s, it, cause)
	it.History = &queue.History{Detail: message.CutDetail(detail), Transit: &transit}
	q.StoreHistory(s, it)
	if q.core.deadLetters.transferLog.allows(s) {
		s.Log(slog.LevelWarn, "a transfer failed", "in", q.String(), "id", transit.ID, "cause", cause, "detail", detail)
	}
}

// DeletesFailedTransfers is false for a DMQ that is named and missing, which may yet be created.
func (c *Core) DeletesFailedTransfers() bool {
	return c.options.AutoDelete && c.options.Routing.DMQ == ""
}

func (d *deadLetters) destination() message.Destination {
	return message.Destination{Name: d.core.options.Routing.DMQ}
}

// queue returns the DMQ for an operator's request.
func (d *deadLetters) queue() (*Queue, error) {
	name := d.destination().Name
	if dmq := d.core.Catalog.Named(name); dmq != nil {
		return dmq, nil
	}
	if name == "" {
		return nil, fault.New(fault.InvalidDestination, "this broker has no dead message queue")
	}
	return nil, fault.New(fault.InvalidDestination, "the dead message queue %q does not exist", name)
}

// usable returns the DMQ that messages can move to, or nil.
func (d *deadLetters) usable() *Queue {
	if !d.core.options.Persistent {
		return nil
	}
	return d.core.Catalog.Named(d.destination().Name)
}

// checkRoom reports why the DMQ cannot take messages. They move a batch at a time, so the disk need hold only one.
func (d *deadLetters) checkRoom(messages int, bytes int64) error {
	name, dmq := d.destination().Name, d.usable()
	switch {
	case !d.core.options.Persistent:
		return errors.New("the non-persistent adapter has no dead message queue")
	case name == "":
		return errors.New("no dead message queue is named")
	case dmq == nil:
		return fmt.Errorf("the dead message queue %q does not exist", name)
	}
	if err := cmp.Or(dmq.checkRoom(messages, bytes), d.core.store.AdmitQueue(dmq.ID)); err != nil {
		return err
	}
	oneBatch := max(min(bytes, readBytes), bytes/int64(messages))
	return d.core.store.AdmitSettling(oneBatch)
}

// moveNextBatch waits for the batch before to be stored, so a million expiries cannot swamp the journal.
func (d *deadLetters) moveNextBatch(s *Step, q *Queue) {
	pending := &q.dead
	if pending.moving || len(pending.waiting) == 0 {
		return
	}
	items := oneRead(itemsOf(pending.waiting))
	batch := pending.waiting[:len(items)]
	pending.waiting = pending.waiting[len(items):]
	if len(pending.waiting) == 0 {
		pending.waiting = nil // lets go of the array
	}
	pending.moving = true
	next := func(s *Step) {
		pending.moving = false
		q.MarkDirty(s)
	}
	q.withBodies(s, items, func(s *Step) {
		d.moveEach(s, q, batch)
		s.WhenStored(func() { d.core.env.Later(next) })
	})
}

// moveAll finishes the moves of a transient queue that is about to end. Its bodies are in memory.
func (d *deadLetters) moveAll(s *Step, q *Queue) {
	for _, it := range slices.Collect(q.Messages.From(0)) {
		d.startMove(s, q.key(it))
	}
	d.moveEach(s, q, slices.Concat(q.dead.waiting, q.dead.stuck))
}

func (d *deadLetters) moveEach(s *Step, q *Queue, deaths []death) {
	for _, dead := range deaths {
		if !q.deleted && dead.item.State() == queue.PendingDead {
			d.moveToDMQ(s, q, dead.item, dead.cause)
		}
	}
}

// moveToDMQ is one step's work, so a crash finds the message in exactly one queue.
func (d *deadLetters) moveToDMQ(s *Step, q *Queue, it *queue.Item, cause message.Cause) {
	e := q.Envelope(it)
	if cause == message.Rejected && it.Past().Exhausted {
		cause = message.MaxDeliveries
	}
	record := &message.Death{Cause: cause, Time: s.Wall, Expiration: it.Expires}
	if !q.kind.CompleteDeath(it, e, record) {
		q.Settle(s, it)
		s.count(TransientExpired, "")
		return
	}
	if err := d.checkRoom(1, int64(it.Size)); err != nil {
		d.refused(s, q, death{it, record.Cause}, e.ID, err)
		return
	}
	record.Detail = it.Past().Detail
	record.Deliveries = it.Past().Deliveries
	e.Death = record
	q.Settle(s, it)
	d.usable().Enqueue(s, NewMessage(e))
	s.count(Died, record.Cause)
}

// refused decides on a message that the DMQ cannot take.
func (d *deadLetters) refused(s *Step, q *Queue, dead death, id string, reason error) {
	it := dead.item
	failedTransfer, changed := it.Past().Transit != nil, dead.cause == message.SubscriptionChanged
	switch {
	case failedTransfer && !d.core.DeletesFailedTransfers():
		q.markStuck(s, dead, "a message whose transfer failed", id, reason)
		q.StoreHistory(s, it)
	case changed && d.usable() != nil:
		q.markStuck(s, dead, "a message of a changed subscription", id, reason)
	case failedTransfer || changed || dead.cause == message.Expired || !d.core.options.Persistent:
		q.Settle(s, it)
		s.Log(slog.LevelWarn, "a message was deleted", "from", q.String(), "id", id, "cause", dead.cause, "reason", reason)
		s.count(Deleted, dead.cause)
	default:
		q.keepDeliverable(s, it, reason)
		q.StoreHistory(s, it)
	}
}

func (q *Queue) markStuck(s *Step, dead death, what, id string, reason error) {
	if len(q.dead.stuck) == 0 {
		s.Log(slog.LevelWarn, what+" stays where it is, until the dead message queue can take it", "in", q.String(), "id", id, "reason", reason)
	}
	q.dead.stuck = append(q.dead.stuck, dead)
	q.MarkDirty(s)
}

// retryStuck gives the DMQ as many as fit, and returns when to try again.
func (d *deadLetters) retryStuck(s *Step, q *Queue) (wake int64) {
	pending := &q.dead
	if len(pending.stuck) == 0 {
		return Never
	}
	if s.Uptime < pending.retryAt {
		return pending.retryAt
	}
	pending.retryAt = s.After(RetryEvery)
	if len(pending.waiting) > 0 || d.checkRoom(1, 0) != nil || d.core.store.AdmitSettling(int64(pending.stuck[0].item.Size)) != nil {
		return pending.retryAt
	}
	dmq, bytes := d.usable(), int64(0)
	pending.stuck = slices.DeleteFunc(pending.stuck, func(dead death) bool {
		if !dmq.Fits(len(pending.waiting)+1, bytes+int64(dead.item.Size)) {
			return false
		}
		bytes += int64(dead.item.Size)
		pending.waiting = append(pending.waiting, dead)
		return true
	})
	q.MarkDirty(s)
	return pending.retryAt
}
