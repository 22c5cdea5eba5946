package console

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postbag/postbag/jms/admin"
)

// consumerList leaves out the columns of some labels, which the page has said already.
func (p *pageRequest) consumerList(without ...string) list[admin.Consumer] {
	columns := []column[admin.Consumer]{
		{"Receives from", nameColumn, p.destinationsCell},
		{"Connection", nameColumn, func(c admin.Consumer) cell { return p.connectionCell(c.Connection) }},
		{"User", wordColumn, func(c admin.Consumer) cell { return userCell(c.Connection) }},
		{"Selector", wordColumn, selectorCell},
		{"Acked/s", numberColumn, func(c admin.Consumer) cell { return rateCell(c.AcknowledgeRate, true) }},
		{"In flight", numberColumn, func(c admin.Consumer) cell { return countCell(c.InFlight) }},
		{"Longest hold", numberColumn, func(c admin.Consumer) cell { return holdCell(c.Receiving) }},
		{"", buttonsColumn, func(c admin.Consumer) cell { return p.closeCell(c.Connection) }},
	}
	return list[admin.Consumer]{
		id: "consumers", noun: "consumers", order: "-longest-hold", key: func(c admin.Consumer) string { return c.Connection.ID },
		columns: slices.DeleteFunc(columns, func(c column[admin.Consumer]) bool { return slices.Contains(without, c.label) }),
	}
}

func (p *pageRequest) destinationsCell(c admin.Consumer) cell {
	var names []string
	var result cell
	for _, d := range c.Destinations {
		result = destinationCell(destinationOf(d))
		names = append(names, result.Text)
	}
	if len(names) == 1 {
		result.Link = p.linkToQueue(destinationOf(c.Destinations[0]))
	}
	result.Text = strings.Join(names, ", ")
	result.Note = textIf(c.Subscription != "", "subscription "+c.Subscription)
	return result
}

func selectorCell(c admin.Consumer) cell {
	result := cell{Code: keepStart(c.Selector, 1<<10)}
	if c.Exclusive {
		result.Tags = append(result.Tags, tag{Text: "exclusive"})
	}
	if c.Priority != 0 {
		result.Tags = append(result.Tags, tag{Text: fmt.Sprint("priority ", c.Priority)})
	}
	if c.Closed {
		result.Tags = append(result.Tags, tag{"closed, not settled", warning})
	}
	if result.Blank() {
		return textCell(none)
	}
	return result
}

func (p *pageRequest) consumersOfSource(s source, consumers []admin.Consumer) table {
	l := p.consumerList("Receives from")
	l.size = 10
	l.below = true
	t := l.table(p, consumers)
	if len(consumers) == 0 && s.Consumers > 0 {
		t.Empty = "It has " + formatSome(s.Consumers, "consumer") + " that you may not see."
	}
	return t
}

func (c *Console) showConsumers(p *pageRequest) error {
	broker, err := p.connect()
	if err != nil {
		return err
	}
	consumers, err := collect(broker.Consumers(p.ctx, admin.Source{}))
	if err != nil {
		return err
	}
	page := listPage{Tabs: p.connectionTabs(), Search: p.searchForm("search", "Search consumers"), Table: p.consumerList().table(p, consumers)}
	return p.showLive("list", "Consumers", page)
}
