package broker

import (
	"cmp"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// A client that vanished is remembered for so long, while there are no more
	// than maxAbsent of them. Later its retries get ErrOutcomeUnknown.
	rememberFor = 7 * 24 * time.Hour
	maxAbsent   = 10_000
	// maxOutcomeRuns bounds the outcomes of a client that never confirms any.
	maxOutcomeRuns  = 1 << 16
	maxConnectionID = 64
)

// client is a connection across its links.
type client struct {
	id   string
	seen int64
	// done holds the requests that took effect and may still be retried.
	done *ranges.Set
	conn *Conn
}

func (c *Conn) hello(hello *wire.Hello) ([]byte, error) {
	b := c.broker
	if hello.Connection == "" || len(hello.Connection) > maxConnectionID {
		return nil, fault.New(fault.InvalidArgument, "a connection's name has 1 to %d bytes", maxConnectionID)
	}
	if b.closing {
		return nil, fault.New(fault.Unavailable, "the broker is shutting down")
	}
	known := b.clients[hello.Connection]
	if known == nil && hello.Resume {
		return nil, fault.New(fault.OutcomeUnknown, "the broker does not remember this connection")
	}
	if c.client = known; known == nil {
		c.client = &client{id: hello.Connection, done: new(ranges.Set)}
		b.clients[hello.Connection] = c.client
	} else if known.conn != nil {
		known.conn.drop(fault.New(fault.Unavailable, "the connection has a newer link"), false)
	}
	c.client.conn = c
	b.see(c.client)
	return b.welcome(), nil
}

func (b *Broker) welcome() []byte {
	return wire.Result(wire.Welcome{Run: b.run, Now: b.now})
}

func (c *Conn) bye(r Request) {
	c.reply(r, nil, nil)
	c.drop(fault.New(fault.Closed, "the client said goodbye"), false)
	c.broker.forget(c.client)
}

func (b *Broker) see(c *client) {
	c.seen = b.now
	b.journal(&store.Seen{Connection: c.id, At: b.now})
}

func (b *Broker) forget(c *client) {
	delete(b.clients, c.id)
	b.journal(&store.Forget{Connection: c.id})
}

// done records that a request took effect, so that a retry has none. The
// record is as durable as the effect.
func (c *Conn) done(r Request, durable bool) {
	if r.ID == 0 {
		return
	}
	c.client.done.RemoveBelow(r.Floor)
	c.client.done.Add(r.ID)
	if durable {
		c.broker.journal(&store.Done{Connection: c.client.id, Request: r.ID, Floor: r.Floor})
	}
	if c.client.done.Runs() > maxOutcomeRuns {
		c.drop(fault.New(fault.LimitExceeded, "the client leaves more than %d outcomes unconfirmed", maxOutcomeRuns), false)
		c.broker.forget(c.client)
	}
}

func (b *Broker) forgetAbsentClients() {
	var absent []*client
	for _, c := range b.clients {
		if c.conn == nil {
			absent = append(absent, c)
		}
	}
	slices.SortFunc(absent, func(x, y *client) int { return cmp.Compare(y.seen, x.seen) })
	for i, c := range absent {
		if i >= maxAbsent || b.now-c.seen > int64(rememberFor) {
			b.forget(c)
		}
	}
}
