package broker

import (
	"github.com/postbag/postbag/adapter/internal/core"
	"github.com/postbag/postbag/internal/wire"
)

// Conn is the broker's end of one client's transport.
type Conn struct {
	broker *Broker
	conn   *core.Conn
}

// Attach is for a transport whose front end has checked the user's password.
func (b *Broker) Attach(client Client, user string) *Conn {
	return &Conn{b, b.rules.Core.Attach(client, user)}
}

// Prepare decodes and checks a request.
func Prepare(packet []byte) Request { return core.DecodeRequest(packet) }

// NewRequest checks a request that a front end has made itself.
func NewRequest(request wire.Request) Request { return core.NewRequest(request) }

// Handle carries out requests in order. They share one step, and so one entry of the journal.
func (c *Conn) Handle(requests []Request) {
	c.broker.step(func(s *core.Step) {
		for _, r := range requests {
			c.conn.Handle(s, r)
		}
	})
}

// MayWait reports whether Handle may have to wait for the store.
func (c *Conn) MayWait() bool { return false }

// Lost says that the transport has ended without a goodbye.
func (c *Conn) Lost() { c.broker.step(c.conn.Lost) }

// VouchForTemporaries is for a front end whose protocol names them in its own way. It precedes any request.
func (c *Conn) VouchForTemporaries() { c.conn.VouchForTemporaries() }
