package core

import (
	"cmp"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

var errNoSource = fault.New(fault.InvalidDestination, "the queue or subscription does not exist")

// find returns the queue or subscription that an operator's request names. A user without the right is not told whether a name exists.
func (c *Conn) find(source wire.Source, authorize func(*Queue) error) (*Queue, error) {
	catalog := c.core.Catalog
	if source.Queue != "" {
		if err := authorize(catalog.NamedOrPlanned(source.Queue)); err != nil {
			return nil, err
		}
		return catalog.Existing(source.Queue)
	}
	q := catalog.byID[source.ID]
	if q == nil || q.traits.Internal || !c.maySee(q) {
		return nil, errNoSource
	}
	return q, authorize(q)
}

func (c *Conn) authorizeSight(q *Queue) error {
	if c.maySee(q) {
		return nil
	}
	return c.deny("see " + q.String())
}

// authorizeReadOf lets nobody but its own connection, and an admin, read a temporary queue.
func (c *Conn) authorizeReadOf(q *Queue) error {
	d := q.Def.destination()
	switch {
	case c.rights.Admin:
		return nil
	case q.Def.Subscription != nil:
		return c.authorizeUseOf(q.Def.Subscription)
	}
	return cmp.Or(c.require(c.mayReceive(d), "browse", d), c.core.temporaries.checkOwner(d, c))
}

func (c *Conn) authorizeChangeOf(q *Queue) error {
	switch {
	case c.rights.Admin:
		return nil
	case q.Def.Subscription != nil:
		return c.authorizeUseOf(q.Def.Subscription)
	}
	return c.AuthorizeAdminOf(q.Def.Name)
}

// authorizeUseOf allows the user that could receive a subscription's messages.
func (c *Conn) authorizeUseOf(def *SubscriptionDefinition) error {
	switch {
	case c.rights.Admin:
		return nil
	case !c.mayConsumeAll(def.topics()):
		return c.deny("use a subscription to a topic that it may not receive from")
	}
	return c.checkSubscriptionOwner(def)
}
