package console

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms/admin"
)

// queueRow is a queue or a subscription in a list.
type queueRow struct {
	admin.Queue
	trend    trend
	symptoms []symptom
}

// queueRows returns the queues and the subscriptions that the user may see, but no temporary ones.
func (p *pageRequest) queueRows() ([]queueRow, error) {
	broker, err := p.connect()
	if err != nil {
		return nil, err
	}
	all, err := broker.AllQueues(p.ctx)
	if err != nil {
		return nil, err
	}
	rows := make([]queueRow, 0, len(all))
	for _, q := range all {
		if !message.IsTemporary(q.Name) && (q.Subscription == nil || !message.IsTemporary(q.Subscription.Topic)) {
			rows = append(rows, p.queueRow(q))
		}
	}
	return rows, nil
}

func (p *pageRequest) queueRow(q admin.Queue) queueRow {
	t := p.console.history.trendOf(q, p.now)
	return queueRow{q, t, symptomsOf(q, t)}
}

func onlyQueues(rows []queueRow) []queueRow {
	return slices.DeleteFunc(slices.Clone(rows), func(q queueRow) bool { return q.Subscription != nil })
}

func pageOfQueue(q admin.Queue) string {
	if q.Subscription != nil {
		return link("/subscription", "subscription", formatNumber(q.ID))
	}
	return link("/queue", "name", q.Name)
}

// nameOf makes one up for a subscription that has none.
func nameOf(q admin.Queue) string { return cmp.Or(q.Name, "subscriber "+formatNumber(q.ID)) }

// subjectOf names a queue or a subscription in a list that has both.
func subjectOf(q admin.Queue) cell {
	subject := cell{Text: nameOf(q), Link: pageOfQueue(q)}
	if q.Subscription != nil {
		subject.Note = "subscription to " + q.Subscription.Topic
	}
	return subject
}

func (q queueRow) tags() (tags []tag) {
	switch s := q.Subscription; {
	case q.DMQ:
		tags = append(tags, tag{Text: "dead message queue"})
	case q.Settings.IsTransfer():
		tags = append(tags, tag{Text: "to " + q.Settings.Transfer.Peer})
	case s != nil && s.Durable:
		tags = append(tags, tag{Text: "durable"})
	}
	if q.Subscription != nil && q.Subscription.Shared {
		tags = append(tags, tag{Text: "shared"})
	}
	return append(tags, tagsOf(q.symptoms)...)
}

func (q queueRow) key() string { return formatNumber(q.ID) }

func (q queueRow) nameCell() cell {
	return cell{Text: nameOf(q.Queue), Link: pageOfQueue(q.Queue), Tags: q.tags()}
}

var figureColumns = []column[queueRow]{
	{"Depth", numberColumn, func(q queueRow) cell { return countCell(q.Depth) }},
	{"", graphColumn, func(queueRow) cell { return cell{} }}, // queueTable draws it, once it knows the scale
	{"In/s", numberColumn, func(q queueRow) cell { return rateCell(q.trend.in, q.trend.hasRates) }},
	{"Out/s", numberColumn, func(q queueRow) cell { return rateCell(q.trend.out, q.trend.hasRates) }},
	{"In flight", numberColumn, func(q queueRow) cell { return countCell(q.InFlight) }},
	{"Consumers", numberColumn, func(q queueRow) cell { return countCell(q.Consumers) }},
	{"Oldest", numberColumn, func(q queueRow) cell { return ageCell(q.OldestAge, q.Depth > q.Delayed) }},
}

var queueList = list[queueRow]{
	id: "queues", noun: "queues", order: "-depth", key: queueRow.key,
	columns: append([]column[queueRow]{{"Queue", nameColumn, queueRow.nameCell}}, figureColumns...),
}

// queueTable has a graph of each depth, all on one scale.
type queueTable struct {
	Table table
	// Scale is nil if no graph is drawn.
	Scale *scale
}

func (p *pageRequest) queueTable(l list[queueRow], rows []queueRow) queueTable {
	t, shown := l.page(p, rows)
	t.Ticks = "id"
	t.Actions = []action{{Text: "Compare graphs"}}
	lines := make([][]point, len(shown))
	for i, q := range shown {
		// The DMQ keeps its messages, and would flatten every other line.
		if !q.DMQ {
			lines[i] = p.console.history.seriesOf(q.Queue, p.now).depth
		}
	}
	common := scaleFor(p.console.history.span(p.now), lines...)
	at := slices.IndexFunc(t.Headings, func(h heading) bool { return h.Kind == graphColumn })
	var drawn *scale
	for i, line := range lines {
		// An empty queue's line would look like a border.
		if len(line) > 1 && slices.ContainsFunc(line, func(p point) bool { return p.value > 0 }) {
			t.Rows[i].Cells[at].Graph = common.plot(coarseStep, line)
			drawn = &common
		}
	}
	return queueTable{t, drawn}
}

type queuesPage struct {
	Search  searchForm
	Buttons []button
	Queues  queueTable
}

func (c *Console) showQueues(p *pageRequest) error {
	rows, err := p.queueRows()
	if err != nil {
		return err
	}
	return p.showLive("queues", "Queues", queuesPage{Search: p.searchForm("search", "Search queues"), Queues: p.queueTable(queueList, onlyQueues(rows))})
}
