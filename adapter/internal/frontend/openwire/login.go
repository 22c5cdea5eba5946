package openwire

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"regexp"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// logIn lets the client try again after a wrong client ID.
func (c *conn) logIn(m *openwire.ConnectionInfo) error {
	name := sha256.Sum256([]byte(m.Connection.Name))
	login := frontend.Login{
		User: m.User, Password: m.Password, Protocol: "openwire", ChecksTemporaries: true,
		Hello: wire.Hello{
			Connection: hex.EncodeToString(name[:]), ClientID: m.ClientID, Envelope: message.EnvelopeVersion,
			Label: labelOf(m.Connection.Name), Program: programOf(c.provider, m.Connection.Name),
		},
	}
	err := c.client.LogIn(login, func(welcome wire.Welcome, err error) {
		switch {
		case err == nil:
			c.transientProducer = ownProducer + "-" + welcome.Run
			c.replays.resume(welcome.LastDone, m.ID)
		case errors.Is(err, fault.InUse) || errors.Is(err, fault.InvalidArgument):
			err = errClientID{err}
		}
		c.respond(m.Header, err)
	})
	if err != nil {
		return err
	}
	c.login = *m
	c.login.Password = ""
	if m.Reconnected {
		c.gaps.start()
	}
	return errLater
}

// connectionName is ID:host-port-time-instance:number, as ActiveMQ's client makes it.
var connectionName = regexp.MustCompile(`^ID:(.+)-\d+-\d+-\d+:\d+$`)

// programOf gives what a Java client tells of itself: its library, and its host.
func programOf(provider, connection string) string {
	if match := connectionName.FindStringSubmatch(labelOf(connection)); match != nil {
		return cmp.Or(provider, "a client") + " on " + match[1]
	}
	return provider
}

// labelOf leaves out a name that is too long to be a Java client's, since the broker keeps it.
func labelOf(name string) string {
	if len(name) > message.MaxName {
		return ""
	}
	return name
}

// remove closes a connection, a session, a consumer or a producer.
func (c *conn) remove(m *openwire.RemoveInfo) error {
	if !c.client.LoggedIn() {
		return nil
	}
	switch id := m.Object.(type) {
	case *openwire.ProducerID:
		delete(c.windowed, *id)
		return nil
	case *openwire.ConsumerID:
		c.closeConsumers(m.LastSeen, func(other openwire.ConsumerID) bool { return other == *id })
		c.temporaries.unsubscribe(c, *id)
		c.closing.removed(*id)
	case *openwire.SessionID:
		c.noteSessionRemoved(id.Session)
		c.closeConsumers(m.LastSeen, func(other openwire.ConsumerID) bool { return other.SessionID == *id })
	case *openwire.ConnectionID:
		c.closing.through = c.closing.lastSession
		if c.awaitsOvertaken() {
			c.client.Ask(&wire.Ping{}, func([]byte, error) { c.logOut(m) })
		} else {
			c.logOut(m)
		}
		return errLater
	}
	return c.respondWhenStored(m.Header)
}

// logOut leaves the socket ready for another login, as the resource adapter's pool needs.
func (c *conn) logOut(m *openwire.RemoveInfo) {
	if !c.client.LoggedIn() {
		c.respond(m.Header, nil)
		return
	}
	for open := range c.transactions {
		c.endTransaction(open).undo()
	}
	c.closeConsumers(m.LastSeen, func(openwire.ConsumerID) bool { return true })
	c.temporaries.leave(c)
	c.hasLoggedOut = true
	c.client.LogOut(func(err error) {
		clear(c.windowed)
		clear(c.inBranches)
		c.gaps, c.replays = gaps{}, replays{}
		c.respond(m.Header, err)
	})
}

// refuseWithoutLogin keeps the socket open after a logout, since another thread of the client may still be at work.
// A failover client would take the socket's end for a failure, and wait in vain for the answer to its logout.
func (c *conn) refuseWithoutLogin(command openwire.Command) error {
	if !c.hasLoggedOut {
		err := fault.New(fault.IllegalState, "the connection has not logged in")
		c.client.End(err)
		return err
	}
	if _, isSend := command.(*openwire.Message); !isSend && !command.Head().WantsResponse {
		return nil // an error would only reach the application's exception listener
	}
	return fault.New(fault.IllegalState, "the connection is closed")
}
