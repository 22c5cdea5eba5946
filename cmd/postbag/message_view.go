package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"time"

	"github.com/postbag/postbag/internal/display"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
)

type messageObject struct {
	ID            string                `json:"id"`
	OriginalID    string                `json:"original_id,omitempty"`
	Destination   destinationObject     `json:"destination"`
	SentTo        *destinationObject    `json:"original_destination,omitzero"`
	Timestamp     instant               `json:"timestamp"`
	DeliveryTime  instant               `json:"delivery_time"`
	Expiration    instant               `json:"expiration,omitzero"`
	Priority      int                   `json:"priority"`
	Persistent    bool                  `json:"persistent"`
	DeliveryCount int                   `json:"delivery_count"`
	Redelivered   bool                  `json:"redelivered"`
	CorrelationID string                `json:"correlation_id,omitempty"`
	Type          string                `json:"type,omitempty"`
	ReplyTo       *destinationObject    `json:"reply_to,omitzero"`
	Properties    map[string]typedValue `json:"properties"`
	Kind          string                `json:"kind"`
	Body          json.RawMessage       `json:"body"`
	BodyEncoding  string                `json:"body_encoding,omitempty"`
}

// instant is a time whose refusal is of the one type that package json adds the key to.
type instant struct{ time.Time }

func (t *instant) UnmarshalJSON(text []byte) error {
	if t.Time.UnmarshalJSON(text) != nil {
		return &json.UnmarshalTypeError{Type: reflect.TypeFor[instant]()}
	}
	return nil
}

type destinationObject struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func newDestinationObject(destination jms.Destination) destinationObject {
	switch name := destination.(type) {
	case jms.Queue:
		return destinationObject{"queue", string(name)}
	case jms.Topic:
		return destinationObject{"topic", string(name)}
	}
	return destinationObject{}
}

func (d destinationObject) address() message.Destination {
	return message.Destination{Topic: d.Kind == "topic", Name: d.Name}
}

func formatDestination(destination jms.Destination) string {
	if topic, ok := destination.(jms.Topic); ok {
		return string(topic) + " (topic)"
	}
	return newDestinationObject(destination).Name
}

func newMessageObject(m *jms.Message) (_ messageObject, err error) {
	object := messageObject{
		ID: m.ID(), OriginalID: m.OriginalID(), Destination: newDestinationObject(m.Destination()),
		Timestamp: instant{m.Timestamp().UTC()}, DeliveryTime: instant{m.DeliveryTime().UTC()}, Expiration: instant{m.Expiration().UTC()},
		Priority: m.Priority(), Persistent: m.DeliveryMode() == jms.Persistent,
		DeliveryCount: m.DeliveryCount(), Redelivered: m.Redelivered(),
		CorrelationID: m.CorrelationID, Type: m.Type, Kind: m.Kind().String(),
	}
	if sentTo := m.OriginalDestination(); sentTo != nil {
		object.SentTo = new(newDestinationObject(sentTo))
	}
	if m.ReplyTo != nil {
		object.ReplyTo = new(newDestinationObject(m.ReplyTo))
	}
	object.Properties, err = convertMap(m.Properties(), newTypedValue)
	if err != nil {
		return object, err
	}
	object.Body, object.BodyEncoding, err = jsonBody(m)
	return object, err
}

var messageListing = listing[*jms.Message, messageObject]{
	header: []string{"ID", "SENT", "PRIORITY", "KIND", "BODY"},
	object: newMessageObject,
	row: func(m *jms.Message) ([]string, error) {
		body, err := plainBody(m)
		return []string{m.ID(), display.Time(m.Timestamp()), strconv.Itoa(m.Priority()), m.Kind().String(), preview(body, widePreview)}, err
	},
}

// messageDetails returns a label and a value for each header and property, and for the body.
func messageDetails(m *jms.Message) ([][]string, error) {
	rows := [][]string{
		{"Message ID", m.ID()},
		{"Original ID", m.OriginalID()},
		{"Original destination", formatDestination(m.OriginalDestination())},
		{"Sent", display.Time(m.Timestamp())},
		{"Expiration", display.Time(m.Expiration())},
		{"Priority", strconv.Itoa(m.Priority())},
		{"Persistent", strconv.FormatBool(m.DeliveryMode() == jms.Persistent)},
		{"Correlation ID", m.CorrelationID},
		{"Type", m.Type},
		{"Reply to", formatDestination(m.ReplyTo)},
	}
	properties := m.Properties()
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		value := properties[name]
		shown := value
		if message.IsNested(value) {
			shown = message.NestedText(value)
		}
		rows = append(rows, []string{"Property", fmt.Sprintf("%s:%s=%v", name, display.TypeName(value), shown)})
	}
	body, err := plainBody(m)
	return append(rows, []string{"Kind", m.Kind().String()}, []string{"Body", body}), err
}
