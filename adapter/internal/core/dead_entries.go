package core

import (
	"cmp"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

var errNoEntry = fault.New(fault.NoMessage, "the dead message queue has no such entry")

func (d *deadLetters) entry(id string) (*Queue, *queue.Item, error) {
	dmq, err := d.queue()
	if err != nil {
		return nil, nil, err
	}
	ref, err := wire.ParseEntryID(id)
	if err != nil {
		return nil, nil, err
	}
	if it := dmq.Messages.Get(ref.Seq); it != nil && ref.Queue == dmq.ID {
		return dmq, it, nil
	}
	return nil, nil, errNoEntry
}

// rangeOf is Queue.rangeOf for the DMQ. A filter that names an entry has a range of its own.
func (d *deadLetters) rangeOf(filter *wire.DeadFilter, after, through uint64) (dmq *Queue, _, _ uint64, err error) {
	if filter.Entry != "" {
		dmq, it, err := d.entry(filter.Entry)
		if err != nil {
			return nil, 0, 0, err
		}
		return dmq, it.Seq - 1, it.Seq, nil
	}
	dmq, err = d.queue()
	if err != nil {
		return nil, 0, 0, err
	}
	after, through = dmq.rangeOf(after, through)
	return dmq, after, through, nil
}

// entryChange is an operator's request for one dead message.
type entryChange struct {
	conn    *Conn
	request Request
	dmq     *Queue
	item    *queue.Item
	// apply runs just before the entry is removed, and may refuse that.
	apply func(*Step, *message.Envelope) error
}

// removeEntry answers the request once the message is out of any consumer's prefetch, and its body is in memory.
func (c *Conn) removeEntry(s *Step, r Request, id string, apply func(*Step, *message.Envelope) error) error {
	dmq, it, err := c.core.deadLetters.entry(id)
	if err != nil {
		return err
	}
	change := &entryChange{c, r, dmq, it, apply}
	change.attempt(s, false)
	return ErrLater
}

func (e *entryChange) attempt(s *Step, recalled bool) {
	c, dmq, it := e.conn, e.dmq, e.item
	switch {
	case c.closed: // the client will ask again on its next transport
	case dmq.deleted || it.State() == queue.Gone:
		c.Reply(s, e.request, nil, errNoEntry)
	case dmq.preparedBy(it) != nil:
		c.Reply(s, e.request, nil, dmq.preparedBy(it).errHolds())
	case it.State() == queue.InFlight && recalled:
		c.Reply(s, e.request, nil, fault.New(fault.InUse, "an application has received the message and not yet settled it, on %s", c.describeHolder(dmq.holderOf(it), dmq)))
	case it.State() == queue.InFlight:
		dmq.consumers.afterRecall(s, func(s *Step) { e.attempt(s, true) })
	case it.Body == nil:
		dmq.withBodies(s, oneRead(dmq.Messages.From(it.Seq)), func(s *Step) { e.attempt(s, false) })
	default:
		err := e.finish(s)
		c.Reply(s, e.request, nil, err)
	}
}

func (e *entryChange) finish(s *Step) error {
	envelope := e.dmq.Envelope(e.item)
	e.request.about = []any{"message", envelope.ID, "origin", envelope.Destination.Name}
	_, deletes := e.request.request.Command.(*wire.DeleteDead)
	if err := e.conn.authorizeRepair(envelope.Destination, deletes); err != nil {
		return err
	}
	if err := e.apply(s, envelope); err != nil {
		return err
	}
	e.dmq.Settle(s, e.item)
	e.conn.Applied(s, e.request)
	return nil
}

func (c *Conn) deleteDead(s *Step, r Request, request *wire.DeleteDead) error {
	return c.removeEntry(s, r, request.Entry, func(*Step, *message.Envelope) error { return nil })
}

func (c *Conn) reregister(s *Step, r Request, request *wire.Reregister) error {
	return c.removeEntry(s, r, request.Entry, func(s *Step, dead *message.Envelope) error {
		targets, err := c.core.deadLetters.admitSuccessor(dead, request.MessageID, message.After(request.Timestamp, c.core.ahead), "")
		if err == nil {
			c.core.Sending.placeAll(s, targets)
		}
		return err
	})
}

// admitSuccessor makes a new message of a dead one, for the named queue or else for where it came from.
// A stop does not hinder it: that is how an operator repairs a queue in peace.
func (d *deadLetters) admitSuccessor(dead *message.Envelope, id string, timestamp int64, to string) (targets []Target, err error) {
	e := *dead
	e.ID, e.Timestamp = id, timestamp
	e.OriginalID, e.FirstID = "", ""
	e.Death = nil
	e.Delay = 0
	if err := e.CheckHeaders(); err != nil {
		return nil, err
	}
	e.OriginalID = dead.ID
	e.FirstID = cmp.Or(dead.FirstID, dead.OriginalID)
	if to == "" {
		targets, err = d.targetsFor(dead, NewMessage(&e))
	} else {
		redirect(&e, to)
		targets, err = d.core.Sending.targetsAt(NewMessage(&e))
	}
	if err != nil {
		return nil, err
	}
	return targets, d.core.Sending.admitSome(targets)
}

// targetsFor gives a dead message's successor its origin. A schedule's message that
// was refused has been in no queue, so it goes wherever its topic or forward leads.
func (d *deadLetters) targetsFor(dead *message.Envelope, m *Message) ([]Target, error) {
	sending, to := d.core.Sending, dead.Destination
	if !isRefusedWhenDue(dead) || (!to.Topic && !sending.IsSpread(to)) {
		origin, err := d.origin(dead)
		return []Target{{Queue: origin, Message: m}}, err
	}
	targets, err := sending.Route(nil, m, nil)
	if err == nil && len(targets) == 0 {
		err = fault.New(fault.InvalidDestination, "%s has no subscription that would get it", to)
	}
	return targets, err
}

func (d *deadLetters) origin(e *message.Envelope) (*Queue, error) {
	if e.Death == nil || e.Destination == d.destination() {
		return nil, fault.New(fault.InvalidDestination, "the message was sent to this queue before it became the dead message queue")
	}
	if outbox := d.core.network.OutboxOf(e.Death); outbox != nil {
		return outbox, nil
	}
	if e.Destination.Topic {
		sub := d.core.subscriptions.byKey[subscriptionKey{e.Death.ClientID, e.Death.Subscription, e.Death.Durable}]
		if sub == nil || !sub.def().selects(e.Destination.Name) {
			return nil, fault.New(fault.InvalidDestination, "its subscription to %s no longer exists", e.Destination)
		}
		return sub.queue, nil
	}
	catalog := d.core.Catalog
	if origin := catalog.NamedOrPlanned(e.Destination.Name); origin.Policy.DeleteWhenIdle > 0 && catalog.checkAutoCreate(e.Destination.Name) == nil {
		return origin, nil // it may have gone for being empty
	}
	origin, err := catalog.Existing(e.Destination.Name)
	if err != nil {
		return nil, fmt.Errorf("return to %s: %w", e.Destination, err)
	}
	return origin, nil
}
