package core

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postbag/postbag/adapter/internal/transfer"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// Definition is what the store keeps about a queue, as JSON. One of Name,
// Subscription, Receiving, Outbox and Scheduler is set, and decides the queue's Kind.
type Definition struct {
	Name           string                  `json:"name"`
	Settings       wire.QueueSettings      `json:"settings,omitzero"`
	SendStopped    bool                    `json:"send_stopped,omitempty"`
	ReceiveStopped bool                    `json:"receive_stopped,omitempty"`
	Subscription   *SubscriptionDefinition `json:"subscription,omitempty"`
	// Sending is set, beside Name, for a transfer queue.
	Sending   *SenderDefinition   `json:"sending,omitempty"`
	Receiving *ReceiverDefinition `json:"receiving,omitempty"`
	// Outbox names the broker that the queue's messages are addressed to.
	Outbox string `json:"outbox,omitempty"`
	// Scheduler says that its messages are the schedules.
	Scheduler bool `json:"scheduler,omitempty"`
	// PreparedSends says that its messages are the sends of prepared XA branches.
	PreparedSends bool `json:"prepared_sends,omitempty"`
	// Spill says that it only stands for a transient queue, whose messages did not fit in memory. Recovery drops it.
	Spill bool `json:"spill,omitempty"`

	// AutoCreated says that no operator has asked for the queue, and HoldsMarker that a relay uses it.
	AutoCreated bool `json:"auto_created,omitempty"`
	HoldsMarker bool `json:"holds_marker,omitempty"`
	// ForNetwork says that a virtual topic's queue only holds messages for the consumers of other brokers.
	ForNetwork bool `json:"for_network,omitempty"`
	// IdleSince is when it last had a consumer, by the wall clock. It is kept only under delete_when_idle.
	IdleSince int64 `json:"idle_since,omitempty"`
}

// SubscriptionDefinition is that of a topic's subscription.
type SubscriptionDefinition struct {
	Name    string `json:"name"`
	Durable bool   `json:"durable,omitempty"`
	Shared  bool   `json:"shared,omitempty"`
	NoLocal bool   `json:"no_local,omitempty"`
	Topic   string `json:"topic"`
	// MoreTopics are those of a composite. Any topic may be a pattern.
	MoreTopics []string `json:"more_topics,omitempty"`
	ClientID   string   `json:"client_id,omitempty"`
	Owner      string   `json:"owner,omitempty"`
	// Selector is the newest. EarlierSelectors are those of handlers that may still be running.
	Selector         string   `json:"selector,omitempty"`
	EarlierSelectors []string `json:"earlier_selectors,omitempty"`
	// The messages numbered up to DiscardThrough are from before it started afresh, and move to
	// the DMQ. So do those up to CheckThrough that match none of its selectors any more.
	DiscardThrough uint64 `json:"discard_through,omitempty"`
	CheckThrough   uint64 `json:"check_through,omitempty"`
}

// SenderDefinition is the channel of a transfer queue.
type SenderDefinition struct {
	// Self is the name under which the peer remembers the verdicts.
	Self    string         `json:"self"`
	Peer    string         `json:"peer"`
	Channel uint64         `json:"channel"`
	Group   transfer.Group `json:"group"`
}

// ReceiverDefinition is a peer's channel that arrives here.
type ReceiverDefinition struct {
	Peer    string `json:"peer"`
	Channel uint64 `json:"channel"`
	Source  string `json:"source"`
	Target  string `json:"target"`
	// Gone says that the peer no longer has it. The verdicts are kept, for a restore.
	Gone bool `json:"gone,omitempty"`
	// Memory is the sequencer's.
	Memory []byte `json:"memory,omitempty"`
}

func (d *Definition) isNonDurable() bool { return d.Subscription != nil && !d.Subscription.Durable }

// listedName is what the lists of queues are sorted by.
func (d *Definition) listedName() string {
	if d.Subscription != nil {
		return d.Subscription.shownName()
	}
	return d.Name
}

// isTransient reports whether neither the queue nor its messages are stored.
func (d *Definition) isTransient() bool {
	return message.IsTemporary(d.Name) || d.isNonDurable()
}

// destination returns what its consumers receive from. It has no name for a reorder buffer or an outbox.
func (d *Definition) destination() message.Destination {
	if d.Subscription != nil {
		return d.Subscription.topic()
	}
	return message.Destination{Name: d.Name}
}

func (d *Definition) String() string {
	switch {
	case d.Subscription != nil:
		return d.Subscription.String()
	case d.Receiving != nil:
		return fmt.Sprintf("the transfer from queue %q of peer %q", d.Receiving.Source, d.Receiving.Peer)
	case d.Scheduler:
		return "the schedules"
	case d.PreparedSends:
		return "the sends of prepared transactions"
	case d.Outbox != "":
		return fmt.Sprintf("the copies and replies for broker %q", d.Outbox)
	}
	return d.destination().String()
}

func (d *SubscriptionDefinition) topic() message.Destination {
	return message.Destination{Topic: true, Name: d.Topic}
}

func (d *SubscriptionDefinition) topics() []message.Destination {
	topics := []message.Destination{d.topic()}
	for _, name := range d.MoreTopics {
		topics = append(topics, message.Destination{Topic: true, Name: name})
	}
	return topics
}

func (d *SubscriptionDefinition) shownTopics() string {
	return strings.Join(append([]string{d.Topic}, d.MoreTopics...), ",")
}

// selects reports whether any of its topics or patterns stands for a topic.
func (d *SubscriptionDefinition) selects(topic string) bool {
	return slices.ContainsFunc(d.topics(), func(own message.Destination) bool {
		return own.Name == topic || (own.IsPattern() && message.Selects(own.Name, topic))
	})
}

func (d *SubscriptionDefinition) hasPattern() bool {
	return slices.ContainsFunc(d.topics(), func(d message.Destination) bool { return d.IsPattern() && !d.IsAdvisory() })
}

// shownName is "" for a plain subscription, whose name the client made up.
func (d *SubscriptionDefinition) shownName() string {
	if d.Durable || d.Shared {
		return d.Name
	}
	return ""
}

func (d *SubscriptionDefinition) selectors() []string {
	return append(slices.Clone(d.EarlierSelectors), d.Selector)
}

func (d *SubscriptionDefinition) String() string {
	if d.shownName() == "" {
		return fmt.Sprintf("a subscription to topic %q", d.shownTopics())
	}
	return fmt.Sprintf("subscription %q to topic %q", d.Name, d.shownTopics())
}
