package core

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/ordered"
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
	// atLimit holds the messages whose advisory is awaited.
	atLimit map[store.Key]awaitedAdvisory
	// moving is the weight of the batches that are under way, and turns holds the queues that wait for it to fall.
	moving int64
	turns  ordered.List[*Queue]
	// transferLog keeps a backlog that fails whole from filling the log. The DMQ has each message.
	transferLog logLimiter
	errorTexts  errorTexts
}

func newDeadLetters(c *Core) *deadLetters {
	return &deadLetters{core: c, atLimit: map[store.Key]awaitedAdvisory{}, transferLog: logLimiter{first: 10}}
}

// pendingDead is one queue's messages that are to leave it for the DMQ.
type pendingDead struct {
	// waiting goes by number. The batches sweep through it from next on, which is the order of the
	// bodies on the disk. marked counts the deaths, since each batch moves in their order.
	waiting      btree.Map[uint64, death]
	next, marked uint64
	turn         ordered.Link[*Queue]
	// moving says that a batch is being read.
	moving bool
	// stuck holds those that must not be delivered, and which the DMQ has refused.
	stuck   []death
	retryAt int64
}

type death struct {
	item  *queue.Item
	cause message.Cause
	order uint64
}

func (p *pendingDead) isEmpty() bool { return p.waiting.Len()+len(p.stuck) == 0 && !p.moving }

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

// forgetSettledDeaths follows an operator's removal of messages.
func (q *Queue) forgetSettledDeaths() {
	q.dead.stuck = slices.DeleteFunc(q.dead.stuck, func(d death) bool { return d.item.State() == queue.Gone })
}

// MarkDead sends a message on its way to the DMQ.
func (q *Queue) MarkDead(s *Step, it *queue.Item, cause message.Cause) {
	delete(q.holders, it)
	q.Messages.MarkDead(it)
	q.dead.marked++
	q.dead.waiting.Set(it.Seq, death{it, cause, q.dead.marked})
	q.MarkDirty(s)
}

// FailTransfer is MarkDead for a message with a Transit. The failure is stored with
// the verdict, because the move itself may come much later.
func (q *Queue) FailTransfer(s *Step, it *queue.Item, cause message.Cause, detail string) {
	transit := *it.History.Transit
	transit.Number = 0
	transit.Cause = cause
	q.MarkDead(s, it, cause)
	it.History = &queue.History{Detail: q.core.details.Of(message.CutDetail(detail)), Transit: &transit}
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

// checkUsable reports why there is no DMQ that messages can move to.
func (d *deadLetters) checkUsable() error {
	switch name := d.destination().Name; {
	case !d.core.options.Persistent:
		return errors.New("the non-persistent adapter has no dead message queue")
	case name == "":
		return errors.New("no dead message queue is named")
	case d.usable() == nil:
		return fmt.Errorf("the dead message queue %q does not exist", name)
	}
	return nil
}

// checkRoom reports why the DMQ cannot take messages. They move a batch at a time, so the disk need hold only one.
func (d *deadLetters) checkRoom(messages int, bytes int64) error {
	if err := d.checkUsable(); err != nil {
		return err
	}
	if err := d.usable().checkRoom(messages, bytes); err != nil {
		return err
	}
	oneBatch := max(min(bytes, readBytes), bytes/int64(messages))
	return d.core.store.AdmitSettling(oneBatch)
}

// moveNextBatch waits for earlier batches to be stored, so a million expiries swamp neither the journal nor the reads.
func (d *deadLetters) moveNextBatch(s *Step, q *Queue) {
	const maxMoving = 2 * readBytes
	pending := &q.dead
	if pending.moving || pending.waiting.Len() == 0 {
		return
	}
	if d.moving >= maxMoving {
		d.turns.Set(&pending.turn, true)
		return
	}
	pending.turn.Remove()
	batch, weight := pending.takeBatch()
	pending.moving = true
	d.moving += weight
	stored := func(s *Step) {
		d.moving -= weight
		for d.turns.Len() > 0 && d.moving < maxMoving {
			waiting := d.turns.First()
			waiting.dead.turn.Remove()
			d.moveNextBatch(s, waiting)
			if d.core.env.OverBudget() && d.moving > 0 {
				break
			}
		}
	}
	q.withBodies(s, slices.Collect(itemsOf(batch)), func(s *Step) {
		for _, dead := range batch {
			if !q.dropped && dead.item.State() == queue.PendingDead {
				d.moveToDMQ(s, q, dead.item, dead.cause)
			}
		}
		s.WhenStored(func() { d.core.env.Paced(weight, stored) })
		d.core.env.Later(func(s *Step) {
			pending.moving = false
			q.MarkDirty(s)
		})
	})
}

func (p *pendingDead) takeBatch() (batch []death, weight int64) {
	if last, _, _ := p.waiting.Max(); p.next > last {
		p.next = 0
	}
	items := oneRead(func(yield func(*queue.Item) bool) {
		p.waiting.Ascend(p.next, func(_ uint64, d death) bool { return yield(d.item) })
	})
	for _, it := range items {
		d, _ := p.waiting.Delete(it.Seq)
		batch = append(batch, d)
		weight += int64(it.Size) + itemOverhead
		p.next = it.Seq + 1
	}
	if p.waiting.Len() == 0 {
		p.next = 0
	}
	slices.SortFunc(batch, func(x, y death) int { return cmp.Compare(x.order, y.order) })
	return batch, weight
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
	if e.Request {
		q.Settle(s, it)
		s.count(RequestDropped, "")
		return
	}
	if record.Cause == message.Expired && q.Policy.DeleteExpired {
		q.Settle(s, it)
		s.count(ExpiredByPolicy, "")
		return
	}
	if err := d.checkRoom(1, int64(it.Size)); err != nil {
		d.refused(s, q, death{item: it, cause: record.Cause}, e.ID, err)
		return
	}
	d.enter(s, q, it, e, record)
}

// enter moves a message to the DMQ, which has room for it.
func (d *deadLetters) enter(s *Step, q *Queue, it *queue.Item, e *message.Envelope, record *message.Death) {
	record.Detail = it.Past().Detail.String()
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
	const maxRetried = 50_000
	pending := &q.dead
	if len(pending.stuck) == 0 {
		return Never
	}
	if s.Uptime < pending.retryAt {
		return pending.retryAt
	}
	pending.retryAt = s.After(RetryEvery)
	if pending.waiting.Len() > 0 || d.checkRoom(1, 0) != nil || d.core.store.AdmitSettling(int64(pending.stuck[0].item.Size)) != nil {
		return pending.retryAt
	}
	dmq, bytes := d.usable(), int64(0)
	pending.stuck = slices.DeleteFunc(pending.stuck, func(dead death) bool {
		if dead.item.State() != queue.PendingDead { // an operator has removed it
			return true
		}
		if pending.waiting.Len() == maxRetried || !dmq.Fits(pending.waiting.Len()+1, bytes+int64(dead.item.Size)) {
			return false
		}
		bytes += int64(dead.item.Size)
		q.MarkDead(s, dead.item, dead.cause)
		return true
	})
	q.MarkDirty(s)
	return pending.retryAt
}
