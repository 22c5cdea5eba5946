package core

import (
	"cmp"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
)

// embeddedOwner stands for the program that embeds the broker, which needs no user.
const embeddedOwner = "$EMBEDDED"

const howToHandOver = "an admin can hand it over with postbag subscription update --owner"

// owner returns the name under which the connection owns subscriptions, or "" if the broker has no users.
func (c *Conn) owner() string {
	if !c.core.options.Users.Required() {
		return ""
	}
	return cmp.Or(c.rights.User, embeddedOwner)
}

// rightsOfOwner returns nil for a user that no longer exists.
func (c *Core) rightsOfOwner(owner string) *access.Rights {
	if owner == embeddedOwner {
		owner = ""
	}
	return c.options.Users.Rights(owner)
}

func (c *Conn) mayOwn(owner string) bool { return owner == "" || c.owner() == "" || owner == c.owner() }

func (c *Conn) checkSubscriptionOwner(def *SubscriptionDefinition) error {
	if c.mayOwn(def.Owner) {
		return nil
	}
	return c.deny(fmt.Sprintf("use the subscription %q, which belongs to another user: %s", def.Name, howToHandOver))
}

// checkClientIDOwner keeps a client ID for the owner of its durable subscriptions.
func (c *Conn) checkClientIDOwner(id string) error {
	if c.owner() == "" {
		return nil
	}
	for _, sub := range c.core.subscriptions.durables[id] {
		if !c.mayOwn(sub.def().Owner) {
			return c.deny(fmt.Sprintf("use the client ID %q, which has another user's subscription: %s", id, howToHandOver))
		}
	}
	return nil
}

// adopt gives a subscription that has no owner to the user that opens it.
func (c *Conn) adopt(s *Step, sub *subscription) {
	if sub.def().Owner == "" && c.owner() != "" {
		sub.setOwner(s, c.owner())
	}
}

// checkOwnerExists passes "", which is nobody.
func (c *Core) checkOwnerExists(owner string) error {
	switch users := c.options.Users; {
	case owner != "" && !users.Required():
		return fault.New(fault.IllegalState, "the broker has no users, so a subscription can have no owner")
	case owner != embeddedOwner && users.Rights(owner) == nil:
		return fault.New(fault.InvalidArgument, "there is no user %.255q", owner)
	}
	return nil
}

// handOver gives a durable subscription to a user, together with its client ID and that ID's other subscriptions.
func (t *subscriptions) handOver(s *Step, named *subscription, owner string) {
	clientID := named.def().ClientID
	all := []*subscription{named}
	if clientID != "" {
		all = ordered.Values(t.durables[clientID])
	}
	for _, sub := range all {
		sub.setOwner(s, owner)
	}
	if holder := t.core.clients.byClientID[clientID]; holder != nil && !holder.rights.Admin {
		holder.dropUnlessOwner(s, owner)
	}
}

// setOwner disconnects other users that consume from the subscription, or still hold its messages.
func (sub *subscription) setOwner(s *Step, owner string) {
	q := sub.queue
	sub.def().Owner = owner
	q.Redefine(s)
	conns := map[string]*Conn{}
	for _, a := range q.consumers.open {
		conns[a.consumer.conn.connection.id] = a.consumer.conn
	}
	for _, holder := range q.holders {
		if d, delivered := holder.(*delivery); delivered { // a prepared branch keeps its messages
			conn := d.to.consumer.conn
			conns[conn.connection.id] = conn
		}
	}
	for _, conn := range ordered.Values(conns) {
		conn.dropUnlessOwner(s, owner)
	}
}

func (c *Conn) dropUnlessOwner(s *Step, owner string) {
	if !c.closed && !c.mayOwn(owner) {
		c.drop(s, fault.New(fault.Security, "its subscription was given to another user"), false)
	}
}
