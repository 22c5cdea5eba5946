package jms

import (
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// Destination is a [Queue] or a [Topic]. A name is case-sensitive, and up to
// 255 bytes of printable UTF-8. A comma is an ordinary character.
//
// A consumer, a subscription or a browser may name a pattern. Of its dot-separated parts, *
// stands for any one, and a final > for the rest, or none: "orders.>" matches "orders" and
// "orders.eu.large". A consumer gets the messages of each such destination that its user may
// receive from, also of those created later, and [Message.Destination] says which. No
// pattern matches the dead message queue, a transfer queue or a temporary destination.
// A send to a pattern fails with [ErrInvalidDestination].
//
// A topic named "VirtualTopic.X" is a virtual topic. Its messages also reach each queue named
// "Consumer.NAME.VirtualTopic.X" that exists; the queue's first consumer creates it.
type Destination interface{ address() message.Destination }

// Queue is a destination that gives each message to one consumer.
type Queue string

// Topic is a destination that gives each message to every subscription.
//
// A plain subscription to an advisory topic, such as "ActiveMQ.Advisory.Queue", gets messages with these properties:
//
//   - about is "destination", "consumer" or "connection", and removed says that it has gone.
//   - destination is its name, and destinationType "queue" or "topic".
//   - id numbers the consumer or connection, and consumerCount counts the consumers that name that destination now.
//   - userName, clientId, selector, subscriptionName and broker are only for its own user, monitors and admins.
//
// Unlike ActiveMQ, Postbag does not tell of a destination that only has a producer which has sent nothing. A
// destination's consumers include neither its browsers nor those of a pattern that matches it.
//
// In a network, the consumers of another broker that share a selector count as one, with that broker. So does a durable
// subscription there, even without a consumer. Destinations and connections are each broker's own.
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
