package message

import "time"

// Selectable is a message as a selector sees it.
type Selectable struct {
	*Envelope
	// DeliveryCount is the count that its next delivery would show.
	DeliveryCount uint32
	lookups       int
	decoded       map[string]any
}

// Field returns a header or a property, or nil when there is none.
func (s *Selectable) Field(name string) any {
	switch name {
	case "JMSDeliveryMode":
		if s.NonPersistent {
			return "NON_PERSISTENT"
		}
		return "PERSISTENT"
	case "JMSPriority":
		return int32(s.Priority)
	case "JMSMessageID":
		return s.ID
	case "JMSTimestamp":
		return s.Timestamp / int64(time.Millisecond)
	case "JMSCorrelationID":
		return nullIfEmpty(s.CorrelationID)
	case "JMSType":
		return nullIfEmpty(s.Type)
	case DeliveryCountProperty:
		return int32(s.DeliveryCount)
	}
	// A few lookups are cheaper than decoding every property; a long selector's are not.
	const fewLookups = 4
	s.lookups++
	if s.lookups <= fewLookups {
		return s.Property(name)
	}
	if s.decoded == nil {
		s.decoded, _ = DecodeMap(s.Properties) // they were checked
	}
	return s.decoded[name]
}

func nullIfEmpty(header string) any {
	if header == "" {
		return nil
	}
	return header
}
