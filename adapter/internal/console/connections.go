package console

import (
	"cmp"
	"slices"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms/admin"
)

// connectionCell links to the connection's page if the user may open that. A queue's admin sees other users' consumers, but not their pages.
func (p *pageRequest) connectionCell(who admin.Identity) cell {
	return cell{
		Text: cmp.Or(who.Program, who.ClientID, "connection "+who.ID),
		Link: textIf(p.rights.SeesAll() || who.User == p.rights.User, link("/connection", "id", who.ID)),
		Note: joinFacts(who.Address, who.Protocol, who.ID),
	}
}

func userCell(who admin.Identity) cell {
	return cell{Text: cmp.Or(who.User, none), Note: textIf(who.ClientID != "", "client ID "+who.ClientID)}
}

func holdCell(r admin.Receiving) cell {
	c := ageCell(r.LongestHold, r.InFlight > 0)
	if r.LongestHold > heldTooLong {
		c.Tags = []tag{{c.Text, bad}}
		c.Text = ""
	}
	return c
}

func (p *pageRequest) closeCell(who admin.Identity) cell {
	if !p.rights.Admin {
		return cell{}
	}
	return cell{Buttons: []button{{Text: "Close…", Link: link("/connection/close", "id", who.ID), Tone: bad}}}
}

func (p *pageRequest) connectionList() list[admin.Connection] {
	return list[admin.Connection]{
		id: "connections", noun: "connections", order: "-longest-hold", key: func(c admin.Connection) string { return c.ID },
		columns: []column[admin.Connection]{
			{"Connection", nameColumn, func(c admin.Connection) cell { return p.connectionCell(c.Identity) }},
			{"User", wordColumn, func(c admin.Connection) cell { return userCell(c.Identity) }},
			{"Open for", numberColumn, func(c admin.Connection) cell { return ageCell(p.now.Sub(c.Since), true) }},
			{"Sent/s", numberColumn, func(c admin.Connection) cell { return rateCell(c.SendRate, true) }},
			{"Acked/s", numberColumn, func(c admin.Connection) cell { return rateCell(c.AcknowledgeRate, true) }},
			{"Consumers", numberColumn, func(c admin.Connection) cell { return countCell(c.Consumers) }},
			{"In flight", numberColumn, func(c admin.Connection) cell { return countCell(c.InFlight) }},
			{"Longest hold", numberColumn, func(c admin.Connection) cell { return holdCell(c.Receiving) }},
			{"", buttonsColumn, func(c admin.Connection) cell { return p.closeCell(c.Identity) }},
		},
	}
}

func (p *pageRequest) connectionTabs() []tab {
	path := p.request.URL.Path
	return []tab{{"Connections", "/connections", path == "/connections"}, {"Consumers", "/consumers", path == "/consumers"}, {"XA transactions", "/transactions", path == "/transactions"}}
}

func (c *Console) showConnections(p *pageRequest) error {
	broker, err := p.connect()
	if err != nil {
		return err
	}
	connections, err := collect(broker.Connections(p.ctx))
	if err != nil {
		return err
	}
	connections = slices.DeleteFunc(connections, func(c admin.Connection) bool { return c.ClientID == p.clientID })
	page := listPage{Tabs: p.connectionTabs(), Search: p.searchForm("search", "Search connections"), Table: p.connectionList().table(p, connections)}
	return p.showLive("list", "Connections", page)
}

func (p *pageRequest) connection() (*admin.Client, admin.Connection, error) {
	p.frame.Trail = []button{{Text: "Connections", Link: "/connections"}}
	broker, err := p.connect()
	if err != nil {
		return nil, admin.Connection{}, err
	}
	for found, err := range broker.Connections(p.ctx) {
		if err != nil || found.ID == p.value("id") {
			return broker, found, err
		}
	}
	return nil, admin.Connection{}, fault.New(fault.NoMessage, "there is no such connection: it has ended, or has reconnected under a new ID")
}

