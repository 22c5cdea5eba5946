package native

import (
	"math"
	"sync"
	"sync/atomic"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// maxBacklog bounds what waits for a client that asks and does not read.
const maxBacklog = 1 << 30

var frames = sync.Pool{New: func() any { return new([]byte) }}

// notListening is so many silent ticks below none that they never add up to a lease.
const notListening = math.MinInt32

// carrier takes a transport's frames to its client. It never waits for the client.
type carrier interface {
	// send, with probe, also finds out whether the client is still there.
	send(appendFrame func([]byte) []byte, probe bool)
	end()
}

// reset tells a client that its transport has ended.
func reset(c carrier, cause error) {
	c.send((&wire.Frame{Reset: fault.Flatten(cause)}).Append, false)
	c.end()
}

// transport is the broker's end of one client's transport.
type transport struct {
	server      *Server
	address     string
	carrier     carrier
	conn        handler
	silentTicks atomic.Int32
	// gatherer belongs to the goroutine that receives the frames, or while reading is set, to readQueued's.
	gatherer wire.Gatherer

	mu           sync.Mutex
	stream       wire.Stream
	sentThisTick bool
	dropped      bool
	// flushing says that a goroutine is about to flush.
	flushing bool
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

// Flush sends what the window allows. Its caller has the journal to write, so a large backlog is left to a goroutine.
func (t *transport) Flush() {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.flushing:
	case t.stream.Backlog() <= freeWindow:
		t.flush()
	default:
		t.flushing = true
		go func() {
			t.mu.Lock()
			defer t.mu.Unlock()
			t.flushing = false
			t.flush()
		}()
	}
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
		t.sendFrame()
	}
	t.stream.Window = freeWindow
}

func (t *transport) sendFrame() {
	t.carrier.send(t.stream.AppendFrame, t.probing)
	t.probing = false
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
	t.sendFrame()
}

// lose ends a transport that the broker still counts on.
func (t *transport) lose(cause error) {
	t.mu.Lock()
	dropped := t.dropped
	t.mu.Unlock()
	if dropped {
		return
	}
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
	reset(t.carrier, cause)
}
