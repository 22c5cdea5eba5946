package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

func newQueueUpdateCommand() *cobra.Command {
	var update admin.QueueUpdate
	cmd := &cobra.Command{
		Use:   "update QUEUE",
		Short: "Change a queue's settings",
		Long: `Change the settings that the flags name, and show the queue. No message is deleted.
For a queue that the configuration declares, change the file and run postbag reload.

The change applies at once, and survives a restart. Under a lower limit, sends fail or wait until
the queue has shrunk. Waiting messages that have failed as often as a lower --max-delivery-num move
to the dead message queue. --mode serial takes back the prefetch, and delivers again when
applications have settled what they hold. A transfer queue's peer, the queue there and its qos
cannot change.`,
		Example: "  postbag queue update orders --max-messages 500000",
	}
	updateFlags(cmd, &update)
	transferUpdateFlags(cmd, &update)
	cmd.PreRunE = func(*cobra.Command, []string) error {
		if update == (admin.QueueUpdate{}) {
			return usageError{errors.New("nothing to change: give a setting, such as --max-messages")}
		}
		return nil
	}
	return queueCommand(cmd, func(ctx context.Context, conn *connection, out *console, name string) error {
		err := conn.request(ctx, func(ctx context.Context) error { return conn.admin.UpdateQueue(ctx, name, update) })
		if err != nil {
			return err
		}
		if err := showQueue(ctx, conn, out, name); err != nil {
			return fmt.Errorf("done, but the queue's state is unknown: %w", err)
		}
		return nil
	})
}

// updateFlags are the settings that queues and subscriptions share.
func updateFlags(cmd *cobra.Command, u *admin.QueueUpdate) {
	optionalFlag(cmd, &u.MaxMessages, "max-messages", parseIntFrom(0), "hold at most `N` messages; 0 leaves it to the policies")
	optionalFlag(cmd, &u.MaxBytes, "max-bytes", parseSize, "hold at most `SIZE`, such as 64MiB; 0 leaves it to the policies")
	optionalFlag(cmd, &u.TTL, "ttl", parseDuration, "expire new messages `DURATION` after they arrive; 0 leaves it to the policies")
	optionalFlag(cmd, &u.MaxDeliveryNum, "max-delivery-num", parseMaxDeliveryNumOrDefault,
		"a message is dead after `N` failed deliveries; 0 is no limit, and default the broker's")
	optionalFlag(cmd, &u.Serial, "mode", parseIsSerial, "`MODE` parallel, or serial for one unsettled message at a time")
}

func transferUpdateFlags(cmd *cobra.Command, u *admin.QueueUpdate) {
	optionalFlag(cmd, &u.Lifetime, "lifetime", parseDuration, "an empty transfer queue's lifetime, a `DURATION`; 0 is for ever")
	optionalFlag(cmd, &u.ResendInterval, "resend-interval", parsePositiveDuration, "resend after `DURATION` without a verdict")
	optionalFlag(cmd, &u.ResendCount, "resend-count", parseIntFrom(1), "use the long interval after `N` resends")
	optionalFlag(cmd, &u.LongResendInterval, "long-resend-interval", parsePositiveDuration, "the long interval, a `DURATION`")
	for _, name := range []string{"peer", "peer-queue", "qos"} {
		cmd.Flags().Func(name, "", func(string) error {
			return errors.New("it cannot change: delete the queue when it is empty, and create it again")
		})
		cmd.Flags().Lookup(name).Hidden = true
	}
}

// optionalFlag is parsedFlag for a target that stays nil unless the flag is given.
func optionalFlag[T any](cmd *cobra.Command, target **T, name string, parse func(string) (T, error), usage string) {
	parsedFlag(cmd, target, name, func(text string) (*T, error) {
		value, err := parse(text)
		return &value, err
	}, usage)
}

func parseMaxDeliveryNumOrDefault(text string) (int, error) {
	if text == "default" {
		return 0, nil
	}
	n, err := parseMaxDeliveryNum(text)
	if err != nil {
		return 0, fmt.Errorf("expected a whole number from 0 to %d, or default", wire.MaxDeliveryLimit)
	}
	return n, nil
}

func parseIsSerial(text string) (bool, error) {
	mode, err := parseChoice(adapter.Parallel, adapter.Serial)(text)
	return mode == adapter.Serial, err
}
