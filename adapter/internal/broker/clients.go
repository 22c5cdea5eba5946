package broker

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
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
	id          string
	fingerprint wire.Fingerprint
	seen        int64
	// done holds the requests that took effect and may still be retried.
	done        *ranges.Set
	conn        *Conn
	temporaries map[message.Destination]bool
}

func (b *Broker) addClient(id string, seen int64, done *ranges.Set) *client {
	_, connection, _ := strings.Cut(id, ".")
	b.clients[id] = &client{id: id, fingerprint: wire.FingerprintOf(connection), seen: seen, done: done, temporaries: map[message.Destination]bool{}}
	return b.clients[id]
}

func (c *Conn) hello(hello *wire.Hello) ([]byte, error) {
	b := c.broker
	if hello.Connection == "" || len(hello.Connection) > maxConnectionID {
		return nil, fault.New(fault.InvalidArgument, "a connection's name has 1 to %d bytes", maxConnectionID)
	}
	if b.closing {
		return nil, fault.New(fault.Unavailable, "the broker is shutting down")
	}
	// Under its user's name, so that nobody else can resume it.
	id := wire.UserToken(c.rights.User) + "." + hello.Connection
	known := b.clients[id]
	if known == nil && hello.Resume {
		return nil, fault.New(fault.OutcomeUnknown, "the broker does not remember this connection")
	}
	// An admin may connect under another's client ID, to delete its subscriptions.
	if !c.rights.Admin {
		if err := c.mayUseClientID(hello.ClientID); err != nil {
			return nil, err
		}
	}
	if err := b.clientIDFree(hello.ClientID, known); err != nil {
		return nil, err
	}
	if c.client = known; known == nil {
		c.client = b.addClient(id, b.now, new(ranges.Set))
	} else if known.conn != nil {
		known.conn.drop(fault.New(fault.Unavailable, "the connection has a newer link"), false)
	}
	if c.clientID = hello.ClientID; c.clientID != "" {
		b.clientIDs[c.clientID] = c
	}
	c.client.conn, c.envelopeVersion = c, hello.Envelope
	b.see(c.client)
	return c.welcome(), nil
}

func (b *Broker) clientIDFree(id string, asker *client) error {
	if id == "" {
		return nil
	}
	if message.CheckName(id) != nil {
		return fault.New(fault.InvalidArgument, "a client ID is up to %d bytes of printable UTF-8", message.MaxName)
	}
	if id == outboxClientID {
		return fault.New(fault.InvalidArgument, "the client ID %s is the broker's own", id)
	}
	if holder := b.clientIDs[id]; holder != nil && holder.client != asker {
		// A word to the holder shows at once whether it has died, and the asker tries again.
		holder.emit(&wire.Recall{})
		return fault.New(fault.InUse, "another connection has the client ID %q", id)
	}
	return nil
}

// leave notes that a connection has lost its link.
func (b *Broker) leave(link *Conn) {
	c := link.client
	c.conn = nil
	delete(b.clientIDs, link.clientID)
	b.see(c)
	if since := c.seen; len(c.temporaries) > 0 {
		time.AfterFunc(reconnectGrace, func() {
			b.do(func() {
				if c.conn == nil && c.seen == since {
					b.endTemporaries(c)
				}
			})
		})
	}
}

func (c *Conn) welcome() []byte {
	return wire.Result(wire.Welcome{Run: c.broker.run, Now: c.broker.now, LastDone: c.client.done.Last()})
}

func (c *Conn) bye(r Request) {
	c.reply(r, nil, nil)
	c.drop(fault.New(fault.Closed, "the client said goodbye"), false)
	c.broker.forget(c.client)
}

func (b *Broker) see(c *client) {
	c.seen = b.now
	b.journal(&store.TouchClient{Connection: c.id, At: b.now})
}

func (b *Broker) forget(c *client) {
	b.endTemporaries(c)
	delete(b.clients, c.id)
	b.journal(&store.ForgetClient{Connection: c.id})
}

// done records that a request took effect, so that a retry has none. The
// record is as durable as the effect.
func (c *Conn) done(r Request, durable bool) {
	if c.audit(r, nil); r.ID == 0 {
		return
	}
	c.client.done.RemoveBelow(r.Floor)
	c.client.done.Add(r.ID)
	if durable {
		c.broker.journal(&store.RequestApplied{Connection: c.client.id, Request: r.ID, Floor: r.Floor})
	}
	if c.client.done.Runs() > maxOutcomeRuns {
		c.drop(fault.New(fault.LimitExceeded, "the client leaves more than %d outcomes unconfirmed", maxOutcomeRuns), false)
		c.broker.forget(c.client)
	}
}

func (b *Broker) findAbsent(connections []wire.Fingerprint) (absent []wire.Fingerprint) {
	slices.Sort(connections)
	for _, c := range b.clients {
		if _, asked := slices.BinarySearch(connections, c.fingerprint); asked && c.conn == nil {
			absent = append(absent, c.fingerprint)
		}
	}
	return absent
}

func (b *Broker) forgetAbsentClients() {
	var absent []*client
	for _, c := range b.clients {
		if c.conn == nil {
			absent = append(absent, c)
		} else if b.now-c.seen > int64(time.Hour) {
			b.see(c) // after a kill, its absence counts from here
		}
	}
	slices.SortFunc(absent, func(x, y *client) int { return cmp.Compare(y.seen, x.seen) })
	for i, c := range absent {
		if i >= maxAbsent || b.now-c.seen > int64(rememberFor) {
			b.forget(c)
		}
	}
}
