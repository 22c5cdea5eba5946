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
	_, err := d.resolve(to)
	return err
}

// resolve returns the local route of a send. That is empty for another broker's temporary destination.
func (d *Sending) resolve(to message.Destination) (route routing.Route[*Queue], err error) {
	c := d.core
	if c.temporaries.hasEnded(to) {
		return route, routing.ErrTemporaryGone
	}
	if c.temporaries.isRemote(to) {
		return route, nil
	}
	route, err = c.Catalog.routes.Resolve(to)
	switch {
	case err != nil:
		return route, err
	case route.Create:
		return route, c.Catalog.CheckRoom(1)
	case !to.Topic && route.Targets[0].Def.SendStopped:
		q := route.Targets[0]
		// It waits only for the start. A commit may need no room, if it also acknowledges.
		return route, lacking(wire.QueueLimits, q.ID, 0, 0, fault.New(fault.Stopped, "sending to %s was stopped by an operator", q))
	}
	return route, nil
}

// appendTargets adds the queues that a client's message goes to.
func (d *Sending) appendTargets(targets []Target, m *Message, sender *Conn) ([]Target, error) {
	c, to := d.core, m.Envelope.Destination
	if m.Envelope.Death != nil {
		dmq, err := c.deadLetters.queue()
		return append(targets, Target{Queue: dmq, Message: m}), err
	}
	route, err := d.resolve(to)
	switch {
	case err != nil:
		return nil, err
	case c.temporaries.isRemote(to):
		return c.network.AppendTargets(targets, m), nil
	case route.Create:
		return append(targets, Target{Queue: c.Catalog.planned(to.Name), Message: m}), nil
	case !to.Topic:
		return append(targets, Target{Queue: route.Targets[0], Message: m}), nil
	}
	targets = d.FanOut(targets, m, sender)
	if len(targets) > maxTargets {
		return nil, fault.New(fault.LimitExceeded, "a transaction makes at most %d copies for subscriptions", maxTargets)
	}
	if message.IsTemporary(to.Name) {
		return targets, nil
	}
	return c.network.AppendTargets(targets, m), nil
}

// FanOut adds each local subscription that wants a topic's message. The publisher is nil if it is at another broker.
func (d *Sending) FanOut(targets []Target, m *Message, publisher *Conn) []Target {
	for _, q := range d.core.Catalog.routes.Targets(m.Envelope.Destination) {
		if q.kind.(*subscription).accepts(m.Envelope, publisher) {
			targets = append(targets, Target{Queue: q, Message: m})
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
	return q.enqueue(s, t.Message, t.stored)
}
