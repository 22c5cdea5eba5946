package core

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// noMessages is every planned queue's index. It is only read.
var noMessages = queue.New()

// Planned stands for a queue that is created only once a message for it has been admitted.
func Planned(def Definition) *Queue { return &Queue{Def: def, Messages: noMessages} }

func (q *Queue) isPlanned() bool { return q.Messages == noMessages }

// NamedOrPlanned returns a queue, whether or not it exists.
func (c *Catalog) NamedOrPlanned(name string) *Queue {
	if q := c.Named(name); q != nil {
		return q
	}
	return c.planned(name)
}

// NamedOrPlannedForNetwork is NamedOrPlanned for a queue that no application here has asked for. A virtual topic's then gets no copies of its own.
func (c *Catalog) NamedOrPlannedForNetwork(name string) *Queue {
	q := c.NamedOrPlanned(name)
	if q.isPlanned() {
		q.Def.ForNetwork = message.VirtualTopicOf(name) != ""
	}
	return q
}

func (c *Catalog) planned(name string) *Queue {
	q := Planned(Definition{Name: name, AutoCreated: true})
	q.core = c.core
	q.Policy = c.policyOf(&q.Def)
	return q
}

// CreateIfPlanned returns the real queue, which an earlier message may have created.
func (c *Catalog) CreateIfPlanned(s *Step, q *Queue) *Queue {
	if !q.isPlanned() {
		return q
	}
	existing := c.Named(q.Def.Name)
	if q.Def.Outbox != "" {
		existing = c.core.network.Outbox(q.Def.Outbox)
	}
	if q.Def.Scheduler {
		existing = c.core.scheduler.queue
	}
	if existing != nil && !existing.isPlanned() {
		return existing
	}
	return c.Create(s, q.Def)
}

// checkRoomForPlanned reports why the targets' planned queues cannot all be created.
func (c *Catalog) checkRoomForPlanned(targets []Target) error {
	if !slices.ContainsFunc(targets, func(t Target) bool { return t.Queue.isPlanned() }) {
		return nil
	}
	queues, outboxes := map[string]bool{}, map[string]bool{}
	for _, t := range targets {
		switch q := t.Queue; {
		case !q.isPlanned():
		case q.Def.Outbox != "":
			outboxes[q.Def.Outbox] = true
		default:
			queues[q.Def.Name] = true
		}
	}
	if len(outboxes) > 0 {
		if err := c.core.network.CheckRoomForOutboxes(len(outboxes)); err != nil {
			return err
		}
	}
	return c.CheckRoom(len(queues) + len(outboxes))
}
