package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/jms/admin"
)

func newNetworkCommand() *cobra.Command {
	group := &cobra.Command{Use: "network", Short: "Steer a network of brokers; status shows it", Example: "  postbag network forget kobe"}
	group.AddCommand(newForgetCommand())
	return group
}

type forgetObject struct {
	Name string `json:"name"`
	// Forgotten is nil if the first answer, and so the count, was lost.
	*admin.Forgotten
}

func newForgetCommand() *cobra.Command {
	var yes bool
	cmd := &cobra.Command{
		Use:   "forget BROKER",
		Short: "Stop keeping messages for a broker that is gone for good",
		Long: `Give up what cannot get to a broker, because it or the way to it is gone for good. Copies
for its subscriptions that have no way there are deleted. Messages in doubt on a bridge that is
down go to the dead message queue, marked as possibly delivered. Run it at each broker that has any.`,
		Example: "  postbag network forget kobe",
		Args:    argumentCount(1, 1),
	}
	yesFlag(cmd, &yes)
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		if err := forget(ctx, conn, out, yes, args[0]); err != nil {
			return fmt.Errorf("forget broker %.255q: %w", args[0], err)
		}
		return nil
	})
}

func forget(ctx context.Context, conn *connection, out *console, yes bool, name string) error {
	if err := out.confirm(yes, fmt.Sprintf("Delete the copies that wait for broker %.255q?", name)); err != nil {
		return err
	}
	forgotten, err := fetch(ctx, conn, func(ctx context.Context) (admin.Forgotten, error) { return conn.admin.ForgetBroker(ctx, name) })
	if err != nil {
		return err
	}
	if forgotten.Deleted == admin.CountUnknown {
		return out.printResult(forgetObject{Name: name}, "forgot broker %q", name)
	}
	return out.printResult(forgetObject{name, &forgotten}, "forgot broker %q: deleted %s, and moved %s in doubt to the dead message queue",
		name, english.Plural(forgotten.Deleted, "copy", "copies"), english.Plural(forgotten.Abandoned, "message", ""))
}
