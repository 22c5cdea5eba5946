package bridge

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// outbox is the Kind of a queue without a name, which has the copies and replies that are addressed to another broker.
type outbox struct {
	network *Network
	queue   *core.Queue
	broker  string
	// routes has a consumer for each bridge that may be on the way, as of routedVersion of the map.
	routes        []*remoteConsumer
	routedVersion uint64
	rotation      int
	// apart holds the destinations that the next broker has had no room for. Each has consumers of its own, which can pause alone.
	apart []message.Destination
}

// OpenOutbox implements core.Network.
func (n *Network) OpenOutbox(_ *core.Step, q *core.Queue) core.Kind {
	o := &outbox{network: n, queue: q, broker: q.Def.Outbox}
	n.outboxes[o.broker] = o
	return o
}

// Outbox implements core.Network.
func (n *Network) Outbox(broker string) *core.Queue {
	if o := n.outboxes[broker]; o != nil {
		return o.queue
	}
	return core.Planned(core.Definition{Outbox: broker})
}

// OutboxOf implements core.Network.
func (n *Network) OutboxOf(d *message.Death) *core.Queue {
	if d.ClientID != core.OutboxClientID || d.Subscription == n.self() {
		return nil
	}
	return n.Outbox(d.Subscription)
}

// CheckRoomForOutboxes implements core.Network.
func (n *Network) CheckRoomForOutboxes(count int) error {
	if len(n.outboxes)+count > network.MaxBrokers {
		return fault.New(fault.LimitExceeded, "messages wait here for %d other brokers: forget those that are gone", network.MaxBrokers)
	}
	return nil
}

// HasTemporary implements core.Network.
func (n *Network) HasTemporary(d message.Destination) bool {
	return n.options.Member && n.topology().Home(d) != ""
}

// HasSubscribers implements core.Network.
func (n *Network) HasSubscribers(d message.Destination) bool {
	return n.options.Member && n.topology().HasSubscribers(d)
}

// AppendTargets is called only where a message is sent, so no broker gets it twice.
func (n *Network) AppendTargets(targets []core.Target, m *core.Message) []core.Target {
	if !n.options.Member {
		return targets
	}
	if to := m.Envelope.Destination; message.IsTemporary(to.Name) {
		return n.appendAddressed(targets, n.topology().Home(to), m)
	}
	for _, r := range n.topology().Recipients(m.Envelope) {
		q := n.Outbox(r.Broker)
		targets = append(targets, core.Target{Queue: q, Message: m, Missed: !r.Durable && q.Weight() > n.core.Sending.MaxBacklog()})
	}
	return targets
}

// appendAddressed adds the queues here of a message that is addressed to a broker.
func (n *Network) appendAddressed(targets []core.Target, broker string, m *core.Message) []core.Target {
	switch q := n.core.Catalog.Named(m.Envelope.Destination.Name); {
	case broker != n.self():
		return append(targets, core.Target{Queue: n.Outbox(broker), Message: m})
	case m.Envelope.Destination.Topic:
		return n.core.Sending.FanOut(targets, m, nil)
	case q != nil:
		return append(targets, core.Target{Queue: q, Message: m})
	}
	return targets // a temporary queue's messages end with it
}

func (*outbox) Traits() core.Traits { return core.Traits{Internal: true} }
func (*outbox) Load() error         { return nil }

func (o *outbox) Index(s *core.Step, it *queue.Item, _ *store.Row) {
	o.queue.IndexInTransit(s, it)
}
func (o *outbox) Recover(s *core.Step, it *queue.Item, inFlight bool) {
	o.queue.RecoverDelivery(s, it, inFlight)
}
func (o *outbox) Expire(s *core.Step, it *queue.Item) { o.queue.MarkDead(s, it, message.Expired) }
func (o *outbox) Close(*core.Step)                    { delete(o.network.outboxes, o.broker) }

// CompleteDeath keeps an expired message only if a durable subscription wanted it.
func (o *outbox) CompleteDeath(_ *queue.Item, e *message.Envelope, d *message.Death) bool {
	d.Subscription, d.ClientID, d.Durable = o.broker, core.OutboxClientID, true
	return d.Cause != message.Expired || slices.Contains(o.network.topology().Recipients(e), network.Recipient{Broker: o.broker, Durable: true})
}

func (o *outbox) Process(s *core.Step) (wake int64) {
	n := o.network
	if len(n.up) == 0 {
		return core.Never
	}
	n.dirty = true // a bridge may have been waiting for this queue's bodies
	if len(o.apart) > 0 && o.queue.Messages.Counts().Depth == 0 {
		o.apart = nil
		o.dropRoutes()
	}
	o.updateRoutes()
	if n.core.Closing() {
		return core.Never
	}
	o.rotation++
	return dispatch(s, o.routes, o.rotation)
}
