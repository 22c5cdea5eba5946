package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

func newQueueCommand() *cobra.Command {
	group := &cobra.Command{Use: "queue", Short: "Create, inspect, update, stop, export and delete queues", Example: "  postbag queue list"}
	group.AddCommand(
		newQueueCreateCommand(),
		newQueueUpdateCommand(),
		newQueueListCommand(),
		newQueueShowCommand(),
		newQueuePurgeCommand(),
		newQueueDeleteCommand(),
		newQueueExportCommand(),
		newQueueImportCommand(),
		newQueueSwitchCommand(true, &cobra.Command{
			Use:     "stop QUEUE",
			Short:   "Stop sending to a queue, receiving from it, or both",
			Example: "  postbag queue stop orders --receive",
		}),
		newQueueSwitchCommand(false, &cobra.Command{
			Use:     "start QUEUE",
			Short:   "Allow sending to a queue, receiving from it, or both",
			Example: "  postbag queue start orders",
		}),
	)
	return group
}

// queueCommand is a client command on one queue, whose errors name it.
func queueCommand(cmd *cobra.Command, action func(context.Context, *connection, *console, string) error) *cobra.Command {
	cmd.Args = argumentCount(1, 1)
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		return queueError(cmd.Name(), args[0], action(ctx, conn, out, args[0]))
	})
}

func queueError(verb, name string, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s %s: %w", verb, message.Destination{Name: name}, err)
}

func describeQueue(ctx context.Context, conn *connection, name string) (admin.Queue, error) {
	return fetch(ctx, conn, func(ctx context.Context) (admin.Queue, error) { return conn.admin.Queue(ctx, name) })
}

// changeQueue makes a request, and prints the state that the queue is then in.
func changeQueue(ctx context.Context, conn *connection, out *console, name string, change func(context.Context) error) error {
	if err := conn.request(ctx, change); err != nil {
		return err
	}
	queue, err := describeQueue(ctx, conn, name)
	if err != nil {
		return fmt.Errorf("done, but the queue's state is unknown: %w", err)
	}
	return out.printResult(newQueueObject(queue), "queue %q: send %s, receive %s",
		name, formatStopped(queue.SendStopped), formatStopped(queue.ReceiveStopped))
}

func newQueueCreateCommand() *cobra.Command {
	var settings admin.QueueSettings
	var mode adapter.QueueMode
	cmd := &cobra.Command{
		Use:   "create QUEUE",
		Short: "Create a queue",
		Long:  "Create a queue. This also succeeds if it exists with the same settings.",
		Example: "  postbag queue create orders --max-messages 100000 --ttl 24h\n" +
			"  postbag queue create to.osaka --peer osaka --peer-queue orders --lifetime 10m",
	}
	parsedFlag(cmd, &settings.MaxMessages, "max-messages", parseIntFrom(0), "hold at most `N` messages (default no limit)")
	parsedFlag(cmd, &settings.MaxBytes, "max-bytes", parseSize, "hold at most `SIZE`, such as 64MiB (default no limit)")
	parsedFlag(cmd, &settings.TTL, "ttl", parseDuration, "expire messages `DURATION` after they arrive (default never)")
	parsedFlag(cmd, &settings.MaxDeliveryNum, "max-delivery-num", parseMaxDeliveryNum,
		"a message is dead after `N` failed deliveries; 0 is no limit (default the broker's)")
	choiceFlag(cmd, &mode, "mode", "`MODE` parallel, or serial for one unsettled message at a time (default parallel)", adapter.Parallel, adapter.Serial)
	transferFlags(cmd, &settings.Transfer)
	return queueCommand(cmd, func(ctx context.Context, conn *connection, out *console, name string) error {
		settings.Serial = mode == adapter.Serial
		return changeQueue(ctx, conn, out, name, func(ctx context.Context) error { return conn.admin.CreateQueue(ctx, name, settings) })
	})
}

// transferFlags are those that make a transfer queue.
func transferFlags(cmd *cobra.Command, t *admin.TransferSettings) {
	var qos adapter.QoS
	parsedFlag(cmd, &t.Peer, "peer", parseNonEmpty, "make it a transfer queue to the broker `NAME`")
	parsedFlag(cmd, &t.Queue, "peer-queue", parseNonEmpty, "the `QUEUE` there")
	choiceFlag(cmd, &qos, "qos", "`QOS` in_order or exactly_once (default in_order)", adapter.InOrder, adapter.ExactlyOnce)
	parsedFlag(cmd, &t.Lifetime, "lifetime", parseDuration, "a message that has not arrived after `DURATION` is dead (default never)")
	parsedFlag(cmd, &t.ResendInterval, "resend-interval", parsePositiveDuration, "resend after `DURATION` without a verdict (default 1s)")
	parsedFlag(cmd, &t.ResendCount, "resend-count", parseIntFrom(1), "use the long interval after `N` resends (default 10)")
	parsedFlag(cmd, &t.LongResendInterval, "long-resend-interval", parsePositiveDuration, "the long interval, a `DURATION` (default 30s)")
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if *t == (admin.TransferSettings{}) && qos == "" {
			return nil
		}
		t.Unordered = qos == adapter.ExactlyOnce
		if t.Peer == "" || t.Queue == "" {
			return usageError{errors.New("a transfer queue needs both --peer and --peer-queue")}
		}
		return nil
	}
}

