package main

import (
	"context"
	"errors"
	"fmt"
	"iter"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/dmq"
)

func newDMQCommand() *cobra.Command {
	group := &cobra.Command{Use: "dmq", Short: "Inspect and repair the dead message queue", Example: "  postbag dmq list"}
	group.AddCommand(newDMQListCommand(), newDMQShowCommand(), newDMQReregisterCommand(), newDMQDeleteCommand())
	return group
}

// deadFilter is the flags that choose entries.
type deadFilter dmq.Filter

var parseCause = parseChoice(dmq.Expired, dmq.MaxDeliveries, dmq.Rejected,
	dmq.TransferExpired, dmq.TransferFailed, dmq.OrderBroken, dmq.InDoubt)

func (f *deadFilter) addFlags(cmd *cobra.Command) {
	parsedFlag(cmd, &f.Origin, "origin", parseDestination, "only messages that were sent to `QUEUE`")
	parsedFlag(cmd, &f.Origin, "origin-topic", parseTopic, "only messages that were published to `TOPIC`")
	cmd.MarkFlagsMutuallyExclusive("origin", "origin-topic")
	parsedFlag(cmd, &f.Cause, "cause", parseCause, "only messages that died of `CAUSE`, such as expired, max_deliveries or rejected")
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

func newDMQListCommand() *cobra.Command {
	var filter deadFilter
	cmd := &cobra.Command{
		Use:     "list",
		Short:   "List dead messages, oldest first",
		Example: "  postbag dmq list --origin orders --cause max_deliveries",
		Args:    argumentCount(0, 0),
	}
	filter.addFlags(cmd)
	return clientCommand(cmd, func(ctx context.Context, conn *connection, out *console, _ []string) error {
		return entryListing.print(out, filter.entries(ctx, conn), filter.ifEmpty())
	})
}

func newDMQShowCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "show ID",
		Short:   "Show a dead message whole, and why it died",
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

func newDMQReregisterCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "reregister (ID... | --all)",
		Short: "Return dead messages to their queues, as new messages",
		Example: `  postbag dmq reregister 1-42 1-43
  postbag dmq reregister --all --origin orders`,
	}
	r := &repair{verb: "Re-register"}
	r.change = func(ctx context.Context, dead *dmq.Client, id string) (repairObject, error) {
		receipt, err := dead.Reregister(ctx, id)
		return repairObject{ID: id, MessageID: receipt.MessageID}, err
	}
	return r.command(cmd)
}

func newDMQDeleteCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "delete (ID... | --all)",
		Short: "Delete dead messages for good",
		Example: `  postbag dmq delete 1-42
  postbag dmq delete --all --cause expired --yes`,
	}
	r := &repair{verb: "Delete", destructive: true}
	r.change = func(ctx context.Context, dead *dmq.Client, id string) (repairObject, error) {
		return repairObject{ID: id, Deleted: true}, dead.Delete(ctx, id)
	}
	return r.command(cmd)
}

// repair changes the entries that are named or, with --all, that match.
type repair struct {
	verb string
	// destructive has it ask even about entries that are named.
	destructive bool
	change      func(ctx context.Context, dead *dmq.Client, id string) (repairObject, error)

	all, yes bool
	filter   deadFilter
}

func (r *repair) command(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&r.all, "all", false, "every entry, or every one that the filters match")
	r.filter.addFlags(cmd)
	yesFlag(cmd, &r.yes)
	cmd.Args = r.checkChoice
	return clientCommand(cmd, r.run)
}

func (r *repair) checkChoice(_ *cobra.Command, ids []string) error {
	switch {
	case r.all && len(ids) > 0:
		return errors.New("give IDs or --all, not both")
	case !r.all && !r.filter.matchesAll():
		return errors.New("--origin, --cause and --selector need --all")
	case !r.all && len(ids) == 0:
		return errors.New("missing argument: give IDs or --all")
	}
	return nil
}

func (r *repair) run(ctx context.Context, conn *connection, out *console, named []string) (failure error) {
	if r.all || r.destructive {
		if err := out.confirm(r.yes, r.question(named)); err != nil {
			return err
		}
	}
	ids := each(named)
	if r.all {
		ids = entryIDs(r.filter.entries(ctx, conn))
	}
	empty := true
	for id, err := range ids {
		if err != nil {
			return err
		}
		empty = false
		var done repairObject
		err = conn.request(ctx, func(ctx context.Context) (err error) {
			done, err = r.change(ctx, dmq.New(conn.session), id)
			return err
		})
		if err != nil {
			printError(out.stderr, err)
			failure = errReported
		} else if err := out.printResult(done, "%s", done); err != nil {
			return fmt.Errorf("%s, and stopped: %w", done, err)
		}
	}
	if empty {
		out.note(r.filter.ifEmpty())
	}
	return failure
}

func (r *repair) question(named []string) string {
	switch {
	case !r.all:
		return r.verb + " " + english.Plural(len(named), "dead message", "") + "?"
	case r.filter.matchesAll():
		return r.verb + " every dead message?"
	}
	return r.verb + " every dead message that matches?"
}

func entryIDs(entries iter.Seq2[*dmq.Entry, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for entry, err := range entries {
			if err != nil {
				yield("", err)
				return
			}
			if !yield(entry.ID, nil) {
				return
			}
		}
	}
}
