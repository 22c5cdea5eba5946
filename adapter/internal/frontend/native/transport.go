package native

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

// transport is the broker's end of one client's transport.
type transport struct {
	server        *Server
	address       string
	inbox, outbox string
	conn          *broker.Conn
	// silentTicks belongs to the server's receiving goroutine.
	silentTicks int

	mu           sync.Mutex
	stream       wire.Stream
	sentThisTick bool
	dropped      bool
	// probing has the next frame find out whether the client is still there.
	probing bool
}

func (t *transport) accept(frame wire.Frame) error {
	t.silentTicks = 0
	packets, err := t.read(frame)
	if err != nil || len(packets) == 0 {
		return err
	}
	requests := make([]broker.Request, len(packets))
	for i, packet := range packets {
		requests[i] = broker.Prepare(packet)
	}
	t.conn.Handle(requests)
	return nil
}

func (t *transport) read(frame wire.Frame) ([][]byte, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dropped {
		return nil, nil
	}
	before := t.stream.Partial()
	packets, err := t.stream.Accept(frame, nil)
	if growth := t.stream.Partial() - before; growth != 0 && !t.server.growPartial(growth) {
		err = fault.New(fault.Unavailable, "more than %d MiB of unfinished requests are waiting", maxPartial>>20)
	}
	if t.stream.Backlog() > maxBacklog {
		err = fault.New(fault.Unavailable, "the client left more than %d MiB unread", maxBacklog>>20)
	}
	t.flush()
	return packets, err
}

// Send buffers the events until Flush.
func (t *transport) Send(events []wire.Event) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dropped {
		return
	}
	for _, e := range events {
		if _, isRecall := e.(*wire.Recall); isRecall {
			t.probing = true
		}
		t.stream.Write(e)
	}
}

// Flush publishes what the window allows.
func (t *transport) Flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.flush()
}

func (t *transport) flush() {
	for t.stream.Ready() {
		t.publish()
	}
}

// publish probes by naming the transport's own subject for replies: the server then
// says at once if the client is gone.
func (t *transport) publish() {
	var reply string
	if t.probing {
		reply = t.outbox
		t.probing = false
	}
	frame := frames.Get().(*[]byte)
	defer frames.Put(frame)
	*frame = t.stream.AppendFrame((*frame)[:0])
	_ = t.server.conn.PublishMsg(&nats.Msg{Subject: t.inbox, Reply: reply, Data: *frame}) // the client notices a gap
	t.sentThisTick = true
}

// heartbeat sends a frame if the transport has been quiet for a whole tick.
func (t *transport) heartbeat() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.probing = true
	if t.sentThisTick || t.dropped {
		t.sentThisTick = false
		return
	}
	t.publish()
}

// lose ends a transport that the broker still counts on.
func (t *transport) lose(cause error) {
	t.server.logger.Debug("a client's connection was interrupted", "link", t.address, "cause", cause)
	t.Drop(cause)
	t.conn.Lost()
}

// Drop sends what is buffered, and tells the client why the transport has ended.
func (t *transport) Drop(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dropped {
		return
	}
	t.flush()
	t.dropped = true
	t.server.growPartial(-t.stream.Partial())
	t.stream = wire.Stream{}
	t.server.mu.Lock()
	delete(t.server.transports, t.address)
	t.server.mu.Unlock()
	t.server.reset(t.address, cause)
}
