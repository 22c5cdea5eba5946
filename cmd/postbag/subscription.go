package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func newSubscriptionCommand() *cobra.Command {
	group := &cobra.Command{Use: "subscription", Short: "List, hand over and delete topics' subscriptions", Example: "  postbag subscription list"}
	group.AddCommand(newSubscriptionListCommand(), newSubscriptionUpdateCommand(), newSubscriptionDeleteCommand())
	return group
}

type subscriptionObject struct {
	Name string `json:"name"`
	*admin.Subscription
	Depth     int `json:"depth"`
	InFlight  int `json:"in_flight"`
	Consumers int `json:"consumers"`
}

var subscriptionListing = listing[admin.Queue, subscriptionObject]{
	header: []string{"TOPIC", "NAME", "CLIENT ID", "DURABLE", "DEPTH", "CONSUMERS", "OLDEST", "SELECTOR"},
	object: func(q admin.Queue) (subscriptionObject, error) {
		return subscriptionObject{q.Name, q.Subscription, q.Depth, q.InFlight, q.Consumers}, nil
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

type ownerObject struct {
	Name     string `json:"name"`
	ClientID string `json:"client_id"`
	Owner    string `json:"owner"`
}

func newSubscriptionUpdateCommand() *cobra.Command {
	var update ownerObject
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Give a durable subscription to another user",
		Long: `Give a durable subscription, with its messages, to another user.

Its client ID and that ID's other subscriptions go with it. Other users that
consume from them are disconnected. With --owner '', each goes to the next
user that opens it.`,
		Example: "  postbag subscription update audit --client-id billing --owner ledger",
		Args:    argumentCount(1, 1),
	}
	clientIDFlag(cmd, &update.ClientID)
	cmd.Flags().StringVar(&update.Owner, "owner", "", "the `USER` that is to own it")
	_ = cmd.MarkFlagRequired("owner") // it fails only for a flag that does not exist
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		update.Name = args[0]
		err := conn.request(ctx, func(ctx context.Context) error {
			return conn.admin.UpdateSubscription(ctx, admin.DurableName{Name: update.Name, ClientID: update.ClientID}, admin.SubscriptionUpdate{Owner: &update.Owner})
		})
		if err != nil {
			return fmt.Errorf("update subscription %q: %w", update.Name, err)
		}
		if update.Owner == "" {
			return out.printResult(update, "subscription %q goes to the next user that opens it", update.Name)
		}
		return out.printResult(update, "subscription %q belongs to user %q", update.Name, update.Owner)
	})
}

func clientIDFlag(cmd *cobra.Command, clientID *string) {
	parsedFlag(cmd, clientID, "client-id", parseNonEmpty, "the client `ID` that it was made under (default none)")
}

func newSubscriptionDeleteCommand() *cobra.Command {
	var clientID string
	var yes bool
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a durable subscription that has no consumer, and its messages",
		Example: "  postbag subscription delete audit --client-id billing",
		Args:    argumentCount(1, 1),
	}
	clientIDFlag(cmd, &clientID)
	yesFlag(cmd, &yes)
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		err := out.confirm(yes, fmt.Sprintf("Delete subscription %q and its messages?", args[0]))
		if err == nil {
			err = conn.request(ctx, func(ctx context.Context) error { return unsubscribe(ctx, *conn.factory, clientID, args[0]) })
		}
		if err != nil {
			return err
		}
		return out.printResult(deletedObject{Name: args[0], Deleted: true}, "deleted subscription %q", args[0])
	})
}

func unsubscribe(ctx context.Context, factory jms.ConnectionFactory, clientID, name string) error {
	factory.ClientID = clientID
	session, err := factory.CreateSession(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	defer session.Close()
	return session.Unsubscribe(ctx, name)
}
