package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

func newMessageCommand() *cobra.Command {
	group := &cobra.Command{
		Use: "message", Short: "Delete, move, dead-letter and release messages",
		Example: "  postbag message move orders --selector \"region = 'EU'\" --to orders.eu",
	}
	group.AddCommand(
		newMessageChangeCommand(admin.Delete, "Delete messages for good", "orders --selector 'total < 0' --dry-run"),
		newMessageChangeCommand(admin.Move, "Move messages to the end of another queue", "orders --state retrying --to orders.later"),
		newMessageChangeCommand(admin.DeadLetter, "Move messages to the dead message queue", "orders ID:7kq2 --force"),
		newMessageChangeCommand(admin.Release, "Make delayed, retrying or held messages ready now", "orders --state retrying"),
	)
	return group
}

const aboutMessagesInFlight = `A message in flight is first recalled. If its holder does not give it back, it is refused and
the holder is named; --force closes that connection, and marks the message as possibly processed.
Java and STOMP clients never give their prefetch back. A message in doubt, or prepared, is refused.
If more have the --state by then than were counted, only release goes beyond that number.`

const aboutMoving = `

A move is a send: a missing queue is created, a forward applies, and a full or stopped target ends
the command. A message keeps its ID, its own expiry, its delay and its count, of which nothing is
charged there. The source's ttl does not follow it. From the dead message queue it is re-registered.

A message that was taken by force cannot go to a transfer queue. Package sqltx handles a message
afresh in another queue, so check first what a possibly processed one has done.`

// messageChange changes the messages that are named, or that match.
type messageChange struct {
	bulk
	query admin.MessageQuery
	// subscription says that the first argument is a durable subscription's name.
	subscription bool
	clientID     string
}

// changedObject is a message that was changed, or that would be.
type changedObject struct {
	ID                string       `json:"id"`
	Action            admin.Action `json:"action"`
	State             admin.State  `json:"state"`
	To                string       `json:"to,omitempty"`
	NewID             string       `json:"new_id,omitempty"`
	PossiblyProcessed bool         `json:"possibly_processed,omitempty"`
	DryRun            bool         `json:"dry_run,omitempty"`
}

func newMessageChangeCommand(action admin.Action, short, example string) *cobra.Command {
	m := &messageChange{bulk: bulk{Change: admin.Change{Action: action}, noun: "message"}}
	cmd := &cobra.Command{
		Use:     string(action) + " QUEUE (MESSAGE_ID... | --selector CONDITION | --state STATE | --all)",
		Short:   short,
		Long:    short + ", oldest first.\n" + aboutMessagesInFlight + "\n" + aboutInterrupts,
		Example: fmt.Sprintf("  postbag message %s %s", action, example),
		Args:    m.checkChoice,
	}
	if action == admin.Move {
		cmd.Long += aboutMoving
	}
	m.addFlags(cmd)
	parsedFlag(cmd, &m.query.Selector, "selector", parseNonEmptySelector, "only messages that match this SQL `CONDITION`")
	choiceFlag(cmd, &m.query.State, "state", "only messages in `STATE`: "+statesHelp, states...)
	cmd.Flags().BoolVar(&m.Force, "force", false, "close the connection of a client that does not give a message back")
	cmd.Flags().BoolVar(&m.subscription, "subscription", false, "take QUEUE as a durable subscription's name")
	clientIDFlag(cmd, &m.clientID)
	if action == admin.Move {
		parsedFlag(cmd, &m.To, "to", parseNonEmpty, "the `QUEUE` that gets them")
		_ = cmd.MarkFlagRequired("to") // it fails only for a flag that does not exist
	}
	return clientCommand(cmd, m.run)
}

// parseNonEmptySelector keeps an unset shell variable from choosing every message.
func parseNonEmptySelector(text string) (string, error) {
	if _, err := parseNonEmpty(text); err != nil {
		return "", err
	}
	return parseSelector(text)
}

func (m *messageChange) checkChoice(cmd *cobra.Command, args []string) error {
	if err := argumentCount(1, 1+wire.MaxIDs)(cmd, args); err != nil {
		return err
	}
	ids := args[1:]
	hasFilter := m.all || m.query.Selector != "" || m.query.State != ""
	switch {
	case hasFilter && len(ids) > 0:
		return errors.New("give message IDs, or --selector, --state or --all, but not both")
	case !hasFilter && len(ids) == 0:
		return errors.New("missing argument: give message IDs, --selector, --state or --all")
	case m.clientID != "" && !m.subscription:
		return errors.New("--client-id needs --subscription")
	}
	for _, id := range ids {
		if message.CheckID(id) != nil {
			return fmt.Errorf("%.64q is not a message ID, which starts with ID: and is in the output of postbag browse", id)
		}
	}
	return nil
}

func (m *messageChange) run(ctx context.Context, conn *connection, out *console, args []string) error {
	source, place, err := m.findSource(ctx, conn, args[0])
	if err == nil {
		m.query.IDs = args[1:]
		err = m.change(ctx, conn, out, source, place)
	}
	if err != nil && !errors.Is(err, errReported) {
		return fmt.Errorf("%s messages of %s: %w", verbs[m.Action].base, place, err)
	}
	return err
}

// findSource also returns its name for the output.
func (m *messageChange) findSource(ctx context.Context, conn *connection, name string) (_ admin.Source, place string, _ error) {
	if !m.subscription {
		return admin.Source{Queue: name}, message.Destination{Name: name}.String(), nil
	}
	q, err := describeSubscription(ctx, conn, admin.DurableName{Name: name, ClientID: m.clientID})
	return admin.Source{ID: q.ID}, fmt.Sprintf("subscription %.255q", name), err
}

func (m *messageChange) change(ctx context.Context, conn *connection, out *console, source admin.Source, place string) (err error) {
	apply := func(ctx context.Context, after, through uint64, change admin.Change) (admin.Tally, error) {
		query := m.query
		query.After, query.Through = after, through
		return conn.admin.ChangeMessages(ctx, source, query, change)
	}
	total := len(m.query.IDs)
	work := bulkRun[changedObject]{bulk: &m.bulk, out: out, describe: m.describe, named: total > 0}
	if !work.named {
		work.counted, err = m.count(ctx, conn, apply)
		if err != nil {
			return err
		}
		total = work.counted.Changed + work.counted.Refused
	}
	if total == 0 {
		out.note(fmt.Sprintf("%s 0 messages: none in %s matches", m.pastTense(), place))
		return nil
	}
	if !m.DryRun && (!work.named || m.Force || m.Action == admin.Delete) {
		if err := out.confirm(m.yes, m.question(total, m.particulars(place))); err != nil {
			return err
		}
	}
	return work.run(ctx, conn, apply)
}

func (m *messageChange) particulars(place string) string {
	text := " of " + place
	if m.To != "" {
		text += fmt.Sprintf(" to queue %q", m.To)
	}
	if m.Force {
		text += ", closing any connection that does not give one back"
	}
	return text
}

func (m *messageChange) describe(o admin.Outcome) (changedObject, string) {
	return changedObject{o.MessageID, m.Action, o.State, m.To, o.NewMessageID, o.PossiblyProcessed, m.DryRun}, o.MessageID
}
