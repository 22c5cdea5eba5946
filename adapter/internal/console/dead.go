package console

import (
	"cmp"
	"errors"
	"iter"
	"net/http"
	"slices"
	"strings"

	"github.com/postbag/postbag/dmq"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// deadFilter is the dead messages that a page is about. A zero field matches all.
type deadFilter struct {
	origin   message.Destination
	cause    dmq.Cause
	errorKey uint64
	// search is what the search box has.
	search string
}

func (p *pageRequest) deadFilter() (f deadFilter, err error) {
	f = deadFilter{origin: message.Destination{Name: p.value("origin")}, cause: dmq.Cause(p.value("cause")), search: p.trimmed("selector")}
	if topic := p.value("topic"); topic != "" {
		f.origin = message.Destination{Topic: true, Name: topic}
	}
	f.errorKey, err = p.number("error")
	return f, err
}

func (f deadFilter) query(messages admin.MessageQuery) admin.DeadQuery {
	// The copies of one publish have one ID, and a search by ID would end at the first.
	if len(messages.IDs) > 0 {
		messages.Selector = selectorOfIDs(messages.IDs)
		messages.IDs = nil
	}
	query := admin.DeadQuery{MessageQuery: messages, Cause: f.cause, ErrorKey: f.errorKey}
	if f.origin.Name != "" {
		query.Origin = jmsHook.Destination(f.origin)
	}
	return query
}

func selectorOfIDs(ids []string) string {
	quoted := make([]string, len(ids))
	for i, id := range ids {
		quoted[i] = "'" + strings.ReplaceAll(id, "'", "''") + "'"
	}
	return "JMSMessageID IN (" + strings.Join(quoted, ", ") + ")"
}

// link returns the address of a page about the same messages.
func (f deadFilter) link(path string) string {
	kind := "origin"
	if f.origin.Topic {
		kind = "topic"
	}
	return link(path, kind, f.origin.Name, "cause", string(f.cause), "error", formatNumber(f.errorKey), "selector", f.search)
}

func (f deadFilter) isOneGroup() bool { return f.origin.Name != "" && f.cause != "" }

// facts has a link with each part of the filter, which drops that part.
func (f deadFilter) facts(groups []admin.DeadGroup) []fact {
	without := func(names ...string) string {
		address := f.link("/dmq")
		for _, name := range names {
			address = link(address, name, "")
		}
		return address
	}
	errorText := "one that no message has"
	if len(groups) > 0 && len(groups[0].Errors) > 0 {
		errorText = textOfError(groups[0].Errors[0])
	}
	return withValues(
		fact{Label: "Cause", Value: string(f.cause), Link: without("cause")},
		fact{Label: "Origin", Value: textIf(f.origin.Name != "", f.origin.Name+textIf(f.origin.Topic, " (topic)")), Link: without("origin", "topic")},
		fact{Label: "Error", Value: textIf(f.errorKey != 0, errorText), Link: without("error")},
		fact{Label: "Selector", Value: f.search, Link: without("selector")},
	)
}

type deadPage struct {
	Total   int
	Filters []fact
	Buttons []button
	// Meaning explains the cause that the page keeps to.
	Meaning string
	Search  searchForm
	// A page has Errors if it is about one group, and otherwise Groups, with Causes unless it keeps to one.
	Causes, Groups, Errors *table
	// OtherErrors counts the messages whose errors are too rare to be listed.
	OtherErrors int
	Messages    *messageList
}

func (c *Console) showDead(p *pageRequest) error {
	filter, err := p.deadFilter()
	if err != nil {
		return err
	}
	if _, err := wire.ParseEntryID(filter.search); err == nil {
		return p.redirect(link("/dmq/entry", "id", filter.search))
	}
	broker, err := p.connect()
	if err != nil {
		return err
	}
	p.frame.Refresh = refreshEvery
	page := deadPage{Messages: p.newMessageList("entries"), Meaning: meanings[filter.cause], Search: p.searchForm("search", "Search origins and errors")}
	errorsPerGroup := errorsInRow
	if filter.isOneGroup() {
		errorsPerGroup = wire.MaxErrorsPerGroup
	}
	groups, err := broker.DeadGroups(p.ctx, filter.query(p.messageQuery()), errorsPerGroup)
	page.Filters = filter.facts(groups)
	if len(page.Filters) > 0 {
		p.frame.Trail = []button{{Text: "All dead messages", Link: "/dmq"}}
	}
	switch {
	case errors.Is(err, jms.ErrInvalidSelector):
		page.Messages.noteMistake(err)
		return p.showWithStatus(http.StatusBadRequest, "dead", "Dead messages", page)
	case err != nil:
		return err
	case len(groups) == 0:
		return p.show("dead", "Dead messages", page)
	}
	page.Total = totalOf(groups)
	page.Buttons = buttonsForAll(p.deadActions(groups), filter.link("/dmq/confirm"))
	p.addGroups(&page, filter, groups)
	if err := p.listDead(broker, page.Messages, filter); err != nil {
		return err
	}
	return p.show("dead", "Dead messages", page)
}

// deadActions returns what the user may do to every message of some groups.
func (p *pageRequest) deadActions(groups []admin.DeadGroup) []action {
	forAll := func(may func(message.Destination) bool) bool {
		return !slices.ContainsFunc(groups, func(g admin.DeadGroup) bool { return !may(destinationOf(g.Origin)) })
	}
	return deadActionsIf(forAll(p.rights.mayReregister), forAll(p.rights.mayDeleteDead))
}

func deadActionsIf(mayReregister, mayDelete bool) []action {
	var offered []admin.Action
	if mayReregister {
		offered = append(offered, admin.Reregister)
	}
	if mayDelete {
		offered = append(offered, admin.Delete)
	}
	return actionsOf(offered)
}

func deathOf(m admin.StoredMessage) (origin message.Destination, death *message.Death) {
	stored := jmsHook.Stored(m.Message)
	// A message that was in the queue before that became the DMQ has no record.
	return stored.Destination, cmp.Or(stored.Death, new(message.Death))
}

func (p *pageRequest) listDead(broker *admin.Client, l *messageList, filter deadFilter) error {
	id := l.Table.ID
	messages, links, err := p.messagePage(id, func(query admin.MessageQuery) iter.Seq2[admin.StoredMessage, error] {
		return broker.DeadMessages(p.ctx, filter.query(query))
	})
	if err != nil {
		return err
	}
	l.Table.Pager = links
	l.Table.Empty = l.emptyText("dead messages")
	l.Table.Headings = []heading{
		{Label: "Entry", Kind: nameColumn}, {Label: "Origin", Kind: wordColumn}, {Label: "Cause and last error", Kind: proseColumn},
		p.orderHeading(id, "Died"), {Label: "Size", Kind: numberColumn},
	}
	var mayReregister, mayDelete bool
	for _, m := range messages {
		origin, death := deathOf(m)
		mayReregister = mayReregister || p.rights.mayReregister(origin)
		mayDelete = mayDelete || p.rights.mayDeleteDead(origin)
		cause := cell{Text: nameOfCause(dmq.Cause(death.Cause)), Code: keepEnds(death.Detail, errorPreview)}
		name := previewCell(m.EntryID, link("/dmq/entry", "id", m.EntryID), m)
		l.Table.addRow(m.EntryID, []cell{name, destinationCell(origin), cause, timeCell(m.Arrived), sizeCell(m)})
	}
	l.Table.Actions = deadActionsIf(mayReregister, mayDelete)
	if len(l.Table.Actions) > 0 {
		l.Form = "/dmq/confirm"
		l.Hidden = []parameter{{"ticked", "true"}}
		l.Table.Ticks = "id"
	}
	return nil
}

func (p *pageRequest) deadMessage() (admin.StoredMessage, error) {
	p.frame.Trail = []button{{Text: "Dead messages", Link: "/dmq"}}
	id := p.value("id")
	if _, err := wire.ParseEntryID(id); err != nil {
		return admin.StoredMessage{}, err
	}
	broker, err := p.connect()
	if err != nil {
		return admin.StoredMessage{}, err
	}
	return onlyMessage(broker.DeadMessages(p.ctx, admin.DeadQuery{EntryID: id}))
}

func (c *Console) showEntry(p *pageRequest) error {
	m, err := p.deadMessage()
	if err != nil {
		return err
	}
	origin, death := deathOf(m)
	cause := dmq.Cause(death.Cause)
	page := p.describeMessage(m.Message, link("/dmq/body", "id", m.EntryID))
	page.Detail = death.Detail
	page.Buttons = buttonsOf(deadActionsIf(p.rights.mayReregister(origin), p.rights.mayDeleteDead(origin)), link("/dmq/confirm", "id", m.EntryID))
	page.Facts = withValues(
		fact{Label: "Cause", Value: nameOfCause(cause)},
		fact{Label: "Origin", Value: origin.Name + textIf(origin.Topic, " (topic)"), Link: p.linkToQueue(origin)},
		fact{Label: "Subscription", Value: textIf(death.Durable || death.Shared, death.Subscription)},
		fact{Label: "Deliveries", Value: formatCount(int(death.Deliveries))},
		fact{Label: "Died", Value: formatTime(m.Arrived)},
	)
	group := deadFilter{origin: origin, cause: cause}
	p.frame.Trail = append(p.frame.Trail, button{Text: nameOfCause(cause) + " from " + origin.Name, Link: group.link("/dmq")})
	return p.show("message", "Dead message "+m.EntryID, page)
}

// linkToQueue is "" for what has no page that the user may open.
func (p *pageRequest) linkToQueue(d message.Destination) string {
	return textIf(!d.Topic && !d.IsPattern() && p.rights.maySee(d.Name), link("/queue", "name", d.Name))
}

func (c *Console) downloadEntry(p *pageRequest) error {
	m, err := p.deadMessage()
	if err != nil {
		return err
	}
	return p.download(m.Message, "dead-"+m.EntryID)
}
