package openwire

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// FailureProperty says why a message is in a dead-letter queue.
const FailureProperty = "dlqDeliveryFailureCause"

// nanoseconds keeps a time within what an envelope holds.
func nanoseconds(milliseconds int64) int64 {
	return min(max(milliseconds, 0), math.MaxInt64/int64(time.Millisecond)) * int64(time.Millisecond)
}

// Envelope returns the message as Postbag keeps it, or why it cannot.
func (m *Message) Envelope(now time.Time) (*message.Envelope, error) {
	e := &message.Envelope{
		ID: "ID:" + strings.TrimPrefix(m.MessageID.String(), "ID:"), Timestamp: cmp.Or(nanoseconds(m.Timestamp), now.UnixNano()),
		Priority: min(m.Priority, message.MaxPriority), NonPersistent: !m.Persistent,
		Destination: m.Destination.Address(), ReplyTo: m.ReplyTo.Address(), CorrelationID: m.CorrelationID, Type: m.Type,
		Compressed: m.Compressed && len(m.Content) > 0,
	}
	if m.Expiration > 0 {
		e.TTL = time.Duration(max(nanoseconds(m.Expiration)-e.Timestamp, 1))
	}
	if err := cmp.Or(m.fillProperties(e), m.fillBody(e)); errors.Is(err, fault.LimitExceeded) {
		return nil, err
	} else if err != nil {
		return nil, fault.New(fault.MessageFormat, "%w", err)
	}
	return e, e.Check()
}

func (m *Message) fillProperties(e *message.Envelope) error {
	if len(m.Properties) > 2*message.MaxProperties {
		return fault.New(fault.LimitExceeded, "the properties have %d bytes, and the limit is 256 KiB", len(m.Properties))
	}
	properties, err := decodeMap(m.Properties)
	// To Java, a null property reads like an absent one.
	maps.DeleteFunc(properties, func(_ string, value any) bool { return value == nil })
	for name, value := range properties {
		if char, ok := value.(uint16); ok {
			properties[name] = string(rune(char))
		}
	}
	if m.Group != "" {
		properties[message.GroupProperty] = m.Group
	}
	if m.GroupSequence != 0 {
		properties[message.GroupSequenceProperty] = m.GroupSequence
	}
	e.Properties = message.EncodeMap(properties)
	return err
}

func (m *Message) fillBody(e *message.Envelope) error {
	content, err := m.content()
	if err != nil {
		return err
	}
	switch m.Kind {
	case BytesMessage:
		e.Kind = message.BytesBody
		e.Body = content
	case ObjectMessage:
		e.Kind = message.ObjectBody
		e.Body = content
	case TextMessage:
		const null = "\xff\xff\xff\xff"
		e.Kind = message.NullTextBody
		if len(content) > 0 && string(content) != null {
			var text string
			c := &coder{buf: content, reading: true}
			c.longText(&text)
			e.Kind, e.Body, err = message.TextBody, []byte(text), c.err
		}
	case MapMessage:
		var fields map[string]any
		fields, err = decodeMap(content)
		e.Kind, e.Body = message.MapBody, message.EncodeMap(fields)
	case StreamMessage:
		var values []any
		values, err = decodeStream(content)
		e.Kind, e.Body = message.StreamBody, message.EncodeStream(values)
	case BlobMessage:
		err = errors.New("a blob message is an extension of ActiveMQ's, which Postbag does not have")
	}
	return err
}

// FromEnvelope is the reverse of Envelope. The caller adds what its queue knows.
func FromEnvelope(e *message.Envelope) (*Message, error) {
	m := &Message{
		MessageID: MessageID{Text: e.ID}, Destination: ReadableAt(e.Destination), ReplyTo: DestinationAt(e.ReplyTo),
		CorrelationID: e.CorrelationID, Type: e.Type, Persistent: !e.NonPersistent, Priority: e.Priority,
		Timestamp: e.Timestamp / int64(time.Millisecond), Origin: ReadableAt(e.SentTo),
	}
	properties, err := message.DecodeMap(e.Properties)
	if err != nil {
		return nil, err
	}
	if group := properties[message.GroupProperty]; group != nil {
		m.Group = fmt.Sprint(group)
	}
	m.GroupSequence, _ = properties[message.GroupSequenceProperty].(int32)
	if death := e.Death; death != nil {
		m.Origin = m.Destination
		properties[FailureProperty] = death.Summary()
	}
	delete(properties, message.GroupProperty)
	if m.GroupSequence != 0 {
		delete(properties, message.GroupSequenceProperty)
	}
	if len(properties) > 0 {
		m.Properties, err = encodeMap(properties)
	}
	if err := cmp.Or(err, m.takeBody(e)); err != nil {
		return nil, err
	}
	if e.Compressed && m.Content != nil {
		m.compress()
	}
	if e.Destination.IsAdvisory() {
		m.Advice = adviceOf(properties)
	}
	return m, nil
}

func (m *Message) takeBody(e *message.Envelope) (err error) {
	switch e.Kind {
	case message.NoBody:
		m.Kind = PlainMessage
	case message.NullTextBody:
		m.Kind = TextMessage
	case message.TextBody:
		c := &coder{}
		c.longText(new(string(e.Body)))
		m.Kind = TextMessage
		m.Content = c.buf
	case message.BytesBody:
		m.Kind = BytesMessage
		m.Content = e.Body
	case message.ObjectBody:
		m.Kind = ObjectMessage
		if len(e.Body) > 0 {
			m.Content = e.Body
		}
	case message.MapBody:
		var fields map[string]any
		fields, err = message.DecodeMap(e.Body)
		if err == nil {
			m.Content, err = encodeMap(fields)
		}
		m.Kind = MapMessage
	case message.StreamBody:
		var values []any
		values, err = message.DecodeStream(e.Body)
		m.Kind, m.Content = StreamMessage, encodeStream(values)
	}
	return err
}
