package wire

import (
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/fault"
)

// Event is what the broker tells a client: a *Reply, *Delivery, *Recall or *Warning.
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
}

// Recall asks for a Release.
type Recall struct{ Consumer uint64 }

// Warning is trouble that answers no request.
type Warning struct{ Err fault.Error }

const (
	eventReply uint64 = iota
	eventDelivery
	eventRecall
	eventWarning
)

func (e *Reply) encode(c *codec.Coder)    { encodeEvent(c, eventReply, e) }
func (e *Delivery) encode(c *codec.Coder) { encodeEvent(c, eventDelivery, e) }
func (e *Recall) encode(c *codec.Coder)   { encodeEvent(c, eventRecall, e) }
func (e *Warning) encode(c *codec.Coder)  { encodeEvent(c, eventWarning, e) }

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
}

func (e *Recall) code(c *codec.Coder) { codec.Uint(c, &e.Consumer) }

func (e *Warning) code(c *codec.Coder) { codeError(&e.Err, c) }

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
	default:
		return e, nil
	}
	e.code(c)
	return e, c.Err()
}
