package core

import (
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxTargets bounds the copies of one transaction.
const maxTargets = 2_000_000

// Sending routes messages to their queues, and decides whether there is room for them.
type Sending struct {
	core *Core
	// maxMessage is the largest Size that the store can hold, or 0 without one.
	maxMessage int
	// memory holds the non-persistent messages of stored queues, and transientMemory all those
	// of transient queues. Each has MaxMemory, so neither can starve the other.
	memory, transientMemory memoryUse
	missedLog               logLimiter
	// commitsPrepared is set while a prepared branch commits. Its sends were accepted at the prepare.
	commitsPrepared bool
	// fanOuts counts them, so that a subscription can say which one it was last offered in.
	fanOuts uint64
}

func newSending(c *Core) *Sending {
	return &Sending{
		core:            c,
		missedLog:       logLimiter{first: 10},
		memory:          memoryUse{sharers: map[*[]byte]int{}},
		transientMemory: memoryUse{sharers: map[*[]byte]int{}},
	}
}

// Target is one message for one queue, which may be a planned one.
type Target struct {
	Queue   *Queue
	Message *Message
	// Missed says that the queue is too far behind to get it. One slow subscriber must not stop a topic.
	Missed bool
	// stored is decided at admission.
	stored bool
}

// MaxMessage returns the largest Size that the store can hold, or 0 without one.
func (d *Sending) MaxMessage() int { return d.maxMessage }

func (d *Sending) memoryOf(q *Queue) *memoryUse {
	if q.transient {
		return &d.transientMemory
	}
	return &d.memory
}

// CheckSend reports why a destination takes no sends at all.
func (d *Sending) CheckSend(to message.Destination) error {
	c := d.core
	switch q := c.Catalog.Named(to.Name); {
	case c.temporaries.hasEnded(to):
		return routing.ErrTemporaryGone
	case c.temporaries.isRemote(to) || to.Name == message.SchedulerDestination:
		return nil
	case c.Catalog.routes.CheckAddress(to) != nil:
		return c.Catalog.routes.CheckAddress(to)
	case !to.Topic && q != nil:
		return q.checkNotStopped()
	case to.Topic || d.IsSpread(to):
		return message.CheckName(to.Name)
	}
	return c.Catalog.checkAutoCreate(to.Name)
}

func (q *Queue) checkNotStopped() error {
	if !q.Def.SendStopped || q.core.Sending.commitsPrepared {
		return nil
	}
	// It waits only for the start. A commit may need no room, if it also acknowledges.
	return lacking(wire.QueueLimits, q.ID, 0, 0, fault.New(fault.Stopped, "sending to %s was stopped by an operator", q))
}

// appendTargets adds the queues that a client's message goes to.
func (d *Sending) appendTargets(targets []Target, m *Message, sender *Conn) ([]Target, error) {
	switch e := m.Envelope; {
	case e.Death != nil:
		dmq, err := d.core.deadLetters.queue()
		return append(targets, Target{Queue: dmq, Message: m}), err
	case e.Schedule != nil:
		return d.core.scheduler.appendTarget(targets, e, sender)
	}
	return d.Route(targets, m, sender)
}

// appendLiteral adds exactly the queue that a message names. Of those that read as patterns, it creates only a virtual topic's.
func (d *Sending) appendLiteral(targets []Target, m *Message) ([]Target, error) {
	catalog, to := d.core.Catalog, m.Envelope.Destination
	var err error
	switch q := catalog.Named(to.Name); {
	case to.Topic || m.Envelope.IsAboutSchedule():
		err = fault.New(fault.InvalidDestination, "an import takes only plain messages for queues")
	case to.IsPattern() && q != nil && !catalog.routes.IsDMQ(to.Name):
		err = q.checkNotStopped()
	case to.IsPattern() && q == nil && message.VirtualTopicOf(to.Name) != "":
		err = catalog.checkAutoCreate(to.Name)
	case q == nil && !to.IsPattern():
		err = catalog.checkAutoCreate(to.Name)
	default:
		err = d.CheckSend(to)
	}
	if err != nil {
		return nil, err
	}
	return append(targets, Target{Queue: catalog.NamedOrPlanned(to.Name), Message: m}), nil
}

// Route adds the queues that a message's destination leads to. The sender is nil if it is no client of this broker.
func (d *Sending) Route(targets []Target, m *Message, sender *Conn) ([]Target, error) {
	c, to := d.core, m.Envelope.Destination
	err := d.CheckSend(to)
	switch {
	case err != nil:
	case c.temporaries.isRemote(to):
		targets = c.network.AppendTargets(targets, m)
	case d.IsSpread(to):
		targets, err = d.appendCopies(targets, m, sender)
	case to.Topic:
		targets = d.appendSubscribers(targets, m, sender)
	default:
		targets = append(targets, Target{Queue: c.Catalog.NamedOrPlanned(to.Name), Message: m})
	}
	if len(targets) > maxTargets {
		err = fault.New(fault.LimitExceeded, "a transaction makes at most %d copies for subscriptions and queues", maxTargets)
	}
	return targets, err
}

// appendSubscribers adds a topic's subscriptions, here and at other brokers.
func (d *Sending) appendSubscribers(targets []Target, m *Message, publisher *Conn) []Target {
	d.core.advisories.topicUsed(m.Envelope.Destination)
	targets = d.FanOut(targets, m, publisher)
	if message.IsTemporary(m.Envelope.Destination.Name) {
		return targets
	}
	return d.core.network.AppendTargets(targets, m)
}

// FanOut adds each local subscription that wants a topic's message, once. The publisher is nil if it is at another broker.
func (d *Sending) FanOut(targets []Target, m *Message, publisher *Conn) []Target {
	routes, topic := d.core.Catalog.routes, m.Envelope.Destination
	d.fanOuts++
	add := func(q *Queue) {
		sub := q.kind.(*subscription)
		if sub.offeredIn != d.fanOuts && sub.accepts(m.Envelope, publisher) {
			targets = append(targets, Target{Queue: q, Message: m})
		}
		sub.offeredIn = d.fanOuts
	}
	for _, q := range routes.Targets(topic) {
		add(q)
	}
	for _, q := range routes.PatternSubscriptions(topic.Name) {
		// One whose owner is gone keeps everything, for whoever it is handed to.
		if rights := d.core.rightsOfOwner(q.Def.Subscription.Owner); rights == nil || rights.MayReceive(topic) {
			add(q)
		}
	}
	return targets
}

// Place carries out a target that has been admitted. It returns nil for one that is missed.
func (d *Sending) Place(s *Step, t Target) *queue.Item {
	q := d.core.Catalog.CreateIfPlanned(s, t.Queue)
	if t.Missed {
		q.miss(s)
		return nil
	}
	if t.stored && !d.core.stores(q, t.Message) {
		s.count(Spilled, "")
	}
	it := q.enqueue(s, t.Message, t.stored)
	if q.Def.Scheduler {
		d.core.scheduler.start(s, it, t.Message.Envelope.Schedule)
	}
	return it
}

func (d *Sending) placeAll(s *Step, targets []Target) {
	for _, t := range targets {
		d.Place(s, t)
	}
}

// lasts reports whether a target that has been admitted is there after a restart.
func (t Target) lasts() bool { return t.Queue.traits.Transfers || (t.stored && !t.Queue.transient) }
