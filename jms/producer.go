package jms

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// DeliveryMode says whether a message survives its broker.
type DeliveryMode int

const (
	// Persistent messages are on the disk before their send is confirmed.
	Persistent DeliveryMode = iota

	// NonPersistent messages stay in the broker's memory, and end with it.
	NonPersistent
)

const defaultPriority = 4

// Producer sends messages. It never changes: each With method returns a copy.
// A wrong setting is reported by the send.
type Producer struct {
	session    *client.Session
	permit     *client.Permit
	priority   int
	ttl, delay time.Duration
	mode       DeliveryMode
}

// Receipt identifies a message that was sent.
type Receipt struct {
	MessageID string
	Timestamp time.Time
	// Duplicate says that an earlier message had the same [Message.IdempotencyKey], so nothing was
	// stored. MessageID is then that one's. A send in a transaction is not told, and a repeat's MessageID then names no message.
	Duplicate bool
}

// CreateProducer returns a producer of persistent messages of priority 4, which
// never expire.
func (s *Session) CreateProducer() *Producer {
	return &Producer{session: s.core, priority: defaultPriority}
}

// WithPriority sets the priority, from 0 to 9. A higher one is delivered first.
func (p *Producer) WithPriority(priority int) *Producer {
	changed := *p
	changed.priority = priority
	return &changed
}

// WithTimeToLive sets how long after its send a message expires, and moves to
// the dead message queue. Zero means never.
func (p *Producer) WithTimeToLive(ttl time.Duration) *Producer {
	changed := *p
	changed.ttl = ttl
	return &changed
}

// WithDeliveryDelay sets how long after its send a message is first delivered.
// Such a message's timestamp is by the broker's clock, so the sender's need not be right.
func (p *Producer) WithDeliveryDelay(delay time.Duration) *Producer {
	changed := *p
	changed.delay = delay
	return &changed
}

// WithDeliveryMode sets whether messages are written to the disk.
func (p *Producer) WithDeliveryMode(mode DeliveryMode) *Producer {
	changed := *p
	changed.mode = mode
	return &changed
}

// Send returns once the broker has stored the message or, in a [Transacted]
// session, once the message is part of the transaction. It leaves m unchanged.
//
// If ctx has an OpenTelemetry span, the message carries it to its handler, in the
// properties traceparent and tracestate.
//
// With [ErrOutcomeUnknown] the receipt is filled in, so that the message can be
// looked for.
func (p *Producer) Send(ctx context.Context, to Destination, m *Message) (Receipt, error) {
	e, err := p.envelope(ctx, to, m)
	var firstID string
	if err == nil {
		firstID, err = p.session.Send(ctx, e, p.permit)
	}
	return outcome(e, firstID, err)
}

// SendAsync is [Producer.Send] without the wait. Unless it returns an error,
// done is called once with the outcome; done may be nil. A session's callbacks
// run one at a time, in the order of the sends. They may send, but not commit or
// roll back.
//
// SendAsync blocks while the session has 1,024 sends or 16 MiB unconfirmed. Once
// it has returned, the deadline of ctx still applies, but cancelling does not.
func (p *Producer) SendAsync(ctx context.Context, to Destination, m *Message, done func(Receipt, error)) error {
	e, err := p.envelope(ctx, to, m)
	if err == nil {
		sent := &message.Envelope{ID: e.ID, Timestamp: e.Timestamp, Destination: e.Destination}
		err = p.session.SendAsync(ctx, e, p.permit, func(firstID string, err error) {
			if done != nil {
				done(outcome(sent, firstID, err))
			}
		})
	}
	_, err = outcome(e, "", err)
	return err
}

func outcome(e *message.Envelope, firstID string, err error) (Receipt, error) {
	receipt := Receipt{MessageID: cmp.Or(firstID, e.ID), Timestamp: time.Unix(0, e.Timestamp), Duplicate: firstID != ""}
	if err == nil {
		return receipt, nil
	}
	if !errors.Is(err, ErrOutcomeUnknown) {
		receipt = Receipt{}
	}
	return receipt, fmt.Errorf("send to %s: %w", e.Destination, err)
}

// envelope returns one even with an error, so that the error can name the destination.
func (p *Producer) envelope(ctx context.Context, to Destination, m *Message) (*message.Envelope, error) {
	now := time.Now()
	e := &message.Envelope{
		ID: message.NewID(), Timestamp: now.UnixNano(), TTL: p.ttl, Delay: p.delay,
		Priority: uint8(p.priority), NonPersistent: p.mode == NonPersistent,
	}
	var err error
	e.Destination, err = addressOf(to)
	switch {
	case err != nil:
		return e, err
	case m == nil:
		return e, fault.New(fault.InvalidArgument|fault.MessageFormat, "the message is nil")
	case p.priority < 0 || p.priority > message.MaxPriority:
		return e, fault.New(fault.InvalidArgument, "priority %d is not between 0 and 9", p.priority)
	case p.mode != Persistent && p.mode != NonPersistent:
		return e, fault.New(fault.InvalidArgument, "%d is not a delivery mode", p.mode)
	}
	if err := m.fill(ctx, e); err != nil {
		return e, err
	}
	if err := e.CheckHeaders(); err != nil || p.delay == 0 {
		return e, err
	}
	now, err = p.session.BrokerTime(ctx, now)
	e.Timestamp = now.UnixNano()
	return e, err
}
