// Package message is a message as it travels and as it is stored: one binary
// envelope, so that properties keep their type and their exact text.
package message

import (
	"math"
	"time"
	"unicode/utf8"

	"github.com/nats-io/nuid"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
)

// The limits on one message.
const (
	MaxBody       = 30 << 20
	MaxProperties = 256 << 10
	MaxPriority   = 9
	// MaxDetail is where the text of a handler's error is cut.
	MaxDetail = 4 << 10
	maxID     = 255
	// MaxIdempotencyKey is in bytes.
	MaxIdempotencyKey = 256
)

// The properties that Postbag itself reads or supplies.
const (
	GroupProperty         = "JMSXGroupID"
	GroupSequenceProperty = "JMSXGroupSeq"
	DeliveryCountProperty = "JMSXDeliveryCount"
	// IdempotencyKeyProperty is how a Java client sets an envelope's IdempotencyKey.
	IdempotencyKeyProperty = "JMS_Postbag_IdempotencyKey"
	// OutboxProperty says which outbox a relay's marker belongs to.
	OutboxProperty = "postbag_outbox"
)

// EnvelopeVersion is the latest form of an envelope. An envelope is written in the
// earliest form that holds its fields, so most can go to any client or peer as they are.
const EnvelopeVersion uint8 = 2

// BodyKind says how to read a body. The numbers are part of the stored format.
type BodyKind uint8

// The kinds of body.
const (
	NoBody BodyKind = iota
	TextBody
	BytesBody
	MapBody
	StreamBody
	// ObjectBody is a serialised Java object, which nothing here reads.
	ObjectBody
	// NullTextBody is Java's text message without a text. In Go it has an empty one.
	NullTextBody
)

// Envelope is a whole message. Times are Unix nanoseconds.
type Envelope struct {
	ID string
	// OriginalID is the ID before the last re-registration. FirstID is the ID before
	// the first, or "" if there has been only one.
	OriginalID, FirstID string
	Timestamp           int64
	TTL                 time.Duration
	Delay               time.Duration
	Priority            uint8
	NonPersistent       bool
	Destination         Destination
	ReplyTo             Destination
	CorrelationID       string
	Type                string
	Death               *Death
	Properties          []byte
	Kind                BodyKind
	Body                []byte
	// SentTo is where the sender addressed a message of which this is a copy, or zero.
	SentTo Destination
	// Compressed says that a Java client sent the body compressed, and so is to get it that way. Body never is.
	Compressed bool
	// Schedule is set on a message that the broker is to keep, and to send when it is due.
	Schedule *Schedule
	// IdempotencyKey goes only as far as the broker, which then sets Sender to the user's name, if there is one.
	IdempotencyKey, Sender string
	// Request says that it is of no use without its caller, and so never moves to the DMQ.
	Request bool
	// Cancel makes it stand for the cancelling of the message with that ID. It is for an outbox's row, and is never sent.
	Cancel bool
}

// NewID returns a message ID that no other message has.
func NewID() string { return "ID:" + nuid.Next() }

func (e *Envelope) code(c *codec.Coder) {
	version := e.version()
	codec.Uint(c, &version)
	if version < 1 || version > EnvelopeVersion {
		c.Fail("the message has format %d, and this version reads formats 1 to %d", version, EnvelopeVersion)
	}
	codec.String(c, &e.ID)
	codec.String(c, &e.OriginalID)
	codec.Int(c, &e.Timestamp)
	codec.Int(c, &e.TTL)
	codec.Int(c, &e.Delay)
	codec.Uint(c, &e.Priority)
	c.Bool(&e.NonPersistent)
	e.Destination.Code(c)
	e.ReplyTo.Code(c)
	codec.String(c, &e.CorrelationID)
	codec.String(c, &e.Type)
	codec.Optional(c, &e.Death, (*Death).code)
	c.Bytes(&e.Properties)
	codec.Uint(c, &e.Kind)
	c.Bytes(&e.Body)
	if version >= 2 {
		codec.String(c, &e.FirstID)
		e.SentTo.Code(c)
		c.Bool(&e.Compressed)
		codec.Optional(c, &e.Schedule, (*Schedule).code)
		codec.String(c, &e.IdempotencyKey)
		codec.String(c, &e.Sender)
		c.Bool(&e.Request)
		c.Bool(&e.Cancel)
	}
}

func (e *Envelope) version() uint8 {
	if e.FirstID != "" || e.SentTo != (Destination{}) || e.Compressed || e.Schedule != nil {
		return 2
	}
	if e.IdempotencyKey != "" || e.Sender != "" || e.Request || e.Cancel {
		return 2
	}
	if hasNested(e.Properties) || (e.Kind == MapBody && hasNested(e.Body)) {
		return 2
	}
	return 1
}

