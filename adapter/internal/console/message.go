package console

import (
	"encoding/hex"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strconv"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

var jmsHook = hook.Open(jms.Session{})

// maxFields bounds the table of a map or a stream. The download has all of them, and each value whole.
const maxFields = 10_000

// messagePage shows a message, dead or not.
type messagePage struct {
	Tags    []tag
	Buttons []button
	Facts   []fact
	// Detail is the last error.
	Detail string

	Kind     jms.Kind
	Size     int64
	Download string
	// Body is for a text or bytes, and Fields for a map or a stream.
	Body       *bodyView
	Fields     *table
	Omitted    int
	Search     searchForm
	Properties table
	Headers    []fact
}

type field struct {
	name  string
	value any
	// position is for a stream.
	position int
}

func fieldList(id, noun string) list[field] {
	return list[field]{
		id: id, noun: noun, order: "name", below: true, key: func(f field) string { return f.name },
		columns: []column[field]{
			{"Name", nameColumn, func(f field) cell { return cell{Text: keepStart(f.name, textPart), order: float64(f.position)} }},
			{"Type", wordColumn, func(f field) cell { return textCell(display.TypeName(f.value)) }},
			{"Value", proseColumn, func(f field) cell { return cell{Code: keepStart(textOfValue(f.value), message.MaxProperties)} }},
		},
	}
}

func textOfValue(value any) string {
	data, isBytes := value.([]byte)
	switch {
	case isBytes:
		return hex.EncodeToString(data)
	case message.IsNested(value):
		return message.NestedText(value)
	case value == nil:
		return ""
	}
	return fmt.Sprint(value)
}

func fieldsOf(values map[string]any) (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fields = append(fields, field{name: name, value: values[name]})
	}
	return fields
}

func (p *pageRequest) describeMessage(m *jms.Message, download string) messagePage {
	stored := jmsHook.Stored(m)
	page := messagePage{
		Kind: m.Kind(), Size: int64(len(stored.Body)), Download: textIf(len(stored.Body) > 0, download), Headers: headersOf(m),
		Search: p.searchForm("search", "Search names and values"), Properties: fieldList("properties", "properties").table(p, fieldsOf(m.Properties())),
	}
	var fields []field
	switch stored.Kind {
	case message.TextBody, message.BytesBody, message.ObjectBody:
		page.Body = new(p.viewBody(stored.Body, stored.Kind == message.TextBody))
		return page
	case message.MapBody:
		values, _ := m.Map() // the broker has checked it
		fields = fieldsOf(values)
	case message.StreamBody:
		values, _ := m.Stream() // likewise
		for i, value := range values {
			fields = append(fields, field{strconv.Itoa(i), value, i})
		}
	case message.NoBody, message.NullTextBody:
		return page
	}
	page.Omitted = max(len(fields)-maxFields, 0)
	page.Fields = new(fieldList("fields", "fields").table(p, fields[:len(fields)-page.Omitted]))
	return page
}

func headersOf(m *jms.Message) []fact {
	stored := jmsHook.Stored(m)
	return withValues(
		fact{Label: "Message ID", Value: m.ID()},
		fact{Label: "Original ID", Value: m.OriginalID()},
		fact{Label: "Sent to", Value: stored.Destination.String()},
		fact{Label: "Sent", Value: display.Time(m.Timestamp())},
		fact{Label: "Delivery time", Value: display.Time(m.DeliveryTime())},
		fact{Label: "Expiration", Value: display.Time(m.Expiration())},
		fact{Label: "Priority", Value: strconv.Itoa(m.Priority())},
		fact{Label: "Persistent", Value: strconv.FormatBool(!stored.NonPersistent)},
		fact{Label: "Correlation ID", Value: m.CorrelationID},
		fact{Label: "Type", Value: m.Type},
		fact{Label: "Reply to", Value: textIf(m.ReplyTo != nil, stored.ReplyTo.String())},
	)
}

func onlyMessage(listing iter.Seq2[admin.StoredMessage, error]) (admin.StoredMessage, error) {
	for m, err := range listing {
		return m, err
	}
	return admin.StoredMessage{}, fault.New(fault.NoMessage, "the message is no longer there: it was acknowledged, has expired or has moved")
}

func (p *pageRequest) storedMessage() (s source, m admin.StoredMessage, err error) {
	number, err := p.number("number")
	if err != nil {
		return s, m, err
	}
	s, err = p.source()
	if err != nil {
		return s, m, err
	}
	p.enter(s)
	number = max(number, 1)
	m, err = onlyMessage(s.broker.Messages(p.ctx, s.forBroker(), admin.MessageQuery{After: number - 1, Through: number}))
	return s, m, err
}

func (c *Console) showMessage(p *pageRequest) error {
	s, m, err := p.storedMessage()
	if err != nil {
		return err
	}
	page := p.describeMessage(m.Message, s.link("/message/body", "number", formatNumber(m.Number)))
	page.Tags = p.stateCell(m).Tags
	page.Detail = m.Detail
	page.Facts = withValues(
		fact{Label: "Arrived", Value: formatTime(m.Arrived)},
		fact{Label: "Due", Value: textIf(!m.Due.IsZero(), formatTime(m.Due))},
	)
	if m.State == admin.InFlight {
		holder := p.holderOf(m)
		page.Facts = append(page.Facts, fact{Label: "Held by", Value: joinFacts(holder.Text, holder.Note), Link: holder.Link}, fact{Label: "Held for", Value: formatAge(m.HeldFor)})
	}
	if p.rights.mayChange(s.Queue) && !s.DMQ {
		actions := slices.DeleteFunc(p.queueActions(), func(a action) bool { return a.Value == string(admin.Release) && m.State == admin.Ready })
		page.Buttons = buttonsOf(actions, s.link("/messages/confirm", "message", tickOf(m)))
	}
	return p.show("message", "Message "+keepStart(m.Message.ID(), previewBytes), page)
}

func (c *Console) downloadMessage(p *pageRequest) error {
	_, m, err := p.storedMessage()
	if err != nil {
		return err
	}
	return p.download(m.Message, "message-"+formatNumber(m.Number))
}
