package admin

import (
	"context"

	"github.com/postbag/postbag/internal/wire"
)

// DurableName identifies a durable subscription. ClientID is "" for a shared one that was made without.
type DurableName struct {
	Name     string `json:"name"`
	ClientID string `json:"client_id"`
}

// SubscriptionTerms are those of a new durable subscription. Its application must open it with the same.
type SubscriptionTerms struct {
	// Topic may be a pattern.
	Topic    string
	Selector string
	// Shared must be true for package mdb, and for a subscription without a client ID.
	Shared bool
	// Owner is by default the user that creates it or, if that is an admin, the first user that opens it.
	Owner string
}

// SubscriptionUpdate changes the terms that are not nil.
type SubscriptionUpdate struct {
	// Owner needs an admin. That user gets the client ID and that ID's other subscriptions too, and
	// other users' consumers are disconnected. With "", each goes to the next user that opens it.
	Owner *string
	// Selector needs a subscription without consumers. The messages that it does not match move to the dead message queue.
	Selector *string
	// Settings need the admin of the topic, and are as for a queue.
	Settings QueueUpdate
}

// Subscription describes one durable subscription. The error matches jms.ErrInvalidDestination if there is none.
func (c *Client) Subscription(ctx context.Context, name DurableName) (Queue, error) {
	return c.describe(ctx, &wire.ListQueues{Durable: new(wire.DurableName(name))})
}

// CreateSubscription has the broker keep a topic's messages before their application has ever run.
// It also succeeds if the subscription exists with the same terms.
func (c *Client) CreateSubscription(ctx context.Context, name DurableName, terms SubscriptionTerms) error {
	return c.do(ctx, &wire.CreateSubscription{
		DurableName: wire.DurableName(name), Topic: terms.Topic, Selector: terms.Selector, Shared: terms.Shared, Owner: terms.Owner,
	})
}

// UpdateSubscription makes all of the changes, or none.
func (c *Client) UpdateSubscription(ctx context.Context, name DurableName, u SubscriptionUpdate) error {
	return c.do(ctx, &wire.UpdateSubscription{DurableName: wire.DurableName(name), Owner: u.Owner, Selector: u.Selector, Settings: u.Settings.forWire()})
}

// PurgeSubscription deletes its messages, except those that applications hold, and returns their number.
func (c *Client) PurgeSubscription(ctx context.Context, name DurableName) (int, error) {
	return query[int](ctx, c, &wire.PurgeSubscription{DurableName: wire.DurableName(name)})
}

// DeleteSubscription deletes one that has no consumer, and its messages.
func (c *Client) DeleteSubscription(ctx context.Context, name DurableName) error {
	return c.do(ctx, &wire.DeleteSubscription{DurableName: wire.DurableName(name)})
}
