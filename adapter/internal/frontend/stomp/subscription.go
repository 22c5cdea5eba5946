package stomp

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// subscription is a consumer or a browser. A STOMP client cannot give its prefetch back.
type subscription struct {
	conn *conn
	// key is its id, unless it has none.
	key, id        string
	from           message.Destination
	number         uint64
	mode           ackMode
	opened, closed bool
	credit         frontend.Credit
	// browser is nil for a consumer.
	browser *frontend.Browser

	// unsettled is in order of delivery. The copies of one message have the same ID.
	unsettled   ordered.List[*delivery]
	byNumber    map[uint64]*delivery
	byMessageID map[string][]*delivery
	// enlisted counts those that have left it for a transaction, and acknowledging those of ack:auto that are yet to be written.
	enlisted, acknowledging int
	// blocked counts those whose commit waits for room.
	blocked int
}

// delivery is a message that the client has been sent, and has to acknowledge.
type delivery struct {
	sub *subscription
	// place is in the subscription's unsettled, and heldPlace in the connection's held.
	place, heldPlace ordered.Link[*delivery]
	number           uint64
	messageID        string
	// charged counts its earlier failures.
	charged uint32
	// unclaimed says that it may have been delivered before a crash, and is not yet charged if the client dies.
	unclaimed bool
}

func (d *delivery) id() wire.DeliveryID {
	return wire.DeliveryID{Consumer: d.sub.number, Number: d.number}
}

// GrantCredit waits while the client does not read what it has been sent.
func (c *conn) GrantCredit() {
	c.claimOldest()
	for sub := range c.creditDirty {
		if c.ending || c.client.Congested() {
			return
		}
		// What is acknowledged and not yet written is lost if the client dies.
		if sub.mode == ackAuto && sub.browser == nil && !c.client.HasWrittenAll() {
			continue
		}
		delete(c.creditDirty, sub)
		sub.grant()
	}
}

func (sub *subscription) grant() {
	switch {
	case !sub.opened || sub.closed:
	case sub.browser != nil:
		sub.continueBrowse()
	default:
		held := sub.unsettled.Len() + sub.acknowledging + sub.blocked
		if flow := sub.credit.Renew(sub.number, frontend.Holding{Prefetched: held, Unsettled: held + sub.enlisted}); flow != nil {
			sub.conn.client.Tell(flow)
		}
	}
}

func (sub *subscription) deliver(d *wire.Delivery) {
	c := sub.conn
	sub.credit.Received(d)
	c.creditDirty[sub] = true
	c.hasReceived = true
	e, err := message.Decode(d.Envelope)
	switch {
	case err != nil:
		c.client.End(err) // the broker has checked it
	case sub.mode == ackAuto:
		sub.acknowledgeAndWrite(d, e)
	default:
		sub.write(d, e)
	}
}

// acknowledgeAndWrite is in that order, so that no crash can have the message delivered twice.
func (sub *subscription) acknowledgeAndWrite(d *wire.Delivery, e *message.Envelope) {
	c := sub.conn
	c.client.WaitOutStalls()
	sub.acknowledging++
	c.acknowledging++
	c.client.Request(c.client.NewRequest(&wire.Commit{Acks: []wire.DeliveryID{d.DeliveryID}}), len(d.Envelope), func(_ []byte, err error) {
		sub.acknowledging--
		c.acknowledging--
		if !sub.closed {
			c.creditDirty[sub] = true
		}
		if err == nil { // otherwise the broker has taken it back
			c.write(sub.messageOf(d, e, ""))
		}
	})
}

func (sub *subscription) write(d *wire.Delivery, e *message.Envelope) {
	c, ack := sub.conn, ""
	if sub.mode != ackAuto {
		held := &delivery{sub: sub, number: d.Number, messageID: e.ID, charged: d.Charged, unclaimed: d.MaybeDelivered}
		held.place.Value, held.heldPlace.Value = held, held
		sub.remember(held)
		if sub.browser == nil {
			c.held.PushBack(&held.heldPlace)
		}
		if c.version == v12 {
			ack = c.ackOf(held)
		}
	}
	c.write(sub.messageOf(d, e, ack))
}

func (sub *subscription) remember(d *delivery) {
	sub.unsettled.PushBack(&d.place)
	sub.byNumber[d.number] = d
	sub.byMessageID[d.messageID] = append(sub.byMessageID[d.messageID], d)
}

func (sub *subscription) forget(d *delivery) {
	d.place.Remove()
	delete(sub.byNumber, d.number)
	sub.byMessageID[d.messageID] = slices.DeleteFunc(sub.byMessageID[d.messageID], func(other *delivery) bool { return other == d })
	if len(sub.byMessageID[d.messageID]) == 0 {
		delete(sub.byMessageID, d.messageID)
	}
	sub.conn.creditDirty[sub] = true
}

// claimOldest has a crash charged to the one message that the application is likeliest to have, and not to its prefetch.
func (c *conn) claimOldest() {
	if c.held.Len() == 0 {
		return
	}
	if d := c.held.First(); d.unclaimed {
		d.unclaimed = false
		c.client.Ask(&wire.Claim{DeliveryID: d.id()}, func([]byte, error) {}) // it fails only if the message is settled
	}
}

// close gives back what the client has not acknowledged. A transaction decides on what it has enlisted.
func (sub *subscription) close() {
	c := sub.conn
	sub.closed = true
	delete(c.subscriptions, sub.key)
	delete(c.numbered, sub.number)
	delete(c.creditDirty, sub)
	if sub.browser != nil {
		return
	}
	c.client.Tell(&wire.Release{Consumer: sub.number, Received: sub.credit.Last(), Close: true})
	c.giveBack(slices.Collect(sub.unsettled.All))
}

// giveBack flags the messages as redelivered. Nobody knows which the application has seen, so none is charged.
func (c *conn) giveBack(deliveries []*delivery) {
	if ids := letGo(deliveries); len(ids) > 0 {
		c.client.Tell(&wire.Fail{Deliveries: ids, Uncharged: true})
	}
}

// letGo is for deliveries whose outcome the broker is about to be told. It returns their IDs, but not of what was only browsed.
func letGo(deliveries []*delivery) (ids []wire.DeliveryID) {
	for _, d := range deliveries {
		d.heldPlace.Remove()
		if d.sub.browser == nil {
			ids = append(ids, d.id())
		}
	}
	return ids
}
