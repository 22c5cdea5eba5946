package jms

import (
	"fmt"

	"github.com/postbag/postbag/internal/message"
)

// SetProperty sets a property, which keeps its type and its exact text. The
// value is a bool, int8, int16, int32, int64, int, float32, float64 or string;
// an int counts as Java's long. As in ActiveMQ, it may also be a []any or a
// map[string]any of the values that [NewMapMessage] takes, up to 32 deep, which is copied.
//
// The name is any text but a header's name, such as "JMSType", or Java's name for
// [Message.IdempotencyKey], "JMS_Postbag_IdempotencyKey". A selector can refer only to
// a name that is a Java identifier, so not to "content-type". The property "JMSXGroupID"
// puts the message in a group.
func (m *Message) SetProperty(name string, value any) error {
	if err := message.CheckPropertyName(name); err != nil {
		return err
	}
	if !message.IsPropertyValue(value) {
		return unsupported(fmt.Sprintf("property %.64q", name), value)
	}
	if m.properties == nil {
		m.properties = map[string]any{}
	}
	m.properties[name] = message.CloneValue(value)
	return nil
}

// Property returns a property, or nil when there is none. [As] converts it.
// On a received message, "JMSXDeliveryCount" is the delivery count.
func (m *Message) Property(name string) any {
	if name == message.DeliveryCountProperty && m.origin.Envelope != nil {
		return int32(m.origin.Count)
	}
	return message.CloneValue(m.properties[name])
}

// Properties returns a copy of the properties that were set.
func (m *Message) Properties() map[string]any {
	properties := make(map[string]any, len(m.properties))
	for name, value := range m.properties {
		properties[name] = message.CloneValue(value)
	}
	return properties
}
