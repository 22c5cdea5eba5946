package frontend

import (
	"sync/atomic"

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
	// aside counts the awaited requests that are outside the bounds, and parked those within them that wait for room.
	aside, parked int
	// allParkedBytes is the Server's.
	allParkedBytes *atomic.Int64
	// stalled is what the broker was last told.
	stalled bool
}

type awaited struct {
	then  func(result []byte, err error)
	bytes int
	// unanswered says that the client does not wait for it, and waiting that it waits for room.
	unanswered, waiting bool
}

func (r *requests) hasRoom() bool {
	return len(r.awaited)-r.aside < maxAwaited && r.awaitedBytes < maxAwaitedBytes && (r.parked == 0 || r.allParkedBytes.Load() < maxParked)
}

// end follows the connection's end, after which the broker bounds what is still parked.
func (r *requests) end() {
	for _, request := range r.awaited {
		if request.waiting {
			r.allParkedBytes.Add(-int64(request.bytes))
		}
	}
	*r = requests{awaited: map[uint64]awaited{}, lastID: r.lastID, allParkedBytes: r.allParkedBytes}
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
	commit, isCommit := r.Command.(*wire.Commit)
	c.requests.awaited[r.ID] = awaited{then: then, bytes: bytes, unanswered: isCommit && commit.Unanswered}
	c.requests.awaitedBytes += bytes
}

func (c *Conn) submitRequests() {
	if stalled := c.requests.parked > 0 && !c.requests.hasRoom(); stalled != c.requests.stalled && c.loggedIn {
		c.requests.stalled = stalled
		c.Tell(&wire.Stalled{Stalled: stalled})
	}
	if len(c.requests.unsent) > 0 && c.broker != nil {
		c.broker.Handle(c.requests.unsent)
	}
	c.requests.unsent = nil
}

func (c *Conn) handleEvents(events []wire.Event) {
	for _, event := range events {
		switch e := event.(type) {
		case *wire.Reply:
			c.requests.complete(e)
		case *wire.Waiting:
			c.requests.noteWaiting(e.ID)
			c.onEvent(e)
		default:
			c.onEvent(e)
		}
	}
}

// noteWaiting lets the rest of the connection carry on beside a sender that waits for its answer. The broker bounds those.
func (r *requests) noteWaiting(id uint64) {
	request, ok := r.awaited[id]
	if !ok || request.waiting {
		return
	}
	request.waiting = true
	if request.unanswered {
		r.parked++
		r.allParkedBytes.Add(int64(request.bytes))
	} else {
		r.aside++
		r.awaitedBytes -= request.bytes
		request.bytes = 0
	}
	r.awaited[id] = request
}

func (r *requests) complete(reply *wire.Reply) {
	request, ok := r.awaited[reply.ID]
	if !ok {
		return
	}
	delete(r.awaited, reply.ID)
	r.awaitedBytes -= request.bytes
	switch {
	case request.waiting && request.unanswered:
		r.parked--
		r.allParkedBytes.Add(-int64(request.bytes))
	case request.waiting:
		r.aside--
	}
	if reply.Err != nil {
		request.then(nil, reply.Err)
	} else {
		request.then(reply.Result, nil)
	}
}
