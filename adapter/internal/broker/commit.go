package broker

import (
	"bytes"
	"slices"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// unpack checks the messages of a commit.
func unpack(commit *wire.Commit) ([]parcel, error) {
	parcels := make([]parcel, len(commit.Sends)+len(commit.Dead))
	size := 0
	for i, data := range slices.Concat(commit.Sends, commit.Dead) {
		// A copy, or one small message would keep its whole frame in memory.
		data = bytes.Clone(data)
		e, err := message.Decode(data)
		if err == nil && i < len(commit.Sends) {
			err = e.Check()
		} else if err == nil {
			err = e.CheckDead()
		}
		if err != nil {
			return nil, err
		}
		if size += e.Size(); size > wire.MaxTransactionBytes {
			return nil, fault.New(fault.LimitExceeded, "a transaction holds at most %d MiB", wire.MaxTransactionBytes>>20)
		}
		parcels[i] = parcel{Envelope: e, data: &data}
	}
	return parcels, nil
}

const maxPlacements = 2_000_000

// placement is one message for one queue, which may be a planned one.
type placement struct {
	queue  *destination
	parcel parcel
	// missed says that the queue is a subscription that is too far behind to get it.
	missed bool
}

// commit checks everything before it changes anything.
func (c *Conn) commit(r Request, commit *wire.Commit) error {
	b := c.broker
	acks, err := c.held(commit.Acks)
	if err != nil {
		return err
	}
	durable, dropped := false, 0
	placements := make([]placement, 0, len(r.parcels))
	for _, p := range r.parcels {
		if (commit.Replies || len(acks) > 0) && p.Death == nil && b.hasEnded(p.Destination) {
			if b.uptime < b.callersDue {
				return errCallerAwaited
			}
			dropped++
			continue
		}
		if placements, err = c.route(placements, p); err != nil {
			return err
		}
		durable = durable || !p.NonPersistent
	}
	if err := b.admit(placements, acks); err != nil {
		return err
	}
	for _, h := range acks {
		durable = durable || h.item.Stored
		b.settle(h.consumer.queue, h.item)
	}
	for range dropped {
		b.whenStored(b.Counters.replyDropped)
	}
	for _, p := range placements {
		durable = durable || p.queue.sender != nil
		b.place(p)
	}
	c.done(r, durable)
	return nil
}

// held returns each hand-over once, though a client may list one twice.
func (c *Conn) held(names []wire.DeliveryID) ([]*handover, error) {
	handovers := make([]*handover, 0, len(names))
	c.commits++
	for _, name := range names {
		h := c.handover(name)
		if h == nil {
			return nil, errStale
		}
		if h.listedIn != c.commits {
			h.listedIn = c.commits
			handovers = append(handovers, h)
		}
	}
	return handovers, nil
}

var errStale = fault.New(fault.RolledBack, "the broker took a received message back, because the connection was interrupted")

// route appends the places that a message goes to.
func (c *Conn) route(placements []placement, p parcel) ([]placement, error) {
	if p.Death != nil {
		dmq, err := c.broker.deadQueue()
		return append(placements, placement{queue: dmq, parcel: p}), err
	}
	if err := c.broker.checkSend(p.Destination); err != nil {
		return nil, err
	}
	if home := c.broker.homeOf(p.Destination); home != "" {
		return c.broker.passOn(placements, home, p), nil
	}
	if p.Destination.Topic {
		if placements = c.broker.fanOut(placements, p, c); len(placements) > maxPlacements {
			return nil, fault.New(fault.LimitExceeded, "a transaction makes at most %d copies for subscriptions", maxPlacements)
		}
		return c.broker.copyAbroad(placements, p), nil
	}
	return append(placements, placement{queue: c.broker.queueOrPlanned(p.Destination.Name), parcel: p}), nil
}

// checkSend reports why a destination takes no sends at all.
func (b *Broker) checkSend(to message.Destination) error {
	q := b.named[to.Name]
	switch {
	case b.hasEnded(to):
		return errTemporaryGone
	case message.IsTemporary(to.Name) && b.temporaries[to] == nil:
		return nil // another broker has it
	case to.Topic:
		return message.CheckName(to.Name)
	case to.Name == b.DMQ && b.DMQ != "":
		return fault.New(fault.InvalidDestination, "it is the dead message queue, which only the broker writes to")
	case q == nil:
		return b.mayAutoCreate(to.Name)
	case q.SendStopped:
		return lacking(wire.QueueLimits, q.id, 1, 0, fault.New(fault.Stopped, "sending to %s was stopped by an operator", q))
	}
	return nil
}

func (c *Conn) ack(name wire.DeliveryID) {
	if h := c.handover(name); h != nil {
		c.broker.settle(h.consumer.queue, h.item)
	}
}

func (c *Conn) lateAck(ref wire.Ref) {
	b := c.broker
	q := b.queues[ref.Queue]
	if q == nil || q.sender != nil || q.receiver != nil || !c.mayAcknowledge(q) {
		return
	}
	it := q.Get(ref.Seq)
	if it == nil || it.Arrived != ref.Arrived || it.Past().Transit != nil {
		return
	}
	// An unclaimed suspect has not been seen where it is now, and its claim will fail.
	if h := q.handovers[it]; h == nil || !h.mayBeSeen {
		b.settle(q, it)
	}
}
