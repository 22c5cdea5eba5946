package core

import (
	"errors"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// auditMessage logs a change, or a denial.
func (ch *change) auditMessage(s *Step, m chosenMessage, outcome wire.Outcome, refusal error) {
	isDenied := errors.Is(refusal, fault.Security)
	if ch.command.DryRun || (!isDenied && (refusal != nil || !ch.readsAll())) {
		return
	}
	action, args := ch.auditWords()
	about := []any{"message", outcome.ID}
	if ch.queue.traits.DMQ {
		args = append(args, "entry", outcome.Ref.EntryID())
		about = append(about, "origin", m.origin.Name)
	}
	if outcome.PossiblyProcessed {
		about = append(about, "possibly_processed", true)
	}
	if outcome.NewID != "" {
		args = append(args, "new_message", outcome.NewID)
	}
	ch.conn.audit(s, action, args, about, refusal)
}

// auditBatch gives one line to the messages that were deleted unread.
func (ch *change) auditBatch(s *Step) {
	if !ch.readsAll() {
		action, args := ch.auditWords()
		ch.conn.audit(s, action, args, []any{"messages", ch.result.Changed}, nil)
	}
}

// readsAll reports whether every chosen message has been read.
func (ch *change) readsAll() bool {
	return ch.command.Action != wire.ActionDelete || ch.command.Itemize || ch.ids != nil || ch.selector != nil
}

func auditChange(command *wire.ChangeMessages) (action string, args []any) {
	switch {
	case command.DryRun:
		return "", nil
	case command.Dead != nil:
		action = "dmq " + Cut(string(command.Action))
	case command.Queue != "":
		action, args = "message "+Cut(string(command.Action)), []any{"queue", Cut(command.Queue)}
	default:
		action, args = "message "+Cut(string(command.Action)), []any{"queue_id", command.ID}
	}
	if command.Selector != "" {
		args = append(args, "selector", Cut(command.Selector))
	}
	if command.To != "" {
		args = append(args, "to", Cut(command.To))
	}
	return action, args
}

// auditWords adds the name of what the request has named by its ID.
func (ch *change) auditWords() (action string, args []any) {
	action, args = auditChange(ch.command)
	if ch.command.Queue == "" && ch.dead == nil {
		args = append(args, "in", ch.queue.String())
	}
	return action, args
}
