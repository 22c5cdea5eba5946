package core

import (
	"bytes"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

func (c *Conn) listQueues(s *Step, r Request, request *wire.ListQueues) error {
	catalog := c.core.Catalog
	if request.Name != "" || request.Durable != nil {
		q, err := c.findListed(request)
		if err != nil {
			return err
		}
		c.Reply(s, r, wire.Result([]wire.QueueInfo{q.describe(s, request.Busy)}), nil)
		return ErrLater
	}

	listing := catalog.NewListing(*request)
	listing.viewer = c
	var encoded [][]byte
	var goOn func(*Step, answerFunc)
	goOn = func(s *Step, answer answerFunc) {
		finished := listing.Continue(s, func(info wire.QueueInfo) { encoded = append(encoded, wire.Result(info)) })
		if finished || c.closed {
			answer(s, slices.Concat([]byte("["), bytes.Join(encoded, []byte(",")), []byte("]")), nil)
		} else {
			c.core.env.Later(func(s *Step) { goOn(s, answer) })
		}
	}
	return c.lookUp(s, r, goOn)
}

func (c *Conn) findListed(request *wire.ListQueues) (*Queue, error) {
	if request.Durable == nil {
		return c.core.Catalog.Existing(request.Name)
	}
	sub, err := c.core.subscriptions.durable(request.Durable.ClientID, request.Durable.Name)
	if err != nil {
		return nil, err
	}
	if !c.maySee(sub.queue) {
		return nil, c.deny("see that subscription")
	}
	return sub.queue, nil
}

// Listing goes through the queues in order of name, in as many steps as it takes.
type Listing struct {
	catalog *Catalog
	request wire.ListQueues
	// viewer, if set, is shown only what its rights allow.
	viewer *Conn
	// next is where it goes on.
	next *Queue
}

// NewListing needs no step. The request's Name is not used.
func (c *Catalog) NewListing(request wire.ListQueues) *Listing {
	return &Listing{catalog: c, request: request, next: new(Queue)}
}

// Continue visits the figures of the next queues, and reports whether it has finished.
func (l *Listing) Continue(s *Step, visit func(wire.QueueInfo)) (finished bool) {
	// So few are described at one instant, in which no message moves between them.
	const atOnce = 256
	finished = true
	visited := 0
	l.catalog.listed.Ascend(l.next, func(q *Queue) bool {
		visited++
		if visited > atOnce && s.core.env.OverBudget() {
			l.next, finished = q, false
		} else if l.shows(q) {
			visit(q.describe(s, l.request.Busy))
		}
		return finished
	})
	return finished
}

func (l *Listing) shows(q *Queue) bool {
	return !q.traits.Internal && (l.request.All || (q.Def.Name != "" && !q.transient)) && (l.viewer == nil || l.viewer.maySee(q))
}

func (q *Queue) describe(s *Step, withBusy bool) wire.QueueInfo {
	counts, settings := q.Messages.Counts(), q.Def.Settings
	settings.MaxMessages, settings.MaxBytes = q.Policy.MaxMessages, q.Policy.MaxBytes
	settings.TTL, settings.Serial = q.Policy.TTL, q.Policy.Serial
	info := wire.QueueInfo{
		ID:               q.ID,
		Name:             q.listedName,
		Settings:         settings,
		DeliveryLimit:    q.Policy.DeliveryLimit,
		DMQ:              q.traits.DMQ,
		SendStopped:      q.Def.SendStopped,
		ReceiveStopped:   q.Def.ReceiveStopped,
		Depth:            counts.Depth,
		Bytes:            counts.Bytes,
		InFlight:         counts.InFlight,
		Delayed:          counts.Waiting,
		WaitingForRoom:   counts.Blocked,
		WaitingProducers: q.core.parking.waitingFor(q),
		Consumers:        len(q.consumers.open),
		LongestHold:      q.longestHold(s),
		Unattended:       q.isUnattended(),
		OldestAge:        q.OldestAge(s),
		Added:            q.added,
		Removed:          q.removed,
	}
	for range q.core.wildcards.unattached(q) {
		info.Consumers++
	}
	if withBusy && !q.Def.HoldsMarker {
		info.Busy = q.activity(s)
	}
	if def := q.Def.Subscription; def != nil {
		info.Subscription = &wire.SubscriptionInfo{
			Topic: def.shownTopics(), ClientID: def.ClientID, Selector: def.Selector, Durable: def.Durable, Shared: def.Shared, Owner: def.Owner,
		}
	}
	return info
}

// OldestAge returns for how long the oldest message has been due.
func (q *Queue) OldestAge(s *Step) time.Duration {
	return time.Duration(s.Wall - q.Messages.OldestDue(s.Wall))
}

func (q *Queue) activity(s *Step) *wire.Activity {
	activity := &wire.Activity{Now: q.isBusy()}
	if q.Def.ReceiveStopped || !slices.ContainsFunc(q.consumers.open, (*Attachment).isServed) {
		return activity
	}
	until := func(due int64) time.Duration {
		if due == Never {
			return 0
		}
		return time.Duration(max(due-s.Wall, 1))
	}
	first, firstRetry := q.Messages.NextDue()
	activity.NextDue = until(first)
	activity.NextRetry = until(firstRetry)
	return activity
}

// isBusy reports whether a message is in flight or on its way to the DMQ, or is ready for a consumer that is open.
func (q *Queue) isBusy() bool {
	counts := q.Messages.Counts()
	if counts.Depth > counts.Ready+counts.Waiting+counts.Blocked || q.core.postponed.Has(&q.postponed) {
		return true
	}
	return !q.Def.ReceiveStopped && slices.ContainsFunc(q.consumers.open, func(a *Attachment) bool {
		return a.isServed() && (q.Messages.Next(a.reader) != nil || q.IsScanning())
	})
}
