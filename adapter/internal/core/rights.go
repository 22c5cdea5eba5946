package core

import (
	"cmp"
	"slices"
	"strings"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// authorize reports why the user may not make a request now.
func (c *Conn) authorize(r Request) error {
	if c.rights.Admin {
		return nil
	}
	return r.command.authorize(c, r)
}

// IsAdmin reports whether the user has every right now.
func (c *Conn) IsAdmin() bool { return c.rights.Admin }

func (c *Conn) rightsOn(d message.Destination) *access.Rights {
	return c.core.narrowForDMQ(c.rights, d)
}

func (c *Core) narrowForDMQ(rights *access.Rights, d message.Destination) *access.Rights {
	if dmq := c.deadLetters.destination(); d == dmq {
		return rights.On(dmq.Name)
	}
	return rights
}

func (c *Conn) authorizeCommit(r Request, commit *wire.Commit) error {
	if len(commit.Dead) > 0 {
		return c.denyUnlessAdmin()
	}
	for _, m := range r.messages {
		err := c.authorizeSend(m.Envelope.Destination)
		if err == nil && commit.Literal {
			err = c.AuthorizeAdminOf(m.Envelope.Destination.Name)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// authorizeSend lets anybody ask the scheduler, which keeps to the user's own schedules.
func (c *Conn) authorizeSend(d message.Destination) error {
	return c.require(d.Name == message.SchedulerDestination || maySend(c.rights, d), "send to", d)
}

// maySend lets anybody send to a temporary destination: to know its name is to have been asked.
func maySend(rights *access.Rights, d message.Destination) bool {
	return message.IsTemporary(d.Name) || rights.MaySend(d)
}

func (c *Conn) authorizeConsumer(_ Request, open *wire.OpenConsumer) error {
	return c.authorizeSources(append([]message.Destination{open.Destination}, open.Parts...))
}

func (c *Conn) authorizeSources(sources []message.Destination) error {
	for _, d := range sources {
		if err := cmp.Or(c.checkVirtualStem(d), c.require(c.mayConsume(d), "receive from", d)); err != nil {
			return err
		}
	}
	return nil
}

// mayConsume is mayReceive for what may be a pattern or an advisory topic, whose messages are checked one by one.
func (c *Conn) mayConsume(d message.Destination) bool {
	return d.IsAdvisory() || c.mayReceive(d) || (d.IsPattern() && c.rights.MayReceiveSome(d))
}

func (c *Conn) mayConsumeAll(sources []message.Destination) bool {
	return !slices.ContainsFunc(sources, func(d message.Destination) bool { return !c.mayConsume(d) })
}

// mayReceive leaves a temporary destination to temporaries.checkOwner.
func (c *Conn) mayReceive(d message.Destination) bool {
	return message.IsTemporary(d.Name) || (c.rightsOn(d).MayReceive(d) && c.checkVirtualStem(d) == nil)
}

// checkVirtualStem is for a right that ends in >. The queue Consumer.A.VirtualTopic.x.> also
// gets the messages of VirtualTopic.x, but the right of that name needs one more part.
func (c *Conn) checkVirtualStem(d message.Destination) error {
	name, endsInRest := strings.CutSuffix(d.Name, ".>")
	if !endsInRest || d.Topic || message.VirtualTopicOf(name) == "" || !c.rights.MayReceive(d) {
		return nil
	}
	stem := message.Destination{Name: name}
	return c.require(c.rights.MayReceive(stem), "receive from", stem)
}

func (c *Conn) mayAcknowledge(q *Queue) bool {
	if q.traits.Internal || q.traits.Transfers {
		return false
	}
	from := q.Def.destination()
	allowed := c.mayReceive(from)
	if def := q.Def.Subscription; def != nil {
		allowed = c.mayOwn(def.Owner) && c.mayConsumeAll(def.topics())
	}
	return allowed && c.core.temporaries.checkOwner(from, c) == nil
}

func (c *Conn) authorizeBrowse(_ Request, browse *wire.Browse) error {
	if browse.Dead != nil {
		return c.authorizeDead()
	}
	if browse.QueueID != 0 && browse.Queue == "" {
		return nil // it is checked where the queue is found
	}
	d := message.Destination{Name: browse.Queue}
	return c.require(c.mayReceive(d) || (!browse.All && c.mayConsume(d)), "browse", d)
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

// authorizeRepair does not name the origin, which the user may have no right to know. The DMQ's own admin may do what leaves the origin alone.
func (c *Conn) authorizeRepair(origin message.Destination, leavesOrigin bool) error {
	dmq := c.core.deadLetters.destination()
	if c.rights.MayAdminister(origin) || (leavesOrigin && c.rightsOn(dmq).MayAdminister(dmq)) {
		return nil
	}
	return c.deny("administer the destination that this message came from")
}

// maySee keeps the names of temporary destinations, which anybody could send to, for an admin.
func (c *Conn) maySee(q *Queue) bool {
	if c.rights.Admin {
		return true
	}
	def := q.Def.Subscription
	if def == nil {
		d := q.Def.destination()
		return !message.IsTemporary(d.Name) && c.rightsOn(d).MaySee(d)
	}
	return !slices.ContainsFunc(def.topics(), func(topic message.Destination) bool {
		return message.IsTemporary(topic.Name) || (!c.rights.Monitor && !c.rights.MayReceive(topic) && def.Owner != c.owner())
	})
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
