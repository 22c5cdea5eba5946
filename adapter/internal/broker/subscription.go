package broker

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/network"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// reconnectGrace is how long what ends with a connection outlives a lost link.
const reconnectGrace = 2 * time.Second

// subscription makes a queue a topic's subscription. It is part of the stored definition.
type subscription struct {
	wire.Subscription
	Topic    string `json:"topic"`
	ClientID string `json:"client_id,omitempty"`
	Owner    string `json:"owner,omitempty"`
	// Selector is the newest. EarlierSelectors are those of handlers that may still be running.
	Selector         string   `json:"selector,omitempty"`
	EarlierSelectors []string `json:"earlier_selectors,omitempty"`
	// The messages numbered up to DiscardThrough are from before it started afresh, and move to
	// the DMQ. So do those up to CheckThrough that match none of its selectors any more.
	DiscardThrough uint64 `json:"discard_through,omitempty"`
	CheckThrough   uint64 `json:"check_through,omitempty"`
}

// subscriptionKey identifies a subscription. Durable ones share their names,
// whether or not they are shared.
type subscriptionKey struct {
	clientID, name string
	durable        bool
}

func (s *subscription) key() subscriptionKey { return subscriptionKey{s.ClientID, s.Name, s.Durable} }

func (s *subscription) topic() message.Destination {
	return message.Destination{Topic: true, Name: s.Topic}
}

// shownName is "" for a plain subscription, whose name the client made up.
func (s *subscription) shownName() string {
	if s.Durable || s.Shared {
		return s.Name
	}
	return ""
}

func (s *subscription) String() string {
	if s.shownName() == "" {
		return fmt.Sprintf("a subscription to topic %q", s.Topic)
	}
	return fmt.Sprintf("subscription %q to topic %q", s.Name, s.Topic)
}

func (s *subscription) check() error {
	switch err := message.CheckName(s.Name); {
	case err != nil:
		return fault.New(fault.InvalidArgument, "the subscription's name: %w", err)
	case s.Shared && s.NoLocal:
		return fault.New(fault.InvalidArgument, "a shared subscription cannot be no-local")
	case s.Durable && !s.Shared && s.ClientID == "":
		return fault.New(fault.IllegalState, "an unshared durable subscription needs the factory's ClientID")
	case s.Durable && message.IsTemporary(s.Topic):
		return fault.New(fault.InvalidDestination, "a temporary topic has no durable subscriptions")
	}
	return message.CheckName(s.Topic)
}

// subscribe returns the subscription that a consumer asks for, and creates or changes it as needed.
func (c *Conn) subscribe(open *wire.OpenConsumer, selector *compiled) (*destination, error) {
	b := c.broker
	wanted := &subscription{Subscription: open.Subscription, Topic: open.Destination.Name, Selector: selector.source(), ClientID: c.clientID, Owner: c.owner()}
	if err := wanted.check(); err != nil {
		return nil, err
	}
	if wanted.Durable {
		if err := c.mayUseClientID(c.clientID); err != nil {
			return nil, err
		}
	}
	if q := b.subscriptions[wanted.key()]; q != nil {
		if err := c.mayJoin(q, wanted); err != nil {
			return nil, err
		}
		if err := b.change(q, wanted, selector, open); err != nil {
			return nil, err
		}
		if !q.deleted {
			c.adopt(q)
			return q, nil
		}
	}
	if err := cmp.Or(b.roomForQueue(), b.roomToAnnounce()); err != nil {
		return nil, err
	}
	q := b.createQueue(definition{Subscription: wanted})
	q.filter, q.subscriber = newFilter(selector), c.client
	return q, nil
}

func (c *Conn) mayJoin(q *destination, wanted *subscription) error {
	existing := q.Subscription
	if err := c.mayUseSubscription(existing); err != nil {
		return err
	}
	switch {
	case !c.mayReceive(existing.topic()):
		return c.deny("use the name of a subscription to a topic that it may not receive from")
	case existing.Shared != wanted.Shared:
		return fault.New(fault.InUse|fault.IllegalState, "%s exists, and cannot be both shared and unshared: unsubscribe it first", q)
	case !wanted.Shared && len(q.consumers) > 0:
		return fault.New(fault.InUse, "%s is unshared, and has its consumer", q)
	}
	return nil
}

func (b *Broker) durableSubscription(clientID, name string) (*destination, error) {
	q := b.subscriptions[subscriptionKey{clientID, name, true}]
	if q == nil {
		return nil, fault.New(fault.InvalidDestination, "there is no durable subscription of that name with the client ID %.255q", clientID)
	}
	return q, nil
}

func (c *Conn) unsubscribe(r Request, name string) error {
	q, err := c.broker.durableSubscription(c.clientID, name)
	if err != nil {
		return err
	}
	if !c.rights.Admin {
		if err := c.mayUseSubscription(q.Subscription); err != nil {
			return err
		}
	}
	if !c.mayReceive(q.Subscription.topic()) {
		return c.deny("delete a subscription to a topic that it may not receive from")
	}
	return c.delete(r, q)
}

func (b *Broker) listSubscription(q *destination) {
	s := q.Subscription
	b.subscriptions[s.key()] = q
	b.topics[s.Topic] = append(b.topics[s.Topic], q)
	if s.Durable && s.ClientID != "" {
		if b.durables[s.ClientID] == nil {
			b.durables[s.ClientID] = map[*destination]bool{}
		}
		b.durables[s.ClientID][q] = true
	}
	b.announceSubscription(s, 1)
}

func (s *subscription) selectors() []string {
	return append(slices.Clone(s.EarlierSelectors), s.Selector)
}

// announceSubscription leaves out a temporary topic, which is announced whole.
func (b *Broker) announceSubscription(s *subscription, change int) {
	if message.IsTemporary(s.Topic) {
		return
	}
	for _, selector := range s.selectors() {
		b.announce(network.Interest{Destination: s.topic(), Selector: selector, Durable: s.Durable}, change)
	}
}

func (b *Broker) isListed(q *destination) bool { return b.subscriptions[q.Subscription.key()] == q }

func (b *Broker) unlistSubscription(q *destination) {
	if !b.isListed(q) {
		return
	}
	s := q.Subscription
	delete(b.subscriptions, s.key())
	b.announceSubscription(s, -1)
	b.topics[s.Topic] = slices.DeleteFunc(b.topics[s.Topic], func(other *destination) bool { return other == q })
	if len(b.topics[s.Topic]) == 0 {
		delete(b.topics, s.Topic)
	}
	delete(b.durables[s.ClientID], q)
	if len(b.durables[s.ClientID]) == 0 {
		delete(b.durables, s.ClientID)
	}
}

func (l *loader) loadSubscription(q *destination) error {
	s := q.Subscription
	// A non-persistent message may have had the last number, which must not be used again.
	q.lastSeq = max(q.lastSeq, s.DiscardThrough, s.CheckThrough)
	q.filter = new(filter)
	for _, text := range s.selectors() {
		selector, err := compile(text)
		if err != nil {
			return err
		}
		q.filter.selectors = append(q.filter.selectors, &selectorUse{compiled: selector})
	}
	return nil
}

// endIfAbandoned ends a non-durable subscription that has no consumer. Its
// queue stays until its deliveries are settled. It returns when to look again.
func (b *Broker) endIfAbandoned(q *destination) int64 {
	switch {
	case !q.isNonDurable() || len(q.consumers) > 0:
	case b.uptime < q.keepUntil:
		return q.keepUntil
	case len(q.handovers) > 0:
		b.unlistSubscription(q)
	default:
		b.deleteQueue(q)
	}
	return queue.Never
}
