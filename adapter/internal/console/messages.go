package console

import (
	"cmp"
	"iter"
	"slices"

	"github.com/postbag/postbag/jms/admin"
)

// stateLook is how the pages show a state.
type stateLook struct {
	state admin.State
	tag   tag
}

var states = []stateLook{
	{admin.Ready, tag{"ready", ""}},
	{admin.InFlight, tag{"in flight", good}},
	{admin.Delayed, tag{"delayed", warning}},
	{admin.Retrying, tag{"retrying", warning}},
	{admin.Prepared, tag{"prepared", warning}},
	{admin.InDoubt, tag{"in doubt", bad}},
	{admin.PendingDead, tag{"pending dead", bad}},
}

func tagOfState(state admin.State) tag {
	i := slices.IndexFunc(states, func(s stateLook) bool { return s.state == state })
	if i < 0 {
		return tag{Text: string(state)}
	}
	return states[i].tag
}

func (p *pageRequest) stateTabs() []tab {
	current := admin.State(p.value("state"))
	tabs := []tab{{"All", p.messagesLink("messages", "state", ""), current == ""}}
	for _, s := range states {
		tabs = append(tabs, tab{capitalized(s.tag.Text), p.messagesLink("messages", "state", string(s.state)), current == s.state})
	}
	return tabs
}

// listMessages returns the list with a selector's error too.
func (p *pageRequest) listMessages(s source) (*messageList, error) {
	const id = "messages"
	l := p.newMessageList(id)
	l.Search.Action += "#" + id
	messages, links, err := p.messagePage(id, func(query admin.MessageQuery) iter.Seq2[admin.StoredMessage, error] {
		return s.broker.Messages(p.ctx, s.forBroker(), query)
	})
	if err != nil {
		l.noteMistake(err)
		return l, err
	}
	state := p.value("state")
	noun := "messages" + textIf(state != "", " that are "+tagOfState(admin.State(state)).Text)
	l.Table.Pager = links
	l.Table.Empty = l.emptyText(noun)
	l.Table.Headings = []heading{
		{Label: "Message", Kind: nameColumn}, {Label: "State", Kind: proseColumn}, p.orderHeading(id, "Arrived"),
		{Label: "Priority", Kind: numberColumn}, {Label: "Size", Kind: numberColumn},
	}
	for _, m := range messages {
		name := previewCell(keepStart(m.Message.ID(), previewBytes), s.link("/message", "number", formatNumber(m.Number)), m)
		l.Table.addRow(tickOf(m), []cell{name, p.stateCell(m), timeCell(m.Arrived), countCell(m.Message.Priority()), sizeCell(m)})
	}
	if len(messages) == 0 || !p.rights.mayChange(s.Queue) {
		return l, nil
	}
	l.Form = "/messages/confirm"
	l.Hidden = []parameter{s.parameter(), {"ticked", "true"}}
	l.Table.Ticks = "message"
	l.Table.Actions = p.queueActions()
	l.BulkLabel = "All " + noun + textIf(l.Search.Value != "", " and match") + ":"
	if state == "" && l.Search.Value != "" {
		l.BulkLabel = "All messages that match:"
	}
	l.Bulk = buttonsForAll(l.Table.Actions, s.link(l.Form, "selector", l.Search.Value, "state", state))
	return l, nil
}

func (p *pageRequest) queueActions() []action {
	offered := []admin.Action{admin.Release}
	if p.rights.maySendSomewhere() {
		offered = append(offered, admin.Move)
	}
	if p.rights.dmq != "" {
		offered = append(offered, admin.DeadLetter)
	}
	return actionsOf(append(offered, admin.Delete))
}

// tickOf has the number, by which the broker finds a message at once, and the ID, which says that it is the same.
func tickOf(m admin.StoredMessage) string { return formatNumber(m.Number) + ":" + m.Message.ID() }

func (p *pageRequest) stateCell(m admin.StoredMessage) cell {
	c := cell{Tags: []tag{tagOfState(m.State)}, Code: keepEnds(m.Detail, errorPreview)}
	if m.PossiblyProcessed {
		c.Tags = append(c.Tags, tag{"possibly processed", bad})
	}
	switch {
	case m.State == admin.InFlight:
		holder := p.holderOf(m)
		c.Text = holder.Text
		c.Link = holder.Link
		c.Note = joinFacts("Held for "+formatAge(m.HeldFor), holder.Note)
	case m.State == admin.Prepared:
		c.Text, c.Link = "An XA transaction", "/transactions"
		c.Note = "Prepared for " + formatAge(m.HeldFor)
	case !m.Due.IsZero():
		c.Note = "Until " + formatTime(m.Due)
	case m.State == admin.Retrying:
		c.Note = "Until its handler's destination has room"
	}
	return c
}

func (p *pageRequest) holderOf(m admin.StoredMessage) cell {
	if m.Holder == nil {
		return textCell("another user's connection")
	}
	holder := p.connectionCell(*m.Holder)
	holder.Note = joinFacts(cmp.Or(m.Holder.User, m.Holder.ClientID), m.Holder.Address)
	return holder
}
