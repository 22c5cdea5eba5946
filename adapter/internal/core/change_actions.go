package core

import (
	"fmt"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// action is what differs between deleting, moving, dead-lettering, releasing and re-registering.
type action struct {
	// prepare checks everything and changes nothing. What it returns cannot fail, and runs once no client holds the message.
	prepare func(*Step, chosenMessage, *wire.Outcome) (carryOut func(*Step), refusal error)
	// haltsWhenRefused keeps later messages from overtaking one that the target has no room for.
	haltsWhenRefused bool
	// makesCopies says that one message may take long, since a forward can lead to many queues.
	makesCopies bool
}

func (ch *change) newAction() (action, error) {
	q, kind, to := ch.queue, ch.command.Action, ch.command.To
	switch {
	case to != "" && kind != wire.ActionMove && kind != wire.ActionReregister:
		return action{}, fault.New(fault.InvalidArgument, "only a move and a re-registration have a target")
	case kind == wire.ActionDelete:
		return action{prepare: ch.prepareDelete}, nil
	case kind == wire.ActionRelease:
		return action{prepare: ch.prepareRelease}, nil
	case kind == wire.ActionDeadLetter && q.traits.DMQ:
		return action{}, fault.New(fault.InvalidDestination, "its messages are dead already")
	case kind == wire.ActionDeadLetter:
		return action{prepare: ch.prepareDeadLetter, haltsWhenRefused: true}, q.core.deadLetters.checkUsable()
	case kind == wire.ActionReregister && !q.traits.DMQ:
		return action{}, fault.New(fault.InvalidArgument, "only a dead message can be re-registered")
	case kind == wire.ActionReregister && to == "":
		return action{prepare: ch.prepareReregister, makesCopies: true}, nil
	case kind == wire.ActionReregister || (kind == wire.ActionMove && q.traits.DMQ):
		return action{prepare: ch.prepareReregister, haltsWhenRefused: true, makesCopies: true}, ch.checkTarget()
	case kind == wire.ActionMove:
		return action{prepare: ch.prepareMove, haltsWhenRefused: true, makesCopies: true}, ch.checkTarget()
	}
	return action{}, fault.New(fault.InvalidArgument, "%.64q is not an action", kind)
}

func (ch *change) target() message.Destination { return message.Destination{Name: ch.command.To} }

func (ch *change) checkTarget() error {
	to := ch.target()
	switch {
	case to.Name == "":
		return fault.New(fault.InvalidArgument, "a move needs a target queue")
	case to.Name == ch.queue.Def.Name:
		return fault.New(fault.InvalidDestination, "the messages are in %s already", to)
	case message.IsTemporary(to.Name) || to.Name == message.SchedulerDestination:
		return fault.New(fault.InvalidDestination, "the target, %s, is not a lasting queue", to)
	case !ch.conn.rights.MaySend(to):
		return ch.conn.deny("send to " + to.String())
	case ch.queue.core.Sending.literalTarget(to) != nil:
		return nil
	}
	if err := ch.queue.core.Sending.CheckSend(to); err != nil {
		return fmt.Errorf("the target, %s: %w", to, err)
	}
	return nil
}

// literalTarget returns the queue of a name, if that exists and takes an operator's messages itself.
func (d *Sending) literalTarget(to message.Destination) *Queue {
	q := d.core.Catalog.Named(to.Name)
	if q == nil || q.traits.DMQ || d.IsSpread(to) {
		return nil
	}
	return q
}

// redirect is readdress for a message that may be back where it was sent.
func redirect(e *message.Envelope, queueName string) {
	readdress(e, message.Destination{Name: queueName})
	if e.SentTo == e.Destination {
		e.SentTo = message.Destination{}
	}
}

// targetsAt gives a message the queues that a send to a name would reach.
func (d *Sending) targetsAt(m *Message) ([]Target, error) {
	to := m.Envelope.Destination
	if q := d.literalTarget(to); q != nil {
		return []Target{{Queue: q, Message: m}}, nil
	}
	targets, err := d.Route(nil, m, nil)
	if err == nil && len(targets) == 0 {
		err = fault.New(fault.InvalidDestination, "%s forwards the message to no queue", to)
	}
	return targets, err
}

// admitSome is Admit, and also refuses a message that every target would go without.
func (d *Sending) admitSome(targets []Target) error {
	if err := d.Admit(targets); err != nil {
		return err
	}
	if !slices.ContainsFunc(targets, func(t Target) bool { return !t.Missed }) {
		return fault.New(fault.Full, "%s is full", targets[0].Queue)
	}
	return nil
}

func (ch *change) prepareDelete(_ *Step, m chosenMessage, _ *wire.Outcome) (func(*Step), error) {
	return func(s *Step) { ch.queue.Settle(s, m.item) }, nil
}

func (ch *change) prepareRelease(_ *Step, m chosenMessage, _ *wire.Outcome) (func(*Step), error) {
	q, it := ch.queue, m.item
	return func(s *Step) {
		if it.State() != queue.Waiting && it.State() != queue.Blocked {
			return
		}
		history := it.Past()
		history.Due = s.Wall
		history.DeliveryTime = min(history.DeliveryTime, s.Wall)
		q.Messages.MarkDead(it) // out of the queue's order, which depends on the history
		q.core.roomWaits.end(it)
		it.History = &history
		q.Requeue(s, it)
		q.StoreHistory(s, it)
	}, nil
}

func (ch *change) prepareDeadLetter(_ *Step, m chosenMessage, _ *wire.Outcome) (func(*Step), error) {
	q, it := ch.queue, m.item
	if err := q.core.deadLetters.checkRoom(1, int64(it.Size)); err != nil {
		return nil, err
	}
	return func(s *Step) {
		record := &message.Death{Cause: message.ByOperator, Time: s.Wall, Expiration: it.Expires}
		q.kind.CompleteDeath(it, m.envelope, record)
		q.core.deadLetters.enter(s, q, it, m.envelope, record)
	}, nil
}

// prepareMove keeps the message's ID, its time to live and what is left of its delay.
func (ch *change) prepareMove(s *Step, m chosenMessage, _ *wire.Outcome) (func(*Step), error) {
	q, it, sending := ch.queue, m.item, ch.queue.core.Sending
	e := *m.envelope
	redirect(&e, ch.command.To)
	moved := NewMessage(&e)
	moved.Transferred = q.lasts(it)
	moved.freesMemory = !it.Stored && !q.transient
	if it.Past().DeliveryTime <= s.Wall && !q.traits.Transfers { // it may have been released
		moved.EndDelay(s)
	}
	targets, err := sending.targetsAt(moved)
	if err != nil {
		return nil, err
	}
	for _, t := range targets {
		if err := t.Queue.checkNotStopped(); err != nil {
			return nil, err
		}
		if t.Queue.leavesBroker() && q.holderOf(it) != nil {
			return nil, fault.New(fault.InvalidDestination, "the message may have been processed, and %s cannot tell another broker so: move it to a local queue", t.Queue)
		}
	}
	if err := sending.admitSome(targets); err != nil {
		return nil, err
	}
	return func(s *Step) {
		past := it.Past()
		q.Settle(s, it)
		for _, t := range targets {
			if placed := sending.Place(s, t); placed != nil {
				q.core.Catalog.CreateIfPlanned(s, t.Queue).inherit(s, placed, past)
			}
		}
	}, nil
}

func (q *Queue) leavesBroker() bool { return q.Def.Settings.IsTransfer() || q.Def.Outbox != "" }

// inherit has a moved message show that it has been delivered before. Its failures were its last queue's, and do not count here.
func (q *Queue) inherit(s *Step, it *queue.Item, past queue.History) {
	if past.Deliveries > 0 && !q.leavesBroker() {
		q.RecordDeliveries(s, it, queue.History{Deliveries: past.Deliveries, MaybeDelivered: past.MaybeDelivered, Detail: past.Detail})
	}
}

func (ch *change) prepareReregister(s *Step, m chosenMessage, outcome *wire.Outcome) (func(*Step), error) {
	c := ch.queue.core
	id := c.newMessageID()
	targets, err := c.deadLetters.admitSuccessor(m.envelope, id, s.Wall, ch.command.To)
	if err != nil {
		return nil, err
	}
	outcome.NewID = id
	return func(s *Step) {
		ch.queue.Settle(s, m.item)
		c.Sending.placeAll(s, targets)
	}, nil
}
