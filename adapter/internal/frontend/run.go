package frontend

import (
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

const (
	// readAhead is how many commands may be read and not yet handled.
	readAhead = 64
	// closeTimeout is how long a closing socket may take to send what is left.
	closeTimeout = time.Second
)

// Handler is a protocol's side of one connection, whose commands have the type C.
// Its methods run on the connection's goroutine, unless they say otherwise.
type Handler[C any] interface {
	// Read decodes the next command, on the reading goroutine. After a login nothing
	// is read until that is decided, because the limits depend on it.
	Read(*Reader) (command C, isLogin bool, err error)
	// Handle carries out a command.
	Handle(C)
	// HandleEvent takes an event of the broker's that is no reply.
	HandleEvent(wire.Event)
	// GrantCredit follows each round of commands and events.
	GrantCredit()
	// KeepAlive appends a keep-alive to the Outbox, on the writing goroutine.
	KeepAlive()
	// Close frees what the protocol holds for a connection that has ended.
	Close()
}

var errReaderEnded = errors.New("nothing more can be read")

// Run serves a connection after its handshake, and returns why it ended.
func Run[C any](c *Conn, h Handler[C]) error {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	c.onEvent = h.HandleEvent
	incoming := make(chan frame[C], readAhead)
	var readErr error
	var reader, writer sync.WaitGroup
	reader.Go(func() {
		defer close(incoming)
		readErr = readFrames(ctx, c, h, incoming)
	})
	writer.Go(func() {
		if err := c.writeFrames(ctx, h.KeepAlive); err != nil {
			c.Post(func() { c.End(err) })
		}
	})

	handleUntilEnd(c, h, incoming)
	c.stopWatchingUser()
	if c.broker != nil {
		c.broker.Lost()
	}
	c.requests.end()
	for tx := range c.transactions {
		tx.End()
	}
	h.Close()

	stop()
	cutOff := time.AfterFunc(closeTimeout, c.abort)
	writer.Wait()
	if c.server.protocol.Lingers && c.server.acceptor.ctx.Err() == nil {
		c.closeWrite()
	} else {
		c.socket.Close()
	}
	for f := range incoming {
		c.server.largeFrames.Release(f.reserved)
	}
	reader.Wait()
	cutOff.Stop()
	if errors.Is(c.ended, errReaderEnded) {
		return readErr
	}
	return c.ended
}

func handleUntilEnd[C any](c *Conn, h Handler[C], frames <-chan frame[C]) {
	handle := func(f frame[C]) {
		h.Handle(f.command)
		c.server.largeFrames.Release(f.reserved)
	}
	for c.ended == nil {
		c.Outbox.flush(c.tryWrite)
		var incoming <-chan frame[C]
		if c.takesCommands() {
			incoming = frames
		}
		select {
		case f, open := <-incoming:
			if !open {
				c.End(errReaderEnded)
				break
			}
			handle(f)
			for c.ended == nil && len(incoming) > 0 && c.takesCommands() {
				handle(<-incoming)
			}
		case <-c.inbox.wake:
		case <-c.drained:
		case <-c.server.acceptor.ctx.Done():
			c.End(io.EOF)
		}
		c.inbox.runAll()
		h.GrantCredit()
		c.submitRequests()
	}
}

func (c *Conn) takesCommands() bool {
	return c.requests.hasRoom() && c.Outbox.backlog() < 4*maxBacklog
}
