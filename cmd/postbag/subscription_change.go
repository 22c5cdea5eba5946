package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/jms/admin"
)

func newSubscriptionCreateCommand() *cobra.Command {
	var terms admin.SubscriptionTerms
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Create a durable subscription, before its application has ever run",
		Long: `Create a durable subscription, which keeps the topic's messages from now on. Its application
must open it with the same topic and selector. Without --client-id it is shared, as package mdb's
are. With --client-id it is unshared, as a Java client's are, unless --shared is given.`,
		Example: "  postbag subscription create audit --topic 'orders.>' --selector 'total > 100'",
	}
	parsedFlag(cmd, &terms.Topic, "topic", parseNonEmpty, "the `TOPIC`, or a pattern")
	_ = cmd.MarkFlagRequired("topic") // it fails only for a flag that does not exist
	selectorFlag(cmd, &terms.Selector)
	cmd.Flags().BoolVar(&terms.Shared, "shared", false, "let several consumers share it, although it has a client ID")
	parsedFlag(cmd, &terms.Owner, "owner", parseNonEmpty, "the `USER` that is to own it (default you, or if you are an admin the first to open it)")
	return subscriptionCommand(cmd, func(ctx context.Context, conn *connection, out *console, name admin.DurableName) error {
		terms.Shared = terms.Shared || name.ClientID == ""
		if err := conn.request(ctx, func(ctx context.Context) error { return conn.admin.CreateSubscription(ctx, name, terms) }); err != nil {
			return err
		}
		return reportSubscription(ctx, conn, out, name, fmt.Sprintf("subscription %q keeps the messages of topic %q", name.Name, terms.Topic))
	})
}

func newSubscriptionUpdateCommand() *cobra.Command {
	var update admin.SubscriptionUpdate
	var yes bool
	cmd := &cobra.Command{
		Use:   "update NAME",
		Short: "Change a durable subscription's owner, selector or settings",
		Long: `Change a durable subscription's owner, selector or settings.

A new owner gets its messages, its client ID and that ID's other subscriptions, and other users
that consume from them are disconnected. With --owner '', each goes to the next user that opens it.

A selector can change only while there is no consumer. The messages that it does not match
move to the dead message queue. Give the application the same selector before it starts again.`,
		Example: "  postbag subscription update audit --client-id billing --owner ledger",
	}
	optionalFlag(cmd, &update.Owner, "owner", func(user string) (string, error) { return user, nil }, "the `USER` that is to own it")
	optionalFlag(cmd, &update.Selector, "selector", parseSelector, "keep only messages that match this SQL `CONDITION`; '' keeps all")
	updateFlags(cmd, &update.Settings)
	yesFlag(cmd, &yes)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if update == (admin.SubscriptionUpdate{}) {
			return usageError{errors.New("nothing to change: give --owner, --selector or a setting, such as --max-messages")}
		}
		return nil
	}
	return subscriptionCommand(cmd, func(ctx context.Context, conn *connection, out *console, name admin.DurableName) error {
		if update.Selector != nil && isTerminal(out.stdin) {
			if err := out.confirm(yes, "Move the messages that the new selector does not match to the dead message queue?"); err != nil {
				return err
			}
		}
		if err := conn.request(ctx, func(ctx context.Context) error { return conn.admin.UpdateSubscription(ctx, name, update) }); err != nil {
			return err
		}
		done := fmt.Sprintf("updated subscription %q", name.Name)
		switch {
		case update.Owner == nil:
		case *update.Owner == "":
			done = fmt.Sprintf("subscription %q goes to the next user that opens it", name.Name)
		default:
			done = fmt.Sprintf("subscription %q belongs to user %q", name.Name, *update.Owner)
		}
		return reportSubscription(ctx, conn, out, name, done)
	})
}

// reportSubscription prints a line of text, or with --json the subscription as it now is.
func reportSubscription(ctx context.Context, conn *connection, out *console, name admin.DurableName, done string) error {
	q, err := describeSubscription(ctx, conn, name)
	if err != nil {
		return fmt.Errorf("done, but its state is unknown: %w", err)
	}
	return out.printResult(newSubscriptionObject(q), "%s", done)
}

func newSubscriptionPurgeCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "purge NAME",
		Short:   "Delete a durable subscription's messages, except those that applications hold",
		Example: "  postbag subscription purge audit --yes",
	}
	yesFlag(cmd, &yes)
	return subscriptionCommand(cmd, func(ctx context.Context, conn *connection, out *console, name admin.DurableName) error {
		q, err := describeSubscription(ctx, conn, name)
		if err != nil {
			return err
		}
		if err := out.confirm(yes, fmt.Sprintf("Purge subscription %q, which holds %s?", name.Name, english.Plural(q.Depth, "message", ""))); err != nil {
			return err
		}
		count, err := awaitPurge(ctx, conn, out, func(ctx context.Context) (int, error) { return conn.admin.PurgeSubscription(ctx, name) })
		if err != nil {
			return err
		}
		if q, err := describeSubscription(ctx, conn, name); err == nil {
			defer noteHeld(out, q, "subscription browse")
		}
		return out.printResult(purgeObject{name.Name, &count}, "purged %s from subscription %q", english.Plural(count, "message", ""), name.Name)
	})
}

func newSubscriptionDeleteCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "delete NAME",
		Short:   "Delete a durable subscription that has no consumer, and its messages",
		Example: "  postbag subscription delete audit --client-id billing",
	}
	yesFlag(cmd, &yes)
	return subscriptionCommand(cmd, func(ctx context.Context, conn *connection, out *console, name admin.DurableName) error {
		if err := out.confirm(yes, fmt.Sprintf("Delete subscription %q and its messages?", name.Name)); err != nil {
			return err
		}
		if err := conn.request(ctx, func(ctx context.Context) error { return conn.admin.DeleteSubscription(ctx, name) }); err != nil {
			return err
		}
		return out.printResult(deletedObject{Name: name.Name, Deleted: true}, "deleted subscription %q", name.Name)
	})
}
