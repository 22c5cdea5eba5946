package console

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// jobView is a job at one instant.
type jobView struct {
	*job
	jobState
}

func (v jobView) tag() tag {
	switch {
	case v.isStopping:
		return tag{"stopping", warning}
	case v.isRunning():
		return tag{"running", good}
	case errors.Is(v.err, errStopped):
		return tag{"stopped", warning}
	case v.err != nil:
		return tag{"failed", bad}
	case v.tally.Refused > 0:
		return tag{formatCount(v.tally.Refused) + " refused", bad}
	}
	return tag{"done", good}
}

// title gives the confirmed number too, if that is not how many have changed.
func (v jobView) title() string {
	words := wordings[v.change.how.Action]
	switch {
	case v.isRunning():
		return words.doing + " " + formatSome(v.total, "message")
	case v.tally.Changed < v.total:
		return words.done + " " + formatCount(v.tally.Changed) + " of " + formatSome(v.total, "message")
	}
	return words.done + " " + formatSome(v.tally.Changed, "message")
}

func (v jobView) duration(now time.Time) time.Duration {
	if v.isRunning() {
		return now.Sub(v.began)
	}
	return v.ended.Sub(v.began)
}

// filter says which messages were chosen, or is "" for all.
func (v jobView) filter() string {
	choice := v.change.choice
	return joinFacts(
		choice.Get("cause"), choice.Get("origin"), choice.Get("topic"), textIf(choice.Has("error"), "one error"),
		tagOfState(v.change.query.State).Text, keepStart(choice.Get("selector"), previewBytes), textIf(v.change.isTicked(), "ticked"))
}

// again leads to a confirmation of what is left of the same messages.
func (v jobView) again(force bool) string {
	how := v.change.how
	return link(v.change.address("/messages/confirm", "/dmq/confirm"), "to", how.To, "rate", formatNumber(uint64(how.PerSecond)), "force", textIf(force, "true"))
}

type jobPage struct {
	Tag             tag
	IsRunning       bool
	Finished, Total int
	Facts, Choice   []fact
	// Remark explains a count that is not the confirmed one, and Problem is why the job failed.
	Remark, Problem string
	Refusals        []fact
	MoreRefusals    int
	Stop            string
	Buttons         []button
}

func (p *pageRequest) job() (*job, error) {
	p.frame.Trail = []button{{Text: "Jobs", Link: "/jobs"}}
	j := p.console.jobs.find(p.rights.User, p.value("id"))
	if j == nil {
		return nil, fault.New(fault.NoMessage, "you have no such job: it is kept for %s, by the process that ran it. The audit log has what it changed", formatAge(jobRetention))
	}
	return j, nil
}

func (c *Console) showJob(p *pageRequest) error {
	j, err := p.job()
	if err != nil {
		return err
	}
	v := jobView{j, j.state()}
	page := jobPage{
		Tag: v.tag(), IsRunning: v.isRunning(), Finished: v.tally.Changed + v.tally.Refused, Total: v.total,
		MoreRefusals: v.tally.Refused - len(v.tally.Refusals),
		Facts: withValues(
			fact{Label: wordings[j.change.how.Action].done, Value: formatCount(v.tally.Changed)},
			fact{Label: "Refused", Value: textIf(v.tally.Refused > 0, formatCount(v.tally.Refused)), Tone: bad},
			fact{Label: "Time", Value: formatAge(v.duration(p.now))},
		),
		Choice: withValues(fact{Label: "From", Value: j.change.place.Text}, fact{Label: "Which", Value: v.filter()}, fact{Label: "To", Value: j.change.how.To}),
	}
	for _, refusal := range v.tally.Refusals {
		// The broker names the command line's flag, for which this page has a button.
		reason := strings.Replace(refusal.Err.Error(), ": --force ", ". Force ", 1)
		page.Refusals = append(page.Refusals, fact{Label: cmp.Or(refusal.EntryID, refusal.MessageID), Value: reason})
	}
	if v.isRunning() {
		page.Stop = textIf(!v.isStopping, link("/job/stop", "id", j.id))
		page.Remark = "It goes on if you leave this page."
		p.frame.Refresh = time.Second
	} else {
		v.addOutcome(&page)
	}
	page.Buttons = append(page.Buttons, button{Text: "Back to " + j.change.place.Text, Link: j.change.place.Link})
	p.frame.Running = 0 // the page says so itself
	return p.show("job", v.title(), page)
}

func (v jobView) addOutcome(page *jobPage) {
	isHeld := func(o admin.Outcome) bool { return o.State == admin.InFlight && errors.Is(o.Err, jms.ErrInUse) }
	switch {
	case errors.Is(v.err, jms.ErrOutcomeUnknown):
		page.Problem = "The broker's last answer was lost, so one more batch may have been changed: " + v.err.Error()
	case errors.Is(v.err, errStopped):
		page.Remark = "What was done before the stop stays done. The rest is untouched."
	case v.err != nil:
		page.Problem = v.err.Error()
	case page.Finished < v.total:
		page.Remark = "The others had gone, or no longer matched, when their turn came."
	}
	if slices.ContainsFunc(v.tally.Refusals, isHeld) {
		page.Buttons = append(page.Buttons, button{Text: "Force…", Link: v.again(true), Tone: bad})
	}
	rest := v.again(v.change.how.Force)
	if v.err != nil {
		page.Buttons = append(page.Buttons, button{Text: "Go on with the rest…", Link: rest})
	} else if v.tally.Refused > 0 {
		page.Buttons = append(page.Buttons, button{Text: "Try again…", Link: rest})
	}
}

func (c *Console) stopJob(p *pageRequest) error {
	j, err := p.job()
	if err != nil {
		return err
	}
	j.requestStop()
	j.awaitBriefly()
	return p.redirect(link("/job", "id", j.id))
}

func (c *Console) showJobs(p *pageRequest) error {
	var views []jobView
	for _, j := range c.jobs.of(p.rights.User) {
		views = append(views, jobView{j, j.state()})
	}
	l := list[jobView]{
		id: "jobs", noun: "jobs", order: "-began", key: func(v jobView) string { return v.id },
		columns: []column[jobView]{
			{"Job", nameColumn, func(v jobView) cell {
				return cell{Text: v.title(), Link: link("/job", "id", v.id), Tags: []tag{v.tag()}}
			}},
			{"From", wordColumn, func(v jobView) cell { return cell{Text: v.change.place.Text, Note: v.filter()} }},
			{"Changed", numberColumn, func(v jobView) cell { return countCell(v.tally.Changed) }},
			{"Began", timeColumn, func(v jobView) cell { return timeCell(v.began) }},
			{"Time", numberColumn, func(v jobView) cell { return ageCell(v.duration(p.now), true) }},
		},
	}
	page := listPage{Search: p.searchForm("search", "Search jobs"), Table: l.table(p, views)}
	if len(views) == 0 {
		page.Table.Empty = "No jobs. When you delete, move or re-register messages, the progress and the outcome are kept here."
	}
	p.frame.Running = 0
	return p.showLive("list", "Jobs", page)
}
