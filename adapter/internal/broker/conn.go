package broker

import (
	"errors"
	"log/slog"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// Peer is a client as a front door presents it. Its methods are called in
// order, and must neither block nor call the broker.
type Peer interface {
	// Send may keep the events back until Flush, so that those of one group
	// commit travel together.
	Send([]wire.Event)
	Flush()
	// Drop ends the link.
	Drop(cause error)
}

// Conn is one link of a client's connection. Consumers and hand-overs end with
// it; the outcomes of requests outlive it.
type Conn struct {
	broker *Broker
	peer   Peer
	// rights is nil if this node does not know the user.
	rights *access.Rights
	// output is where in the turn's outputs this connection's last were.
	output    int
	client    *client
	clientID  string
	consumers map[uint64]*consumer
	backup    *backupRun
	// vouched says that its front door checks whose a temporary destination's name is.
	vouched bool
	// commits counts them, so that a hand-over can say which one has listed it.
	commits uint64
	// envelopeVersion is the latest that the client reads.
	envelopeVersion uint8
	closed          bool
}

// Attach returns the broker's end of a new link, whose front door has checked the user's password.
func (b *Broker) Attach(peer Peer, user string) *Conn {
	return &Conn{broker: b, peer: peer, rights: b.Users.Rights(user), consumers: map[uint64]*consumer{}}
}

// Request is a request with the work done on it that needs no lock.
type Request struct {
	wire.Request
	err      error
	parcels  []parcel
	selector *compiled
	// about is what the audit line adds to the command.
	about []slog.Attr
}

// Prepare decodes and checks a request.
func Prepare(packet []byte) Request {
	decoded, err := wire.DecodeRequest(packet)
	if err != nil {
		return Request{Request: decoded, err: err}
	}
	return NewRequest(decoded)
}

// NewRequest checks a request that a front door has made itself.
func NewRequest(request wire.Request) Request {
	r := Request{Request: request}
	switch command := r.Command.(type) {
	case *wire.Commit:
		r.parcels, r.err = unpack(command)
	case *wire.OpenConsumer:
		r.selector, r.err = compile(command.Selector)
	case *wire.Browse:
		r.selector, r.err = compile(command.Selector)
	}
	return r
}

// Handle carries out requests in order. They share one journal entry.
func (c *Conn) Handle(requests []Request) {
	c.broker.do(func() {
		for _, r := range requests {
			if !c.closed {
				c.handle(r)
			}
		}
	})
}

// errLater says that a request will be answered in a later turn.
var errLater = errors.New("answered later")

func (c *Conn) handle(r Request) {
	_, isHello := r.Command.(*wire.Hello)
	switch {
	case r.err != nil:
		c.reply(r, nil, r.err)
	case isHello != (c.client == nil):
		c.drop(fault.New(fault.IllegalState, "a link starts with one Hello"), true)
	case !isHello && c.client.done.Has(r.ID):
		c.reply(r, nil, nil)
	default:
		result, err := c.perform(r)
		c.reply(r, result, err)
	}
}

func (c *Conn) perform(r Request) ([]byte, error) {
	if err := c.authorize(r); err != nil {
		return nil, err
	}
	switch command := r.Command.(type) {
	case *wire.Hello:
		return c.hello(command)
	case *wire.Bye:
		c.bye(r)
		return nil, errLater
	case *wire.Ping:
		return c.welcome(), nil
	case *wire.Commit:
		return nil, c.commit(r, command)
	case *wire.CheckSend:
		return nil, c.broker.checkSend(command.Destination)
	case *wire.Ack:
		c.ack(command.DeliveryID)
	case *wire.LateAck:
		c.lateAck(command.Ref)
	case *wire.Fail:
		c.fail(command)
	case *wire.Claim:
		return nil, c.claim(command.DeliveryID)
	case *wire.OpenConsumer:
		return nil, c.openConsumer(command, r.selector)
	case *wire.Flow:
		c.flow(command)
	case *wire.Probe:
		return nil, c.probe(r, command)
	case *wire.Release:
		c.release(command)
	case *wire.Browse:
		return nil, c.browse(r, command)
	case *wire.Unsubscribe:
		return nil, c.unsubscribe(r, command.Name)
	case *wire.FindAbsent:
		return wire.Result(c.broker.findAbsent(command.Connections)), nil
	case *wire.Temporary:
		if command.Delete {
			return nil, c.deleteTemporary(command.Destination)
		}
		return nil, c.createTemporary(command.Destination)
	default:
		return c.administer(r)
	}
	return nil, nil
}

func (c *Conn) reply(r Request, result []byte, err error) {
	if err != nil && !errors.Is(err, errLater) {
		c.audit(r, err)
	}
	switch {
	case c.closed || errors.Is(err, errLater):
	case r.ID == 0 && err != nil:
		c.drop(err, true) // there is no other way to say so
	case err != nil:
		c.emit(&wire.Reply{ID: r.ID, Err: fault.Flatten(err), Result: c.broker.describeShortage(err)})
	case r.ID != 0:
		c.emit(&wire.Reply{ID: r.ID, Result: result})
	}
}

// Lost says that the link has ended without a goodbye.
func (c *Conn) Lost() { c.broker.do(func() { c.detach(true) }) }

// drop ends the link from the broker's side.
func (c *Conn) drop(cause error, crashed bool) {
	c.detach(crashed)
	c.broker.whenStored(func() { c.peer.Drop(cause) })
}

// detach takes back everything that the link holds. After a crash, messages
// that may have caused it are charged.
func (c *Conn) detach(crashed bool) {
	if c.closed {
		return
	}
	c.closed = true
	c.endBackup()
	for _, consumer := range c.consumers {
		if !consumer.closed {
			consumer.queue.keepUntil = c.broker.after(reconnectGrace)
		}
		consumer.close()
		for _, h := range consumer.handovers.Values() {
			h.lose(crashed)
		}
	}
	if c.client != nil {
		c.broker.leave(c)
	}
}
