package jms

import (
	"bytes"
	"fmt"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// Kind says what a message's body is.
type Kind int

// The kinds of body. KindNone is that of a zero [Message].
const (
	KindNone   = Kind(message.NoBody)
	KindText   = Kind(message.TextBody)
	KindBytes  = Kind(message.BytesBody)
	KindMap    = Kind(message.MapBody)
	KindStream = Kind(message.StreamBody)
	// KindObject is a Java client's serialised object. [Message.Bytes] returns it as it is.
	KindObject = Kind(message.ObjectBody)
)

// String returns "none", "text", "bytes", "map", "stream" or "object".
func (k Kind) String() string {
	if k < KindNone || k > KindObject {
		return fmt.Sprintf("Kind(%d)", int(k))
	}
	return [...]string{"none", "text", "bytes", "map", "stream", "object"}[k]
}

// NewTextMessage returns a message whose body is text.
func NewTextMessage(text string) *Message { return &Message{kind: KindText, body: []byte(text)} }

// NewBytesMessage returns a message whose body is a copy of data.
func NewBytesMessage(data []byte) *Message { return &Message{kind: KindBytes, body: bytes.Clone(data)} }

// NewMapMessage returns a message whose body is a copy of named values. A value has
// a property's type, or is a []byte, a uint16 for Java's char, or nil; another
// fails the send with [ErrMessageFormat].
func NewMapMessage(fields map[string]any) *Message {
	for name, value := range fields {
		if !message.IsMapValue(value) {
			return &Message{kind: KindMap, bodyErr: unsupported(fmt.Sprintf("field %.64q", name), value)}
		}
	}
	return &Message{kind: KindMap, body: message.EncodeMap(fields)}
}

// NewStreamMessage returns a message whose body is a copy of a list of values,
// of the types that [NewMapMessage] takes, but for lists and maps. A sole []any is the list itself.
func NewStreamMessage(values ...any) *Message {
	if len(values) == 1 {
		if list, ok := values[0].([]any); ok {
			values = list
		}
	}
	for i, value := range values {
		if !message.IsStreamValue(value) {
			return &Message{kind: KindStream, bodyErr: unsupported(fmt.Sprintf("value %d", i), value)}
		}
	}
	return &Message{kind: KindStream, body: message.EncodeStream(values)}
}

func unsupported(what string, value any) error {
	if message.IsNested(value) {
		return fault.New(fault.MessageFormat, "%s is a list or a map, which cannot be in a stream, be more than %d deep, "+
			"or hold other types than a map message does", what, message.MaxNesting)
	}
	return fault.New(fault.MessageFormat,
		"%s has the type %T; use bool, int8, int16, int32, int64, int, float32, float64 or string", what, value)
}

// Kind returns what the body is.
func (m *Message) Kind() Kind { return m.kind }

func (m *Message) expect(kind Kind) error {
	if m.kind != kind {
		return fault.New(fault.MessageFormat, "the body's kind is %s, not %s", m.kind, kind)
	}
	return m.bodyErr
}

// Text returns a text body. Another kind gives [ErrMessageFormat], here and in
// Bytes, Map and Stream.
func (m *Message) Text() (string, error) {
	if err := m.expect(KindText); err != nil {
		return "", err
	}
	return string(m.body), nil
}

// Bytes returns a copy of a bytes body, or of a Java object's.
func (m *Message) Bytes() ([]byte, error) {
	if err := m.expect(KindBytes); err != nil && m.kind != KindObject {
		return nil, err
	}
	return append([]byte{}, m.body...), nil
}

// Map returns a copy of a map body. [As] converts its values.
func (m *Message) Map() (map[string]any, error) {
	if err := m.expect(KindMap); err != nil {
		return nil, err
	}
	return message.DecodeMap(m.body)
}

// Stream returns a copy of a stream body. [As] converts its values.
func (m *Message) Stream() ([]any, error) {
	if err := m.expect(KindStream); err != nil {
		return nil, err
	}
	return message.DecodeStream(m.body)
}