// ForReader returns an encoded envelope without the fields that are too new for a
// client or peer, which reads up to the given version. One that names no version reads 1.
func ForReader(data []byte, version uint8) ([]byte, error) {
	if len(data) > 0 && data[0] <= max(version, 1) {
		return data, nil
	}
	e, err := Decode(data)
	if err != nil {
		return nil, err
	}
	e.KeepToVersion1()
	return e.Encode(), nil
}

// KeepToVersion1 clears the fields that not every client reads, and turns lists and maps into text.
func (e *Envelope) KeepToVersion1() {
	e.FirstID = ""
	e.SentTo = Destination{}
	e.Compressed = false
	e.Schedule = nil
	e.IdempotencyKey, e.Sender = "", ""
	e.Request = false
	e.Properties = flatten(e.Properties)
	if e.Kind == MapBody {
		e.Body = flatten(e.Body)
	}
}

// IsAddressedTo reports whether an encoded envelope's Destination is the named queue. It allocates nothing.
func IsAddressedTo(data []byte, queue string) bool {
	var number uint64
	var text []byte
	var topic bool
	c := codec.Reader(data)
	codec.Uint(c, &number) // the version
	c.Bytes(&text)         // ID
	c.Bytes(&text)         // OriginalID
	for range 5 {          // from Timestamp to NonPersistent
		codec.Uint(c, &number)
	}
	c.Bool(&topic)
	c.Bytes(&text)
	return !topic && string(text) == queue
}

// IDOf returns a copy of an encoded envelope's ID.
func IDOf(data []byte) (id string) {
	var version uint8
	c := codec.Reader(data)
	codec.Uint(c, &version)
	codec.String(c, &id)
	return id
}

// CutBody shortens a body to so many bytes, and a text between characters. A map or a stream cannot be cut, and is left empty.
func (e *Envelope) CutBody(length int) (cut bool) {
	if len(e.Body) <= length {
		return false
	}
	if e.Kind == MapBody || e.Kind == StreamBody {
		length = 0
	}
	for back := 1; e.Kind == TextBody && back < utf8.UTFMax && length > 0 && !utf8.RuneStart(e.Body[length]); back++ {
		length--
	}
	e.Body = e.Body[:length]
	return true
}

// Encode returns the envelope's bytes.
func (e *Envelope) Encode() []byte {
	const usualHeaders = 80
	c := codec.Writer(make([]byte, 0, usualHeaders+len(e.Destination.Name)+e.Size()))
	e.code(c)
	return c.Data()
}

// Decode reads an envelope. Its Properties and Body alias data.
func Decode(data []byte) (*Envelope, error) {
	e := new(Envelope)
	c := codec.Reader(data)
	e.code(c)
	if c.More() {
		c.Fail("%d bytes follow the body", len(c.Data()))
	}
	if err := c.Err(); err != nil {
		return nil, fault.New(fault.MessageFormat, "%w", err)
	}
	return e, nil
}

// Size is what limits count: the bytes that the sender chose.
func (e *Envelope) Size() int { return len(e.Body) + e.propertiesSize() }

func (e *Envelope) propertiesSize() int {
	return len(e.Properties) + len(e.CorrelationID) + len(e.Type)
}

// Expiration returns when the sender's time to live ends, or 0 for never.
func (e *Envelope) Expiration() int64 {
	if e.TTL == 0 {
		return 0
	}
	return After(e.Timestamp, e.TTL)
}

// DeliveryTime returns the earliest time of delivery.
func (e *Envelope) DeliveryTime() int64 { return After(e.Timestamp, e.Delay) }

// After adds a duration that is not negative to a time, without overflowing.
func After(t int64, d time.Duration) int64 {
	if sum := t + int64(d); sum >= t {
		return sum
	}
	return math.MaxInt64
}

// TakeProperty removes one property from a checked envelope, and returns its value or nil.
func (e *Envelope) TakeProperty(name string) any {
	value := e.Property(name)
	if value != nil {
		properties, _ := DecodeMap(e.Properties) // they were checked
		delete(properties, name)
		e.Properties = EncodeMap(properties)
	}
	return value
}

// Property returns one property of a checked envelope, or nil.
func (e *Envelope) Property(name string) (found any) {
	if len(e.Properties) == 0 {
		return nil
	}
	for c := codec.Reader(e.Properties); c.More(); skipValue(c) {
		var candidate []byte
		c.Bytes(&candidate)
		if string(candidate) == name {
			codeValue(&found, c)
			break
		}
	}
	return found
}
