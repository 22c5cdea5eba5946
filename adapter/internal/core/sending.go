package core

import (
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	maxTargets = 2_000_000
	// maxBacklog bounds a non-durable subscription when max_memory is large or unlimited.
	maxBacklog = 1 << 30
)

// Sending routes messages to their queues, and decides whether there is room for them.
type Sending struct {
	core *Core
	// maxMessage is the largest Size that the store can hold, or 0 without one.
	maxMessage int
	// memory holds the non-persistent messages of stored queues, and transientMemory all those
	// of transient queues. Each has MaxMemory, so neither can starve the other.
	memory, transientMemory memoryUse
}

func newSending(c *Core) *Sending {
	return &Sending{
		core:            c,
		memory:          memoryUse{sharers: map[*[]byte]int{}},
		transientMemory: memoryUse{sharers: map[*[]byte]int{}},
	}
}

// Target is one message for one queue, which may be a planned one.
type Target struct {
	Queue   *Queue
	Message Message
	// Missed says that the queue is too far behind to get it. One slow subscriber must not stop a topic.
	Missed bool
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
		return route, lacking(wire.QueueLimits, q.ID, 1, 0, fault.New(fault.Stopped, "sending to %s was stopped by an operator", q))
	}
	return route, nil
}

// appendTargets adds the queues that a client's message goes to.
func (d *Sending) appendTargets(targets []Target, m Message, sender *Conn) ([]Target, error) {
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
		return append(targets, Target{Queue: Planned(Definition{Name: to.Name}), Message: m}), nil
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
func (d *Sending) FanOut(targets []Target, m Message, publisher *Conn) []Target {
	for _, q := range d.core.Catalog.routes.Targets(m.Envelope.Destination) {
		if q.kind.(*subscription).accepts(m.Envelope, publisher) {
			targets = append(targets, Target{Queue: q, Message: m, Missed: d.isBehind(q)})
		}
	}
	return targets
}

// isBehind gives a non-durable subscription a quarter of the memory budget. Once half is
// taken, only those that are nearly up to date get more, so that slow ones do not starve them.
func (d *Sending) isBehind(q *Queue) bool {
	share := d.BacklogShare()
	if d.transientMemory.bytes > d.core.options.MaxMemory/2 {
		share /= 64
	}
	return q.transient && q.Weight() > share
}

// BacklogShare is the Weight past which a queue misses messages for non-durable subscribers.
func (d *Sending) BacklogShare() int64 { return min(d.core.options.MaxMemory/4, maxBacklog) }

// IsNonDurable reports whether the target is a non-durable subscription.
func (t Target) IsNonDurable() bool { return t.Queue.transient && t.Message.Envelope.Destination.Topic }

// Place carries out a target that has been admitted.
func (d *Sending) Place(s *Step, t Target) {
	q := d.core.Catalog.CreateIfPlanned(s, t.Queue)
	if t.Missed {
		s.count(Missed, "")
		q.consumers.warnOfMissing(s)
		return
	}
	if q.consumers.missing && q.Messages.Counts().Depth == 0 {
		q.consumers.missing = false
	}
	q.Enqueue(s, t.Message)
}