func factsOfConnection(c admin.Connection) []fact {
	return withValues(
		fact{Label: "Program", Value: c.Program}, fact{Label: "User", Value: c.User}, fact{Label: "Client ID", Value: c.ClientID},
		fact{Label: "Address", Value: c.Address}, fact{Label: "Protocol", Value: c.Protocol}, fact{Label: "Since", Value: formatTime(c.Since)},
	)
}

type connectionPage struct {
	Buttons         []button
	Facts, Figures  []fact
	Search          searchForm
	Consumers, Held table
	// MoreHeld counts the messages in flight that the broker does not name.
	MoreHeld int
}

func (c *Console) showConnection(p *pageRequest) error {
	broker, found, err := p.connection()
	if err != nil {
		return err
	}
	consumers, err := collect(broker.Consumers(p.ctx, admin.Source{}))
	if err != nil {
		return err
	}
	consumers = slices.DeleteFunc(consumers, func(c admin.Consumer) bool { return c.Connection.ID != found.ID })
	var held []admin.HeldMessage
	for _, consumer := range consumers {
		held = append(held, consumer.Oldest...)
	}
	page := connectionPage{
		Buttons: p.closeCell(found.Identity).Buttons, Facts: factsOfConnection(found), Search: p.searchForm("search", "Search this connection"),
		Figures: []fact{
			{Label: "In flight", Value: formatCount(found.InFlight)}, {Label: "Longest hold", Value: ageCell(found.LongestHold, found.InFlight > 0).Text},
			{Label: "Sent", Value: formatCount(found.Sent)}, {Label: "Sent/s", Value: formatRate(found.SendRate)},
			{Label: "Acknowledged", Value: formatCount(found.Acknowledged)}, {Label: "Acked/s", Value: formatRate(found.AcknowledgeRate)},
		},
		Consumers: p.consumerList("Connection", "User", "").table(p, consumers), Held: p.heldList().table(p, held), MoreHeld: max(found.InFlight-len(held), 0),
	}
	return p.showLive("connection", "Connection "+found.ID, page)
}

func (p *pageRequest) heldList() list[admin.HeldMessage] {
	return list[admin.HeldMessage]{
		id: "held", noun: "messages in flight", order: "-held-for", below: true, key: func(m admin.HeldMessage) string { return m.ID },
		columns: []column[admin.HeldMessage]{
			{"Message", nameColumn, func(m admin.HeldMessage) cell { return cell{Text: m.ID, Link: p.linkToHeld(m)} }},
			{"From", wordColumn, func(m admin.HeldMessage) cell { return textCell(cmp.Or(m.Source.Queue, "a subscription")) }},
			{"Held for", numberColumn, func(m admin.HeldMessage) cell { return ageCell(m.HeldFor, true) }},
		},
	}
}

// linkToHeld leads to the message in its queue's list, if the user may read that.
func (p *pageRequest) linkToHeld(m admin.HeldMessage) string {
	var page string
	switch name := m.Source.Queue; {
	case name == "" && p.rights.Admin:
		page = link("/subscription", "subscription", formatNumber(m.Source.ID))
	case name != "" && name != p.rights.dmq && p.rights.maySee(name) && p.rights.mayBrowse(admin.Queue{Name: name}):
		page = link("/queue", "name", name)
	default:
		return ""
	}
	return link(page, "state", string(admin.InFlight), "selector", m.ID) + "#messages"
}

func (c *Console) confirmClose(p *pageRequest) error {
	_, found, err := p.connection()
	if err != nil {
		return err
	}
	form := formPage{
		Intro: "Its client is free to connect again, and most do.", Facts: factsOfConnection(found),
		Submit: button{Text: "Close the connection", Link: link("/connection/close", "id", found.ID), Tone: bad}, Cancel: link("/connection", "id", found.ID),
	}
	if found.InFlight > 0 {
		form.Warnings = []string{"It holds " + formatSome(found.InFlight, "message") + ". Each goes back to its queue, and may have been processed already."}
	}
	return p.showForm("Close this connection?", form)
}

func (c *Console) closeConnection(p *pageRequest) error {
	broker, err := p.connect()
	if err != nil {
		return err
	}
	if err := broker.CloseConnection(p.ctx, p.value("id")); err != nil {
		return err
	}
	return p.redirect(link("/connections", "done", "closed"))
}
