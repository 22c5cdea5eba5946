package console

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

const maxSuggestions = 2000

func (c *Console) confirmChange(p *pageRequest) error { return p.confirm(p.queueChange) }
func (c *Console) confirmRepair(p *pageRequest) error { return p.confirm(p.deadChange) }
func (c *Console) startChange(p *pageRequest) error   { return p.start(p.queueChange) }
func (c *Console) startRepair(p *pageRequest) error   { return p.start(p.deadChange) }

func (p *pageRequest) confirm(read func() (change, error)) error {
	ch, err := read()
	if err != nil {
		return err
	}
	title, form, err := p.confirmation(ch)
	if err != nil {
		return err
	}
	return p.showForm(title, form)
}

// confirmation asks about what a dry run has counted, and its form can reach no later message.
func (p *pageRequest) confirmation(ch change) (title string, form formPage, err error) {
	broker, err := p.connect()
	if err != nil {
		return "", form, err
	}
	tally, err := ch.apply(p.ctx, broker, ch.dryRun())
	var listed []string
	if err == nil && ch.mayMatchOthersLater() {
		tally, listed, err = ch.listMatches(p.ctx, broker, tally)
	}
	if err != nil {
		return "", form, err
	}
	form.Cancel = ch.place.Link
	form.Warnings = refusalWarnings(tally)
	if tally.Changed == 0 {
		form.Intro = "No " + ch.noun() + " matches any more."
		if ch.how.Action == admin.Release {
			form.Intro = "None of these messages is delayed, waits for a retry or is in flight."
		}
		return "Nothing to do", form, nil
	}
	ch.query.After = tally.After
	ch.query.Through = tally.Through
	words := wordings[ch.how.Action]
	form.Intro = words.effect + textIf(!ch.isTicked(), " Messages that arrive from now on are left alone.")
	form.Submit = button{
		Text: words.verb + " " + formatSome(tally.Changed, "message"), Link: ch.address("/messages/change", "/dmq/repair"), Tone: toneOf(ch.how.Action),
	}
	// "once" makes this form's job differ from that of any other with the same values.
	form.Hidden = []parameter{{"once", rand.Text()}, {"count", fmt.Sprint(tally.Changed)}}
	for _, id := range listed {
		form.Hidden = append(form.Hidden, parameter{"listed", id})
	}
	if ch.mayMatchOthersLater() && listed == nil {
		form.Hidden = append(form.Hidden, parameter{"most", fmt.Sprint(tally.Changed + tally.Refused)})
		form.Warnings = append(form.Warnings, "Each message is matched when its turn comes, so others may be among them by then. No more than were counted will change.")
	}
	form.Inputs, err = p.changeInputs(ch, tally.Changed)
	if err == nil {
		err = p.describeChoice(broker, ch, &form)
	}
	return fmt.Sprintf("%s %s?", words.verb, formatSome(tally.Changed, ch.noun())), form, err
}

func refusalWarnings(tally admin.Tally) []string {
	if tally.Refused == 0 {
		return nil
	}
	first := tally.Refusals[0]
	if errors.Is(first.Err, jms.ErrNoMessage) && tally.Refused == 1 {
		return []string{cmp.Or(first.EntryID, first.MessageID) + " is no longer there."}
	}
	return []string{fmt.Sprintf("This leaves out %s, such as %s: %v", formatSome(tally.Refused, "message"), cmp.Or(first.EntryID, first.MessageID), first.Err)}
}

