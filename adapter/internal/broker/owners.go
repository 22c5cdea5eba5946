package broker

import (
	"cmp"
	"maps"
	"slices"
	"strconv"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// embeddedOwner stands for the program that embeds the broker, which needs no user.
const embeddedOwner = "$EMBEDDED"

const howToHandOver = "an admin can hand it over with postbag subscription update --owner"

// owner returns the name under which the connection owns subscriptions, or "" if the broker has no users.
func (c *Conn) owner() string {
	if !c.broker.Users.Required() {
		return ""
	}
	return cmp.Or(c.rights.User, embeddedOwner)
}

func (c *Conn) mayOwn(owner string) bool { return owner == "" || c.owner() == "" || owner == c.owner() }

func (c *Conn) mayUseSubscription(s *subscription) error {
	if c.mayOwn(s.Owner) {
		return nil
	}
	return c.deny("use the subscription " + strconv.Quote(s.Name) + ", which belongs to another user: " + howToHandOver)
}

// mayUseClientID keeps a client ID for the owner of its durable subscriptions.
func (c *Conn) mayUseClientID(id string) error {
	if c.owner() == "" {
		return nil
	}
	for q := range c.broker.durables[id] {
		if !c.mayOwn(q.Subscription.Owner) {
			return c.deny("use the client ID " + strconv.Quote(id) + ", which has another user's subscription: " + howToHandOver)
		}
	}
	return nil
}

// adopt gives a subscription that has no owner to the user that opens it.
func (c *Conn) adopt(q *destination) {
	if q.Subscription.Owner == "" && c.owner() != "" {
		c.broker.setOwner(q, c.owner())
	}
}

func (c *Conn) handOver(r Request, set *wire.SetOwner) error {
	b := c.broker
	q, err := b.durableSubscription(set.ClientID, set.Name)
	switch {
	case err != nil:
		return err
	case set.Owner != "" && !b.Users.Required():
		return fault.New(fault.IllegalState, "the broker has no users, so a subscription can have no owner")
	case set.Owner != embeddedOwner && b.Users.Rights(set.Owner) == nil:
		return fault.New(fault.InvalidArgument, "there is no user %.255q", set.Owner)
	}
	subscriptions := []*destination{q}
	if set.ClientID != "" {
		subscriptions = slices.Collect(maps.Keys(b.durables[set.ClientID]))
	}
	c.done(r, true)
	for _, q := range subscriptions {
		b.setOwner(q, set.Owner)
	}
	if holder := b.clientIDs[set.ClientID]; holder != nil && !holder.rights.Admin {
		holder.dropUnlessOwner(set.Owner)
	}
	return nil
}

// setOwner disconnects other users that consume from the subscription, or still hold its messages.
func (b *Broker) setOwner(q *destination, owner string) {
	q.Subscription.Owner = owner
	b.redefine(q)
	users := slices.Clone(q.consumers)
	for _, h := range q.handovers {
		users = append(users, h.consumer)
	}
	for _, c := range users {
		c.conn.dropUnlessOwner(owner)
	}
}

func (c *Conn) dropUnlessOwner(owner string) {
	if !c.closed && !c.mayOwn(owner) {
		c.drop(fault.New(fault.Security, "its subscription was given to another user"), false)
	}
}
