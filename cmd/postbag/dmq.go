package main

import (
	"context"
	"fmt"
	"iter"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms/admin"
)

func newDMQCommand() *cobra.Command {
	group := &cobra.Command{Use: "dmq", Short: "Inspect and repair the dead message queue", Example: "  postbag dmq list"}
	group.AddCommand(newDMQListCommand(), newDMQShowCommand(), newDMQReregisterCommand(), newDMQDeleteCommand())
	return group
}

// deadFilter is the flags that choose entries.
type deadFilter dmq.Filter

func (f *deadFilter) addFlags(cmd *cobra.Command) {
	parsedFlag(cmd, &f.Origin, "origin", parseDestination, "only messages that were sent to `QUEUE`")
	parsedFlag(cmd, &f.Origin, "origin-topic", parseTopic, "only messages that were published to `TOPIC`")
	cmd.MarkFlagsMutuallyExclusive("origin", "origin-topic")
	choiceFlag(cmd, &f.Cause, "cause", "only messages that died of `CAUSE`, such as expired, max_deliveries or rejected",
		dmq.Expired, dmq.MaxDeliveries, dmq.Rejected, dmq.SubscriptionChanged, dmq.ByOperator, dmq.TransferExpired, dmq.TransferFailed, dmq.OrderBroken, dmq.InDoubt)
	selectorFlag(cmd, &f.Selector)
}

func (f *deadFilter) matchesAll() bool { return *f == deadFilter{} }

func (f *deadFilter) ifEmpty() string {
	if f.matchesAll() {
		return "no dead messages"
	}
	return "no dead messages match"
}

func (f *deadFilter) entries(ctx context.Context, conn *connection) iter.Seq2[*dmq.Entry, error] {
	return whileAnswering(ctx, conn, func(ctx context.Context) iter.Seq2[*dmq.Entry, error] {
		return dmq.New(conn.session).List(ctx, dmq.Filter(*f))
	})
}

// query chooses the entries that match and are numbered above after and up to through, without their bodies.
func (f *deadFilter) query(after, through uint64) admin.DeadQuery {
	return admin.DeadQuery{
		MessageQuery: admin.MessageQuery{Selector: f.Selector, After: after, Through: through, NoBodies: true},
		Origin:       f.Origin, Cause: f.Cause,
	}
}

func (f *deadFilter) summarize(ctx context.Context, conn *connection, keys []groupKey) (*deadSummary, error) {
	summary := &deadSummary{keys: keys}
	list := func(ctx context.Context) iter.Seq2[admin.StoredMessage, error] {
		return conn.admin.DeadMessages(ctx, f.query(0, 0))
	}
	for m, err := range whileAnswering(ctx, conn, list) {
		if err != nil {
			return nil, fmt.Errorf("count dead messages: %w", err)
		}
		summary.add(m)
	}
	return summary, nil
}

func newDMQListCommand() *cobra.Command {
	var filter deadFilter
	var keys []groupKey
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List dead messages, oldest first, or count them in groups",
		Example: `  postbag dmq list --group-by cause,origin
  postbag dmq list --origin orders --cause max_deliveries
  postbag dmq list --origin orders --json > dead.jsonl`,
		Args: argumentCount(0, 0),
	}
	filter.addFlags(cmd)
	parsedFlag(cmd, &keys, "group-by", parseGroupKeys,
		"count by `KEYS` between commas: cause, origin, detail, type, property:NAME and, last, selector:CONDITION")
	completeFlag(cmd, "group-by", "cause", "origin", "cause,origin", "detail", "type")
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, _ []string) error {
		if keys == nil {
			return entryListing.print(out, filter.entries(ctx, conn), filter.ifEmpty())
		}
		summary, err := filter.summarize(ctx, conn, keys)
		if err != nil {
			return err
		}
		if summary.ungrouped > 0 {
			defer out.note(fmt.Sprintf("%d messages are left out, because there are more than %d groups", summary.ungrouped, maxGroups))
		}
		return groupListing(keys).print(out, each(summary.largestFirst()), filter.ifEmpty())
	})
}

func newDMQShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a dead message whole, and why it died",
		Long: `Show a dead message whole, and why it died.

The ID is the entry's, such as 1-42, and not the message's.`,
		Example: "  postbag dmq show 1-42",
		Args:    argumentCount(1, 1),
	}
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, args []string) error {
		var entry *dmq.Entry
		err := conn.request(ctx, func(ctx context.Context) (err error) {
			entry, err = dmq.New(conn.session).Get(ctx, args[0])
			return err
		})
		if err != nil {
			return err
		}
		return printEntry(out, entry)
	})
}
