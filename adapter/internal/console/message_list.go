package console

import (
	"cmp"
	"errors"
	"iter"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

const (
	// previewBytes is how much of a body a list fetches, and errorPreview how much of an error it shows.
	previewBytes, errorPreview = 120, 150
	// maxPageBytes shortens a page of large messages, since the broker reads each whole from its store.
	maxPageBytes = 48 << 20
)

// messageList is one page of a queue's messages, or of the dead ones. Unlike a list, it is never all in memory.
type messageList struct {
	Search searchForm
	// Problem is why the selector was refused.
	Problem string
	Table   table
	// Form is the target of the ticked rows, which also takes Hidden.
	Form   string
	Hidden []parameter
	// Bulk acts on all that match, on every page, and BulkLabel says which those are.
	Bulk      []button
	BulkLabel string
}

// A listing yields the messages of a query.
type listing func(admin.MessageQuery) iter.Seq2[admin.StoredMessage, error]

// messageQuery reads the search box, which takes a selector or message IDs. No selector starts as an ID does.
func (p *pageRequest) messageQuery() admin.MessageQuery {
	query := admin.MessageQuery{Selector: p.trimmed("selector"), State: admin.State(p.value("state"))}
	if strings.HasPrefix(query.Selector, "ID:") {
		query.IDs = strings.Fields(query.Selector)
		query.Selector = ""
	}
	return query
}

func (p *pageRequest) newMessageList(id string) *messageList {
	l := &messageList{Search: p.searchForm("selector", "Selector or message ID"), Table: table{ID: id}}
	if l.Search.Value != "" { // each refresh would read the whole queue
		p.frame.Refresh = 0
	}
	return l
}

// noteMistake keeps a selector's mistake beside its form.
func (l *messageList) noteMistake(err error) {
	if errors.Is(err, jms.ErrInvalidSelector) {
		l.Problem = err.Error()
		l.Search.IsInvalid = true
	}
}

// messagePage returns the messages above the number "after", those below "before", or those at either end.
func (p *pageRequest) messagePage(id string, list listing) (messages []admin.StoredMessage, links pager, err error) {
	after, afterErr := p.number("after")
	before, beforeErr := p.number("before")
	if err := cmp.Or(afterErr, beforeErr); err != nil {
		return nil, links, err
	}
	isNewestFirst := p.value("order") == "newest"
	isLastPage := p.value(id+".page") == "last"
	query := p.messageQuery()
	query.Limit = rowsPerPage + 1
	query.MaxBody = previewBytes
	query.NewestFirst = isNewestFirst != isLastPage
	switch {
	case after != 0:
		query.After = after
		query.NewestFirst = false
	case before != 0:
		query.Through = max(before-1, 1) // 0 would mean no bound
		query.NewestFirst = true
	}
	messages, hasMore, err := p.readPage(list(query))
	if err != nil {
		return nil, links, err
	}
	hasNext, hasPrevious := hasMore, after != 0 || before != 0
	if query.NewestFirst != isNewestFirst {
		slices.Reverse(messages)
		hasNext, hasPrevious = hasPrevious, hasNext
	}
	onward, back := "after", "before"
	if isNewestFirst {
		onward, back = back, onward
	}
	if hasPrevious || (hasNext && len(messages) == 0) {
		links.First = p.messagesLink(id)
	}
	if hasPrevious && len(messages) > 0 {
		links.Previous = p.messagesLink(id, back, formatNumber(messages[0].Number))
	}
	if hasNext && len(messages) > 0 {
		links.Next = p.messagesLink(id, onward, formatNumber(messages[len(messages)-1].Number))
		links.Last = p.messagesLink(id, id+".page", "last")
	}
	return messages, links, nil
}

func (p *pageRequest) readPage(all iter.Seq2[admin.StoredMessage, error]) (messages []admin.StoredMessage, hasMore bool, _ error) {
	bytes := 0
	for m, err := range all {
		if err != nil {
			return nil, false, err
		}
		bytes += m.Size
		if bytes > maxPageBytes && len(messages) > 0 {
			p.frame.Refresh = 0
			return messages, true, nil
		}
		if len(messages) == rowsPerPage {
			return messages, true, nil
		}
		messages = append(messages, m)
	}
	return messages, false, nil
}

// messagesLink leads to the start of the list, unless a position is given.
func (p *pageRequest) messagesLink(id string, namesAndValues ...string) string {
	return link(link(p.frame.Here, "after", "", "before", "", id+".page", ""), namesAndValues...) + "#" + id
}

// orderHeading is that of the one column by which a broker can sort any number of messages.
func (p *pageRequest) orderHeading(id, label string) heading {
	if p.value("order") == "newest" {
		return heading{label, timeColumn, p.messagesLink(id, "order", ""), "descending"}
	}
	return heading{label, timeColumn, p.messagesLink(id, "order", "newest"), "ascending"}
}

// emptyText tells a list without messages from a search without a match.
func (l *messageList) emptyText(noun string) string {
	switch {
	case l.Table.Pager.First != "":
		return "No more " + noun + "."
	case l.Search.Value != "":
		return "No " + noun + " match “" + l.Search.Value + "”."
	}
	return "No " + noun + "."
}

// previewCell names a message, and shows the start of a text.
func previewCell(name, address string, m admin.StoredMessage) cell {
	c := cell{Text: name, Link: address}
	stored := jmsHook.Stored(m.Message)
	if stored.Kind == message.TextBody {
		c.Code = strings.Join(strings.Fields(string(stored.Body)), " ") + textIf(m.Cut, "…")
	} else {
		c.Note = "Body: " + m.Message.Kind().String()
	}
	return c
}

func sizeCell(m admin.StoredMessage) cell { return textCell(formatSize(int64(m.Size))) }
