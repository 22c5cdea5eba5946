package broker

import (
	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// authorize reports why a user may not make a request. What depends on a stored
// message or subscription is checked where that is found.
func (c *Conn) authorize(r Request) error {
	if c.rights == nil {
		return fault.New(fault.Security, "the master does not know the user")
	}
	if c.rights.Admin {
		return nil
	}
	switch command := r.Command.(type) {
	case *wire.Hello, *wire.Bye, *wire.Ping, *wire.Ack, *wire.Fail, *wire.Claim, *wire.Flow, *wire.Probe, *wire.Release:
		return nil // they reach only what the connection has been given
	case *wire.LateAck, *wire.Unsubscribe, *wire.Temporary, *wire.FindAbsent:
		return nil
	case *wire.Commit:
		if len(command.Dead) > 0 {
			break
		}
		for _, p := range r.parcels {
			if err := c.authorizeSend(p.Destination); err != nil {
				return err
			}
		}
		return nil
	case *wire.CheckSend:
		return c.authorizeSend(command.Destination)
	case *wire.OpenConsumer:
		return c.require(c.mayReceive(command.Destination), "receive from", command.Destination)
	case *wire.Browse:
		if command.Dead != nil {
			return c.authorizeDead()
		}
		queue := message.Destination{Name: command.Queue}
		return c.require(c.mayReceive(queue), "browse", queue)
	case *wire.Reregister, *wire.DeleteDead:
		return c.authorizeDead()
	case *wire.ListQueues:
		queue := message.Destination{Name: command.Name}
		return c.require(command.Name == "" || c.rightsOn(queue).MaySee(queue), "see", queue)
	case *wire.CreateQueue:
		if command.Settings.IsTransfer() { // it would write to any queue of the peer
			return c.deny("create a transfer queue, which needs admin: true")
		}
		return c.authorizeAdmin(command.Name)
	case *wire.StopQueue:
		return c.authorizeAdmin(command.Name)
	case *wire.PurgeQueue:
		return c.authorizeAdmin(command.Name)
	case *wire.DeleteQueue:
		return c.authorizeAdmin(command.Name)
	case *wire.AbandonTransfer:
		return c.authorizeAdmin(command.Queue)
	case *wire.TransferStatus:
		if c.rights.Monitor {
			return nil
		}
	}
	return c.deny("do that, which needs admin: true")
}

func (c *Conn) rightsOn(d message.Destination) *access.Rights {
	if dmq := c.broker.DMQ; d == (message.Destination{Name: dmq}) {
		return c.rights.On(dmq)
	}
	return c.rights
}

// authorizeSend lets anybody send to a temporary destination: to know its name is to have been asked.
func (c *Conn) authorizeSend(d message.Destination) error {
	return c.require(message.IsTemporary(d.Name) || c.rights.MaySend(d), "send to", d)
}

// mayReceive leaves a temporary destination to mayConsume.
func (c *Conn) mayReceive(d message.Destination) bool {
	return message.IsTemporary(d.Name) || c.rightsOn(d).MayReceive(d)
}

func (c *Conn) mayAcknowledge(q *destination) bool {
	from := message.Destination{Name: q.Name}
	if q.Subscription != nil {
		from = q.Subscription.topic()
	}
	return from.Name != "" && c.mayReceive(from) && c.mayConsume(from) == nil && (q.Subscription == nil || c.mayOwn(q.Subscription.Owner))
}

func (c *Conn) authorizeAdmin(name string) error {
	queue := message.Destination{Name: name}
	return c.require(!message.IsTemporary(name) && c.rightsOn(queue).MayAdminister(queue), "administer", queue)
}

func (c *Conn) authorizeDead() error {
	if len(c.rights.AdminOf) > 0 || c.mayReceive(message.Destination{Name: c.broker.DMQ}) {
		return nil
	}
	return c.deny("see or change dead messages")
}

// authorizeRepair does not name the origin, which the user may have no right to know.
func (c *Conn) authorizeRepair(r Request, dead *message.Envelope) error {
	_, deletes := r.Command.(*wire.DeleteDead)
	dmq := message.Destination{Name: c.broker.DMQ}
	if c.rights.MayAdminister(dead.Destination) || (deletes && c.rightsOn(dmq).MayAdminister(dmq)) {
		return nil
	}
	return c.deny("administer the destination that this message came from")
}

// mayNotSee keeps the names of temporary destinations, which anybody could send to, for an admin.
func (c *Conn) mayNotSee(q wire.QueueInfo) bool {
	d, allowed := message.Destination{Name: q.Name}, false
	if q.Subscription != nil {
		d = message.Destination{Topic: true, Name: q.Subscription.Topic}
		allowed = c.rights.Monitor || c.rights.MayReceive(d)
	} else {
		allowed = c.rightsOn(d).MaySee(d)
	}
	return !c.rights.Admin && (!allowed || message.IsTemporary(d.Name))
}

func (c *Conn) require(allowed bool, verb string, d message.Destination) error {
	if allowed {
		return nil
	}
	return c.deny(verb + " " + d.String())
}

func (c *Conn) deny(what string) error {
	c.broker.Counters.denied()
	return fault.New(fault.Security, "user %q may not %s", c.rights.User, what)
}
