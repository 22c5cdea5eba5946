package broker

import (
	"time"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

var errTemporaryGone = fault.New(fault.InvalidDestination, "the temporary destination was deleted, or its connection has ended")

var errCallerAwaited = &shortage{error: fault.New(fault.InvalidDestination|fault.Stopped,
	"the broker has just restarted, and the temporary destination's connection has not come back yet")}

// awaitCallers keeps replies from being dropped while their callers reconnect.
func (b *Broker) awaitCallers() {
	const clientsReturnIn = 5 * time.Second
	if len(b.net.bridges) > 0 {
		b.callersDue = b.after(groupPatience)
	} else if len(b.clients) > 0 {
		b.callersDue = b.after(clientsReturnIn)
	}
}

// hasEnded reports whether a destination is a temporary one that no broker has.
func (b *Broker) hasEnded(d message.Destination) bool {
	return message.IsTemporary(d.Name) && b.temporaries[d] == nil && b.homeOf(d) == ""
}

// VouchForTemporaries is for a front door whose protocol names them in its own way. It precedes any request.
func (c *Conn) VouchForTemporaries() { c.vouched = true }

// createTemporary succeeds if the connection has the destination already, as it
// may after a short interruption.
func (c *Conn) createTemporary(d message.Destination) error {
	b := c.broker
	switch owner := b.temporaries[d]; {
	case owner == c.client:
		return nil
	case owner != nil:
		return fault.New(fault.InUse, "another connection has that temporary destination")
	case message.CheckName(d.Name) != nil || !message.IsTemporary(d.Name):
		return fault.New(fault.InvalidDestination, "the name of a temporary destination starts with %s", message.TemporaryPrefix)
	case !c.rights.Admin && !c.vouched && !message.IsTemporaryOf(d.Name, c.rights.User):
		return c.deny("create another user's temporary destination")
	case len(b.temporaries) >= maxQueues:
		return fault.New(fault.LimitExceeded, "the broker has its maximum of %d temporary destinations", maxQueues)
	}
	if err := b.roomToAnnounce(); err != nil {
		return err
	}
	if !d.Topic {
		if err := b.roomForQueue(); err != nil {
			return err
		}
		b.createQueue(definition{Name: d.Name})
	}
	b.temporaries[d] = c.client
	c.client.temporaries[d] = true
	b.announce(network.Interest{Destination: d}, 1)
	return nil
}

// mayConsume keeps other connections from a temporary destination.
func (c *Conn) mayConsume(d message.Destination) error {
	switch owner := c.broker.temporaries[d]; {
	case !message.IsTemporary(d.Name) || owner == c.client:
		return nil
	case owner == nil:
		return errTemporaryGone
	}
	return fault.New(fault.InvalidDestination, "the temporary destination belongs to another connection")
}

func (c *Conn) deleteTemporary(d message.Destination) error {
	if !message.IsTemporary(d.Name) {
		return fault.New(fault.InvalidDestination, "it is not a temporary destination")
	}
	if err := c.mayConsume(d); err != nil {
		return err
	}
	for _, q := range c.broker.queuesOf(d) {
		if err := q.unused(); err != nil {
			return err
		}
	}
	c.broker.endTemporary(d)
	return nil
}

func (b *Broker) queuesOf(d message.Destination) []*destination {
	if d.Topic {
		return append([]*destination(nil), b.topics[d.Name]...)
	}
	return []*destination{b.named[d.Name]}
}

func (b *Broker) endTemporary(d message.Destination) {
	for _, q := range b.queuesOf(d) {
		b.deleteQueue(q)
	}
	delete(b.temporaries[d].temporaries, d)
	delete(b.temporaries, d)
	b.announce(network.Interest{Destination: d}, -1)
}

func (b *Broker) endTemporaries(c *client) {
	for d := range c.temporaries {
		b.endTemporary(d)
	}
}
