package openwire

import (
	"bytes"
	"cmp"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"strings"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

const (
	groupSequenceProperty = "JMSXGroupSeq"
	// FailureProperty says why a message is in a dead-letter queue.
	FailureProperty = "dlqDeliveryFailureCause"
)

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
		properties[groupSequenceProperty] = m.GroupSequence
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

func (m *Message) content() ([]byte, error) {
	packed := m.Content
	if !m.Compressed || len(packed) == 0 {
		return packed, nil
	}
	limit := int64(MaxFrame + 1)
	if m.Kind == BytesMessage { // it alone starts with its length, and the client packs its whole buffer
		c := &coder{buf: packed, reading: true}
		limit = min(limit, int64(read[uint32](c)))
		packed = c.buf
	}
	inflating, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return nil, fmt.Errorf("the compressed body: %w", err)
	}
	content, err := io.ReadAll(io.LimitReader(inflating, limit))
	if err != nil {
		return nil, fmt.Errorf("the compressed body: %w", err)
	}
	if len(content) > MaxFrame {
		return nil, fault.New(fault.LimitExceeded, "the compressed body holds more than %d MiB, and the limit is %d", MaxFrame>>20, message.MaxBody>>20)
	}
	return content, nil
}

// FromEnvelope is the reverse of Envelope. The caller adds what its queue knows.
func FromEnvelope(e *message.Envelope) (*Message, error) {
	m := &Message{
		MessageID: MessageID{Text: e.ID}, Destination: DestinationAt(e.Destination), ReplyTo: DestinationAt(e.ReplyTo),
		CorrelationID: e.CorrelationID, Type: e.Type, Persistent: !e.NonPersistent, Priority: e.Priority,
		Timestamp: e.Timestamp / int64(time.Millisecond),
	}
	properties, err := message.DecodeMap(e.Properties)
	if err != nil {
		return nil, err
	}
	if group := properties[message.GroupProperty]; group != nil {
		m.Group = fmt.Sprint(group)
	}
	m.GroupSequence, _ = properties[groupSequenceProperty].(int32)
	if death := e.Death; death != nil {
		m.Origin, properties[FailureProperty] = m.Destination, strings.TrimSuffix(string(death.Cause)+": "+death.Detail, ": ")
	}
	delete(properties, message.GroupProperty)
	if m.GroupSequence != 0 {
		delete(properties, groupSequenceProperty)
	}
	if len(properties) > 0 {
		m.Properties, err = encodeMap(properties)
	}
	return m, cmp.Or(err, m.takeBody(e))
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