func parseMaxDeliveryNum(text string) (int, error) {
	n, err := parseIntBetween(0, wire.MaxDeliveryLimit)(text)
	return cmp.Or(n, admin.NoDeliveryLimit), err
}

func newQueueListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the queues and their depths",
		Long: `List the queues and their depths.

A depth includes the messages that are in flight or delayed.`,
		Example: "  postbag queue list --json",
		Args:    argumentCount(0, 0),
	}
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, _ []string) error {
		queues, err := fetch(ctx, conn, conn.admin.Queues)
		if err != nil {
			return fmt.Errorf("list queues: %w", err)
		}
		return queueListing.print(out, each(queues), "no queues")
	})
}

func newQueueShowCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "show QUEUE", Short: "Show a queue's figures and settings", Example: "  postbag queue show orders"}
	return queueCommand(cmd, showQueue)
}

func showQueue(ctx context.Context, conn *connection, out *console, name string) error {
	queue, err := describeQueue(ctx, conn, name)
	if err != nil {
		return err
	}
	if out.asJSON {
		return out.printJSON(newQueueObject(queue))
	}
	return out.printRows(queueDetails(queue))
}

func newQueueSwitchCommand(stopped bool, cmd *cobra.Command) *cobra.Command {
	send := cmd.Flags().Bool("send", false, cmd.Name()+" sending to the queue")
	receive := cmd.Flags().Bool("receive", false, cmd.Name()+" receiving from the queue")
	return queueCommand(cmd, func(ctx context.Context, conn *connection, out *console, name string) error {
		change := conn.admin.StartQueue
		if stopped {
			change = conn.admin.StopQueue
		}
		return changeQueue(ctx, conn, out, name, func(ctx context.Context) error {
			return change(ctx, name, chosenDirection(cmd, *send, *receive))
		})
	})
}

// chosenDirection is both when neither --send nor --receive is given.
func chosenDirection(cmd *cobra.Command, send, receive bool) (d admin.Direction) {
	if !cmd.Flags().Changed("send") && !cmd.Flags().Changed("receive") {
		return admin.Both
	}
	if send {
		d |= admin.Send
	}
	if receive {
		d |= admin.Receive
	}
	return d
}

func newQueuePurgeCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "purge QUEUE",
		Short:   "Delete a queue's messages, except those that applications hold",
		Example: "  postbag queue purge orders --yes",
	}
	yesFlag(cmd, &yes)
	return queueCommand(cmd, func(ctx context.Context, conn *connection, out *console, name string) error {
		if err := confirmLoss(ctx, conn, out, yes, "Purge", name); err != nil {
			return err
		}
		count, err := awaitPurge(ctx, conn, out, func(ctx context.Context) (int, error) { return conn.admin.PurgeQueue(ctx, name) })
		if err != nil {
			return err
		}
		if q, err := describeQueue(ctx, conn, name); err == nil && !q.Settings.IsTransfer() {
			defer noteHeld(out, q, "browse")
		}
		purge := purgeObject{Name: name}
		if count == admin.CountUnknown {
			return out.printResult(purge, "purged queue %q", name)
		}
		purge.Purged = &count
		return out.printResult(purge, "purged %s from queue %q", english.Plural(count, "message", ""), name)
	})
}

func newQueueDeleteCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:     "delete QUEUE",
		Short:   "Delete a queue that has no consumer, and its messages",
		Example: "  postbag queue delete orders --yes",
	}
	yesFlag(cmd, &yes)
	return queueCommand(cmd, func(ctx context.Context, conn *connection, out *console, name string) error {
		if err := confirmLoss(ctx, conn, out, yes, "Delete", name); err != nil {
			return err
		}
		err := conn.request(ctx, func(ctx context.Context) error { return conn.admin.DeleteQueue(ctx, name) })
		if err != nil {
			return err
		}
		return out.printResult(deletedObject{Name: name, Deleted: true}, "deleted queue %q", name)
	})
}

func confirmLoss(ctx context.Context, conn *connection, out *console, yes bool, verb, name string) error {
	queue, err := describeQueue(ctx, conn, name)
	if err != nil {
		return err
	}
	return out.confirm(yes, fmt.Sprintf("%s queue %q, which holds %s?", verb, name, english.Plural(queue.Depth, "message", "")))
}
