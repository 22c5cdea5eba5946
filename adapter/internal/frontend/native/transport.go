package native

import (
	"sync"

	"github.com/nats-io/nats.go"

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
	conn          handler
	// silentTicks belongs to the server's receiving goroutine.
	silentTicks int
	// gatherer belongs to that goroutine too, or while reading is set, to readQueued's.
	gatherer wire.Gatherer

	mu           sync.Mutex
	stream       wire.Stream
	sentThisTick bool
	dropped      bool
	// probing has the next frame find out whether the client is still there.
	probing bool
	// charged says that the pacer counts its frames, and awaitsTurn that it waits there.
	charged, awaitsTurn bool

	// unread holds the data of the frames that wait for readQueued, and reading says that this runs.
	unread  [][]byte
	reading bool
	// reserved is the size of the gatherer's buffer.
	reserved int
	// lost has readQueued tell the broker, since no request may follow that.
	lost bool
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
	if t.charged {
		t.charged = t.server.pacer.settle(t, t.stream.InFlight())
	}
	if t.stream.Backlog() > 0 && t.stream.Unread() > freeWindow && !t.awaitsTurn {
		t.fillPacedWindow(false)
	}
	t.fill(freeWindow)
}

func (t *transport) takeTurn() {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.dropped {
		t.fillPacedWindow(true)
	}
}

func (t *transport) fillPacedWindow(isItsTurn bool) {
	window := t.server.pacer.ask(t, t.stream.InFlight(), t.stream.Backlog(), isItsTurn)
	t.awaitsTurn = window == 0
	if window > 0 {
		t.charged = true
		t.fill(window)
	}
}

func (t *transport) fill(window int) {
	t.stream.Window = window
	for t.stream.Ready() {
		t.publish()
	}
	t.stream.Window = freeWindow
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
	t.mu.Lock()
	t.lost = true
	reading := t.reading
	t.mu.Unlock()
	if !reading {
		t.conn.Lost()
	}
}

// Drop sends what is buffered, and tells the client why the transport has ended.
func (t *transport) Drop(cause error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dropped {
		return
	}
	t.fill(min(t.stream.InFlight()+wire.MinWindow, wire.MaxWindow))
	t.dropped = true
	t.server.pacer.settle(t, 0)
	t.server.growPartial(-t.reserved)
	t.unread = nil
	t.stream = wire.Stream{}
	t.server.mu.Lock()
	delete(t.server.transports, t.address)
	t.server.mu.Unlock()
	t.server.reset(t.address, cause)
}
