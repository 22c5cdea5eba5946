package jms

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/postbag/postbag/internal/fault"
)

// NewJSONMessage returns a text message whose body is value, as [json.Marshal] writes it.
// A value that cannot be written gives [ErrMessageFormat].
func NewJSONMessage(value any) (*Message, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return nil, fault.New(fault.MessageFormat, "write the body as JSON: %w", err)
	}
	return &Message{kind: KindText, body: text}, nil
}

// DecodeJSON reads a text or a bytes body into the value that into points to, as
// [json.Unmarshal] does. Another kind of body, or JSON that does not fit, gives [ErrMessageFormat].
func (m *Message) DecodeJSON(into any) error {
	if err := m.expect(KindText); err != nil && m.kind != KindBytes {
		return err
	}
	const byteOrderMark = "\ufeff"
	err := json.Unmarshal(bytes.TrimPrefix(m.body, []byte(byteOrderMark)), into)
	if _, isMisuse := errors.AsType[*json.InvalidUnmarshalError](err); isMisuse {
		return fault.New(fault.InvalidArgument, "DecodeJSON needs a pointer that is not nil, and has %T", into)
	}
	if err != nil {
		return fault.New(fault.MessageFormat, "read the body as JSON: %w", err)
	}
	return nil
}
