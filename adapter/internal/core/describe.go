package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

func (c *Conn) listQueues(s *Step, _ Request, request *wire.ListQueues) ([]byte, error) {
	if request.Name == "" {
		return wire.Result(slices.DeleteFunc(c.core.Catalog.Describe(s, request.All), c.mayNotSee)), nil
	}
	q, err := c.core.Catalog.Existing(request.Name)
	if err != nil {
		return nil, err
	}
	return wire.Result([]wire.QueueInfo{q.describe(s)}), nil
}

// Describe returns the figures of the permanent queues, in order of name. With all,
// it adds the subscriptions and the temporary queues.
func (c *Catalog) Describe(s *Step, all bool) []wire.QueueInfo {
	queues := make([]wire.QueueInfo, 0, len(c.byID))
	for _, q := range c.All() {
		if !q.traits.Internal && (all || (q.Def.Name != "" && !q.transient)) {
			queues = append(queues, q.describe(s))
		}
	}
	slices.SortFunc(queues, func(x, y wire.QueueInfo) int { return cmp.Or(cmp.Compare(x.Name, y.Name), cmp.Compare(x.ID, y.ID)) })
	return queues
}

func (q *Queue) describe(s *Step) wire.QueueInfo {
	counts := q.Messages.Counts()
	info := wire.QueueInfo{
		ID:             q.ID,
		Name:           q.Def.Name,
		Settings:       q.Def.Settings,
		DeliveryLimit:  q.deliveryLimit(),
		DMQ:            q.traits.DMQ,
		SendStopped:    q.Def.SendStopped,
		ReceiveStopped: q.Def.ReceiveStopped,
		Depth:          counts.Depth,
		Bytes:          counts.Bytes,
		InFlight:       counts.InFlight,
		Delayed:        counts.Waiting,
		WaitingForRoom: counts.Blocked,
		Consumers:      len(q.consumers.open),
		OldestAge:      q.OldestAge(s),
		Added:          q.added,
		Removed:        q.removed,
		Busy:           q.isBusy(),
	}
	if def := q.Def.Subscription; def != nil {
		info.Name = def.shownName()
		info.Subscription = &wire.SubscriptionInfo{
			Topic: def.Topic, ClientID: def.ClientID, Selector: def.Selector, Durable: def.Durable, Shared: def.Shared, Owner: def.Owner,
		}
	}
	return info
}

// OldestAge returns for how long the oldest message has been due.
func (q *Queue) OldestAge(s *Step) time.Duration {
	return time.Duration(s.Wall - q.Messages.OldestDue(s.Wall))
}

// isBusy reports whether a message is in flight or on its way to the DMQ, or awaits a consumer that is open.
func (q *Queue) isBusy() bool {
	counts := q.Messages.Counts()
	if counts.Depth > counts.Ready+counts.Waiting+counts.Blocked {
		return true
	}
	return !q.Def.ReceiveStopped && slices.ContainsFunc(q.consumers.open, func(c *Consumer) bool {
		return counts.Waiting > 0 || q.Messages.Next(c.reader) != nil || q.scanning
	})
}
