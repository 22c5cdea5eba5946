package broker

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// administer carries out an operator's request.
func (c *Conn) administer(r Request) ([]byte, error) {
	switch command := r.Command.(type) {
	case *wire.CreateQueue:
		return nil, c.create(r, command)
	case *wire.ListQueues:
		return c.list(command)
	case *wire.StopQueue:
		return nil, c.stopQueue(r, command)
	case *wire.PurgeQueue:
		return nil, c.purge(r, command.Name)
	case *wire.DeleteQueue:
		return nil, c.deleteNamed(r, command.Name)
	case *wire.Reregister:
		return nil, c.withDead(r, command.Entry, func(dmq *destination, it *queue.Item) error {
			return c.broker.reregister(dmq, it, command)
		})
	case *wire.SetOwner:
		return nil, c.handOver(r, command)
	case *wire.TransferStatus:
		return c.broker.transferStatus(command)
	case *wire.StopTransfer:
		return nil, c.stopTransfer(r, command)
	case *wire.SkipTransfer:
		return nil, c.skip(r, command)
	case *wire.AbandonTransfer:
		return c.abandon(r, command)
	case *wire.Backup:
		return nil, c.continueBackup(r, command)
	case *wire.ForgetBroker:
		return c.forgetBroker(r, command.Name)
	case *wire.DeleteDead:
		return nil, c.withDead(r, command.Entry, func(dmq *destination, it *queue.Item) error {
			c.broker.settle(dmq, it)
			return nil
		})
	}
	return nil, fault.New(fault.InvalidArgument, "the broker does not handle %T", r.Command)
}

func (c *Conn) create(r Request, create *wire.CreateQueue) error {
	b, s := c.broker, create.Settings
	switch {
	case s.MaxMessages < 0 || s.MaxBytes < 0 || s.TTL < 0:
		return fault.New(fault.InvalidArgument, "max_messages, max_bytes and ttl cannot be negative")
	case s.MaxDeliveryNum < wire.NoDeliveryLimit || s.MaxDeliveryNum > wire.MaxDeliveryLimit:
		return fault.New(fault.InvalidArgument, "max_delivery_num %d is not between 0 and %d", s.MaxDeliveryNum, wire.MaxDeliveryLimit)
	}
	if q := b.named[create.Name]; q != nil {
		if q.Settings != s {
			return fault.New(fault.InUse, "the queue exists with other settings: to change them, declare it in the configuration")
		}
		return nil
	}
	if err := cmp.Or(b.mayCreate(create.Name), b.Peering.CheckQueue(*create, b.DMQ)); err != nil {
		return err
	}
	b.createQueue(definition{Name: create.Name, Settings: s})
	c.done(r, true)
	return nil
}

func (c *Conn) list(list *wire.ListQueues) ([]byte, error) {
	b := c.broker
	if list.Name == "" {
		return wire.Result(slices.DeleteFunc(b.describeAll(list.All), c.mayNotSee)), nil
	}
	q, err := b.existing(list.Name)
	if err != nil {
		return nil, err
	}
	return wire.Result([]wire.QueueInfo{b.describe(q)}), nil
}

// Describe returns the figures of every queue and subscription, in order of name.
func (b *Broker) Describe() (queues []wire.QueueInfo) {
	b.do(func() { queues = b.describeAll(true) })
	return queues
}

func (b *Broker) describeAll(everyKind bool) []wire.QueueInfo {
	queues := make([]wire.QueueInfo, 0, len(b.queues))
	for _, q := range b.queues {
		if q.receiver == nil && q.Outbox == "" && (everyKind || (q.Subscription == nil && !q.isVolatile())) {
			queues = append(queues, b.describe(q))
		}
	}
	slices.SortFunc(queues, func(x, y wire.QueueInfo) int { return cmp.Compare(x.Name, y.Name) })
	return queues
}

func (b *Broker) describe(q *destination) wire.QueueInfo {
	counts := q.Counts()
	info := wire.QueueInfo{
		ID: q.id, Added: q.added, Removed: q.removed,
		Name: q.Name, Settings: q.Settings, DeliveryLimit: b.deliveryLimit(q), DMQ: q.isDMQ,
		SendStopped: q.SendStopped, ReceiveStopped: q.ReceiveStopped,
		Depth: counts.Depth, Bytes: counts.Bytes, InFlight: counts.Out, Delayed: counts.Waiting, WaitingForRoom: counts.Blocked,
		Consumers: len(q.consumers), OldestAge: b.oldestAge(q), Busy: q.isBusy(),
	}
	if s := q.Subscription; s != nil {
		info.Name = s.shownName()
		info.Subscription = &wire.SubscriptionInfo{
			Topic: s.Topic, ClientID: s.ClientID, Selector: s.Selector, Durable: s.Durable, Shared: s.Shared, Owner: s.Owner,
		}
	}
	return info
}

func (b *Broker) oldestAge(q *destination) time.Duration {
	return time.Duration(b.now - q.OldestDue(b.now))
}

func (q *destination) isBusy() bool {
	counts := q.Counts()
	return counts.Depth > counts.Ready+counts.Waiting+counts.Blocked || (!q.ReceiveStopped && slices.ContainsFunc(q.consumers,
		func(c *consumer) bool { return counts.Waiting > 0 || q.Next(c.reader) != nil || q.scanning }))
}

func (c *Conn) stopQueue(r Request, stop *wire.StopQueue) error {
	b := c.broker
	q, err := b.existing(stop.Name)
	if err != nil {
		return err
	}
	if stop.Send {
		q.SendStopped = stop.Stopped
	}
	if stop.Receive {
		q.ReceiveStopped = stop.Stopped
	}
	b.redefine(q)
	c.done(r, true)
	if !q.ReceiveStopped {
		return nil
	}
	// Once the operator has the answer, no client has anything left to hand over.
	b.afterRecall(q, func() { c.reply(r, nil, nil) })
	return errLater
}

func (c *Conn) purge(r Request, name string) error {
	b := c.broker
	q, err := b.existing(name)
	if err != nil {
		return err
	}
	b.afterRecall(q, func() {
		if c.closed {
			return // the client will ask again on its next link
		}
		purged := 0
		if !q.deleted {
			for _, it := range slices.Collect(q.From(0)) {
				if it.State() != queue.Out {
					b.settle(q, it)
					purged++
				}
			}
			q.stuck = nil
		}
		r.about = []slog.Attr{slog.Int("messages", purged)}
		c.done(r, true)
		c.reply(r, wire.Result(purged), nil)
	})
	return errLater
}

func (c *Conn) deleteNamed(r Request, name string) error {
	q, err := c.broker.existing(name)
	if err != nil {
		return err
	}
	if q.isVolatile() {
		return c.deleteTemporary(message.Destination{Name: name})
	}
	return c.delete(r, q)
}

func (c *Conn) delete(r Request, q *destination) error {
	if err := q.unused(); err != nil {
		return err
	}
	if q.isDMQ {
		c.broker.Logger.Warn("the dead message queue was deleted: until it is created again, expired messages are deleted", "queue", q.Name)
	}
	r.about = []slog.Attr{slog.Int("messages", q.Counts().Depth)}
	c.broker.deleteQueue(q)
	c.done(r, true)
	return nil
}
