package openwire

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Type is a structure's number on the wire.
type Type uint8

const (
	typeWireFormatInfo    Type = 1
	typeBrokerInfo        Type = 2
	typeConnectionInfo    Type = 3
	typeSessionInfo       Type = 4
	typeConsumerInfo      Type = 5
	typeProducerInfo      Type = 6
	typeTransactionInfo   Type = 7
	typeDestinationInfo   Type = 8
	typeUnsubscribe       Type = 9
	typeKeepAlive         Type = 10
	typeShutdown          Type = 11
	typeRemoveInfo        Type = 12
	typeConnectionError   Type = 16
	typeConsumerControl   Type = 17
	typeConnectionControl Type = 18
	typeProducerAck       Type = 19
	typeMessagePull       Type = 20
	typeMessageDispatch   Type = 21
	typeMessageAck        Type = 22
	typeResponse          Type = 30
	typeFailure           Type = 31
	typeRecovered         Type = 33
	typeVote              Type = 34
	typeMessageID         Type = 110
	typeLocalTransaction  Type = 111
	typeXATransaction     Type = 112
	typeConnectionID      Type = 120
	typeSessionID         Type = 121
	typeConsumerID        Type = 122
	typeProducerID        Type = 123
	typeBrokerID          Type = 124
)

// The types of a Message.
const (
	PlainMessage Type = 23 + iota
	BytesMessage
	MapMessage
	ObjectMessage
	StreamMessage
	TextMessage
	BlobMessage
)

// The types of a Destination.
const (
	Queue Type = 100 + iota
	Topic
	TemporaryQueue
	TemporaryTopic
)

// Structure is a pointer to anything that has a Type.
type Structure interface {
	kind() Type
	code(*coder)
}

var structures = func() map[Type]reflect.Type {
	types := map[Type]reflect.Type{}
	for _, s := range []Structure{
		&WireFormatInfo{}, &BrokerInfo{}, &ConnectionInfo{}, &SessionInfo{}, &ConsumerInfo{}, &ProducerInfo{}, &TransactionInfo{},
		&DestinationInfo{}, &Unsubscribe{}, &KeepAlive{}, &Shutdown{}, &RemoveInfo{}, &ConnectionError{}, &ConsumerControl{},
		&ConnectionControl{}, &ProducerAck{}, &MessagePull{}, &MessageDispatch{}, &MessageAck{}, &Vote{}, &Recovered{},
		&MessageID{}, &ConnectionID{}, &SessionID{}, &ConsumerID{}, &ProducerID{}, &BrokerID{},
	} {
		types[s.kind()] = reflect.TypeOf(s).Elem()
	}
	return types
}()

// newStructure returns nil for a type that is not known.
func newStructure(kind Type) Structure {
	switch {
	case kind >= PlainMessage && kind <= BlobMessage:
		return &Message{Kind: kind}
	case kind >= Queue && kind <= TemporaryTopic:
		return &Destination{Kind: kind}
	case kind == typeResponse:
		return &Response{}
	case kind == typeFailure:
		return &Response{Failure: new(Exception)}
	case kind == typeLocalTransaction || kind == typeXATransaction:
		return &TransactionID{XA: kind == typeXATransaction}
	case structures[kind] != nil:
		return reflect.New(structures[kind]).Interface().(Structure)
	}
	return nil
}

// Destination is zero for none.
type Destination struct {
	Kind Type
	Name string
}

func (d *Destination) kind() Type    { return d.Kind }
func (d *Destination) code(c *coder) { c.text(&d.Name) }

// ConnectionID is made up by the client, and outlasts a failover.
type ConnectionID struct{ Name string }

func (*ConnectionID) kind() Type      { return typeConnectionID }
func (i *ConnectionID) code(c *coder) { c.text(&i.Name) }

// BrokerID names a broker.
type BrokerID struct{ Name string }

func (*BrokerID) kind() Type      { return typeBrokerID }
func (i *BrokerID) code(c *coder) { c.text(&i.Name) }

// SessionID names a session.
type SessionID struct {
	Connection string
	Session    int64
}

func (*SessionID) kind() Type { return typeSessionID }

func (i *SessionID) code(c *coder) {
	c.text(&i.Connection)
	number(c, &i.Session)
}

// ConsumerID names a consumer.
type ConsumerID struct {
	SessionID
	Consumer int64
}

func (*ConsumerID) kind() Type { return typeConsumerID }

// String returns what Java's toString does.
func (i ConsumerID) String() string {
	return fmt.Sprintf("%s:%d:%d", i.Connection, i.Session, i.Consumer)
}

func (i *ConsumerID) code(c *coder) {
	i.SessionID.code(c)
	number(c, &i.Consumer)
}

// ProducerID names a producer.
type ProducerID struct {
	Connection        string
	Session, Producer int64
}

func (*ProducerID) kind() Type { return typeProducerID }

func (i *ProducerID) code(c *coder) {
	c.text(&i.Connection)
	number(c, &i.Producer)
	number(c, &i.Session)
}

// MessageID identifies a message by its Producer and Sequence. Applications see Text instead, if there is one.
type MessageID struct {
	Text     string
	Producer ProducerID
	Sequence int64
	// BrokerSequence is the broker's to choose. A consumer that closes says which was its last.
	BrokerSequence int64
}

func (*MessageID) kind() Type { return typeMessageID }

func (i *MessageID) code(c *coder) {
	if !c.version9 {
		c.text(&i.Text)
	}
	nested(c, &i.Producer)
	number(c, &i.Sequence)
	number(c, &i.BrokerSequence)
}

// String returns the JMSMessageID.
func (i MessageID) String() string {
	if i.Text == "" {
		return fmt.Sprintf("%s:%d:%d:%d", i.Producer.Connection, i.Producer.Session, i.Producer.Producer, i.Sequence)
	}
	return "ID:" + strings.TrimPrefix(i.Text, "ID:")
}

// ParseMessageID returns the ID as the Java client that sent the message made it, if one did.
func ParseMessageID(text string) (id MessageID, ok bool) {
	id.Producer.Connection, ok = cutNumbers(text, &id.Producer.Session, &id.Producer.Producer, &id.Sequence)
	return id, ok
}

// ParseConsumerID is the reverse of String.
func ParseConsumerID(text string) (id ConsumerID, ok bool) {
	id.Connection, ok = cutNumbers(text, &id.Session, &id.Consumer)
	return id, ok
}

// cutNumbers reads the numbers that end an ID, each behind a colon, and only as Java would write them.
func cutNumbers(text string, numbers ...*int64) (rest string, ok bool) {
	for _, number := range slices.Backward(numbers) {
		colon := strings.LastIndexByte(text, ':')
		if colon <= 0 {
			return "", false
		}
		digits := text[colon+1:]
		*number, _ = strconv.ParseInt(digits, 10, 64)
		if strconv.FormatInt(*number, 10) != digits {
			return "", false
		}
		text = text[:colon]
	}
	return text, true
}

// Exception is a Java exception. Its class must have a constructor that takes the message.
type Exception struct{ Class, Message string }

func (e *Exception) Error() string { return e.Class + ": " + e.Message }

func (e *Exception) code(c *coder) {
	if c.present(*e != Exception{}) {
		c.text(&e.Class)
		c.text(&e.Message)
	}
}
