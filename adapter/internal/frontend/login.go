package frontend

import (
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// Login is who a client says that it is.
type Login struct {
	User, Password string
	Hello          wire.Hello
	// Protocol is its name in the list of connections.
	Protocol string
	// ChecksTemporaries says that the protocol checks whose a temporary destination's name is.
	ChecksTemporaries bool
}

// LogIn checks the password and connects to the broker. An error ends the connection.
// Otherwise then gets the broker's answer, and after a refusal the client may try again.
// If the broker is shutting down, the connection ends with no answer.
func (c *Conn) LogIn(login Login, then func(wire.Welcome, error)) error {
	o := c.server.options
	if c.broker != nil {
		c.End(errors.New("a socket carries one connection"))
		return c.ended
	}
	valid := o.Users.UntilRevoked(login.User)
	if !o.Users.Login(login.User, login.Password, c.socket.RemoteAddr().String()) {
		c.End(io.EOF) // Users has logged it
		return fault.New(fault.Security, "the broker refused the user or the password")
	}
	c.stopWatchingUser()
	c.stopWatchingUser = context.AfterFunc(valid, func() { c.Post(func() { c.End(access.ErrRevoked) }) })
	c.broker = o.Broker.Attach(brokerSide{c}, login.User)
	c.broker.SetOrigin(login.Protocol, c.socket.RemoteAddr().String())
	if login.ChecksTemporaries {
		c.broker.VouchForTemporaries()
	}
	c.Ask(&login.Hello, func(result []byte, err error) {
		var welcome wire.Welcome
		if err == nil {
			err = json.Unmarshal(result, &welcome)
		}
		c.loggedIn = err == nil
		switch {
		case c.loggedIn:
			c.watched.loggedIn.Store(true)
		case errors.Is(err, fault.Unavailable): // a failover finds the next master
			c.End(io.EOF)
			return
		default:
			c.broker = nil
		}
		then(welcome, err)
		signal(c.loginDecided)
	})
	return nil
}

// LoggedIn is true from the broker's acceptance of a login until LogOut.
func (c *Conn) LoggedIn() bool { return c.loggedIn }

// LogOut closes the connection to the broker in good order, and leaves the socket to the client, which may log in again.
func (c *Conn) LogOut(then func(error)) {
	c.loggedIn = false
	c.Ask(&wire.Bye{}, func(_ []byte, err error) {
		if err == nil {
			c.stopWatchingUser()
			c.requests.end()
			c.broker = nil
		}
		then(err)
	})
}
