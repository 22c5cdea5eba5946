package natsdoor

import (
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// maxBacklog bounds what waits for a client that asks and does not read.
const maxBacklog = 1 << 30

var frames = sync.Pool{New: func() any { return new([]byte) }}

// link is the broker's end of one client's link.
type link struct {
	door          *Door
	address       string
	inbox, outbox string
	conn          *broker.Conn
	// silentTicks belongs to the door's receiving goroutine.
	silentTicks int

	mu      sync.Mutex
	stream  wire.Link
	spoke   bool
	dropped bool
	// checking has the next frame find out whether the client is still there.
	checking bool
}

func (l *link) accept(frame wire.Frame) error {
	l.silentTicks = 0
	packets, err := l.read(frame)
	if err != nil || len(packets) == 0 {
		return err
	}
	requests := make([]broker.Request, len(packets))
	for i, packet := range packets {
		requests[i] = broker.Prepare(packet)
	}
	l.conn.Handle(requests)
	return nil
}

func (l *link) read(frame wire.Frame) ([][]byte, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dropped {
		return nil, nil
	}
	before := l.stream.Partial()
	packets, err := l.stream.Accept(frame, nil)
	if growth := l.stream.Partial() - before; growth != 0 && !l.door.growPartial(growth) {
		err = fault.New(fault.Unavailable, "more than %d MiB of unfinished requests are waiting", maxPartial>>20)
	}
	if l.stream.Backlog() > maxBacklog {
		err = fault.New(fault.Unavailable, "the client left more than %d MiB unread", maxBacklog>>20)
	}
	l.flush()
	return packets, err
}

// Send implements broker.Peer.
func (l *link) Send(events []wire.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dropped {
		return
	}
	for _, e := range events {
		if _, isRecall := e.(*wire.Recall); isRecall {
			l.checking = true
		}
		l.stream.Write(e)
	}
}

// Flush implements broker.Peer.
func (l *link) Flush() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.flush()
}

func (l *link) flush() {
	for l.stream.Ready() {
		l.publish()
	}
}

// publish checks by naming the link's own subject for replies: the server then
// says at once if the client is gone.
func (l *link) publish() {
	var reply string
	if l.checking {
		reply = l.outbox
		l.checking = false
	}
	frame := frames.Get().(*[]byte)
	defer frames.Put(frame)
	*frame = l.stream.AppendFrame((*frame)[:0])
	_ = l.door.conn.PublishMsg(&nats.Msg{Subject: l.inbox, Reply: reply, Data: *frame}) // the client notices a gap
	l.spoke = true
}

// heartbeat speaks if the link has been quiet for a whole tick.
func (l *link) heartbeat() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.checking = true
	if l.spoke || l.dropped {
		l.spoke = false
		return
	}
	l.publish()
}

// lose ends a link that the broker still counts on.
func (l *link) lose(cause error) {
	l.door.logger.Debug("a client's connection was interrupted", "link", l.address, "cause", cause)
	l.Drop(cause)
	l.conn.Lost()
}

// Drop implements broker.Peer.
func (l *link) Drop(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dropped {
		return
	}
	l.flush()
	l.dropped = true
	l.door.growPartial(-l.stream.Partial())
	l.stream = wire.Link{}
	l.door.mu.Lock()
	delete(l.door.links, l.address)
	l.door.mu.Unlock()
	l.door.reset(l.address, cause)
}
