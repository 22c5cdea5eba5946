package wire

import (
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
)

// Event is what the broker tells a client: a *Reply, *Delivery, *Recall, *Warning or *Waiting.
type Event interface {
	Packet
	code(*codec.Coder)
}

// Reply answers the Request with the same ID.
type Reply struct {
	ID     uint64
	Err    *fault.Error
	Result []byte
}

// Stored is a message with what its queue knows about it.
type Stored struct {
	Ref Ref
	// Expires is the deadline that the queue enforces, or 0 for none.
	Expires  int64
	Count    uint32
	Envelope []byte
}

// Delivery puts a message in a consumer's buffer.
type Delivery struct {
	DeliveryID
	Stored
	// MaybeDelivered says that the message was out when a process died. It needs a
	// Claim before it reaches application code.
	MaybeDelivered bool
	// Isolated asks that no other listener of the process run beside it.
	Isolated bool
	// Charged is how many of its earlier deliveries count towards a limit.
	Charged uint32
	// Lasting says that the Ref still names this message after a restart.
	Lasting bool
	// Serial says that its queue sends no other message until this one is settled.
	Serial bool

	// These are for a front end, and do not travel.

	// Queue names the queue that it comes from, and is "" for a subscription.
	Queue string `json:"-"`
	// FirstOfGroup says that a consumer that keeps groups has just been given this message's.
	FirstOfGroup bool `json:"-"`
}

// Recall asks for a Release.
type Recall struct{ Consumer uint64 }

// Warning is trouble that answers no request.
type Warning struct {
	Err fault.Error
	// Closed, unless it is 0, is a consumer that the broker has closed. What it has been sent can still be settled.
	Closed uint64
}

// Waiting says that a commit waits for room. Its Reply comes later, and other requests overtake it.
type Waiting struct{ ID uint64 }

const (
	eventReply uint64 = iota
	eventDelivery
	eventRecall
	eventWarning
	eventWaiting
)

func (e *Reply) encode(c *codec.Coder)    { encodeEvent(c, eventReply, e) }
func (e *Delivery) encode(c *codec.Coder) { encodeEvent(c, eventDelivery, e) }
func (e *Recall) encode(c *codec.Coder)   { encodeEvent(c, eventRecall, e) }
func (e *Warning) encode(c *codec.Coder)  { encodeEvent(c, eventWarning, e) }
func (e *Waiting) encode(c *codec.Coder)  { encodeEvent(c, eventWaiting, e) }

func encodeEvent(c *codec.Coder, number uint64, e Event) {
	codec.Uint(c, &number)
	e.code(c)
}

func (e *Reply) code(c *codec.Coder) {
	codec.Uint(c, &e.ID)
	codec.Optional(c, &e.Err, codeError)
	c.Bytes(&e.Result)
}

func (s *Stored) code(c *codec.Coder) {
	s.Ref.code(c)
	codec.Int(c, &s.Expires)
	codec.Uint(c, &s.Count)
	c.Immutable(&s.Envelope)
}

func (e *Delivery) code(c *codec.Coder) {
	e.DeliveryID.code(c)
	e.Stored.code(c)
	c.Bool(&e.MaybeDelivered)
	c.Bool(&e.Isolated)
	codec.Uint(c, &e.Charged)
	c.Bool(&e.Lasting)
	if goesOn(c) {
		c.Bool(&e.Serial)
	}
}

func (e *Recall) code(c *codec.Coder) { codec.Uint(c, &e.Consumer) }

func (e *Warning) code(c *codec.Coder) {
	codeError(&e.Err, c)
	if goesOn(c) {
		codec.Uint(c, &e.Closed)
	}
}

func (e *Waiting) code(c *codec.Coder) { codec.Uint(c, &e.ID) }

// DecodeEvent reads an event. One from a later version gives a nil Event.
func DecodeEvent(packet []byte) (Event, error) {
	c := codec.Reader(packet)
	var number uint64
	codec.Uint(c, &number)
	var e Event
	switch number {
	case eventReply:
		e = new(Reply)
	case eventDelivery:
		e = new(Delivery)
	case eventRecall:
		e = new(Recall)
	case eventWarning:
		e = new(Warning)
	case eventWaiting:
		e = new(Waiting)
	default:
		return e, nil
	}
	e.code(c)
	return e, c.Err()
}
