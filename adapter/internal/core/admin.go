package core

import (
	"cmp"
	"log/slog"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func (c *Conn) createQueue(s *Step, r Request, create *wire.CreateQueue) error {
	catalog, settings := c.core.Catalog, create.Settings
	if err := settings.CheckLimits(); err != nil {
		return err
	}
	declared, isDeclared := catalog.declared[create.Name]
	switch existing := catalog.Named(create.Name); {
	case isDeclared && declared != settings:
		return fault.New(fault.InUse, "the configuration declares the queue with other settings: change them there, and run postbag reload")
	case existing != nil && existing.Def.Settings != settings:
		return fault.New(fault.InUse, "the queue exists with other settings: to change them, run postbag queue update")
	case existing != nil && existing.Def.AutoCreated:
		existing.Def.AutoCreated, existing.Def.ForNetwork = false, false
		existing.Redefine(s)
		return nil
	case existing != nil:
		return nil
	case message.IsPattern(create.Name) && message.VirtualTopicOf(create.Name) == "":
		return fault.New(fault.InvalidDestination, "the name is a pattern, which nothing can be sent to: for the queues that it matches, declare a policy")
	}
	if err := cmp.Or(message.CheckPermanentName(create.Name), catalog.CheckRoom(1), c.core.transfers.CheckQueue(*create)); err != nil {
		return err
	}
	catalog.Create(s, Definition{Name: create.Name, Settings: settings})
	c.Applied(s, r)
	return nil
}

// StopQueue stops or starts a queue.
func (c *Conn) StopQueue(s *Step, r Request, stop *wire.StopQueue) error {
	q, err := c.core.Catalog.Existing(stop.Name)
	if err != nil {
		return err
	}
	if stop.Send {
		q.Def.SendStopped = stop.Stopped
	}
	if stop.Receive {
		q.Def.ReceiveStopped = stop.Stopped
	}
	q.Redefine(s)
	c.Applied(s, r)
	if !q.Def.ReceiveStopped {
		return nil
	}
	// Once the operator has the answer, no client has anything left to hand over.
	q.consumers.afterRecall(s, func(s *Step) { c.Reply(s, r, nil, nil) })
	return ErrLater
}

func (c *Conn) purgeQueue(s *Step, r Request, purge *wire.PurgeQueue) error {
	q, err := c.core.Catalog.Existing(purge.Name)
	if err != nil {
		return err
	}
	return c.purge(s, r, q)
}

func (c *Conn) deleteQueue(s *Step, r Request, request *wire.DeleteQueue) error {
	q, err := c.core.Catalog.Existing(request.Name)
	if err != nil {
		return err
	}
	if q.transient {
		return c.core.temporaries.delete(s, q.Def.destination(), c)
	}
	return c.deleteUnused(s, r, q)
}

func (c *Conn) deleteUnused(s *Step, r Request, q *Queue) error {
	if err := q.checkUnused(); err != nil {
		return err
	}
	if q.traits.DMQ {
		s.Log(slog.LevelWarn, "the dead message queue was deleted: until it is created again, expired messages are deleted", "queue", q.Def.Name)
	}
	r.about = []any{"messages", q.Messages.Counts().Depth}
	c.core.Catalog.Delete(s, q)
	c.Applied(s, r)
	return nil
}
