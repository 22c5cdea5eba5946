package stomp

import (
	"errors"
	"io"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// disconnect gives its receipt only once every send is stored, and the client ID is free.
func (c *conn) disconnect(f *frame) {
	c.giveBackAll()
	logOut := func() {
		if c.saidWhy {
			return
		}
		c.client.LogOut(func(error) {
			if !c.saidWhy {
				c.writeReceipt(f)
			}
			c.saidWhy = true
			c.client.End(io.EOF)
		})
	}
	c.client.Ask(&wire.Ping{}, func([]byte, error) {
		if len(c.waiting) > 0 && wantsReceipt(f) && !c.inputEnded {
			c.afterWaiting = logOut
			return
		}
		c.saidWhy = c.saidWhy || len(c.waiting) > 0 // those that have no receipt go on waiting in the broker
		if c.saidWhy {
			c.client.End(io.EOF)
		}
		logOut()
	})
}

// giveBackAll charges nothing to the messages that the client has not acknowledged.
func (c *conn) giveBackAll() {
	c.ending = true
	for name := range c.transactions {
		c.takeTransaction(name).rollBack()
	}
	for _, sub := range ordered.Values(c.numbered) {
		sub.close()
	}
}

// endOfInput still answers the frames that came before, since a client may have closed only its own direction.
func (c *conn) endOfInput() {
	wasEnding := c.ending
	c.ending, c.inputEnded = true, true
	switch {
	case c.afterWaiting != nil || (!wasEnding && !c.client.LoggedIn()):
		c.client.End(io.EOF)
	case !wasEnding:
		c.client.Ask(&wire.Ping{}, func([]byte, error) { c.client.End(io.EOF) })
	}
}

// refuse ends the connection for a frame that is wrong, after the receipts of the frames before it.
func (c *conn) refuse(f *frame, cause error) {
	c.ending = true
	if !c.client.LoggedIn() {
		c.endWithError(f, cause)
		return
	}
	c.client.Ask(&wire.Ping{}, func([]byte, error) { c.endWithError(f, cause) })
}

// endWithError follows the specification, in which an ERROR is the last frame. The messages that the client
// holds return as after a crash, unless a destination had no room, which is not their fault.
func (c *conn) endWithError(f *frame, cause error) {
	if c.saidWhy {
		return
	}
	c.ending, c.saidWhy = true, true
	lacksRoom := errors.Is(cause, fault.Full|fault.Stopped) && !errors.Is(cause, fault.LimitExceeded)
	if lacksRoom && c.client.LoggedIn() {
		c.giveBackAll()
	}
	end := func() {
		c.writeError(f, cause)
		c.client.End(cause)
	}
	if c.client.LoggedIn() && c.acknowledging > 0 { // those messages are the client's, and must be written first
		c.client.Ask(&wire.Ping{}, func([]byte, error) { end() })
		return
	}
	end()
}

// Close tells the client why the broker has ended the connection, unless that is a reason to reconnect.
func (c *conn) Close() {
	if cause, isFault := errors.AsType[*fault.Error](c.client.Ended()); isFault && !c.saidWhy && !cause.Is(fault.Unavailable) {
		c.writeError(new(frame), cause)
	}
	if c.webSocket != nil {
		c.webSocket.close()
	}
}
