// Package nonblocking lets whoever has bytes for a socket write them, without the risk of
// waiting for the other end and without waking a goroutine that does the writing.
package nonblocking

import (
	"errors"
	"net"
	"sync"
)

// ErrBacklog is the error of a write past the limit.
var ErrBacklog = errors.New("the other end has left too much unread")

// Conn is a net.Conn whose Write never waits. What the socket does not take at
// once is copied, and a goroutine writes it. TLS can lie on top.
type Conn struct {
	net.Conn
	tryWrite func([]byte) int
	limit    int

	mu      sync.Mutex
	backlog []byte
	// drained is nil unless the goroutine runs, and is closed when that ends.
	drained chan struct{}
	err     error
}

// New returns a Conn that fails once more than limit bytes wait for their turn.
func New(conn net.Conn, limit int) *Conn {
	return &Conn{Conn: conn, tryWrite: Writer(conn), limit: limit}
}

// Write may report the failure of an earlier one. A failure closes the connection.
func (c *Conn) Write(data []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	rest := data
	if c.err == nil && c.drained == nil {
		rest = rest[c.tryWrite(rest):]
	}
	if c.err == nil && len(c.backlog)+len(rest) > c.limit {
		c.fail(ErrBacklog)
	}
	if c.err != nil {
		return 0, c.err
	}
	c.backlog = append(c.backlog, rest...)
	if len(rest) > 0 && c.drained == nil {
		c.drained = make(chan struct{})
		go c.drain()
	}
	return len(data), nil
}

func (c *Conn) drain() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.backlog) > 0 {
		data := c.backlog
		c.backlog = nil
		c.mu.Unlock()
		_, err := c.Conn.Write(data)
		c.mu.Lock()
		if err != nil {
			c.fail(err)
		}
	}
	close(c.drained)
	c.drained = nil
}

// fail also ends a Read, which is how the owner learns of it if it writes no more.
func (c *Conn) fail(err error) {
	c.err = err
	c.backlog = nil
	c.Close()
}

// Drain waits until what was written so far is in the socket, or has failed. A write deadline bounds it.
func (c *Conn) Drain() {
	c.mu.Lock()
	drained := c.drained
	c.mu.Unlock()
	if drained != nil {
		<-drained
	}
}
