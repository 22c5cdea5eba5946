package core

import (
	"fmt"
	"strconv"
	"time"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// delivery is one message's stay with one consumer. It is that message's Holder.
type delivery struct {
	to     *Attachment
	number uint64
	item   *queue.Item
	sentAt int64
	// messageID is for operators, since the body may leave memory.
	messageID string
	inQueue   ordered.Link[*delivery]
	// mayBeSeen says that the client is free to give it to application code, and that the store says so.
	mayBeSeen bool
	// listedIn is the last of its transport's commits that acknowledged it.
	listedIn uint64
}

func (d *delivery) heldFor(s *Step) time.Duration { return time.Duration(s.Uptime - d.sentAt) }

func (c *Conn) delivery(id wire.DeliveryID) *delivery {
	consumer := c.consumers[id.Consumer]
	if consumer == nil {
		return nil
	}
	d, _ := consumer.deliveries.Get(id.Number)
	return d
}

// deliver sends a message, whose body is in memory, to a consumer with credit.
func (a *Attachment) deliver(s *Step, it *queue.Item) {
	c, q := a.consumer, a.queue
	wasIdle := c.isIdle()
	stored := c.conn.present(q, it)
	c.sent++
	if c.keepsPrefetch {
		c.taken = c.sent
	}
	c.sentBytes += uint64(len(stored.Envelope))
	c.lastOfPriority[it.Priority] = c.sent
	c.waiting = false
	d := &delivery{to: a, number: c.sent, item: it, sentAt: s.Uptime, messageID: message.IDOf(*it.Body)}
	d.inQueue.Value = d
	c.deliveries.Load(d.number, d)
	q.Take(it, a.reader, d)
	a.held++
	a.lastSent = d.number
	c.latest = a
	q.consumers.deliveries.PushBack(&d.inQueue)

	past := it.Past()
	if !past.MaybeDelivered {
		d.allowSeeing(s)
	}
	isolated := past.Crashed || (past.Excused && q.isLastChance(past))
	if isolated && wasIdle {
		c.lastIsolated = d.number
	}
	c.conn.emit(s, &wire.Delivery{
		DeliveryID:     wire.DeliveryID{Consumer: c.id, Number: d.number},
		Stored:         stored,
		MaybeDelivered: past.MaybeDelivered,
		Isolated:       isolated,
		Charged:        past.Failures,
		Lasting:        q.lasts(it),
		Serial:         q.Policy.Serial,
		Queue:          q.Def.Name,
		FirstOfGroup:   c.standing.KeepsGroups && q.KeepGroup(it),
	})
	if c.several {
		c.answerProbes(s, false)
	}
	a.refile()
}

// KeepGroup has the group of a message in flight stay with its reader, unless the
// message closes it. It reports whether the message is the group's first for that reader.
func (q *Queue) KeepGroup(it *queue.Item) (isFirst bool) {
	if it.Group() == "" {
		return false
	}
	isFirst = q.Messages.AssignGroup(it)
	sequence, _ := strconv.Atoi(fmt.Sprint(q.Envelope(it).Property(message.GroupSequenceProperty)))
	if sequence < 0 {
		q.Messages.CloseGroup(it)
	}
	return isFirst || sequence == 1
}

func (q *Queue) isLastChance(past queue.History) bool {
	limit := q.Policy.DeliveryLimit
	return limit > 0 && int(past.Failures)+1 >= limit
}

// present returns a message, whose body is in memory, as the client sees it.
func (c *Conn) present(q *Queue, it *queue.Item) wire.Stored {
	return wire.Stored{
		Ref:      q.refOf(it),
		Expires:  it.Expires,
		Count:    it.Past().Deliveries + 1,
		Envelope: q.BodyFor(c.envelopeVersion, it),
	}
}

func (q *Queue) refOf(it *queue.Item) wire.Ref {
	return wire.Ref{Queue: q.ID, Seq: it.Seq, Arrived: it.Arrived}
}

func (d *delivery) allowSeeing(s *Step) {
	d.mayBeSeen = true
	if q := d.to.queue; q.lasts(d.item) {
		s.Store(&store.MarkInFlight{Key: q.storeKey(d.item)})
	}
}

func (c *Conn) claim(s *Step, _ Request, claim *wire.Claim) error {
	d := c.delivery(claim.DeliveryID)
	if d == nil {
		return errTakenBack
	}
	d.allowSeeing(s)
	return nil
}

// Expired recalls a message that may be sitting in the buffer of an idle client.
func (d *delivery) Expired(s *Step, _ *queue.Item) {
	if d.number > d.to.consumer.taken {
		d.to.recall(s)
	}
}

// Settled implements Holder.
func (d *delivery) Settled(s *Step, _ *queue.Item) {
	d.to.consumer.countAcknowledgement(s)
	d.end(s)
}

func (c *Consumer) countAcknowledgement(s *Step) {
	c.acknowledgements.add(s, 1)
	c.conn.acknowledgements.add(s, 1)
}

// resume undoes end, for a consumer that is still open.
func (d *delivery) resume(s *Step) {
	a, q := d.to, d.to.queue
	d.sentAt = s.Uptime
	a.consumer.deliveries.Set(d.number, d)
	a.held++
	q.holders[d.item] = d
	q.consumers.deliveries.PushBack(&d.inQueue)
	a.refile()
	q.MarkDirty(s)
}

// end forgets the delivery. The caller decides what becomes of the message.
func (d *delivery) end(s *Step) {
	a, q := d.to, d.to.queue
	a.consumer.deliveries.Delete(d.number)
	a.held--
	delete(q.holders, d.item)
	d.inQueue.Remove()
	a.refile()
	a.consumer.forgetIfDone(s)
	q.MarkDirty(s)
}

// returnUnseen puts back, uncounted, a message that no application saw.
func (d *delivery) returnUnseen(s *Step) {
	q := d.to.queue
	d.end(s)
	q.Requeue(s, d.item)
	if d.mayBeSeen && q.lasts(d.item) {
		s.Store(&store.Requeue{Key: q.storeKey(d.item)})
	}
}

// lose puts back a message whose transport has ended.
func (d *delivery) lose(s *Step, crashed bool) {
	if !d.mayBeSeen {
		d.returnUnseen(s)
		return
	}
	d.end(s)
	d.to.queue.countLostDelivery(s, d.item, crashed)
}
