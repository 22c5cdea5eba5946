package core

import (
	"cmp"
	"errors"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

var errTooLate = fault.New(fault.NoMessage, "no such message waits there: it has been delivered, has expired, or has left for another broker")

// cancel is the search for a message's copies. In a transaction it then keeps them from delivery, until the commit or the rollback.
type cancel struct {
	conn    *Conn
	request Request
	command *wire.Cancel
	// queues are yet to be searched.
	queues []*Queue
	copies []messageCopy
	// envelope is that of the first copy.
	envelope *message.Envelope
	// heldAt is the uptime since which it holds them, or 0.
	heldAt int64
	// ofOtherUser says that it rests on an admin's right.
	ofOtherUser bool
}

type messageCopy struct {
	queue *Queue
	item  *queue.Item
}

func (c *Conn) cancel(s *Step, r Request, command *wire.Cancel) error {
	switch {
	case len(c.cancels)+c.searching >= wire.MaxTransactionMessages:
		return fault.New(fault.LimitExceeded, "a connection has at most %d cancels under way", wire.MaxTransactionMessages)
	case c.cancels[command.Number] != nil:
		return fault.New(fault.IllegalState, "cancel %d is under way already", command.Number)
	}
	queues, err := c.core.queuesBehind(command.Destination)
	if err != nil {
		return err
	}
	k := &cancel{conn: c, request: r, command: command, queues: queues}
	if command.Number != 0 {
		c.cancels[command.Number] = k
	}
	c.searching++
	k.search(s)
	return ErrLater
}

// queuesBehind returns every queue here that a destination's messages may be in.
func (c *Core) queuesBehind(to message.Destination) (queues []*Queue, err error) {
	routes := c.Catalog.routes
	if err := cmp.Or(message.CheckName(to.Name), routes.CheckAddress(to)); err != nil {
		return nil, err
	}
	for _, end := range routes.PossibleEnds(to, directory{c}) {
		queues = append(queues, routes.Targets(end)...)
		if end.Topic {
			queues = append(queues, routes.PatternSubscriptions(end.Name)...)
		}
		if c.network.HasSubscribers(end) {
			return nil, fault.New(fault.InvalidDestination, "the messages of %s leave at once for subscribers at other brokers, and so cannot be cancelled", end)
		}
	}
	if at := slices.IndexFunc(queues, func(q *Queue) bool { return q.traits.Transfers }); at >= 0 {
		return nil, fault.New(fault.InvalidDestination, "the messages of %s leave at once for its peer, and so cannot be cancelled", queues[at])
	}
	slices.SortFunc(queues, func(x, y *Queue) int { return cmp.Compare(x.ID, y.ID) })
	return slices.Compact(queues), nil
}

func (k *cancel) search(s *Step) {
	if len(k.queues) == 0 || k.conn.closed {
		k.conn.searching--
		k.conn.Reply(s, k.request, nil, k.finish(s))
		return
	}
	q, id := k.queues[0], k.command.MessageID
	k.queues = k.queues[1:]
	q.withIDIndex(s, func(s *Step) {
		items := q.mayHaveID(id)
		q.withBodies(s, items, func(s *Step) {
			for _, it := range items {
				if !q.deleted && it.State() != queue.Gone && q.Envelope(it).ID == id {
					k.copies = append(k.copies, messageCopy{q, it})
					k.envelope = cmp.Or(k.envelope, q.Envelope(it))
				}
			}
			if len(k.queues) > 0 && q.core.env.OverBudget() {
				q.core.env.Later(k.search)
			} else {
				k.search(s)
			}
		})
	})
}

func (k *cancel) finish(s *Step) error {
	c, number := k.conn, k.command.Number
	if c.closed || (number != 0 && c.cancels[number] != k) {
		return errTakenBack
	}
	if err := k.check(s); err != nil {
		delete(c.cancels, number)
		if errors.Is(err, errTooLate) {
			s.count(CancelTooLate, "")
		}
		return err
	}
	k.ofOtherUser = k.envelope.Sender != c.user
	k.envelope = nil
	if number == 0 {
		k.commit(s)
		c.Applied(s, k.request)
		return nil
	}
	k.heldAt = s.Uptime
	for _, m := range k.copies {
		m.queue.Messages.Hold(m.item)
		c.core.cancelled[m.item] = k
	}
	return nil
}

// check allows only what no application can have seen. Where there are copies, one that is missing may have been delivered, unless they are still delayed.
func (k *cancel) check(s *Step) error {
	c, to, e := k.conn, k.command.Destination, k.envelope
	if e == nil {
		return errTooLate
	}
	if !c.rights.MayAdminister(to) && e.Sender != c.rights.User {
		return c.deny("cancel a message that another user has sent")
	}
	if (to.Topic || c.core.Sending.IsSpread(to)) && (e.Delay == 0 || e.DeliveryTime() <= s.Wall) {
		return errTooLate
	}
	for _, m := range k.copies {
		switch state := m.item.State(); {
		case m.queue.deleted || m.item.Past().Deliveries > 0:
			return errTooLate
		case state == queue.Blocked:
			return fault.New(fault.InUse, "another transaction is cancelling the message")
		case state != queue.Ready && state != queue.Waiting:
			return errTooLate
		}
	}
	return nil
}

// commit also removes a copy that is on its way to the DMQ.
func (k *cancel) commit(s *Step) {
	delete(k.conn.cancels, k.command.Number)
	for _, m := range k.copies {
		if !m.queue.deleted && m.item.State() != queue.Gone {
			m.queue.Settle(s, m.item)
		}
	}
}

func (k *cancel) rollBack(s *Step) {
	delete(k.conn.cancels, k.command.Number)
	for _, m := range k.copies {
		if k.heldAt == 0 {
			continue
		}
		delete(k.conn.core.cancelled, m.item)
		if !m.queue.deleted && m.item.State() == queue.Blocked {
			m.queue.Requeue(s, m.item)
		}
	}
}

func (c *Conn) rollBackCancels(s *Step, _ Request, request *wire.RollBackCancels) error {
	for _, number := range request.Numbers {
		if k := c.cancels[number]; k != nil {
			k.rollBack(s)
		}
	}
	return nil
}

// heldCancels fails if one was made on an earlier transport, whose end has let its message go, or if its message may be in the DMQ by now.
func (c *Conn) heldCancels(numbers []uint64) (held []*cancel, err error) {
	for _, number := range numbers {
		k := c.cancels[number]
		if k == nil || k.heldAt == 0 {
			return nil, fault.New(fault.RolledBack, "the broker let a cancelled message go, because the connection was interrupted or the right to it was lost")
		}
		if slices.ContainsFunc(k.copies, func(m messageCopy) bool { return !m.queue.deleted && m.item.State() == queue.Gone }) {
			return nil, fault.New(fault.RolledBack, "the cancelled message %s was purged meanwhile, or its subscription was changed", k.command.MessageID)
		}
		held = append(held, k)
	}
	return held, nil
}
