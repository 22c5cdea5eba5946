package core

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// subscriptions finds a topic's subscriptions by their names.
type subscriptions struct {
	core  *Core
	byKey map[subscriptionKey]*subscription
	// durables holds the durable subscriptions of each client ID, by their queues' IDs.
	durables map[string]map[uint64]*subscription
}

// subscriptionKey identifies a subscription. Durable ones share their names, whether or not they are shared.
type subscriptionKey struct {
	clientID, name string
	durable        bool
}

func newSubscriptions(c *Core) *subscriptions {
	return &subscriptions{core: c, byKey: map[subscriptionKey]*subscription{}, durables: map[string]map[uint64]*subscription{}}
}

func (d *SubscriptionDefinition) key() subscriptionKey {
	return subscriptionKey{d.ClientID, d.Name, d.Durable}
}

func (d *SubscriptionDefinition) check() error {
	switch err := message.CheckName(d.Name); {
	case err != nil:
		return fault.New(fault.InvalidArgument, "the subscription's name: %w", err)
	case d.Shared && d.NoLocal:
		return fault.New(fault.InvalidArgument, "a shared subscription cannot be no-local")
	case d.Durable && !d.Shared && d.ClientID == "":
		return fault.New(fault.IllegalState, "an unshared durable subscription needs the factory's ClientID")
	}
	for _, topic := range d.topics() {
		if err := checkTopic(topic, d.Durable); err != nil {
			return err
		}
	}
	return nil
}

func checkTopic(topic message.Destination, durable bool) error {
	switch err := message.CheckName(topic.Name); {
	case err != nil:
		return err
	case topic.IsAdvisory():
		return checkAdvisoryTopic(topic.Name, durable)
	case durable && message.IsTemporary(topic.Name):
		return fault.New(fault.InvalidDestination, "a temporary topic has no durable subscriptions")
	}
	return nil
}

func (t *subscriptions) open(q *Queue) *subscription {
	sub := &subscription{queue: q}
	t.add(sub)
	return sub
}

// add makes a subscription get its topic's messages.
func (t *subscriptions) add(sub *subscription) {
	def := sub.def()
	sub.listed = true
	t.byKey[def.key()] = sub
	for _, topic := range def.topics() {
		if topic.IsAdvisory() && !def.Durable {
			t.core.advisories.subscribers.Add(topic.Name, sub)
		} else {
			t.core.Catalog.routes.Add(topic, sub.queue)
			t.core.advisories.topicUsed(topic)
		}
	}
	if def.Durable && def.ClientID != "" {
		if t.durables[def.ClientID] == nil {
			t.durables[def.ClientID] = map[uint64]*subscription{}
		}
		t.durables[def.ClientID][sub.queue.ID] = sub
	}
	t.announce(def, 1)
}

func (t *subscriptions) remove(sub *subscription) {
	if !sub.listed {
		return
	}
	def := sub.def()
	sub.listed = false
	delete(t.byKey, def.key())
	for _, topic := range def.topics() {
		if topic.IsAdvisory() && !def.Durable {
			t.core.advisories.subscribers.Remove(topic.Name, sub)
		} else {
			t.core.Catalog.routes.Remove(topic, sub.queue)
		}
	}
	delete(t.durables[def.ClientID], sub.queue.ID)
	if len(t.durables[def.ClientID]) == 0 {
		delete(t.durables, def.ClientID)
	}
	t.announce(def, -1)
}

// announce leaves out a temporary topic, which is announced whole, and advisories, which are each broker's own.
func (t *subscriptions) announce(def *SubscriptionDefinition, change int) {
	for _, topic := range def.topics() {
		if message.IsTemporary(topic.Name) || topic.IsAdvisory() {
			continue
		}
		for _, text := range def.selectors() {
			t.core.network.Announce(network.Interest{Destination: topic, Selector: text, Durable: def.Durable}, change)
		}
	}
}

func (t *subscriptions) durable(clientID, name string) (*subscription, error) {
	sub := t.byKey[subscriptionKey{clientID, name, true}]
	if sub == nil {
		return nil, fault.New(fault.InvalidDestination, "there is no durable subscription of that name with the client ID %.255q", clientID)
	}
	return sub, nil
}

// subscribe returns the subscription that a consumer asks for, and creates or changes it as needed.
func (c *Conn) subscribe(s *Step, open *wire.OpenConsumer, topics []string, filter *Selector) (*subscription, error) {
	slices.Sort(topics) // the order of a composite means nothing
	wanted := &SubscriptionDefinition{
		Name:       open.Subscription.Name,
		Durable:    open.Subscription.Durable,
		Shared:     open.Subscription.Shared,
		NoLocal:    open.Subscription.NoLocal,
		Topic:      topics[0],
		MoreTopics: topics[1:],
		ClientID:   c.clientID,
		Owner:      c.owner(),
		Selector:   filter.Text(),
	}
	if err := wanted.check(); err != nil {
		return nil, err
	}
	if wanted.Durable {
		if err := c.checkClientIDOwner(c.clientID); err != nil {
			return nil, err
		}
	}
	if sub := c.core.subscriptions.byKey[wanted.key()]; sub != nil {
		if err := c.checkJoin(sub, wanted); err != nil {
			return nil, err
		}
		if err := sub.change(s, wanted, filter, open); err != nil {
			return nil, err
		}
		if !sub.queue.deleted {
			c.adopt(s, sub)
			return sub, nil
		}
	}
	sub, err := c.core.subscriptions.create(s, wanted, filter)
	if err != nil {
		return nil, err
	}
	sub.creator = c.connection
	c.core.advisories.replay(s, sub)
	return sub, nil
}

func (t *subscriptions) create(s *Step, def *SubscriptionDefinition, filter *Selector) (*subscription, error) {
	c := t.core
	if err := cmp.Or(c.Catalog.CheckRoom(1), c.network.CheckRoomToAnnounce()); err != nil {
		return nil, err
	}
	c.advisories.publish(s) // or the new one would hear of those events twice
	sub := c.Catalog.Create(s, Definition{Subscription: def}).kind.(*subscription)
	sub.selectors = []*selectorUse{{selector: filter}}
	return sub, nil
}

func (c *Conn) checkJoin(sub *subscription, wanted *SubscriptionDefinition) error {
	existing := sub.def()
	if err := c.checkSubscriptionOwner(existing); err != nil {
		return err
	}
	switch {
	case !c.mayConsumeAll(existing.topics()):
		return c.deny("use the name of a subscription to a topic that it may not receive from")
	case existing.Shared != wanted.Shared:
		return fault.New(fault.InUse|fault.IllegalState, "%s exists, and cannot be both shared and unshared: unsubscribe it first", existing)
	case !wanted.Shared && len(sub.queue.consumers.open) > 0:
		return fault.New(fault.InUse, "%s is unshared, and has its consumer", existing)
	}
	return nil
}
