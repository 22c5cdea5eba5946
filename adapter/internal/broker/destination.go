package broker

import (
	"cmp"
	"fmt"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxQueues keeps a client that invents names from exhausting the broker.
const maxQueues = 100_000

// definition is what the store keeps about a queue, as JSON.
type definition struct {
	Name           string             `json:"name"`
	Settings       wire.QueueSettings `json:"settings,omitzero"`
	SendStopped    bool               `json:"send_stopped,omitempty"`
	ReceiveStopped bool               `json:"receive_stopped,omitempty"`
	// Subscription is set instead of Name for a topic's subscription.
	Subscription *subscription `json:"subscription,omitempty"`
	// Sending is set for a transfer queue.
	Sending *sending `json:"sending,omitempty"`
	// Receiving is set instead of Name for a peer's transfer that arrives here.
	Receiving *receiving `json:"receiving,omitempty"`
	// Outbox is set instead of Name for the messages that are addressed to that broker.
	Outbox string `json:"outbox,omitempty"`
}

// isVolatile reports whether neither the queue nor its messages are stored.
func (d *definition) isVolatile() bool { return message.IsTemporary(d.Name) || d.isNonDurable() }

func (d *definition) isNonDurable() bool { return d.Subscription != nil && !d.Subscription.Durable }

func (d *definition) String() string {
	if d.Subscription != nil {
		return d.Subscription.String()
	}
	if d.Receiving != nil {
		return d.Receiving.String()
	}
	if d.Outbox != "" {
		return fmt.Sprintf("the copies and replies for broker %q", d.Outbox)
	}
	return message.Destination{Name: d.Name}.String()
}

// destination is a queue with everything that the broker keeps beside it.
type destination struct {
	*queue.Queue
	definition
	id      uint64
	lastSeq uint64
	// added and removed count messages since the broker started.
	added, removed uint64
	isDMQ          bool
	deleted        bool
	stirred        bool

	consumers []*consumer
	// nextConsumer is whose turn it is.
	nextConsumer int
	run          run
	handovers    map[*queue.Item]*handover
	// recalled runs once the consumers have returned their prefetch.
	recalled []func()
	// nextShare is the earliest that prefetch is next looked at for idle consumers.
	nextShare int64
	loading   bool
	// scanning says that a selector has more to look at, in a turn that is on its way.
	scanning bool

	dying   []death
	burying bool
	// stuck holds the messages that must not be delivered, and which the DMQ has refused.
	stuck   []death
	retryAt int64

	sender   *sender
	receiver *receiver
	// awaitedBy holds the transfers that wait for this queue to have room, or to be started.
	awaitedBy map[*destination]struct{}

	// routes are an outbox's draws, as of the shape routed of the network.
	routes   []*draw
	routed   uint64
	nextDraw int

	// filter is a subscription's selectors, and subscriber who created it.
	filter     *filter
	subscriber *client
	// keepUntil is how long a lost consumer is awaited, by a non-durable subscription
	// and by the messages that it had.
	keepUntil int64
	// missing says that its consumers were told that they miss messages.
	missing bool

	timer   *time.Timer
	timerAt int64
}

func (q *destination) key(it *queue.Item) store.Key { return store.Key{Queue: q.id, Seq: it.Seq} }

func (b *Broker) addQueue(id uint64, d definition) *destination {
	q := &destination{
		Queue: queue.New(), definition: d, id: id, isDMQ: b.DMQ != "" && d.Name == b.DMQ,
		handovers: map[*queue.Item]*handover{}, awaitedBy: map[*destination]struct{}{}, timerAt: queue.Never,
	}
	q.Serial = d.Settings.Serial
	q.Pause = func() bool { return b.pauseScan(q) }
	q.timer = time.AfterFunc(time.Hour, func() {
		b.do(func() {
			q.timerAt = queue.Never
			b.stir(q)
		})
	})
	q.timer.Stop()
	switch b.queues[id] = q; {
	case d.Subscription != nil:
		b.listSubscription(q)
	case d.Receiving != nil:
		b.openReceiver(q)
	case d.Outbox != "":
		b.net.outboxes[d.Outbox] = q
	case d.Settings.IsTransfer():
		b.named[d.Name] = q
		b.openSender(q)
	default:
		b.named[d.Name], q.Sending = q, nil
	}
	return q
}

func (b *Broker) createQueue(d definition) *destination {
	last := &b.lastQueue
	if d.isVolatile() {
		last = &b.lastVolatile
	}
	*last++
	q := b.addQueue(*last, d)
	b.redefine(q)
	return q
}

// redefine puts a changed definition into effect.
func (b *Broker) redefine(q *destination) {
	q.Serial = q.Settings.Serial
	if !q.isVolatile() {
		b.journal(&store.Define{Queue: q.id, Definition: wire.Result(q.definition)})
	}
	b.stir(q)
}

// declare creates the queues of the configuration that were not recovered.
func (b *Broker) declare() {
	for _, declared := range b.Queues {
		if b.named[declared.Name] == nil {
			b.createQueue(definition{Name: declared.Name, Settings: declared.Settings})
		}
	}
	if b.CreateDMQ && b.named[b.DMQ] == nil {
		b.createQueue(definition{Name: b.DMQ})
	}
	if b.DMQ != "" && b.named[b.DMQ] == nil {
		b.Logger.Warn("the dead message queue does not exist: until it is created, expired messages are deleted", "queue", b.DMQ)
	}
}

// existing returns a queue that is there already.
func (b *Broker) existing(name string) (*destination, error) {
	if q := b.named[name]; q != nil {
		return q, nil
	}
	if err := message.CheckName(name); err != nil {
		return nil, err
	}
	return nil, fault.New(fault.InvalidDestination, "the queue does not exist")
}

// resolve returns a queue, and creates it on first use if that is allowed.
func (b *Broker) resolve(name string) (*destination, error) {
	if q := b.named[name]; q != nil {
		return q, nil
	}
	if err := b.mayAutoCreate(name); err != nil {
		return nil, err
	}
	return b.createQueue(definition{Name: name}), nil
}

func (b *Broker) mayAutoCreate(name string) error {
	if message.IsTemporary(name) {
		return errTemporaryGone
	}
	if err := b.mayCreate(name); err != nil || b.AutoCreate {
		return err
	}
	return fault.New(fault.InvalidDestination, "the queue does not exist, and auto_create is off: declare it or run postbag queue create")
}

func (b *Broker) mayCreate(name string) error {
	return cmp.Or(message.CheckPermanentName(name), b.roomForQueue())
}

func (b *Broker) roomForQueue() error { return b.roomForQueues(1) }

func (b *Broker) roomForQueues(count int) error {
	if count > 0 && len(b.queues)+count > maxQueues {
		return fault.New(fault.LimitExceeded, "the broker has its maximum of %d queues and subscriptions", maxQueues)
	}
	return nil
}

// unused reports why a queue cannot be deleted now.
func (q *destination) unused() error {
	if len(q.consumers) > 0 || len(q.handovers) > 0 {
		return fault.New(fault.InUse, "it has %d consumers, and %d messages in flight", len(q.consumers), len(q.handovers))
	}
	if q.sender != nil && q.sender.InDoubt() > 0 {
		return fault.New(fault.InUse, "it has messages in doubt (%d): wait for their verdicts, or run postbag transfer abandon", q.sender.InDoubt())
	}
	if out := q.Counts().Out; out > 0 {
		return fault.New(fault.InUse, "it has forwarded messages in doubt (%d): wait for their verdicts, or run postbag network forget", out)
	}
	return nil
}

func (b *Broker) deleteQueue(q *destination) {
	if q.isVolatile() {
		b.buryAtOnce(q)
	} else {
		b.Logger.Info("deleted", "what", q.String(), "messages", q.Counts().Depth)
		b.journal(&store.Drop{Queue: q.id})
	}
	for it := range q.From(0) {
		b.letGo(q, it)
	}
	q.deleted = true
	q.timer.Stop()
	switch delete(b.queues, q.id); {
	case q.Subscription != nil:
		b.unlistSubscription(q)
	case q.receiver != nil:
		delete(q.receiver.site.inbound, q.Receiving.Channel)
	case q.Outbox != "":
		delete(b.net.outboxes, q.Outbox)
	case q.sender != nil:
		delete(b.named, q.Name)
		b.closeSender(q)
	default:
		delete(b.named, q.Name)
	}
	if d := b.net.demands[q.Name]; d != nil {
		b.stirDemand(d)
	}
	b.releaseWaitersOf(q)
	b.runRecalled(q)
}

// deliveryLimit returns the queue's limit, or 0 for none.
func (b *Broker) deliveryLimit(q *destination) int {
	switch {
	case q.isDMQ || q.sender != nil:
		return 0
	case q.Settings.MaxDeliveryNum != 0:
		return max(q.Settings.MaxDeliveryNum, 0)
	}
	return max(b.MaxDeliveryNum, 0)
}
