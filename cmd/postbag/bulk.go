package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

const aboutInterrupts = `Each message changes in one atomic step, so it is safe to interrupt this and run it again.
Messages that arrive after the others were counted are left alone.`

// verb is an action in the forms that the output needs.
type verb struct{ base, doing, done string }

var verbs = map[admin.Action]verb{
	admin.Delete:     {"delete", "deleting", "deleted"},
	admin.Move:       {"move", "moving", "moved"},
	admin.DeadLetter: {"dead-letter", "dead-lettering", "dead-lettered"},
	admin.Release:    {"release", "releasing", "released"},
	admin.Reregister: {"re-register", "re-registering", "re-registered"},
}

// bulk is what the commands that change messages share: their flags, the question, the progress and the report.
type bulk struct {
	admin.Change
	all, yes bool
	// noun is what the messages are called.
	noun string
}

// applyFunc applies a change to the chosen messages whose numbers are above after and up to through, or to all for zeros.
type applyFunc func(ctx context.Context, after, through uint64, change admin.Change) (admin.Tally, error)

// outcomeFunc returns a changed message's object for --json, and its name for a line of text.
type outcomeFunc[Object any] func(admin.Outcome) (object Object, name string)

func (b *bulk) addFlags(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&b.all, "all", false, "every "+b.noun+", or every one that the filters match")
	cmd.Flags().BoolVar(&b.DryRun, "dry-run", false, "list the messages, and change nothing")
	parsedFlag(cmd, &b.PerSecond, "rate", parseRate, "at most `N` messages a second (default no limit)")
	yesFlag(cmd, &b.yes)
}

func parseRate(text string) (float64, error) {
	if n, err := strconv.ParseFloat(strings.TrimSuffix(text, "/s"), 64); err == nil && n > 0 {
		return n, nil
	}
	return 0, errors.New("expected a number above zero, such as 50 or 0.5")
}

// count is a dry run. Its Tally bounds the numbers, so that the action keeps to what was counted.
func (b *bulk) count(ctx context.Context, conn *connection, apply applyFunc) (admin.Tally, error) {
	return fetchWhileAnswering(ctx, conn, func(ctx context.Context) (admin.Tally, error) {
		return apply(ctx, 0, 0, admin.Change{Action: b.Action, To: b.To, Force: b.Force, DryRun: true})
	})
}

func (b *bulk) question(total int, more string) string {
	base := verbs[b.Action].base
	return strings.ToUpper(base[:1]) + base[1:] + " " + english.Plural(total, b.noun, "") + more + "?"
}

func (b *bulk) pastTense() string {
	if b.DryRun {
		return "would " + verbs[b.Action].base
	}
	return verbs[b.Action].done
}

// bulkRun is the work of one command. Unless the messages were named, they have been counted, and it ends with a summary.
type bulkRun[Object any] struct {
	*bulk
	out      *console
	describe outcomeFunc[Object]
	counted  admin.Tally
	named    bool
}

// run lets a signal end only the waiting, so that every change that was made is also reported.
func (r bulkRun[Object]) run(ctx context.Context, conn *connection, apply applyFunc) error {
	surviveClosedPipes()
	signalled, stop := untilSignal(ctx)
	defer stop()
	ctx, abort := context.WithCancel(signalled)
	defer abort()
	var printErr error

	out, total := r.out, r.counted.Changed+r.counted.Refused
	hasBar := !r.named && !r.DryRun
	// On one terminal, the bar stands for the lines.
	quiet := hasBar && !out.asJSON && isTerminal(out.stdout) && isTerminal(out.stderr)
	steps := 0
	if hasBar && (quiet || !isTerminal(out.stdout)) {
		steps = total
	}
	bar := out.progress(verbs[r.Action].doing, int64(steps))
	change := r.Change
	if r.Action != admin.Release && !r.DryRun { // those two take nothing away, so more than were counted do no harm
		change.AtMost = total
	}
	change.Progress = func(t admin.Tally) { _ = bar.Set(min(t.Changed+t.Refused, steps)) }
	change.Each = func(o admin.Outcome) {
		object, name := r.describe(o)
		if o.Err != nil {
			endProgress(bar)
			printError(out.stderr, fmt.Errorf("%s %s %.255q: %w", verbs[r.Action].base, r.noun, name, o.Err))
		} else if !quiet && printErr == nil {
			printErr = r.print(object, name, o)
		}
		if printErr != nil {
			abort()
		}
	}
	tally, err := fetchWhileAnswering(ctx, conn, func(ctx context.Context) (admin.Tally, error) {
		return apply(ctx, r.counted.After, r.counted.Through, change)
	})
	endProgress(bar)
	if !r.named {
		total = max(total, tally.Changed+tally.Refused)
		out.note(fmt.Sprintf("%s %s of %s", r.pastTense(), humanize.Comma(int64(tally.Changed)), english.Plural(total, r.noun, "")))
	}
	switch {
	case errors.Is(err, jms.ErrOutcomeUnknown):
		return fmt.Errorf("the last batch may or may not have taken effect, and is not counted: %w", err)
	case err != nil && signalled.Err() != nil:
		return errors.New("interrupted; the other messages are where they were")
	case err != nil || printErr != nil:
		return cmp.Or(printErr, err)
	case tally.Refused > 0:
		return errReported
	}
	return nil
}

func (r bulkRun[Object]) print(object Object, name string, o admin.Outcome) error {
	line := r.pastTense() + " " + name
	if o.NewMessageID != "" {
		line += " as " + o.NewMessageID
	}
	if r.To != "" {
		line += fmt.Sprintf(" to queue %q", r.To)
	}
	switch {
	case o.PossiblyProcessed:
		line += " (possibly processed)"
	case r.DryRun && o.State == admin.InFlight:
		line += " (in flight)"
	}
	if err := r.out.printResult(object, "%s", line); err != nil {
		return fmt.Errorf("%s, and stopped: %w", line, err)
	}
	return nil
}
