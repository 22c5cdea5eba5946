package broker

import (
	"strconv"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// outboxClientID marks a message that died in an outbox, whose broker then stands
// where a subscription's name would.
const outboxClientID = "$NETWORK"

// outbox returns the queue of the copies and replies that are addressed to another broker. It may be a planned one.
func (b *Broker) outbox(broker string) *destination {
	if q := b.net.outboxes[broker]; q != nil {
		return q
	}
	return planned(definition{Outbox: broker})
}

// homeOf returns the other broker that has a temporary destination, or "".
func (b *Broker) homeOf(d message.Destination) string {
	if !b.Network.Member || !message.IsTemporary(d.Name) || b.temporaries[d] != nil {
		return ""
	}
	return b.net.Home(d)
}

// copyAbroad appends a place for each other broker that wants a topic's message.
// It is called only where the message is published, so no broker gets it twice.
func (b *Broker) copyAbroad(placements []placement, p parcel) []placement {
	if !b.Network.Member || message.IsTemporary(p.Destination.Name) {
		return placements
	}
	for _, r := range b.net.Recipients(p.Envelope) {
		q := b.outbox(r.Broker)
		placements = append(placements, placement{queue: q, parcel: p, missed: !r.Durable && q.weight() > b.backlogShare()})
	}
	return placements
}

// passOn appends the places here of a message that is addressed to a broker.
func (b *Broker) passOn(placements []placement, to string, p parcel) []placement {
	switch q := b.named[p.Destination.Name]; {
	case to != b.Peering.Self:
		return append(placements, placement{queue: b.outbox(to), parcel: p})
	case p.Destination.Topic:
		return b.fanOut(placements, p, nil)
	case q != nil:
		return append(placements, placement{queue: q, parcel: p})
	}
	return placements // a temporary queue's messages end with it
}

// routeOutbox gives an outbox a draw for each bridge that may be on its way.
func (b *Broker) routeOutbox(q *destination) {
	n := &b.net
	if q.routed == n.Shape {
		return
	}
	for _, d := range q.routes {
		d.detach()
	}
	q.routes, q.routed = nil, n.Shape
	usual := n.WayTo(q.Outbox, message.Destination{})
	for i, br := range n.up {
		d := &draw{bridge: br, upTo: endlessCredit}
		switch {
		case usual.Hops > 0 && n.HasFilters():
			d.attach(q, strconv.Itoa(i), func(it *queue.Item) bool { return n.WayTo(q.Outbox, b.envelopeOf(q, it).Destination).Via == br.peer })
		case usual.Via == br.peer:
			d.attach(q, "", nil)
		default:
			continue
		}
		q.routes = append(q.routes, d)
	}
}
