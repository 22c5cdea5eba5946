package console

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// deadCountTimeout keeps a huge DMQ, which the broker reads once after its start, from holding the first page up.
const deadCountTimeout = 3 * time.Second

type overviewPage struct {
	Figures []fact
	Search  searchForm
	// Kinds counts the problems by symptom, since the table shows only a page of them.
	Kinds    []button
	Problems table
	Queues   queueTable
	// Master is set on a standby, which samples no queue.
	Master string
}

var problemList = list[problem]{
	id: "problems", noun: "problems", order: "-problem", size: 12,
	key: func(p problem) string { return p.subject.Link + p.subject.Text },
	columns: []column[problem]{
		{"Where", nameColumn, func(p problem) cell { return p.subject }},
		{"Problem", proseColumn, func(p problem) cell {
			const perRank = 1e12
			return cell{Tags: tagsOf(p.symptoms), order: float64(p.rank())*perRank + float64(p.messages)}
		}},
		{"Details", proseColumn, func(p problem) cell { return textCell(p.details()) }},
		{"Messages", numberColumn, func(p problem) cell { return countIf(p.messages > 0, p.messages) }},
	},
}

func (c *Console) showOverview(p *pageRequest) error {
	status := p.frame.Status
	if !status.Ready {
		return c.showLinks(p)
	}
	broker, err := p.connect()
	if err != nil {
		return err
	}
	rows, err := p.queueRows()
	if err != nil {
		return err
	}
	dead, err := p.deadProblem(broker.DeadGroups, rows)
	if err != nil {
		return err
	}
	problems, err := p.transactionProblems()
	if err != nil {
		return err
	}
	if len(dead.symptoms) > 0 {
		problems = append(problems, dead)
	}
	if p.rights.SeesAll() {
		peers, err := broker.Transfers(p.ctx, admin.TransferQuery{})
		if err != nil {
			return err
		}
		problems = append(problems, c.history.clusterProblems(status.Serving, peers, p.now)...)
	}
	for _, q := range rows {
		if len(q.symptoms) > 0 {
			problems = append(problems, problem{subjectOf(q.Queue), q.symptoms, q.Depth})
		}
	}
	queues := queueList
	queues.size = 10
	queues.below = true
	page := overviewPage{
		Figures: p.totals(rows, dead), Search: p.searchForm("search", "Search problems and queues"), Kinds: kindsOf(problems),
		Problems: problemList.table(p, problems), Queues: p.queueTable(queues, onlyQueues(rows)),
		Master: textIf(status.Master != status.Node, status.Master),
	}
	return p.showLive("overview", "Overview", page)
}

// A deadCounter is the method DeadGroups of an admin.Client.
type deadCounter func(context.Context, admin.DeadQuery, int) ([]admin.DeadGroup, error)

// deadProblem counts the dead messages that the user may see or repair. One who sees only figures gets the DMQ's depth.
func (p *pageRequest) deadProblem(count deadCounter, rows []queueRow) (problem, error) {
	found := problem{subject: textCell("Dead messages")}
	var detail string
	at := slices.IndexFunc(rows, func(q queueRow) bool { return q.DMQ })
	if at >= 0 {
		found.subject.Link = pageOfQueue(rows[at].Queue)
		found.messages = rows[at].Depth
		detail = textIf(found.messages > 0, "The oldest died "+formatAge(rows[at].OldestAge)+" ago.")
	}
	if p.rights.MayBrowseDead() {
		found.subject.Link = "/dmq"
		ctx, cancel := context.WithTimeout(p.ctx, deadCountTimeout)
		defer cancel()
		groups, err := count(ctx, admin.DeadQuery{}, 0)
		switch {
		case err == nil:
			found.messages, detail = describeDeaths(groups, p.now)
		case ctx.Err() != nil:
			detail = cmp.Or(detail, textIf(at < 0, "The broker has not finished counting them."))
		case !errors.Is(err, jms.ErrInvalidDestination): // the DMQ may not have been created
			return found, err
		}
	}
	if detail != "" {
		found.symptoms = []symptom{{brokerWarning, "dead messages", detail}}
	}
	return found, nil
}

func describeDeaths(groups []admin.DeadGroup, now time.Time) (total int, detail string) {
	byCause := map[dmq.Cause]int{}
	for _, g := range groups {
		total += g.Count
		byCause[g.Cause] += g.Count
	}
	if total == 0 {
		return 0, ""
	}
	var counts []string
	for _, cause := range largestFirst(byCause) {
		counts = append(counts, formatCount(byCause[cause])+" "+nameOfCause(cause))
	}
	return total, fmt.Sprintf("%s. The latest died %s ago.", strings.Join(counts, ", "), formatAge(now.Sub(newestOf(groups))))
}

func largestFirst[Key cmp.Ordered](counts map[Key]int) []Key {
	return slices.SortedFunc(maps.Keys(counts), func(x, y Key) int { return cmp.Or(counts[y]-counts[x], cmp.Compare(x, y)) })
}

func kindsOf(problems []problem) (kinds []button) {
	counts := map[string]int{}
	examples := map[string]symptom{}
	for _, p := range problems {
		for _, s := range p.symptoms {
			counts[s.name]++
			examples[s.name] = s
		}
	}
	names := largestFirst(counts)
	slices.SortStableFunc(names, func(x, y string) int { return cmp.Compare(examples[y].rank, examples[x].rank) })
	for _, name := range names {
		text := name
		if examples[name].rank < brokerWarning || counts[name] > 1 {
			text += ": " + formatCount(counts[name])
		}
		kinds = append(kinds, button{Text: text, Link: link("/", "search", name), Tone: examples[name].tag().Tone})
	}
	return kinds
}

func (p *pageRequest) totals(rows []queueRow, dead problem) []fact {
	var queues, subscriptions, depth, inFlight int
	var all trend
	for _, q := range rows {
		if q.Subscription != nil {
			subscriptions++
		} else {
			queues++
		}
		if !q.DMQ {
			depth += q.Depth
			inFlight += q.InFlight
			all.in += q.trend.in
			all.out += q.trend.out
			all.hasRates = all.hasRates || q.trend.hasRates
		}
	}
	figures := []fact{
		{Label: "Queues", Value: formatCount(queues), Link: "/queues"},
		{Label: "Subscriptions", Value: formatCount(subscriptions), Link: "/subscriptions"},
		{Label: "Messages", Value: formatCount(depth)},
		{Label: "In flight", Value: formatCount(inFlight)},
		{Label: "In/s", Value: rateCell(all.in, all.hasRates).Text},
		{Label: "Out/s", Value: rateCell(all.out, all.hasRates).Text},
	}
	if dead.subject.Link != "" {
		figure := fact{Label: "Dead", Value: formatCount(dead.messages), Link: dead.subject.Link}
		if len(dead.symptoms) > 0 {
			figure.Value = countIf(dead.messages > 0, dead.messages).Text
			figure.Tone = warning
		}
		figures = append(figures, figure)
	}
	if disks := p.frame.Status.Disks; p.rights.SeesAll() && len(disks) > 0 {
		figures = append(figures, fact{Label: "Disk free", Value: formatSize(disks[0].Free), Link: "/links#disks"})
	}
	return figures
}
