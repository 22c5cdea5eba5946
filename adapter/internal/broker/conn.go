package broker

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/wire"
)

// Conn is the broker's end of one client's transport.
type Conn struct {
	broker *Broker
	conn   *core.Conn
	// unpaced is the weight of the messages that it has stored since it last sent any.
	unpaced int64
}

// Attach is for a transport whose front end has checked the user's password.
func (b *Broker) Attach(client Client, user string) *Conn {
	return &Conn{broker: b, conn: b.rules.Core.Attach(client, user)}
}

// Prepare decodes and checks a request.
func Prepare(packet []byte) Request { return core.DecodeRequest(packet) }

// NewRequest checks a request that a front end has made itself.
func NewRequest(request wire.Request) Request { return core.NewRequest(request) }

// Handle carries out requests in order. As far as its budget goes they share one step, and so one entry
// of the journal. While the store is behind, it first waits in proportion to what the transport last sent.
func (c *Conn) Handle(requests []Request) {
	b := c.broker
	for i := range requests {
		c.conn.Sign(&requests[i])
	}
	if b.store != nil && slices.ContainsFunc(requests, func(r Request) bool { return r.Sends() }) {
		b.store.Pace(c.unpaced)
		c.unpaced = 0
	}
	for len(requests) > 0 && b.ctx.Err() == nil {
		ops := b.stepWithin(stepBudget, func(s *core.Step) {
			for {
				c.conn.Handle(s, requests[0])
				requests = requests[1:]
				if len(requests) == 0 || b.env.OverBudget() {
					return
				}
			}
		})
		c.unpaced += store.MessageWeight(ops)
	}
}

// MayWait reports whether Handle may have to wait for the store.
func (c *Conn) MayWait() bool { return c.broker.store != nil && c.broker.store.IsBehind() }

// Lost says that the transport has ended without a goodbye.
func (c *Conn) Lost() { c.broker.step(c.conn.Lost) }

// VouchForTemporaries is for a front end whose protocol names them in its own way. It precedes any request.
func (c *Conn) VouchForTemporaries() { c.conn.VouchForTemporaries() }

// SetOrigin says, for operators, how the client has come. It precedes any request.
func (c *Conn) SetOrigin(protocol, address string) {
	c.conn.SetOrigin(core.Origin{Protocol: protocol, Address: address})
}
