package frontend

import (
	"bufio"
	"context"
	"io"
	"time"

	"github.com/postbag/postbag/internal/fault"
)

const (
	// MaxLoginFrame is the largest frame until the client has logged in.
	MaxLoginFrame = 64 << 10
	// largeFrame is the size above which a frame counts against maxLargeFrames.
	largeFrame = 256 << 10
)

// Reader is the bytes that a client sends.
type Reader struct {
	*bufio.Reader
	ctx  context.Context
	conn *Conn
	// reserved is the current frame's part of Server.largeFrames.
	reserved int64
}

// MaxFrame returns the protocol's limit once the client has logged in, and MaxLoginFrame before.
func (r *Reader) MaxFrame(protocolLimit int) int {
	if r.conn.watched.loggedIn.Load() {
		return protocolLimit
	}
	return MaxLoginFrame
}

// Reserve comes before a frame of so many bytes is read into memory. If the frame
// is large it waits for room, which is freed when the command has been handled.
func (r *Reader) Reserve(bytes int) error {
	if bytes <= largeFrame {
		return nil
	}
	if err := r.conn.server.largeFrames.Acquire(r.ctx, int64(bytes)); err != nil {
		return err
	}
	r.reserved += int64(bytes)
	return nil
}

// Hold is Reserve for a frame that grows as it arrives, and now takes so many bytes in all. It waits only briefly, since all frames may be waiting to grow.
func (r *Reader) Hold(bytes int) error {
	const timeout = 5 * time.Second
	more := int64(bytes) - r.reserved
	if bytes <= largeFrame || more <= 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(r.ctx, timeout)
	defer cancel()
	if r.conn.server.largeFrames.Acquire(ctx, more) != nil {
		return fault.New(fault.Full, "the large frames that are being read take %d MiB already", maxLargeFrames>>20)
	}
	r.reserved += more
	return nil
}

// DiscardRest is the Read of a connection that takes no more commands, and that its Handler will end.
func (r *Reader) DiscardRest() error {
	_, _ = io.Copy(io.Discard, r.Reader)
	<-r.ctx.Done()
	return io.EOF
}

type frame[C any] struct {
	command  C
	reserved int64
}

// readFrames passes on commands until there is an error.
func readFrames[C any](ctx context.Context, c *Conn, h Handler[C], incoming chan<- frame[C]) error {
	r := &Reader{Reader: bufio.NewReaderSize(c.socket, 16<<10), ctx: ctx, conn: c}
	for {
		r.reserved = 0
		command, isLogin, err := h.Read(r)
		if err != nil {
			c.server.largeFrames.Release(r.reserved)
			return err
		}
		incoming <- frame[C]{command, r.reserved}
		if !isLogin {
			continue
		}
		// A failover replays large messages right behind its login.
		select {
		case <-c.loginDecided:
		case <-ctx.Done():
			return r.DiscardRest()
		}
	}
}

// writeFrames writes the Outbox whenever it is woken, and a last time when ctx ends.
func (c *Conn) writeFrames(ctx context.Context, keepAlive func()) error {
	const minKeepAliveInterval = 50 * time.Millisecond
	var keepAliveDue <-chan time.Time
	var released <-chan struct{}
	for ended := false; !ended; {
		select {
		case <-c.Outbox.wake:
		case <-released:
		case interval := <-c.keepAliveEvery:
			keepAliveDue = time.Tick(max(interval, minKeepAliveInterval))
		case <-keepAliveDue:
			keepAlive()
		case <-ctx.Done():
			ended = true
		}
		var batches [][]byte
		batches, released = c.Outbox.take(ended)
		for _, frames := range batches {
			if _, err := c.socket.Write(frames); err != nil {
				return err
			}
		}
		if c.Outbox.sent() {
			signal(c.drained)
		}
	}
	return nil
}
