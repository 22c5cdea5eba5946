package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

func newSubscriptionCommand() *cobra.Command {
	group := &cobra.Command{Use: "subscription", Short: "List and delete topics' subscriptions", Example: "  postbag subscription list"}
	group.AddCommand(newSubscriptionListCommand(), newSubscriptionDeleteCommand())
	return group
}

type subscriptionObject struct {
	Name string `json:"name"`
	*wire.SubscriptionInfo
	Depth     int `json:"depth"`
	InFlight  int `json:"in_flight"`
	Consumers int `json:"consumers"`
}

var subscriptionListing = listing[wire.QueueInfo, subscriptionObject]{
	header: []string{"TOPIC", "NAME", "CLIENT ID", "DURABLE", "DEPTH", "CONSUMERS", "OLDEST", "SELECTOR"},
	object: func(q wire.QueueInfo) (subscriptionObject, error) {
		return subscriptionObject{q.Name, q.Subscription, q.Depth, q.InFlight, q.Consumers}, nil
	},
	row: func(q wire.QueueInfo) ([]string, error) {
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
		all, err := listQueues(ctx, conn, wire.ListQueues{All: true})
		if err != nil {
			return fmt.Errorf("list subscriptions: %w", err)
		}
		subscriptions := slices.DeleteFunc(all, func(q wire.QueueInfo) bool { return q.Subscription == nil })
		return subscriptionListing.print(out, each(subscriptions), "no subscriptions")
	})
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
	parsedFlag(cmd, &clientID, "client-id", parseNonEmpty, "the client `ID` that it was made under (default none)")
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
