package jms

import (
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// Destination is a [Queue] or a [Topic]. A name is case-sensitive, and up to
// 255 bytes of printable UTF-8.
type Destination interface{ address() message.Destination }

// Queue is a destination that gives each message to one consumer.
type Queue string

// Topic is a destination that gives each message to every subscription.
type Topic string

func (q Queue) address() message.Destination { return message.Destination{Name: string(q)} }
func (t Topic) address() message.Destination {
	return message.Destination{Topic: true, Name: string(t)}
}

func addressOf(d Destination) (message.Destination, error) {
	switch d.(type) {
	case Queue, Topic:
		return d.address(), message.CheckName(d.address().Name)
	}
	return message.Destination{}, fault.New(fault.InvalidDestination, "the destination is %T, not a Queue or a Topic", d)
}

func destinationAt(address message.Destination) Destination {
	switch {
	case address.Name == "":
		return nil
	case address.Topic:
		return Topic(address.Name)
	}
	return Queue(address.Name)
}
