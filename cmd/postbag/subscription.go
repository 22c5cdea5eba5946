package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/jms/admin"
)

func newSubscriptionCommand() *cobra.Command {
	group := &cobra.Command{Use: "subscription", Short: "Create, inspect, change and delete topics' subscriptions", Example: "  postbag subscription list"}
	group.AddCommand(newSubscriptionCreateCommand(), newSubscriptionListCommand(), newSubscriptionShowCommand(), newSubscriptionBrowseCommand(),
		newSubscriptionUpdateCommand(), newSubscriptionPurgeCommand(), newSubscriptionDeleteCommand())
	return group
}

// subscriptionCommand is clientCommand for one that is about a durable subscription.
func subscriptionCommand(cmd *cobra.Command, action func(context.Context, *connection, *console, admin.DurableName) error) *cobra.Command {
	var name admin.DurableName
	cmd.Args = argumentCount(1, 1)
	clientIDFlag(cmd, &name.ClientID)
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		name.Name = args[0]
		if err := action(ctx, conn, out, name); err != nil {
			return fmt.Errorf("%s subscription %.255q: %w", cmd.Name(), name.Name, err)
		}
		return nil
	})
}

func describeSubscription(ctx context.Context, conn *connection, name admin.DurableName) (admin.Queue, error) {
	return fetch(ctx, conn, func(ctx context.Context) (admin.Queue, error) { return conn.admin.Subscription(ctx, name) })
}

type subscriptionObject struct {
	Name string `json:"name"`
	*admin.Subscription
	Depth              int     `json:"depth"`
	InFlight           int     `json:"in_flight"`
	Delayed            int     `json:"delayed"`
	Bytes              int64   `json:"bytes"`
	Consumers          int     `json:"consumers"`
	OldestAgeSeconds   float64 `json:"oldest_age_seconds"`
	LongestHoldSeconds float64 `json:"longest_hold_seconds,omitempty"`
	limitsObject
}

func newSubscriptionObject(q admin.Queue) subscriptionObject {
	return subscriptionObject{
		Name: q.Name, Subscription: q.Subscription, Depth: q.Depth, InFlight: q.InFlight, Delayed: q.Delayed, Bytes: q.Bytes, Consumers: q.Consumers,
		OldestAgeSeconds: q.OldestAge.Seconds(), LongestHoldSeconds: q.LongestHold.Seconds(), limitsObject: newLimitsObject(q),
	}
}

var subscriptionListing = listing[admin.Queue, subscriptionObject]{
	header: []string{"TOPIC", "NAME", "CLIENT ID", "DURABLE", "DEPTH", "CONSUMERS", "OLDEST", "SELECTOR"},
	object: func(q admin.Queue) (subscriptionObject, error) {
		return newSubscriptionObject(q), nil
	},
	row: func(q admin.Queue) ([]string, error) {
		s := q.Subscription
		return []string{
			s.Topic, q.Name, s.ClientID, strconv.FormatBool(s.Durable), strconv.Itoa(q.Depth),
			strconv.Itoa(q.Consumers), formatOldest(q), preview(s.Selector, widePreview),
		}, nil
	},
}

func newSubscriptionListCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the subscriptions and their depths", Example: "  postbag subscription list", Args: argumentCount(0, 0)}
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, _ []string) error {
		all, err := fetch(ctx, conn, conn.admin.AllQueues)
		if err != nil {
			return fmt.Errorf("list subscriptions: %w", err)
		}
		subscriptions := slices.DeleteFunc(all, func(q admin.Queue) bool { return q.Subscription == nil })
		if slices.ContainsFunc(subscriptions, func(q admin.Queue) bool { return q.Subscription.Owner != "" }) {
			return withOwners(subscriptionListing).print(out, each(subscriptions), "no subscriptions")
		}
		return subscriptionListing.print(out, each(subscriptions), "no subscriptions")
	})
}

// withOwners adds a column that is of use only on a broker with users.
func withOwners(l listing[admin.Queue, subscriptionObject]) listing[admin.Queue, subscriptionObject] {
	const afterClientID = 3
	plainRow := l.row
	l.header = slices.Insert(slices.Clone(l.header), afterClientID, "OWNER")
	l.row = func(q admin.Queue) ([]string, error) {
		row, err := plainRow(q)
		return slices.Insert(row, afterClientID, q.Subscription.Owner), err
	}
	return l
}

func clientIDFlag(cmd *cobra.Command, clientID *string) {
	parsedFlag(cmd, clientID, "client-id", parseNonEmpty, "the client `ID` that it was made under (default none)")
}

func newSubscriptionShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show NAME", Short: "Show a durable subscription's figures and terms", Example: "  postbag subscription show audit"}
	return subscriptionCommand(cmd, func(ctx context.Context, conn *connection, out *console, name admin.DurableName) error {
		q, err := describeSubscription(ctx, conn, name)
		if err != nil {
			return err
		}
		if out.asJSON {
			return out.printJSON(newSubscriptionObject(q))
		}
		s := q.Subscription
		terms := [][]string{
			{"Name", q.Name}, {"Topic", s.Topic}, {"Selector", orDash(s.Selector)}, {"Client ID", orDash(s.ClientID)},
			{"Shared", strconv.FormatBool(s.Shared)}, {"Owner", orDash(s.Owner)},
		}
		return out.printRows(slices.Concat(terms, figureRows(q), limitRows(q), waitingRows(q), deliveryRows(q)))
	})
}

func newSubscriptionBrowseCommand() *cobra.Command {
	var o browseOptions
	cmd := &cobra.Command{
		Use:     "browse NAME",
		Short:   "List a durable subscription's messages, with their states, without taking them",
		Example: "  postbag subscription browse audit --count 20",
	}
	o.addFlags(cmd)
	return subscriptionCommand(cmd, func(ctx context.Context, conn *connection, out *console, name admin.DurableName) error {
		q, err := describeSubscription(ctx, conn, name)
		if err != nil {
			return err
		}
		return o.listWithStates(ctx, conn, out, admin.Source{ID: q.ID}, fmt.Sprintf("subscription %q", name.Name))
	})
}
