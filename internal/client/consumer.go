package client

import (
	"context"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// reopenEvery is how often a consumer that the broker refused after an
// interruption asks again.
const reopenEvery = time.Second

// Consumer is a buffer of deliveries. It opens itself again on each new transport.
type Consumer struct {
	session *Session
	conn    *Conn
	spec    wire.OpenConsumer
	changed signal

	closed, listening bool
	interrupt         context.CancelFunc
	// established says that a broker has accepted the consumer once, and
	// refusal why the present one has not.
	established bool
	refusal     error
	// closedByBroker is why no further message comes.
	closedByBroker error
	// waiters counts the calls and the listener that wait on an empty buffer.
	waiters int
	// lacking is how many more messages the batch that is filling has room for.
	lacking int
	// disturbances rises with whatever makes the answer to a Probe out of date.
	disturbances uint64
	pace         pace
	onTransport
}

// onTransport is the part of a consumer that ends with its transport.
type onTransport struct {
	number uint64
	opened bool
	// buffer is in order of priority, then of arrival.
	buffer                  []*Delivery
	bufferedBytes           uint64
	received, receivedBytes uint64
	told                    wire.Flow
	// granted is the most that the broker may have sent, though credit was lowered since.
	granted uint64
	// releases counts those that are unanswered. recalled says that one is owed.
	releases int
	recalled bool
}

// Stored is a message with what its queue knows about it.
type Stored struct {
	*message.Envelope
	Ref     wire.Ref
	Expires int64
	Count   uint32
	// Status is set only by a browse of all messages, or of dead ones.
	Status *wire.MessageStatus
}

func decodeStored(s wire.Stored) (Stored, error) {
	e, err := message.Decode(wire.Keep(s.Envelope))
	return Stored{Envelope: e, Ref: s.Ref, Expires: s.Expires, Count: s.Count}, err
}

// Delivery is one hand-over of a message.
type Delivery struct {
	Stored
	consumer                         *Consumer
	transport                        *transport
	id                               wire.DeliveryID
	size                             uint64
	maybeDelivered, isolated, serial bool
	// charged is how many of its earlier deliveries count towards the limit.
	charged uint32
}

func (d *Delivery) grouped() bool { return d.Property(message.GroupProperty) != nil }

func (d *Delivery) holdsUpGroup() bool { return d.Count > 1 && d.grouped() }

var errConsumerClosed = fault.New(fault.Closed, "the consumer is closed")

// NewConsumer opens a consumer. It is sent nothing until it is asked for a message.
func (s *Session) NewConsumer(ctx context.Context, spec wire.OpenConsumer) (*Consumer, error) {
	s.conn.mu.Lock()
	defer s.conn.mu.Unlock()
	if s.closed {
		return nil, errSessionClosed
	}
	if err := ctx.Err(); err != nil {
		return nil, s.conn.unavailable(err)
	}
	c := &Consumer{session: s, conn: s.conn, spec: spec}
	s.consumers[c], s.conn.consumers[c] = true, true
	for c.open(); !c.established; s.conn.sleep(ctx, &c.changed) {
		err := c.broken()
		if err == nil && ctx.Err() != nil {
			err = s.conn.unavailable(ctx.Err())
		}
		if err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

// broken reports why no message can come.
func (c *Consumer) broken() error {
	switch {
	case c.session.closed:
		return errSessionClosed
	case c.closed:
		return errConsumerClosed
	case c.conn.ctx.Err() != nil:
		return context.Cause(c.conn.ctx)
	case c.hasEnded():
		return c.closedByBroker
	}
	return c.refusal
}

// hasEnded reports whether the broker has closed it, and the application has had all that came before.
func (c *Consumer) hasEnded() bool { return c.closedByBroker != nil && len(c.buffer) == 0 }

func (c *Consumer) open() {
	conn, t := c.conn, c.conn.transport
	if t == nil || c.closed || c.closedByBroker != nil {
		return
	}
	conn.lastConsumer++
	spec := c.spec
	spec.Consumer = conn.lastConsumer
	c.number = conn.lastConsumer
	spec.Resume = c.established
	conn.numbered[c.number] = c
	k := &call{command: &spec}
	k.then = func() {
		switch {
		case conn.transport != t:
		case k.err == nil:
			c.opened = true
			c.established = true
			c.refusal = nil
		default:
			c.refused(k.err)
		}
		c.changed.raise()
	}
	conn.start(k)
}

func (c *Consumer) refused(err error) {
	t := c.conn.transport
	if c.established && c.refusal == nil {
		c.conn.report("a consumer could not be opened again; still trying", err)
	}
	delete(c.conn.numbered, c.number)
	c.number = 0
	c.refusal = err
	if c.established {
		time.AfterFunc(reopenEvery, func() {
			c.conn.mu.Lock()
			defer c.conn.mu.Unlock()
			if c.conn.transport == t {
				c.open()
			}
		})
	}
}

func (c *Consumer) detach() {
	c.onTransport = onTransport{}
	c.disturbances++
	c.changed.raise()
}

func (c *Consumer) accept(e *wire.Delivery) error {
	size := uint64(len(e.Envelope))
	c.received = e.Number
	c.receivedBytes += size
	c.told.Waiting = false
	c.disturbances++
	if c.releases > 0 {
		return nil // the broker takes it back with the rest
	}
	stored, err := decodeStored(e.Stored)
	if err != nil {
		return err
	}
	d := &Delivery{
		Stored: stored, consumer: c, transport: c.conn.transport, id: e.DeliveryID,
		size: size, maybeDelivered: e.MaybeDelivered, isolated: e.Isolated, serial: e.Serial, charged: e.Charged,
	}
	at := len(c.buffer)
	for at > 0 && c.buffer[at-1].Priority < d.Priority && !c.buffer[at-1].holdsUpGroup() {
		at--
	}
	c.buffer = slices.Insert(c.buffer, at, d)
	c.bufferedBytes += size
	c.changed.raise()
	return nil
}

// Close gives the prefetch back. It settles nothing, and does not wait for a listener.
func (c *Consumer) Close() {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	if k := c.close(); k != nil {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		c.conn.outlast(ctx, k)
	}
	c.conn.giveUp(errConsumerClosed, func(k *call) bool { return k.consumer == c })
}

func (c *Consumer) close() (k *call) {
	if c.closed {
		return nil
	}
	c.closed = true
	if c.listening {
		c.interrupt()
	}
	if c.number != 0 {
		k = c.sendRelease(nil)
	}
	delete(c.session.consumers, c)
	delete(c.conn.consumers, c)
	delete(c.conn.numbered, c.number)
	c.changed.raise()
	return k
}
