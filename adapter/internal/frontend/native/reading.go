package native

import (
	"bytes"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// maxInline is the largest frame that the goroutine of all clients that go through NATS decodes itself.
const maxInline = 16 << 10

// handler is the broker's end of a transport: a *broker.Conn.
type handler interface {
	Handle([]broker.Request)
	MayWait() bool
	Lost()
}

// accept leaves a request that may wait to another goroutine, and goes on taking the client's heartbeats and
// acknowledgements of frames. Unless the calling goroutine is the transport's own, it does so with large ones too.
func (t *transport) accept(frame wire.Frame, ownGoroutine bool) error {
	if frame.Reset != nil {
		return fault.New(fault.Unavailable, "the client gave up the link")
	}
	mayWait := len(frame.Data) > 0 && t.conn.MayWait()
	inline, err := t.admit(frame, mayWait, ownGoroutine)
	if err != nil || !inline {
		return err
	}
	return t.handle(frame.Data)
}

// admit reports whether the caller is to handle the frame's data.
func (t *transport) admit(frame wire.Frame, mayWait, ownGoroutine bool) (inline bool, err error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dropped {
		return false, nil
	}
	if err := t.stream.Advance(frame); err != nil {
		return false, err
	}
	if t.stream.Backlog() > maxBacklog {
		return false, fault.New(fault.Unavailable, "the client left more than %d MiB unread", maxBacklog>>20)
	}
	switch size := len(frame.Data); {
	case size == 0:
	case !t.reading && !mayWait && (ownGoroutine || (size <= maxInline && t.reserved == 0)):
		inline = true
	default:
		err = t.enqueue(frame.Data)
	}
	t.flush()
	return inline, err
}

// enqueue does not tell the client that the data has arrived, so its window bounds the queue.
func (t *transport) enqueue(data []byte) error {
	t.stream.Unhandled += len(data)
	if t.stream.Unhandled > wire.MaxWindow {
		return fault.New(fault.LimitExceeded, "the client sent more than its window of %d MiB", wire.MaxWindow>>20)
	}
	t.unread = append(t.unread, bytes.Clone(data))
	if !t.reading {
		t.reading = true
		go t.readQueued()
	}
	return nil
}

// readQueued ends when the queue is empty, so an idle transport has no goroutine.
func (t *transport) readQueued() {
	for handled := 0; ; {
		data, lost := t.nextUnread(handled)
		if lost {
			t.conn.Lost()
		}
		if data == nil {
			return
		}
		if err := t.handle(data); err != nil {
			t.lose(err)
		}
		handled = len(data)
	}
}

func (t *transport) nextUnread(handled int) (data []byte, lost bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.dropped {
		t.stream.Unhandled -= handled
		t.flush()
	}
	if len(t.unread) == 0 {
		t.unread = nil
		t.reading = false
		return nil, t.lost
	}
	data = t.unread[0]
	t.unread[0] = nil
	t.unread = t.unread[1:]
	return data, false
}

func (t *transport) handle(data []byte) error {
	packets, err := t.gatherer.Add(data, nil)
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

// reserve accounts for the buffer of an unfinished request.
func (t *transport) reserve(bytes int) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.dropped {
		return fault.New(fault.Unavailable, "the link has ended")
	}
	fits := t.server.growPartial(bytes - t.reserved)
	t.reserved = bytes
	if !fits {
		return fault.New(fault.Unavailable, "more than %d MiB of unfinished requests are waiting", maxPartial>>20)
	}
	return nil
}
