package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// durableFor returns a durable subscription that the user may use.
func (c *Conn) durableFor(name wire.DurableName) (*subscription, error) {
	sub, err := c.core.subscriptions.durable(name.ClientID, name.Name)
	if err != nil {
		return nil, err
	}
	return sub, c.authorizeUseOf(sub.def())
}

func auditSubscription(action string, name wire.DurableName, more ...any) (string, []any) {
	return "subscription " + action, append([]any{"subscription", Cut(name.Name), "client_id", Cut(name.ClientID)}, more...)
}

func (c *Conn) createSubscription(s *Step, r Request, create *wire.CreateSubscription) error {
	wanted := &SubscriptionDefinition{
		Name: create.Name, ClientID: create.ClientID, Durable: true, Shared: create.Shared,
		Topic: create.Topic, Selector: r.selector.Text(), Owner: create.Owner,
	}
	if !c.rights.Admin {
		wanted.Owner = cmp.Or(wanted.Owner, c.owner())
	}
	if err := cmp.Or(c.authorizeUseOf(wanted), wanted.check(), checkClientID(wanted.ClientID), c.core.checkOwnerExists(create.Owner)); err != nil {
		return err
	}
	if sub := c.core.subscriptions.byKey[wanted.key()]; sub != nil {
		return cmp.Or(c.authorizeUseOf(sub.def()), sub.checkSameTerms(wanted, r.selector))
	}
	for _, sibling := range ordered.Values(c.core.subscriptions.durables[wanted.ClientID]) {
		owner := sibling.def().Owner
		wanted.Owner = cmp.Or(wanted.Owner, owner)
		if owner != "" && owner != wanted.Owner {
			return c.deny(fmt.Sprintf("use the client ID %q, which has another user's subscription: %s", wanted.ClientID, howToHandOver))
		}
	}
	// Or that client could add a subscription of its own, and each user would then keep the other out.
	if holder := c.core.clients.byClientID[wanted.ClientID]; holder != nil && !holder.mayOwn(wanted.Owner) {
		return fault.New(fault.InUse, "another user is connected with the client ID %q", wanted.ClientID)
	}
	if _, err := c.core.subscriptions.create(s, wanted, r.selector); err != nil {
		return err
	}
	c.Applied(s, r)
	return nil
}

func (sub *subscription) checkSameTerms(wanted *SubscriptionDefinition, filter *Selector) error {
	def := sub.def()
	sameOwner := wanted.Owner == "" || def.Owner == "" || wanted.Owner == def.Owner
	if slices.Equal(def.topics(), wanted.topics()) && def.Shared == wanted.Shared && sameOwner && sub.find(filter) != nil {
		return nil
	}
	return fault.New(fault.InUse, "%s exists with other terms: change it with postbag subscription update, or delete it first", def)
}

// updateSubscription checks every change before it makes any.
func (c *Conn) updateSubscription(s *Step, r Request, update *wire.UpdateSubscription) error {
	if update.Owner != nil {
		if err := cmp.Or(c.denyUnlessAdmin(), c.core.checkOwnerExists(*update.Owner)); err != nil {
			return err
		}
	}
	sub, err := c.durableFor(update.DurableName)
	if err != nil {
		return err
	}
	settings, err := sub.queue.updatedSettings(update.Settings)
	if err != nil {
		return err
	}
	for _, topic := range sub.def().topics() {
		if settings != sub.queue.Def.Settings && !c.rights.MayAdminister(topic) { // or its owner could lift a policy's limits
			return c.deny("administer " + topic.String())
		}
	}
	hasOnlyThat := len(sub.selectors) == 1 && sub.find(r.selector) != nil
	if update.Selector != nil && !hasOnlyThat {
		if err := sub.replaceSelectors(s, r.selector); err != nil {
			return err
		}
	}
	sub.queue.changeSettings(s, settings)
	c.Applied(s, r)
	if update.Owner != nil {
		c.core.subscriptions.handOver(s, sub, *update.Owner)
	}
	return nil
}

func auditUpdateSubscription(update *wire.UpdateSubscription) (string, []any) {
	var changes []any
	if update.Owner != nil {
		changes = append(changes, "owner", Cut(*update.Owner))
	}
	if update.Selector != nil {
		changes = append(changes, "selector", Cut(*update.Selector))
	}
	if update.Settings != (wire.QueueUpdate{}) {
		changes = append(changes, "settings", string(wire.Result(update.Settings)))
	}
	return auditSubscription("update", update.DurableName, changes...)
}

// replaceSelectors keeps the backlog that matches the new one. The rest moves to the DMQ.
func (sub *subscription) replaceSelectors(s *Step, filter *Selector) error {
	q := sub.queue
	if err := q.checkUnused(); err != nil {
		return fmt.Errorf("a selector can be changed only while no consumer has its own: %w", err)
	}
	if err := q.core.network.CheckRoomToAnnounce(); err != nil {
		return err
	}
	if filter != nil {
		if err := sub.checkRoomForBacklog(); err != nil {
			return err
		}
		sub.checked = 0
		sub.def().CheckThrough = q.lastSeq
	}
	sub.selectors = []*selectorUse{{selector: filter}}
	sub.applySelectors(s)
	return nil
}

func (c *Conn) purgeSubscription(s *Step, r Request, purge *wire.PurgeSubscription) error {
	sub, err := c.durableFor(purge.DurableName)
	if err != nil {
		return err
	}
	return c.purge(s, r, sub.queue)
}

func (c *Conn) deleteSubscription(s *Step, r Request, request *wire.DeleteSubscription) error {
	sub, err := c.durableFor(request.DurableName)
	if err != nil {
		return err
	}
	return c.deleteUnused(s, r, sub.queue)
}

func (c *Conn) unsubscribe(s *Step, r Request, request *wire.Unsubscribe) error {
	return c.deleteSubscription(s, r, &wire.DeleteSubscription{DurableName: wire.DurableName{Name: request.Name, ClientID: c.clientID}})
}
