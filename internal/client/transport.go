package client

import (
	"context"
	"time"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const tickEvery = wire.Heartbeat / 2

var errSilent = fault.New(fault.Unavailable, "the broker was silent for %v", wire.Lease)

// transport is one socket's worth of a connection.
type transport struct {
	conn *Conn
	// ctx ends, with the cause, when the transport does. That closes the socket.
	ctx     context.Context
	end     context.CancelCauseFunc
	carrier carrier
	server  string
	// reached says that there has been a socket.
	reached bool
	wake    chan struct{}

	// The connection's lock guards the rest.
	stream  wire.Stream
	packets [][]byte
	heard   time.Time
	// quiet says that nothing was sent during this tick, and beat that a
	// heartbeat is due.
	quiet, beat bool
	// sending says that the writer is using the carrier, without the lock.
	sending bool
}

func (c *Conn) newTransport(server string) *transport {
	t := &transport{conn: c, server: server, wake: make(chan struct{}, 1)}
	t.ctx, t.end = context.WithCancelCause(c.ctx)
	return t
}

// write queues a request. The caller holds the lock.
func (t *transport) write(r *wire.Request) {
	t.stream.Write(r)
	t.wakeWriter()
}

// writeNow is write for a request that is unlikely to have another behind it. It saves waking the writer.
func (t *transport) writeNow(r *wire.Request) {
	t.stream.Write(r)
	if !t.sending && t.stream.Ready() {
		t.send(t.nextFrame())
	}
	if t.stream.Ready() {
		t.wakeWriter()
	}
}

func (t *transport) nextFrame() []byte {
	t.quiet = false
	t.beat = false
	return t.carrier.encode(&t.stream)
}

func (t *transport) send(frame []byte) {
	if err := t.carrier.send(frame); err != nil {
		t.end(err)
	}
}

func (t *transport) wakeWriter() {
	select {
	case t.wake <- struct{}{}:
	default:
	}
}

// transmit sends frames until the transport ends. Requests that gather during one
// write share the next.
func (t *transport) transmit() {
	for {
		select {
		case <-t.wake:
		case <-t.ctx.Done():
			return
		}
		t.conn.mu.Lock()
		for (t.stream.Ready() || t.beat) && t.ctx.Err() == nil {
			frame := t.nextFrame()
			t.sending = true
			t.conn.unlocked(func() { t.send(frame) })
			t.sending = false
		}
		t.conn.mu.Unlock()
	}
}

// watch keeps up the heartbeat until the transport ends, or the broker's stops.
func (t *transport) watch() {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for {
		select {
		case <-t.ctx.Done():
			return
		case <-ticker.C:
		}
		t.conn.mu.Lock()
		if t.alive(time.Now()) && t.quiet {
			t.beat = true
			t.wakeWriter()
		}
		t.quiet = true
		t.conn.mu.Unlock()
	}
}

// alive ends a transport whose lease has run out, because the broker may then have
// given its messages to others.
func (t *transport) alive(now time.Time) bool {
	if now.Sub(t.heard) > wire.Lease {
		t.end(errSilent)
	}
	return t.ctx.Err() == nil
}

func (t *transport) receive(frame wire.Frame) {
	t.conn.mu.Lock()
	defer t.conn.mu.Unlock()
	if t.ctx.Err() != nil {
		return
	}
	if err := t.read(frame); err != nil {
		t.end(err)
	}
}

func (t *transport) read(frame wire.Frame) (err error) {
	if frame.Reset != nil {
		return frame.Reset
	}
	t.heard = time.Now()
	t.packets, err = t.stream.Accept(frame, t.packets[:0])
	if err != nil {
		return err
	}
	defer clear(t.packets)
	for _, packet := range t.packets {
		event, err := wire.DecodeEvent(packet)
		if err == nil {
			err = t.conn.handle(event)
		}
		if err != nil {
			return err
		}
	}
	if t.stream.Ready() {
		t.wakeWriter()
	}
	return nil
}
