package console

import (
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/triage"
	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

var jmsHook = hook.Open(jms.Session{})

// maxShown is where a page cuts a body, and maxFields a map or a stream.
const maxShown, maxFields = 64 << 10, 1000

// messageView is a message as the pages show it. It keeps no large body alive.
type messageView struct {
	ID, Entry, Number string
	Sent, Arrived     time.Time
	Destination       message.Destination
	Priority          uint8
	Death             message.Death
	Kind              jms.Kind
	Size              int64
	Body              string
	// The rest is for a message's own page. Cut says that it shows a part of the body.
	Cut                         bool
	Headers, Properties, Fields []field
}

type field struct{ Name, Type, Value string }

func previewOf(listed admin.StoredMessage) messageView {
	m := jmsHook.Stored(listed.Message)
	view := messageView{
		ID: m.ID, Entry: listed.EntryID, Number: strconv.FormatUint(listed.Number, 10), Sent: time.Unix(0, m.Timestamp), Arrived: listed.Arrived,
		Destination: m.Destination, Priority: m.Priority, Death: *triage.DeathOf(m), Kind: listed.Message.Kind(), Size: int64(len(m.Body)),
	}
	if m.Kind == message.TextBody {
		view.Body = string(m.Body[:min(len(m.Body), 1024)])
	}
	return view
}

func viewOf(listed admin.StoredMessage) messageView {
	view := previewOf(listed)
	m := listed.Message
	stored := jmsHook.Stored(m)
	var replyTo string
	if m.ReplyTo != nil {
		replyTo = stored.ReplyTo.String()
	}
	view.Headers = slices.DeleteFunc([]field{
		{Name: "Message ID", Value: m.ID()}, {Name: "Original ID", Value: m.OriginalID()}, {Name: "Sent to", Value: stored.Destination.String()},
		{Name: "Sent", Value: display.Time(m.Timestamp())}, {Name: "Delivery time", Value: display.Time(m.DeliveryTime())},
		{Name: "Expiration", Value: display.Time(m.Expiration())}, {Name: "Priority", Value: strconv.Itoa(m.Priority())},
		{Name: "Persistent", Value: strconv.FormatBool(!stored.NonPersistent)},
		{Name: "Correlation ID", Value: m.CorrelationID}, {Name: "Type", Value: m.Type}, {Name: "Reply to", Value: replyTo},
	}, func(f field) bool { return f.Value == "" })
	view.Properties = fieldsOf(m.Properties())

	shown := stored.Body[:min(len(stored.Body), maxShown)]
	view.Cut = len(shown) < len(stored.Body)
	switch stored.Kind {
	case message.TextBody:
		view.Body = string(shown)
	case message.BytesBody, message.ObjectBody:
		view.Body = hex.Dump(shown)
	case message.MapBody:
		fields, _ := m.Map() // the broker has checked it
		view.Fields = fieldsOf(fields)
	case message.StreamBody:
		values, _ := m.Stream() // likewise
		for i, value := range values[:min(len(values), maxFields+1)] {
			view.Fields = append(view.Fields, fieldOf(strconv.Itoa(i), value))
		}
	case message.NoBody, message.NullTextBody:
	}
	if len(view.Fields) > maxFields {
		view.Fields = view.Fields[:maxFields]
		view.Cut = true
	}
	return view
}

func fieldsOf(values map[string]any) (fields []field) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fields = append(fields, fieldOf(name, values[name]))
	}
	return fields
}

func fieldOf(name string, value any) field {
	var text string
	if data, ok := value.([]byte); ok {
		text = hex.EncodeToString(data)
	} else if message.IsNested(value) {
		text = message.NestedText(value)
	} else if value != nil {
		text = fmt.Sprint(value)
	}
	return field{name, display.TypeName(value), text[:min(len(text), maxShown)]}
}
