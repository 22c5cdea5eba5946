package frontend

import (
	"sync"
)

// Outbox holds the frames that wait for a socket. Any goroutine may add to it.
type Outbox struct {
	// wake is signalled when there may be something to write.
	wake chan struct{}

	mu sync.Mutex
	// urgent goes ahead of ordinary, and no hold delays it.
	urgent, ordinary []byte
	holds            []hold
	// writing is the size of what has been taken, and is not yet sent.
	writing int
}

// hold keeps back the ordinary frames from an offset on, until a channel is closed.
type hold struct {
	offset int
	until  <-chan struct{}
}

// Append queues the frame that encode adds to a buffer. On an error, encode must return the buffer as it was.
func (o *Outbox) Append(encode func(buf []byte) ([]byte, error)) (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.ordinary, err = encode(o.ordinary)
	return err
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
	o.holds = append(o.holds, hold{len(o.ordinary), released})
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
func (o *Outbox) take(all bool) (frames [2][]byte, released <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for len(o.holds) > 0 && (all || isClosed(o.holds[0].until)) {
		o.holds = o.holds[1:]
	}
	end := len(o.ordinary)
	rest := []byte(nil)
	if len(o.holds) > 0 {
		end = o.holds[0].offset
		released = o.holds[0].until
		rest = o.ordinary[end:]
	}
	for i := range o.holds {
		o.holds[i].offset -= end
	}
	frames = [2][]byte{o.urgent, o.ordinary[:end]}
	o.writing = len(o.urgent) + end
	o.urgent = nil
	o.ordinary = rest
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
	return len(o.urgent) + len(o.ordinary) + o.writing
}
