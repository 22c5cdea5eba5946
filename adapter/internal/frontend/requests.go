package frontend

import (
	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// No command is taken while so many requests, or bytes of them, await the broker.
	maxAwaited      = 4096
	maxAwaitedBytes = 16 << 20
	// firstLocalID is above every ID that a protocol takes from a client's command.
	firstLocalID = 1 << 62
)

// requests is what a connection has asked of the broker.
type requests struct {
	// unsent go to the broker together, and so share a flush.
	unsent       []broker.Request
	awaited      map[uint64]awaited
	awaitedBytes int
	lastID       uint64
}

type awaited struct {
	then  func(result []byte, err error)
	bytes int
}

func (r *requests) hasRoom() bool {
	return len(r.awaited) < maxAwaited && r.awaitedBytes < maxAwaitedBytes
}

// Tell makes a request that has no reply.
func (c *Conn) Tell(command wire.Command) {
	c.requests.unsent = append(c.requests.unsent, broker.NewRequest(wire.Request{Command: command}))
}

// Ask makes a small request that is never repeated.
func (c *Conn) Ask(command wire.Command, then func(result []byte, err error)) {
	c.Request(c.NewRequest(command), 0, then)
}

// NewRequest gives a command the connection's next ID. A protocol whose clients
// replay commands after a failover sets an ID and a Floor of its own instead.
func (c *Conn) NewRequest(command wire.Command) wire.Request {
	c.requests.lastID++
	return wire.Request{ID: c.requests.lastID, Floor: c.requests.lastID, Command: command}
}

// Request makes a request that holds so many bytes of messages. The reply comes once the request's
// effects are stored. A request whose ID is still awaited is not made again, and shares the reply.
func (c *Conn) Request(r wire.Request, bytes int, then func(result []byte, err error)) {
	if earlier, repeated := c.requests.awaited[r.ID]; repeated {
		first := earlier.then
		earlier.then = func(result []byte, err error) {
			first(result, err)
			then(result, err)
		}
		c.requests.awaited[r.ID] = earlier
		return
	}
	c.requests.unsent = append(c.requests.unsent, broker.NewRequest(r))
	c.requests.awaited[r.ID] = awaited{then, bytes}
	c.requests.awaitedBytes += bytes
}

func (c *Conn) submitRequests() {
	if len(c.requests.unsent) > 0 && c.broker != nil {
		c.broker.Handle(c.requests.unsent)
	}
	c.requests.unsent = nil
}

func (c *Conn) handleEvents(events []wire.Event) {
	for _, event := range events {
		if reply, isReply := event.(*wire.Reply); isReply {
			c.requests.complete(reply)
		} else {
			c.onEvent(event)
		}
	}
}

func (r *requests) complete(reply *wire.Reply) {
	request, ok := r.awaited[reply.ID]
	if !ok {
		return
	}
	delete(r.awaited, reply.ID)
	r.awaitedBytes -= request.bytes
	if reply.Err != nil {
		request.then(nil, reply.Err)
	} else {
		request.then(reply.Result, nil)
	}
}
