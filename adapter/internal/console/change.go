package console

import (
	"cmp"
	"context"
	"errors"
	"math"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// wording is how the pages speak of an action.
type wording struct{ verb, doing, done, effect string }

var wordings = map[admin.Action]wording{
	admin.Delete:     {"Delete", "Deleting", "Deleted", "This cannot be undone."},
	admin.Move:       {"Move", "Moving", "Moved", "Each joins the end of the target, and keeps its ID. If the target has no room, the rest stay here."},
	admin.DeadLetter: {"Dead-letter", "Dead-lettering", "Dead-lettered", "Each goes to the dead message queue, from where it can be re-registered."},
	admin.Release:    {"Release", "Releasing", "Released", "Each becomes ready now, whether it is delayed, waits for a retry or is in flight."},
	admin.Reregister: {"Re-register", "Re-registering", "Re-registered", "Each is sent again as a new message. If the cause is not cured, it dies again."},
}

func toneOf(a admin.Action) tone {
	if a == admin.Delete {
		return bad
	}
	return ""
}

func actionsOf(offered []admin.Action) (actions []action) {
	for _, a := range offered {
		actions = append(actions, action{wordings[a].verb + "…", string(a), toneOf(a)})
	}
	return actions
}

// buttonsOf leads to the confirmation of each action.
func buttonsOf(actions []action, confirmation string) (buttons []button) {
	for _, a := range actions {
		buttons = append(buttons, button{Text: a.Text, Link: link(confirmation, "action", a.Value), Tone: a.Tone})
	}
	return buttons
}

// buttonsForAll says "all" on each, to tell it from the button for the ticked rows.
func buttonsForAll(actions []action, confirmation string) []button {
	buttons := buttonsOf(actions, confirmation)
	for i, b := range buttons {
		buttons[i].Text = strings.TrimSuffix(b.Text, "…") + " all…"
	}
	return buttons
}

// change is an action and the messages that it applies to, as an address or a form gives them.
type change struct {
	how admin.Change
	// from is zero for dead messages, and the dead fields of query are zero for others.
	from  admin.Source
	query admin.DeadQuery
	// entries are the ticked dead messages. Several may have one message ID, so each takes a call.
	entries []string
	// listed are the IDs that the confirmation has counted, if others may match by now.
	listed []string

	// place is the page that lists the messages.
	place button
	// choice is the parameters that say which messages and which action.
	choice url.Values
}

// The parameters that choose a queue's messages, and dead ones.
var (
	queueChoice = []string{"action", "selector", "state", "message"}
	deadChoice  = []string{"action", "selector", "state", "origin", "topic", "cause", "error", "id"}
)

func (ch change) isDead() bool   { return ch.from == admin.Source{} }
func (ch change) isTicked() bool { return ch.choice.Has("message") || ch.choice.Has("id") }

func (ch change) noun() string {
	if ch.isDead() {
		return "dead message"
	}
	return "message"
}

// address has the range of numbers too, so that nothing that has arrived since is touched.
func (ch change) address(queuePath, deadPath string) string {
	path := queuePath
	if ch.isDead() {
		path = deadPath
	}
	return link(withQuery(path, ch.choice), "after", formatNumber(ch.query.After), "through", formatNumber(ch.query.Through))
}

func (p *pageRequest) readChange(parameters []string, offered ...admin.Action) (ch change, err error) {
	ch.how.Action = admin.Action(p.value("action"))
	if !slices.Contains(offered, ch.how.Action) {
		return ch, fault.New(fault.InvalidArgument, "the action %.64q is not one of %q", ch.how.Action, offered)
	}
	ch.choice = url.Values{}
	for _, name := range parameters {
		if p.value(name) != "" {
			ch.choice[name] = p.request.Form[name]
		}
	}
	// Without this, a form in which nothing is ticked would mean every message.
	if p.value("ticked") != "" && !ch.isTicked() {
		return ch, fault.New(fault.InvalidArgument, "no message is ticked: go back, and tick some")
	}
	ch.query.MessageQuery = p.messageQuery()
	after, afterErr := p.number("after")
	through, throughErr := p.number("through")
	ch.query.After = after
	ch.query.Through = through
	return ch, cmp.Or(afterErr, throughErr)
}

func (p *pageRequest) queueChange() (change, error) {
	s, err := p.source()
	if err != nil {
		return change{}, err
	}
	p.enter(s)
	ch, err := p.readChange(queueChoice, admin.Delete, admin.Move, admin.DeadLetter, admin.Release)
	if err != nil {
		return ch, err
	}
	own := s.parameter()
	ch.choice.Set(own.Name, own.Value)
	ch.from = admin.Source{ID: s.ID}
	ch.place = button{Text: nameOf(s.Queue), Link: s.page()}
	if err := p.keepToQueue(&ch, s.ID); err != nil {
		return ch, err
	}
	if !ch.choice.Has("message") {
		return ch, nil
	}
	lowest, highest := uint64(math.MaxUint64), uint64(0)
	for _, tick := range ch.choice["message"] {
		numberText, id, _ := strings.Cut(tick, ":")
		number, err := strconv.ParseUint(numberText, 10, 64)
		if err != nil || number == 0 || id == "" {
			return ch, fault.New(fault.InvalidArgument, "%.64q is not a message's number and ID", tick)
		}
		lowest = min(lowest, number)
		highest = max(highest, number)
		ch.query.IDs = append(ch.query.IDs, id)
	}
	ch.query.After = max(ch.query.After, lowest-1)
	ch.query.Through = cmp.Or(ch.query.Through, highest)
	return ch, nil
}

func (p *pageRequest) deadChange() (change, error) {
	p.frame.Trail = []button{{Text: "Dead messages", Link: "/dmq"}}
	filter, err := p.deadFilter()
	if err != nil {
		return change{}, err
	}
	ch, err := p.readChange(deadChoice, admin.Delete, admin.Reregister)
	if err != nil {
		return ch, err
	}
	ch.query = filter.query(ch.query.MessageQuery)
	ch.place = p.frame.Trail[0]
	if !ch.isTicked() { // an entry's ID has its queue's
		err = p.keepToDMQ(&ch)
		return ch, err
	}
	ch.entries = slices.Compact(slices.Sorted(slices.Values(ch.choice["id"])))
	if len(ch.entries) > wire.MaxIDs {
		return ch, fault.New(fault.LimitExceeded, "a form names at most %d entries: use a selector", wire.MaxIDs)
	}
	for _, entry := range ch.entries {
		if _, err := wire.ParseEntryID(entry); err != nil {
			return ch, err
		}
	}
	return ch, nil
}

// apply makes the change in a given way, such as a dry run.
func (ch change) apply(ctx context.Context, broker *admin.Client, how admin.Change) (admin.Tally, error) {
	switch {
	case len(ch.listed) > 0:
		return ch.applyToListed(ctx, broker, how)
	case !ch.isDead():
		return broker.ChangeMessages(ctx, ch.from, ch.query.MessageQuery, how)
	case len(ch.entries) == 0:
		return broker.ChangeDeadMessages(ctx, ch.query, how)
	}
	var sum admin.Tally
	progress := how.Progress
	how.Progress = nil
	for _, entry := range ch.entries {
		tally, err := broker.ChangeDeadMessages(ctx, admin.DeadQuery{EntryID: entry}, how)
		if errors.Is(err, jms.ErrNoMessage) {
			tally = admin.Tally{Refused: 1, Refusals: []admin.Outcome{{EntryID: entry, Err: err}}}
			err = nil
		}
		sum.Changed += tally.Changed
		sum.Refused += tally.Refused
		sum.Refusals = append(sum.Refusals, tally.Refusals...)
		if err != nil {
			return sum, err
		}
		if progress != nil {
			progress(sum)
		}
	}
	return sum, nil
}

// dryRun counts a move as a deletion, which chooses the same messages and needs no target.
func (ch change) dryRun() admin.Change {
	how := admin.Change{Action: ch.how.Action, DryRun: true}
	if how.Action == admin.Move {
		how.Action = admin.Delete
	}
	return how
}

// check is a dry run of one message. It fails if the user lacks the right, or if the target cannot be used.
func (ch change) check(ctx context.Context, broker *admin.Client) error {
	ch.entries = ch.entries[:min(len(ch.entries), 1)]
	ch.query.After = max(ch.query.Through, 1) - 1
	_, err := ch.apply(ctx, broker, admin.Change{Action: ch.how.Action, To: ch.how.To, DryRun: true})
	return err
}
