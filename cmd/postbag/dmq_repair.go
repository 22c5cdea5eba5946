package main

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"
	"golang.org/x/time/rate"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

func newDMQReregisterCommand() *cobra.Command {
	return new(repair).command(&cobra.Command{
		Use:   "reregister (ID... | --all)",
		Short: "Return dead messages to their queues, as new messages",
		Long:  "Return dead messages to their queues, as new messages, oldest first.\n" + aboutInterrupts,
		Example: `  postbag dmq reregister 1-42 1-43
  postbag dmq reregister --all --origin orders --dry-run
  postbag dmq reregister --all --origin orders --rate 50`,
	})
}

func newDMQDeleteCommand() *cobra.Command {
	return (&repair{deletes: true}).command(&cobra.Command{
		Use:   "delete (ID... | --all)",
		Short: "Delete dead messages for good",
		Long:  "Delete dead messages for good, oldest first.\n" + aboutInterrupts,
		Example: `  postbag dmq delete 1-42
  postbag dmq delete --all --cause expired --yes`,
	})
}

const aboutInterrupts = `Each is a step of its own, so it is safe to interrupt this and run it again.
With --all, messages that die after they were counted are left alone.`

// repair changes the entries that are named or, with --all, that match.
type repair struct {
	deletes          bool
	all, yes, dryRun bool
	perSecond        float64
	filter           deadFilter
}

// repairObject is an entry that was re-registered, as MessageID, or deleted; or that would be.
type repairObject struct {
	ID        string `json:"id"`
	MessageID string `json:"message_id,omitempty"`
	Deleted   bool   `json:"deleted,omitempty"`
	DryRun    bool   `json:"dry_run,omitempty"`
}

func (r *repair) command(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().BoolVar(&r.all, "all", false, "every entry, or every one that the filters match")
	cmd.Flags().BoolVar(&r.dryRun, "dry-run", false, "list the entries, and change nothing")
	parsedFlag(cmd, &r.perSecond, "rate", parseRate, "at most `N` messages a second (default no limit)")
	r.filter.addFlags(cmd)
	yesFlag(cmd, &r.yes)
	cmd.Args = r.checkChoice
	return clientCommand(cmd, r.run)
}

func parseRate(text string) (float64, error) {
	if n, err := strconv.ParseFloat(strings.TrimSuffix(text, "/s"), 64); err == nil && n > 0 {
		return n, nil
	}
	return 0, errors.New("expected a number above zero, such as 50 or 0.5")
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

func (r *repair) run(ctx context.Context, conn *connection, out *console, named []string) error {
	ids := each(named)
	total := len(named)
	if r.all {
		summary, err := r.filter.summarize(ctx, conn, nil)
		if err != nil {
			return err
		}
		if summary.Total == 0 {
			out.note(r.filter.ifEmpty())
			return nil
		}
		ids = entryIDs(r.filter.headers(ctx, conn, summary.Last))
		total = summary.Total
	}
	// To re-register destroys nothing, so only a person is asked, and only about all.
	if !r.dryRun && (r.deletes || (r.all && isTerminal(out.stdin))) {
		if err := out.confirm(r.yes, fmt.Sprintf("%s %s?", formatChoice(r.deletes, "Delete", "Re-register"), english.Plural(total, "dead message", ""))); err != nil {
			return err
		}
	}
	return r.work(ctx, conn, out, ids, total)
}

// work lets a signal end only the waiting, so that every change that was made is also reported.
func (r *repair) work(ctx context.Context, conn *connection, out *console, ids iter.Seq2[string, error], total int) (failure error) {
	surviveClosedPipes()
	waiting, stop := untilSignal(ctx)
	defer stop()
	pace := rate.NewLimiter(rate.Inf, 1)
	if r.perSecond > 0 && !r.dryRun {
		pace = rate.NewLimiter(rate.Limit(r.perSecond), 1)
	}
	// On one terminal, the bar stands for the lines.
	quiet := r.all && !r.dryRun && !out.asJSON && isTerminal(out.stdout) && isTerminal(out.stderr)
	steps := 0
	if r.all && !r.dryRun && (quiet || !isTerminal(out.stdout)) {
		steps = total
	}
	bar := out.progress(formatChoice(r.deletes, "deleting", "re-registering"), int64(steps))
	done := 0
	defer func() {
		endProgress(bar)
		if r.all {
			out.note(fmt.Sprintf("%s %s of %s", r.verb(), humanize.Comma(int64(done)), english.Plural(total, "dead message", "")))
		}
	}()
	for id, err := range ids {
		if err != nil {
			return err
		}
		if pace.Wait(waiting) != nil {
			return errors.New("interrupted; the other messages are still in the dead message queue")
		}
		result, err := r.change(ctx, conn, id)
		_ = bar.Add(1)
		switch {
		case errors.Is(err, jms.ErrUnavailable) || errors.Is(err, jms.ErrOutcomeUnknown): // every later one would wait as long
			return err
		case err != nil:
			endProgress(bar)
			printError(out.stderr, err)
			failure = errReported
			continue
		}
		line := r.verb() + " " + id
		done++
		if result.MessageID != "" {
			line += " as " + result.MessageID
		}
		if !quiet {
			if err := out.printResult(result, "%s", line); err != nil {
				return fmt.Errorf("%s, and stopped: %w", line, err)
			}
		}
	}
	return failure
}

func (r *repair) verb() string {
	if r.dryRun {
		return formatChoice(r.deletes, "would delete", "would re-register")
	}
	return formatChoice(r.deletes, "deleted", "re-registered")
}

func (r *repair) change(ctx context.Context, conn *connection, id string) (repairObject, error) {
	result := repairObject{ID: id, DryRun: r.dryRun}
	dead := dmq.New(conn.session)
	err := conn.request(ctx, func(ctx context.Context) (err error) {
		var receipt jms.Receipt
		switch {
		case r.dryRun && r.all: // it has just been listed
		case r.dryRun:
			_, err = dead.Get(ctx, id)
		case r.deletes:
			result.Deleted, err = true, dead.Delete(ctx, id)
		default:
			receipt, err = dead.Reregister(ctx, id)
			result.MessageID = receipt.MessageID
		}
		return err
	})
	return result, err
}

func entryIDs(entries iter.Seq2[admin.StoredMessage, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for m, err := range entries {
			if !yield(m.EntryID, err) {
				return
			}
		}
	}
}
