package core

import (
	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

func (c *Conn) rightsOn(d message.Destination) *access.Rights {
	if dmq := c.core.deadLetters.destination(); d == dmq {
		return c.rights.On(dmq.Name)
	}
	return c.rights
}

func (c *Conn) authorizeCommit(r Request, commit *wire.Commit) error {
	if len(commit.Dead) > 0 {
		return c.denyUnlessAdmin()
	}
	for _, m := range r.messages {
		if err := c.authorizeSend(m.Envelope.Destination); err != nil {
			return err
		}
	}
	return nil
}

// authorizeSend lets anybody send to a temporary destination: to know its name is to have been asked.
func (c *Conn) authorizeSend(d message.Destination) error {
	return c.require(message.IsTemporary(d.Name) || c.rights.MaySend(d), "send to", d)
}

// mayReceive leaves a temporary destination to temporaries.checkOwner.
func (c *Conn) mayReceive(d message.Destination) bool {
	return message.IsTemporary(d.Name) || c.rightsOn(d).MayReceive(d)
}

func (c *Conn) mayAcknowledge(q *Queue) bool {
	if q.traits.Internal || q.traits.Transfers {
		return false
	}
	if def := q.Def.Subscription; def != nil && !c.mayOwn(def.Owner) {
		return false
	}
	from := q.Def.destination()
	return c.mayReceive(from) && c.core.temporaries.checkOwner(from, c) == nil
}

func (c *Conn) authorizeBrowse(_ Request, browse *wire.Browse) error {
	if browse.Dead != nil {
		return c.authorizeDead()
	}
	d := message.Destination{Name: browse.Queue}
	return c.require(c.mayReceive(d), "browse", d)
}

func (c *Conn) authorizeList(_ Request, request *wire.ListQueues) error {
	d := message.Destination{Name: request.Name}
	return c.require(request.Name == "" || c.rightsOn(d).MaySee(d), "see", d)
}

func (c *Conn) authorizeCreate(_ Request, create *wire.CreateQueue) error {
	if create.Settings.IsTransfer() { // it would write to any queue of the peer
		return c.deny("create a transfer queue, which needs admin: true")
	}
	return c.AuthorizeAdminOf(create.Name)
}

// AuthorizeAdminOf reports why the user may not administer a queue.
func (c *Conn) AuthorizeAdminOf(name string) error {
	d := message.Destination{Name: name}
	return c.require(!message.IsTemporary(name) && c.rightsOn(d).MayAdminister(d), "administer", d)
}

// AuthorizeMonitor reports why the user may not see every figure.
func (c *Conn) AuthorizeMonitor() error {
	if c.rights.Monitor {
		return nil
	}
	return c.denyUnlessAdmin()
}

func (c *Conn) authorizeDead() error {
	if len(c.rights.AdminOf) > 0 || c.mayReceive(c.core.deadLetters.destination()) {
		return nil
	}
	return c.deny("see or change dead messages")
}

// authorizeRepair does not name the origin, which the user may have no right to know.
func (c *Conn) authorizeRepair(r Request, dead *message.Envelope) error {
	_, deletes := r.request.Command.(*wire.DeleteDead)
	dmq := c.core.deadLetters.destination()
	if c.rights.MayAdminister(dead.Destination) || (deletes && c.rightsOn(dmq).MayAdminister(dmq)) {
		return nil
	}
	return c.deny("administer the destination that this message came from")
}

// mayNotSee keeps the names of temporary destinations, which anybody could send to, for an admin.
func (c *Conn) mayNotSee(q wire.QueueInfo) bool {
	if c.rights.Admin {
		return false
	}
	if q.Subscription != nil {
		topic := message.Destination{Topic: true, Name: q.Subscription.Topic}
		return message.IsTemporary(topic.Name) || (!c.rights.Monitor && !c.rights.MayReceive(topic))
	}
	d := message.Destination{Name: q.Name}
	return message.IsTemporary(d.Name) || !c.rightsOn(d).MaySee(d)
}

func (c *Conn) require(allowed bool, verb string, d message.Destination) error {
	if allowed {
		return nil
	}
	return c.deny(verb + " " + d.String())
}

func (c *Conn) denyUnlessAdmin() error {
	if c.rights.Admin {
		return nil
	}
	return c.deny("do that, which needs admin: true")
}

func (c *Conn) deny(what string) error {
	return fault.New(fault.Security, "user %q may not %s", c.rights.User, what)
}
