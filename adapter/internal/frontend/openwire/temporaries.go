package openwire

import (
	"errors"
	"strings"
	"sync"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// The client refuses to send to another connection's temporary destination
// until an advisory has told it of that.

var temporaryAdvisories = openwire.Destination{Kind: openwire.Topic, Name: "ActiveMQ.Advisory.TempQueue,ActiveMQ.Advisory.TempTopic"}

func isTemporaryAdvisory(d openwire.Destination) bool {
	return d.Kind == openwire.Topic && strings.Contains(d.Name, ",") && strings.HasPrefix(d.Name, "ActiveMQ.Advisory.Temp")
}

// temporaries tells this front end's clients of temporary destinations.
type temporaries struct {
	// hasUsers says that there are users. Otherwise all clients are told of the same destinations.
	hasUsers bool

	mu sync.Mutex
	// owners holds the destinations that this front end's clients have created.
	owners map[openwire.Destination]*conn
	byUser map[string]*userAdvisories
}

func (t *temporaries) advisoriesOf(c *conn) *userAdvisories {
	var user string
	if t.hasUsers {
		user = c.login.User
	}
	if t.byUser[user] == nil {
		t.byUser[user] = &userAdvisories{consumers: map[*conn]*advisoryConsumer{}, known: map[openwire.Destination]*announcement{}}
	}
	return t.byUser[user]
}

func (t *temporaries) add(owner *conn, d openwire.Destination) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.owners[d] = owner
	t.advisoriesOf(owner).announce(d)
}

func (t *temporaries) remove(owner *conn, gone func(openwire.Destination) bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for d, other := range t.owners {
		if other == owner && gone(d) {
			delete(t.owners, d)
			for _, a := range t.byUser {
				a.retract(d)
			}
		}
	}
}

func (t *temporaries) leave(c *conn) {
	t.mu.Lock()
	t.advisoriesOf(c).unsubscribe(c)
	t.mu.Unlock()
	t.remove(c, func(openwire.Destination) bool { return true })
}

func (t *temporaries) subscribe(c *conn, id openwire.ConsumerID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.advisoriesOf(c)
	w := &advisoryConsumer{out: c.out, connection: c.login.Connection, consumer: id}
	a.unsubscribe(c)
	a.consumers[c] = w
	for d := range a.known {
		w.advise(d, true)
	}
	t.forgetEnded(c, a)
}

func (t *temporaries) unsubscribe(c *conn, id openwire.ConsumerID) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.advisoriesOf(c)
	if w := a.consumers[c]; w != nil && w.consumer == id {
		a.unsubscribe(c)
	}
}

func (t *temporaries) echoed(c *conn, id int32) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if w := t.advisoriesOf(c).consumers[c]; w != nil {
		w.echoed(id)
	}
}

// beforeRequest precedes a message that asks for a reply. A pool may reply on any of the user's
// connections, and at once, so the message waits until they all know of the destination.
func (t *temporaries) beforeRequest(c *conn, replyTo openwire.Destination) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.advisoriesOf(c)
	if a.known[replyTo] == nil {
		t.forgetEnded(c, a)
		a.announceReplyTo(replyTo, c)
	}
	if read := a.known[replyTo].read; read != nil {
		c.client.Outbox.HoldUntil(read)
	}
}

// forgetEnded asks the broker about a few reply destinations, since the end of a Go client's, or of one at
// another broker, is not seen here. Every new connection would otherwise be told of thousands that have gone.
func (t *temporaries) forgetEnded(c *conn, a *userAdvisories) {
	for _, d := range a.nextToCheck() {
		c.client.Ask(&wire.CheckSend{Destination: d.Address()}, func(_ []byte, err error) {
			if errors.Is(err, fault.InvalidDestination) {
				t.mu.Lock()
				defer t.mu.Unlock()
				a.retract(d)
			}
		})
	}
}

// isOwner goes by the name, which the client makes from its connection's. No Go client's has a colon.
func isOwner(connection openwire.ConnectionID, d openwire.Destination) bool {
	return strings.HasPrefix(d.Name, connection.Name+":")
}

func (c *conn) changeTemporary(m *openwire.DestinationInfo) error {
	d := m.Destination
	if !isOwner(c.login.Connection, d) {
		return fault.New(fault.InvalidDestination, "the temporary destination belongs to another connection")
	}
	c.client.Ask(&wire.Temporary{Destination: d.Address(), Delete: m.Remove}, func(_ []byte, err error) {
		if err == nil && m.Remove {
			c.temporaries.remove(c, func(other openwire.Destination) bool { return other == d })
		} else if err == nil && c.client.LoggedIn() {
			c.temporaries.add(c, d)
		}
		c.respond(m.Header, err)
	})
	return errLater
}
