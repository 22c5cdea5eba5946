package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func newDMQReregisterCommand() *cobra.Command {
	r := newRepair(admin.Reregister)
	cmd := &cobra.Command{
		Use:   "reregister (ID... | --all)",
		Short: "Return dead messages to their queues, as new messages",
		Long:  "Return dead messages to their queues, as new messages, oldest first.\n" + aboutInterrupts,
		Example: `  postbag dmq reregister 1-42 1-43
  postbag dmq reregister 1-44 --to orders.manual
  postbag dmq reregister --all --origin orders --dry-run
  postbag dmq reregister --all --origin orders --rate 50`,
	}
	parsedFlag(cmd, &r.To, "to", parseNonEmpty, "send them to `QUEUE` instead")
	return r.command(cmd)
}

func newDMQDeleteCommand() *cobra.Command {
	return newRepair(admin.Delete).command(&cobra.Command{
		Use:   "delete (ID... | --all)",
		Short: "Delete dead messages for good",
		Long:  "Delete dead messages for good, oldest first.\n" + aboutInterrupts,
		Example: `  postbag dmq delete 1-42
  postbag dmq delete --all --cause expired --yes`,
	})
}

// repair changes the entries that are named or, with --all, that match.
type repair struct {
	bulk
	filter deadFilter
}

func newRepair(action admin.Action) *repair {
	return &repair{bulk: bulk{Change: admin.Change{Action: action}, noun: "dead message"}}
}

// repairObject is an entry that was re-registered, as MessageID, or deleted; or that would be.
type repairObject struct {
	ID        string `json:"id"`
	MessageID string `json:"message_id,omitempty"`
	Deleted   bool   `json:"deleted,omitempty"`
	DryRun    bool   `json:"dry_run,omitempty"`
}

func (r *repair) describe(o admin.Outcome) (repairObject, string) {
	return repairObject{ID: o.EntryID, MessageID: o.NewMessageID, Deleted: r.Action == admin.Delete && !r.DryRun, DryRun: r.DryRun}, o.EntryID
}

func (r *repair) command(cmd *cobra.Command) *cobra.Command {
	r.addFlags(cmd)
	r.filter.addFlags(cmd)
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

func (r *repair) run(ctx context.Context, conn *connection, out *console, ids []string) (err error) {
	work := bulkRun[repairObject]{bulk: &r.bulk, out: out, describe: r.describe, named: !r.all}
	apply := func(ctx context.Context, _, _ uint64, change admin.Change) (admin.Tally, error) {
		return changeEntries(ctx, conn, ids, change)
	}
	total := len(ids)
	if r.all {
		apply = func(ctx context.Context, after, through uint64, change admin.Change) (admin.Tally, error) {
			return conn.admin.ChangeDeadMessages(ctx, r.filter.query(after, through), change)
		}
		work.counted, err = r.count(ctx, conn, apply)
		if err != nil {
			return fmt.Errorf("count dead messages: %w", err)
		}
		total = work.counted.Changed + work.counted.Refused
	}
	if total == 0 {
		out.note(r.filter.ifEmpty())
		return nil
	}
	// To re-register destroys nothing, so only a person is asked, and only about all.
	if !r.DryRun && (r.Action == admin.Delete || (r.all && isTerminal(out.stdin))) {
		if err := out.confirm(r.yes, r.question(total, "")); err != nil {
			return err
		}
	}
	return work.run(ctx, conn, apply)
}

// changeEntries goes on after an entry that is refused, but not once the broker is away, since every later one would wait as long.
func changeEntries(ctx context.Context, conn *connection, ids []string, change admin.Change) (sum admin.Tally, _ error) {
	pace := rate.NewLimiter(rate.Inf, 1)
	if change.PerSecond > 0 && !change.DryRun {
		pace.SetLimit(rate.Limit(change.PerSecond))
	}
	for _, id := range ids {
		err := pace.Wait(ctx)
		if err != nil {
			return sum, err
		}
		var tally admin.Tally
		_, err = wire.ParseEntryID(id)
		if err == nil {
			tally, err = conn.admin.ChangeDeadMessages(ctx, admin.DeadQuery{EntryID: id}, change)
		}
		if err == nil && tally.Changed+tally.Refused == 0 {
			err = fault.New(fault.NoMessage, "the dead message queue has no such entry")
		}
		sum.Changed += tally.Changed
		sum.Refused += tally.Refused
		switch {
		case err == nil:
		case ctx.Err() != nil || errors.Is(err, jms.ErrUnavailable) || errors.Is(err, jms.ErrOutcomeUnknown):
			return sum, fmt.Errorf("dead message %.64q: %w", id, err)
		default:
			sum.Refused++
			change.Each(admin.Outcome{EntryID: id, Err: err})
		}
	}
	return sum, nil
}
