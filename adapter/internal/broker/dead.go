package broker

import (
	"cmp"
	"fmt"
	"log/slog"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

var errNoEntry = fault.New(fault.NoMessage, "the dead message queue has no such entry")

func (b *Broker) deadQueue() (*destination, error) {
	if dmq := b.named[b.DMQ]; dmq != nil {
		return dmq, nil
	}
	if b.DMQ == "" {
		return nil, fault.New(fault.InvalidDestination, "this broker has no dead message queue")
	}
	return nil, fault.New(fault.InvalidDestination, "the dead message queue %q does not exist", b.DMQ)
}

func (b *Broker) deadEntry(id string) (*destination, *queue.Item, error) {
	dmq, err := b.deadQueue()
	if err != nil {
		return nil, nil, err
	}
	ref, err := wire.ParseEntryID(id)
	if err != nil {
		return nil, nil, err
	}
	if it := dmq.Get(ref.Seq); it != nil && ref.Queue == dmq.id {
		return dmq, it, nil
	}
	return nil, nil, errNoEntry
}

// withDead changes a dead message, once it is out of any consumer's prefetch
// and its body is in memory, and answers the request.
func (c *Conn) withDead(r Request, id string, change func(*destination, *queue.Item) error) error {
	b := c.broker
	dmq, it, err := b.deadEntry(id)
	if err != nil {
		return err
	}
	var attempt func(recalled bool)
	attempt = func(recalled bool) {
		switch {
		case c.closed: // the client will ask again on its next link
		case dmq.deleted || it.State() == queue.Gone:
			c.reply(r, nil, errNoEntry)
		case it.State() == queue.Out && recalled:
			c.reply(r, nil, fault.New(fault.InUse, "an application has received the message and not yet settled it"))
		case it.State() == queue.Out:
			b.afterRecall(dmq, func() { attempt(true) })
		case it.Body == nil:
			b.withBodies(dmq, oneRead(dmq.From(it.Seq)), func() { attempt(false) })
		default:
			e := b.envelopeOf(dmq, it)
			r.about = []slog.Attr{slog.String("message", e.ID), slog.String("origin", e.Destination.Name)}
			err := c.authorizeRepair(r, e)
			if err == nil {
				err = change(dmq, it)
			}
			if err == nil {
				c.done(r, true)
			}
			c.reply(r, nil, err)
		}
	}
	attempt(false)
	return errLater
}

// reregister returns a dead message to where it came from, as a new message.
// A stop does not hinder it: that is how an operator repairs a queue in peace.
func (b *Broker) reregister(dmq *destination, it *queue.Item, command *wire.Reregister) error {
	e := b.envelopeOf(dmq, it)
	origin, err := b.origin(e)
	if err != nil {
		return err
	}
	oldID, firstID := e.ID, cmp.Or(e.FirstID, e.OriginalID)
	e.ID, e.Timestamp = command.MessageID, command.Timestamp
	e.Death, e.OriginalID, e.FirstID, e.Delay = nil, "", "", 0
	if err := e.CheckHeaders(); err != nil {
		return err
	}
	e.OriginalID, e.FirstID = oldID, firstID
	p := placement{queue: origin, parcel: pack(e)}
	if err := b.admit([]placement{p}, nil); err != nil {
		return err
	}
	b.settle(dmq, it)
	b.place(p)
	return nil
}

func (b *Broker) origin(e *message.Envelope) (*destination, error) {
	if e.Death == nil || e.Destination == (message.Destination{Name: b.DMQ}) {
		return nil, fault.New(fault.InvalidDestination, "the message was sent to this queue before it became the dead message queue")
	}
	if d := e.Death; d.ClientID == outboxClientID && d.Subscription != b.Peering.Self {
		return b.outbox(d.Subscription), nil
	}
	if d := e.Death; e.Destination.Topic {
		q := b.subscriptions[subscriptionKey{d.ClientID, d.Subscription, d.Durable}]
		if q == nil || q.Subscription.Topic != e.Destination.Name {
			return nil, fault.New(fault.InvalidDestination, "its subscription to %s no longer exists", e.Destination)
		}
		return q, nil
	}
	origin, err := b.existing(e.Destination.Name)
	if err != nil {
		return nil, fmt.Errorf("return to %s: %w", e.Destination, err)
	}
	return origin, nil
}
