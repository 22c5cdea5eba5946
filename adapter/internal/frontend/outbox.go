package frontend

import (
	"slices"
	"sync"
)

// chunkBytes is how large the tail may grow, since growing copies it. An idle connection keeps one of up to keptBytes.
const chunkBytes, keptBytes = 64 << 10, 4 << 10

// Outbox holds the frames that wait for a socket. Any goroutine may add to it.
type Outbox struct {
	// wake is signalled when there may be something to write.
	wake chan struct{}

	mu sync.Mutex
	// urgent goes ahead of the ordinary frames, and no hold delays it.
	urgent []byte
	// The ordinary frames are parts followed by tail. A part may be shared with other connections.
	parts [][]byte
	tail  []byte
	holds []hold
	// partBytes is the size of parts, and writing that of what has been taken and is not yet sent.
	partBytes, writing int
}

// hold keeps back the ordinary frames from a part on, until a channel is closed.
type hold struct {
	part  int
	until <-chan struct{}
}

// Append queues the frame that encode adds to a buffer. On an error, encode must return the buffer as it was.
func (o *Outbox) Append(encode func(buf []byte) ([]byte, error)) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tail, err = encode(o.tail)
	return err
}

// AppendShared is Append for a frame that refers to large, immutable bytes instead of
// copying them. encode returns the buffer with its frame added, as parts followed by a tail.
func (o *Outbox) AppendShared(encode func(buf []byte) (parts [][]byte, tail []byte, err error)) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	parts, tail, err := encode(o.tail)
	if err != nil {
		return err
	}
	o.addParts(parts...)
	o.tail = tail
	if len(tail) > chunkBytes-keptBytes {
		o.closeTail()
		o.tail = make([]byte, 0, chunkBytes)
	}
	return nil
}

// flush saves waking the writer for a few frames that the socket takes at once. tryWrite may be nil.
func (o *Outbox) flush(tryWrite func([]byte) int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	isAlone := o.writing == 0 && len(o.urgent) == 0 && len(o.parts) == 0 && len(o.holds) == 0
	if isAlone && tryWrite != nil && len(o.tail) > 0 {
		// Nothing may go ahead of the rest of a frame that is begun.
		o.urgent = append(o.urgent, o.tail[tryWrite(o.tail):]...)
		o.tail = o.tail[:0]
		if cap(o.tail) > keptBytes {
			o.tail = nil
		}
	}
	if !isAlone || len(o.urgent)+len(o.tail) > 0 {
		signal(o.wake)
	}
}

func (o *Outbox) addParts(parts ...[]byte) {
	for _, part := range parts {
		o.parts = append(o.parts, part)
		o.partBytes += len(part)
	}
}

func (o *Outbox) closeTail() {
	if len(o.tail) > 0 {
		o.addParts(o.tail)
	}
	o.tail = nil
}

// AppendUrgent is for a small frame that does not depend on those before it. It is written at once.
func (o *Outbox) AppendUrgent(encode func(buf []byte) []byte) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.urgent = encode(o.urgent)
	signal(o.wake)
}

// HoldUntil keeps back what is appended from now on, until the channel is closed.
func (o *Outbox) HoldUntil(released <-chan struct{}) {
	if isClosed(released) {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.closeTail()
	o.holds = append(o.holds, hold{len(o.parts), released})
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// take returns what may be written now, or with all everything. The rest waits for released, which is nil if nothing is held.
func (o *Outbox) take(all bool) (frames [][]byte, released <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.holds) > 0 && (all || isClosed(o.holds[0].until)) {
		o.holds = o.holds[1:]
	}
	var end int
	if len(o.holds) > 0 {
		end = o.holds[0].part
		released = o.holds[0].until
	} else {
		o.closeTail()
		end = len(o.parts)
	}
	for i := range o.holds {
		o.holds[i].part -= end
	}
	o.writing = len(o.urgent)
	if len(o.urgent) > 0 {
		frames = append(frames, o.urgent)
	}
	o.urgent = nil
	for _, part := range o.parts[:end] {
		frames = append(frames, part)
		o.partBytes -= len(part)
		o.writing += len(part)
	}
	o.parts = slices.Delete(o.parts, 0, end)
	return frames, released
}

// sent follows the write of what take returned, and reports whether that was anything.
func (o *Outbox) sent() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	shrunk := o.writing > 0
	o.writing = 0
	return shrunk
}

func (o *Outbox) backlog() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.urgent) + o.partBytes + len(o.tail) + o.writing
}
