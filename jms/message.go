package jms

import (
	"context"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/tracing"
)

// Message is a body, typed properties and headers. The zero value has no body.
// Many goroutines may read or send one message, while none changes it.
//
// The methods that return headers describe a received message. On one that was
// made here they return zero values, because a send does not change it.
type Message struct {
	// CorrelationID links a reply to its request, and Type names the kind of
	// message. Both are the application's own.
	CorrelationID, Type string

	// ReplyTo is where a reply is wanted, or nil.
	ReplyTo Destination
	// IdempotencyKey, of up to 256 bytes, makes one message of all the sends that have it, by one user to one
	// destination, within the broker's idempotency_window (an hour). A received message does not have it.
	IdempotencyKey string

	kind Kind
	body []byte
	// bodyErr is why the constructor's values cannot be sent.
	bodyErr    error
	properties map[string]any
	// origin has a nil Envelope unless the message was received.
	origin client.Stored
}

func received(s client.Stored) *Message {
	m := &Message{
		CorrelationID: s.CorrelationID, Type: s.Type, ReplyTo: destinationAt(s.ReplyTo),
		kind: Kind(s.Kind), body: s.Body, origin: s,
	}
	if s.Kind == message.NullTextBody {
		m.kind = KindText
	}
	if len(s.Properties) > 0 {
		m.properties, m.bodyErr = message.DecodeMap(s.Properties)
	}
	return m
}

// fill puts what the application chose into an envelope.
func (m *Message) fill(ctx context.Context, e *message.Envelope) (err error) {
	if m.ReplyTo != nil {
		e.ReplyTo, err = addressOf(m.ReplyTo)
		if err != nil {
			return failed("ReplyTo", err)
		}
	}
	e.CorrelationID = m.CorrelationID
	e.Type = m.Type
	e.IdempotencyKey = m.IdempotencyKey
	e.Properties = message.EncodeMap(tracing.Inject(ctx, m.properties, m.origin.Envelope))
	e.Kind = message.BodyKind(m.kind)
	e.Body = m.body
	return m.bodyErr
}

var unsent = message.Envelope{Priority: defaultPriority}

func (m *Message) headers() *message.Envelope {
	if m.origin.Envelope == nil {
		return &unsent
	}
	return m.origin.Envelope
}

func timeAt(nanoseconds int64) time.Time {
	if nanoseconds == 0 {
		return time.Time{}
	}
	return time.Unix(0, nanoseconds)
}

// ID returns the message's unique ID, which starts with "ID:".
func (m *Message) ID() string { return m.headers().ID }

// OriginalID returns the ID that a re-registered message had in the dead
// message queue, and otherwise "".
func (m *Message) OriginalID() string { return m.headers().OriginalID }

// Destination returns the message's own queue or topic, even once it is dead. That is where
// it was sent, unless it is a copy: see [Message.OriginalDestination].
func (m *Message) Destination() Destination { return destinationAt(m.headers().Destination) }

// OriginalDestination returns where the sender addressed a message that a virtual
// topic or a policy's forward has copied, and nil for any other.
func (m *Message) OriginalDestination() Destination { return destinationAt(m.headers().SentTo) }

// Timestamp returns when Send was called: by the sender's clock or, with a delivery delay, by the broker's.
func (m *Message) Timestamp() time.Time { return timeAt(m.headers().Timestamp) }

// Expiration returns when the message expires, or the zero time for never.
func (m *Message) Expiration() time.Time {
	if death := m.headers().Death; death != nil {
		return timeAt(death.Expiration)
	}
	return timeAt(m.origin.Expires)
}

// DeliveryTime returns the timestamp plus the delivery delay.
func (m *Message) DeliveryTime() time.Time { return timeAt(m.headers().DeliveryTime()) }

// DeliveryMode returns whether the message was sent as persistent.
func (m *Message) DeliveryMode() DeliveryMode {
	if m.headers().NonPersistent {
		return NonPersistent
	}
	return Persistent
}

// Priority returns the priority, from 0 to 9.
func (m *Message) Priority() int { return int(m.headers().Priority) }

// Redelivered reports whether application code may have seen the message before.
func (m *Message) Redelivered() bool { return m.origin.Count > 1 }

// DeliveryCount returns which delivery this is, from 1.
func (m *Message) DeliveryCount() int { return int(m.origin.Count) }
