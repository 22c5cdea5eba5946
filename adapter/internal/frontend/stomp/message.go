package stomp

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// messageOf returns a MESSAGE frame. The ack is "" if the client needs none.
func (sub *subscription) messageOf(d *wire.Delivery, e *message.Envelope, ack string) (*head, []byte) {
	c := sub.conn
	from, sentTo := e.Destination, e.SentTo
	if d.Queue != "" {
		from = message.Destination{Name: d.Queue}
	}
	properties, _ := message.DecodeMap(e.Properties) // they were checked
	if death := e.Death; death != nil {
		sentTo = e.Destination
		properties[openwire.FailureProperty] = death.Summary()
	}
	if d.FirstOfGroup {
		properties["JMSXGroupFirstForConsumer"] = true
	}

	h := newHead("MESSAGE", c.version)
	h.add("destination", c.nameOf(from))
	h.add("message-id", e.ID)
	h.addUnlessEmpty("subscription", sub.id)
	h.addUnlessEmpty("ack", ack)
	h.add("timestamp", milliseconds(e.Timestamp))
	h.add("expires", milliseconds(d.Expires))
	h.add("priority", strconv.Itoa(int(e.Priority)))
	if !e.NonPersistent {
		h.add("persistent", "true")
	}
	if d.Count > 1 {
		h.add("redelivered", "true")
		h.add(message.DeliveryCountProperty, strconv.FormatUint(uint64(d.Count), 10))
	}
	h.addUnlessEmpty("original-destination", c.nameOf(sentTo))
	for name, value := range map[string]string{"correlation-id": e.CorrelationID, "type": e.Type, "reply-to": c.nameOf(e.ReplyTo)} {
		if value != "" {
			properties[name] = value
		}
	}
	body, isText := bodyOf(e, properties)
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if value := textOf(properties[name]); !wouldMislead(name, value) {
			h.add(name, value)
		}
	}
	h.addLength(body, isText)
	return h, body
}

// wouldMislead reports whether a client would take a property for what only the broker may say. Some clients trim names and values.
func wouldMislead(name, value string) bool {
	switch trimmed := strings.TrimSpace(name); trimmed {
	case "correlation-id", "type", "reply-to": // these are the sender's to give
		return trimmed != name
	case "browser":
		return strings.TrimSpace(value) == endOfBrowse
	default:
		return trimmed == "" || slices.Contains(notProperties, trimmed)
	}
}

func milliseconds(nanoseconds int64) string {
	return strconv.FormatInt(nanoseconds/int64(time.Millisecond), 10)
}

// bodyOf sets the content-type of a body that STOMP has no kind for.
func bodyOf(e *message.Envelope, properties map[string]any) (body []byte, isText bool) {
	switch e.Kind {
	case message.MapBody:
		fields, _ := message.DecodeMap(e.Body) // it was checked
		properties["content-type"] = "application/json"
		return []byte(message.NestedText(fields)), true
	case message.StreamBody:
		values, _ := message.DecodeStream(e.Body) // it was checked
		properties["content-type"] = "application/json"
		return []byte(message.NestedText(values)), true
	case message.ObjectBody:
		properties["content-type"] = "application/x-java-serialized-object"
	case message.BytesBody:
	case message.NoBody, message.TextBody, message.NullTextBody:
		isText = true
	}
	return e.Body, isText
}

// addLength follows the other headers, and puts content-length before them: some clients take the first that they find
// anywhere in a line. Clients tell bytes from text by it, so a text has one only if it must.
func (h *head) addLength(body []byte, isText bool) {
	if isText && bytes.IndexByte(body, 0) < 0 && !bytes.Contains(bytes.ToLower(h.data), []byte("content-length")) {
		return
	}
	if isText {
		h.add("amq-msg-type", "text")
	}
	afterCommand := bytes.IndexByte(h.data, '\n') + 1
	h.data = slices.Insert(h.data, afterCommand, fmt.Appendf(nil, "content-length:%d\n", len(body))...)
}

func textOf(value any) string {
	if text, isText := value.(string); isText {
		return text
	}
	if message.IsNested(value) {
		return message.NestedText(value)
	}
	return fmt.Sprint(value)
}