func (p *pageRequest) describeChoice(broker *admin.Client, ch change, form *formPage) error {
	ticked := fact{Label: "Ticked", Value: textIf(ch.isTicked(), formatCount(len(ch.choice["message"])+len(ch.entries)))}
	if len(ch.entries)+len(ch.query.IDs) == 1 {
		ticked = fact{Label: "Message", Value: slices.Concat(ch.entries, ch.query.IDs)[0]}
	}
	if !ch.isDead() {
		form.Facts = withValues(
			fact{Label: "In", Value: ch.place.Text}, ticked,
			fact{Label: "State", Value: tagOfState(ch.query.State).Text}, fact{Label: "Selector", Value: ch.query.Selector})
		return nil
	}
	// A selector is left out of the count by group, which would otherwise read every message again.
	query := ch.query
	query.Selector = ""
	var groups []admin.DeadGroup
	for _, entry := range orOne(ch.entries) {
		query.EntryID = entry
		more, err := broker.DeadGroups(p.ctx, query, 1)
		if err != nil && !errors.Is(err, jms.ErrNoMessage) {
			return err
		}
		groups = append(groups, more...)
	}
	filter, err := p.deadFilter()
	for _, f := range withValues(append(filter.facts(groups), ticked)...) {
		form.Facts = append(form.Facts, fact{Label: f.Label, Value: f.Value})
	}
	if !ch.isTicked() && len(form.Facts) == 0 {
		form.Warnings = append(form.Warnings, "These are all the dead messages that you can see, of every cause and origin.")
	}
	if ch.how.Action == admin.Reregister && slices.ContainsFunc(groups, func(g admin.DeadGroup) bool { return g.Cause == dmq.InDoubt }) {
		form.Warnings = append(form.Warnings, "The peer may already have those of the cause in_doubt. Look there first, or they may be doubled.")
	}
	return err
}

// orOne makes a loop over no entries run once, with none.
func orOne(entries []string) []string {
	if len(entries) == 0 {
		return []string{""}
	}
	return entries
}

func (p *pageRequest) changeInputs(ch change, count int) (inputs []input, err error) {
	if action := ch.how.Action; action == admin.Move || action == admin.Reregister {
		to := input{Name: "to", Label: "To the queue", Required: action == admin.Move}
		to.Hint = textIf(action == admin.Reregister, "Leave it empty, and each returns to where it came from.")
		to.Suggestions, err = p.targets(ch.choice.Get("queue"))
		inputs = append(inputs, to)
	}
	if count > 1 && !ch.isTicked() {
		inputs = append(inputs, input{Name: "rate", Label: "Most messages a second", Hint: "Leave it empty for full speed. Either way you can stop it."})
	}
	if !ch.isDead() || p.value("force") != "" {
		inputs = append(inputs, input{
			Name: "force", Label: "Force", IsCheckbox: true,
			Hint: "Close the connection of a consumer that does not give a message back. Whatever it held is marked as possibly processed.",
		})
	}
	for i, in := range inputs {
		inputs[i].Value = p.value(in.Name)
	}
	return inputs, err
}

func (p *pageRequest) targets(except string) (names []string, _ error) {
	rows, err := p.queueRows()
	for _, q := range onlyQueues(rows) {
		if !q.DMQ && q.Name != except && p.rights.MaySend(message.Destination{Name: q.Name}) && len(names) < maxSuggestions {
			names = append(names, q.Name)
		}
	}
	return names, err
}

// start leads to the form's job, which it begins unless the same form has come before.
func (p *pageRequest) start(read func() (change, error)) error {
	id := p.jobID()
	if p.console.jobs.find(p.rights.User, id) != nil {
		return p.redirect(link("/job", "id", id))
	}
	ch, err := read()
	if err != nil {
		return err
	}
	if len(ch.entries) == 0 && ch.query.Through == 0 {
		return fault.New(fault.InvalidArgument, "the form does not say which messages were confirmed")
	}
	total, totalErr := p.number("count")
	most, mostErr := p.number("most")
	if err := cmp.Or(totalErr, mostErr); err != nil {
		return err
	}
	broker, err := p.connect()
	if err != nil {
		return err
	}
	perSecond, refusal := p.number("rate")
	ch.how.PerSecond = float64(perSecond)
	ch.how.To = p.trimmed("to")
	ch.how.Force = p.value("force") != ""
	if refusal == nil {
		refusal = ch.check(p.ctx, broker)
	}
	if refusal != nil {
		return p.returnConfirmation(ch, refusal)
	}
	confirmed := ch
	confirmed.how.AtMost = int(most)
	if ch.mayMatchOthersLater() {
		confirmed.listed = p.request.PostForm["listed"]
	}
	j, err := p.console.startJob(p.rights.User, id, confirmed, int(total))
	if err != nil {
		return p.returnConfirmation(ch, err)
	}
	j.awaitBriefly()
	return p.redirect(link("/job", "id", id))
}

func (p *pageRequest) returnConfirmation(ch change, refusal error) error {
	title, form, err := p.confirmation(ch)
	if err != nil {
		return err
	}
	return p.returnForm(title, form, refusal)
}
