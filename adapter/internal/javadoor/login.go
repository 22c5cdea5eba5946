package javadoor

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/openwire"
	"github.com/postbag/postbag/internal/wire"
)

// logIn lets the reader go on once it is decided. After a wrong client ID, the client may try another.
func (c *conn) logIn(m *openwire.ConnectionInfo) error {
	switch {
	case c.link != nil:
		c.end(errors.New("a socket carries one connection"))
		return c.ended
	case !c.door.Users.Login(m.User, m.Password, c.socket.RemoteAddr().String()):
		c.end(io.EOF) // the users have logged it
		return fault.New(fault.Security, "the broker refused the user or the password")
	}
	c.login, c.link = *m, c.door.Broker.Attach(c, m.User)
	c.login.Password = ""
	if m.Reconnected {
		c.gaps.start()
	}
	c.link.VouchForTemporaries()
	name := sha256.Sum256([]byte(m.Connection.Name))
	c.ask(&wire.Hello{Connection: hex.EncodeToString(name[:]), ClientID: m.ClientID}, func(result []byte, err error) {
		var welcome wire.Welcome
		if err == nil {
			err = json.Unmarshal(result, &welcome)
		}
		c.welcomed = err == nil
		switch {
		case c.welcomed:
			c.run = welcome.Run
			c.replays.resume(welcome.LastDone, m.ID)
			c.socket.line.known.Store(true)
		case errors.Is(err, fault.Unavailable): // it is shutting down, and a failover finds the next master
			c.end(io.EOF)
			return
		case errors.Is(err, fault.InUse) || errors.Is(err, fault.InvalidArgument):
			c.link = nil
			err = errClientID{err}
		default:
			c.link = nil
		}
		c.respond(m.Header, err)
		signal(c.loggedIn)
	})
	return errLater
}

// remove closes a connection, a session, a consumer or a producer.
func (c *conn) remove(m *openwire.RemoveInfo) error {
	if !c.welcomed {
		return nil
	}
	switch id := m.Object.(type) {
	case *openwire.ProducerID:
		delete(c.windowed, *id)
		return nil
	case *openwire.ConsumerID:
		c.closeConsumers(m.LastSeen, func(other openwire.ConsumerID) bool { return other == *id })
		c.door.temporaries.unwatch(c, *id)
		c.closing.removed(*id)
	case *openwire.SessionID:
		c.closeConsumers(m.LastSeen, func(other openwire.ConsumerID) bool { return other.SessionID == *id })
	case *openwire.ConnectionID:
		for number := range c.transactions {
			c.rollBack(number)
		}
		c.closeConsumers(m.LastSeen, func(openwire.ConsumerID) bool { return true })
		c.door.temporaries.leave(c)
		c.welcomed = false
		c.ask(&wire.Bye{}, func(_ []byte, err error) { c.respond(m.Header, err) })
		return errLater
	}
	return c.respondWhenStored(m.Header)
}

// dropped leaves the socket open after a goodbye, or the client would take its end for a failure.
func (c *conn) dropped(cause error) {
	if c.welcomed {
		c.end(cause)
	}
}
