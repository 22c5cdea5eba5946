package console

import (
	"fmt"
	"slices"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/triage"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

const (
	// countTimeout is how long the overview counts a deep DMQ.
	countTimeout = 3 * time.Second
	// repairTimeout is how long one request repairs. The page then offers to go on.
	repairTimeout = 20 * time.Second
	maxProblems   = 10
)

// choice is the entries that a page is about: one, or those of a filter.
type choice struct {
	triage.Filter
	Entry string
}

func (p *pageRequest) choice() (chosen choice, err error) {
	chosen = choice{Entry: p.value("id"), Filter: triage.Filter{
		Origin: message.Destination{Name: p.value("origin")}, Cause: message.Cause(p.value("cause")), Selector: p.value("selector"),
	}}
	if topic := p.value("topic"); topic != "" {
		chosen.Origin = message.Destination{Topic: true, Name: topic}
	}
	chosen.After, err = p.number("after")
	if err == nil {
		chosen.Through, err = p.number("through")
	}
	return chosen, err
}

func (c choice) query() admin.DeadQuery {
	query := c.Query()
	query.EntryID = c.Entry
	return query
}

// Link returns the address of a page about the same entries.
func (c choice) Link(path string, more ...string) string {
	kind := "origin"
	if c.Origin.Topic {
		kind = "topic"
	}
	return link(path, append(more, "id", c.Entry, kind, c.Origin.Name, "cause", string(c.Cause), "selector", c.Selector)...)
}

// causeRow is the entries of one cause, and groupRow those of them from one origin.
type causeRow struct {
	choice
	Count  int
	Groups []groupRow
}

// Meaning says what the cause means to somebody who has just been woken.
func (r *causeRow) Meaning() string { return meanings[r.Cause] }

var meanings = map[message.Cause]string{
	message.Expired:             "Nobody received them within their time to live.",
	message.MaxDeliveries:       "Every allowed delivery failed.",
	message.Rejected:            "A handler said that no retry would help.",
	message.SubscriptionChanged: "They were waiting in a subscription whose topic or selector was changed.",
	message.TransferExpired:     "They did not reach the peer's queue within their lifetime.",
	message.TransferFailed:      "The peer could not accept them.",
	message.OrderBroken:         "They were held behind a message that failed.",
	message.InDoubt:             "The peer may have them already: look there before you re-register.",
}

type groupRow struct {
	Choice choice
	*triage.Group
	MayRepair bool
}

type deadPage struct {
	choice
	Total int
	// Partial says that the count has left the newest entries out.
	Partial  bool
	Causes   []*causeRow
	Messages []messageView
	Next     string
}

func (c *Console) showDead(p *pageRequest) error {
	chosen, err := p.choice()
	if err != nil {
		return err
	}
	page, all := deadPage{choice: chosen}, chosen
	all.After = 0
	summary, complete, err := p.count(all, countTimeout)
	if err != nil {
		return err
	}
	page.Total = summary.Total
	page.Partial = !complete
	groups := summary.Groups()
	for _, g := range groups[:min(len(groups), maxQueueRows)] {
		i := slices.IndexFunc(page.Causes, func(row *causeRow) bool { return row.Cause == g.Cause })
		if i < 0 {
			i = len(page.Causes)
			page.Causes = append(page.Causes, &causeRow{choice: choice{Filter: triage.Filter{Cause: g.Cause, Origin: chosen.Origin, Selector: chosen.Selector}}})
		}
		row := page.Causes[i]
		group := groupRow{row.choice, g, p.frame.Rights.MayAdminister(g.Origin)}
		group.Choice.Origin = g.Origin
		row.Count += g.Count
		row.Groups = append(row.Groups, group)
	}
	query := chosen.query()
	query.NoBodies = false
	var more bool
	page.Messages, more, err = p.list(deadListing(query))
	if err != nil {
		return err
	}
	if more {
		page.Next = chosen.Link("/dmq", "after", page.Messages[maxMessageRows-1].Number)
	}
	return show(p, "dead", "Dead messages", page)
}

func (p *pageRequest) count(chosen choice, timeout time.Duration) (summary *triage.Summary, complete bool, err error) {
	summary = &triage.Summary{Keys: []triage.Key{triage.ByCause, triage.ByOrigin}}
	complete = true
	deadline := time.Now().Add(timeout)
	err = p.browse(deadListing(chosen.query()), func(m admin.StoredMessage) bool {
		summary.Add(m)
		complete = time.Now().Before(deadline)
		return complete
	})
	return summary, complete, err
}

func (c *Console) showEntry(p *pageRequest) error {
	id := p.value("id")
	if _, err := wire.ParseEntryID(id); err != nil {
		return err
	}
	m, err := p.one(deadListing(admin.DeadQuery{EntryID: id}))
	if err != nil {
		return err
	}
	return show(p, "entry", "Dead message "+id, m)
}

// repairPage asks about a repair, or tells what came of one.
type repairPage struct {
	choice
	Deletes bool
	// Total and Groups are what is about to be repaired.
	Total  int
	Groups []*triage.Group
	// Unfinished says that there are entries past those.
	Unfinished   bool
	Done, Failed int
	Problems     []string
}

// Target is where the form goes that repairs the entries, or the rest of them.
func (p repairPage) Target() string {
	action := "reregister"
	if p.Deletes {
		action = "delete"
	}
	return p.Link("/dmq/repair", "action", action, "after", fmt.Sprint(p.After), "through", fmt.Sprint(p.Through))
}

func (p *pageRequest) repairPage() (page repairPage, err error) {
	action := p.value("action")
	page.choice, err = p.choice()
	if err == nil && action != "delete" && action != "reregister" {
		err = fault.New(fault.InvalidArgument, "the action is neither reregister nor delete")
	}
	page.Deletes = action == "delete"
	return page, err
}

func (c *Console) confirmRepair(p *pageRequest) error {
	page, err := p.repairPage()
	if err != nil {
		return err
	}
	summary, complete, err := p.count(page.choice, repairTimeout)
	if err != nil {
		return err
	}
	groups := summary.Groups()
	page.Total = summary.Total
	page.Through = summary.Last
	page.Groups = groups[:min(len(groups), maxQueueRows)]
	page.Unfinished = !complete
	return show(p, "confirm", "Are you sure?", page)
}

func (c *Console) repair(p *pageRequest) error {
	page, err := p.repairPage()
	if err == nil && page.Entry == "" && page.Through == 0 {
		err = fault.New(fault.InvalidArgument, "the form does not say which messages were confirmed")
	}
	if err != nil {
		return err
	}
	deadline := time.Now().Add(repairTimeout)
	err = p.browse(deadListing(page.query()), func(m admin.StoredMessage) bool {
		page.Unfinished = time.Now().After(deadline)
		if !page.Unfinished {
			page.After = m.Number
			page.note(p.repairOne(m.EntryID, page.Deletes))
		}
		return !page.Unfinished
	})
	if err != nil && page.Done+page.Failed == 0 {
		return err
	}
	if err != nil {
		page.Unfinished, page.Problems = true, append(page.Problems, err.Error())
	}
	return show(p, "repaired", "Dead messages", page)
}

func (p *pageRequest) repairOne(id string, deletes bool) error {
	if deletes {
		return dmq.New(p.session).Delete(p.ctx, id)
	}
	_, err := dmq.New(p.session).Reregister(p.ctx, id)
	return err
}

func (p *repairPage) note(err error) {
	if err == nil {
		p.Done++
	} else {
		p.Failed++
		if p.Failed <= maxProblems {
			p.Problems = append(p.Problems, err.Error())
		}
	}
}
