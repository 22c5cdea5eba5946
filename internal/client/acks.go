package client

import "github.com/postbag/postbag/internal/wire"

// confirmEvery is how many lazy acknowledgements share one confirmation.
const confirmEvery = 256

// lazyAcks are the acknowledgements that nobody waited for. They are kept
// until a later reply shows them stored, and repeated on a new transport. They
// cannot pile up: the next deliveries wait for the same journal.
type lazyAcks struct {
	unconfirmed []wire.Ref
	confirmed   uint64
}

func (a *lazyAcks) written() uint64 { return a.confirmed + uint64(len(a.unconfirmed)) }

func (a *lazyAcks) confirm(written uint64) {
	if written > a.confirmed {
		a.unconfirmed = a.unconfirmed[written-a.confirmed:]
		a.confirmed = written
	}
}

func (c *Conn) ackLazily(d *Delivery) {
	if d.transport == c.transport {
		c.tell(&wire.Ack{DeliveryID: d.id})
	} else {
		c.tell(&wire.LateAck{Ref: d.Ref})
	}
	c.acks.unconfirmed = append(c.acks.unconfirmed, d.Ref)
	if c.acks.written()%confirmEvery == 0 {
		c.ping()
	}
}
