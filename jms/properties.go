package jms

import (
	"fmt"
	"maps"
	"strings"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/selector"
)

// SetProperty sets a property, which keeps its type and its exact text. The
// value is a bool, int8, int16, int32, int64, int, float32, float64 or string;
// an int counts as Java's long.
//
// The name is one that a selector can use: a letter of any script, _ or $, and
// then digits too. The property "JMSXGroupID" puts the message in a group.
func (m *Message) SetProperty(name string, value any) error {
	reserved := strings.HasPrefix(name, "JMS") && !strings.HasPrefix(name, "JMSX") && !strings.HasPrefix(name, "JMS_")
	switch {
	case !selector.IsIdentifier(name):
		return fault.New(fault.InvalidArgument,
			"%.64q cannot name a property: use letters, digits, _ and $, and neither a digit first nor a selector's keyword", name)
	case reserved || name == message.DeliveryCountProperty:
		return fault.New(fault.InvalidArgument, "the property name %.64q is reserved for headers", name)
	case !message.IsPropertyValue(value):
		return unsupported(fmt.Sprintf("property %.64q", name), value)
	}
	if m.properties == nil {
		m.properties = map[string]any{}
	}
	m.properties[name] = value
	return nil
}

// Property returns a property, or nil when there is none. [As] converts it.
// On a received message, "JMSXDeliveryCount" is the delivery count.
func (m *Message) Property(name string) any {
	if name == message.DeliveryCountProperty && m.origin.Envelope != nil {
		return int32(m.origin.Count)
	}
	return m.properties[name]
}

// Properties returns a copy of the properties that were set.
func (m *Message) Properties() map[string]any {
	properties := make(map[string]any, len(m.properties))
	maps.Copy(properties, m.properties)
	return properties
}
