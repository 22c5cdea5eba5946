package openwire

import (
	"regexp"
	"strings"

	"github.com/postbag/postbag/internal/message"
)

// Message is a message, and the command that sends it. Times are Unix milliseconds, or 0 for none.
type Message struct {
	Header
	Kind        Type
	MessageID   MessageID
	Destination Destination
	// Origin is where a dead message came from, or where the sender of a copy addressed it.
	Origin, ReplyTo Destination
	Transaction     TransactionID
	Group           string
	GroupSequence   int32
	// FirstOfGroup is JMSXGroupFirstForConsumer.
	FirstOfGroup          bool
	CorrelationID, Type   string
	Persistent            bool
	Timestamp, Expiration int64
	Priority              uint8
	Redeliveries          int32
	Content, Properties   []byte
	Compressed            bool
	// Advice is an advisory's content.
	Advice Structure
}

func (m *Message) kind() Type { return m.Kind }

func (m *Message) code(c *coder) {
	m.Header.code(c)
	nested(c, new(m.MessageID.Producer))
	nested(c, &m.Destination)
	nested(c, &m.Transaction)
	nested(c, &m.Origin)
	nested(c, &m.MessageID)
	c.skipStructures(1) // the original transaction
	c.text(&m.Group)
	number(c, &m.GroupSequence)
	c.text(&m.CorrelationID)
	c.flag(&m.Persistent)
	number(c, &m.Expiration)
	number(c, &m.Priority)
	nested(c, &m.ReplyTo)
	number(c, &m.Timestamp)
	c.text(&m.Type)
	c.content(&m.Content)
	c.bytes(&m.Properties)
	c.structure(&m.Advice)
	c.skipStructures(1) // a consumer that it is meant for
	c.flag(&m.Compressed)
	number(c, &m.Redeliveries)
	c.skipArray()       // brokers on the way
	c.pad(8)            // the time of arrival
	c.text(new(string)) // a user, which the sender could have made up
	c.pad(2)            // from a bridge, and droppable
	c.skipArray()       // the cluster
	c.pad(8 + 8)        // the broker's times
	if !c.version9 {
		c.flag(&m.FirstOfGroup)
	}
	if m.Kind == BlobMessage {
		c.text(new(string))
		c.text(new(string))
		c.pad(1)
	}
}

// Address returns Postbag's name for a destination.
func (d Destination) Address() message.Destination {
	address := message.Destination{Topic: d.Kind == Topic || d.Kind == TemporaryTopic, Name: d.Name}
	if d.IsTemporary() {
		address.Name = message.TemporaryPrefix + d.Name
	}
	return address
}

// IsTemporary reports whether it ends with its connection.
func (d Destination) IsTemporary() bool { return d.Kind == TemporaryQueue || d.Kind == TemporaryTopic }

// DestinationAt is the reverse of Address.
func DestinationAt(address message.Destination) Destination {
	switch name, temporary := strings.CutPrefix(address.Name, message.TemporaryPrefix); {
	case name == "":
		return Destination{}
	case temporary && address.Topic:
		return Destination{TemporaryTopic, name}
	case temporary:
		return Destination{TemporaryQueue, name}
	case address.Topic:
		return Destination{Topic, name}
	default:
		return Destination{Queue, name}
	}
}

// emptyPart is one of a composite that has a type and no name.
var emptyPart = regexp.MustCompile(`://(\s*(,|$))`)

// ReadableAt is DestinationAt for a name that a Go program may have chosen. The client takes what follows
// a ? for options, and what has a comma for a composite, and closes its connection if either is malformed.
func ReadableAt(address message.Destination) Destination {
	d := DestinationAt(address)
	d.Name = strings.ReplaceAll(d.Name, "?", "%3F")
	if strings.Contains(d.Name, ",") {
		d.Name = emptyPart.ReplaceAllString(d.Name, "%3A//$1")
	}
	return d
}
