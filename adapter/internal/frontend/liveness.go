package frontend

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"sync/atomic"
	"time"
)

const (
	// DefaultSilence is how long a client may send nothing. It is ActiveMQ's default, which allows for a long garbage collection.
	DefaultSilence = 30 * time.Second
	// loginTimeout is the longest silence until the client has said who it is. A Java connection does that only when it is first used.
	loginTimeout = 30 * time.Second
	// A limit is waited out in so many steps. They are counted, so a pause of the broker itself uses up only one.
	waitSteps = 8
	// briefWait tells a write that only fills the kernel's buffer from one that has to wait for the client.
	briefWait = 10 * time.Millisecond
)

var (
	errSilent  = errors.New("the client has sent nothing")
	errStalled = errors.New("the client has taken nothing of what waits for it")
)

// watchedConn fails a read or a write once the client has stopped moving bytes. It sets its own deadlines.
// It lies beneath TLS, which cannot go on writing after a deadline has passed.
type watchedConn struct {
	net.Conn
	// readLimit is a time.Duration, or 0 if the client sends no keep-alives. writeLimit does not change after the handshake.
	readLimit  atomic.Int64
	writeLimit time.Duration
	// loggedIn says that the client has logged in.
	loggedIn atomic.Bool
	// draining says that the client has made room for a write that was waiting, which shows that it is alive.
	draining atomic.Bool
	// pausesReading is the Protocol's. heard says that the client has sent something since a waiting write last looked.
	pausesReading bool
	heard         atomic.Bool
	// waitsOutStalls lifts the limit on writes.
	waitsOutStalls atomic.Bool
}

// tcpKeepAlive finds a machine that has vanished within the limit of DefaultSilence, if its client has no keep-alives of its own.
var tcpKeepAlive = net.KeepAliveConfig{Enable: true, Idle: 15 * time.Second, Interval: 5 * time.Second, Count: 5}

func newWatchedConn(socket net.Conn) *watchedConn {
	if tcp, isTCP := socket.(*net.TCPConn); isTCP {
		_ = tcp.SetKeepAliveConfig(tcpKeepAlive) // a system that lacks a part keeps its default for that
	}
	return &watchedConn{Conn: socket, writeLimit: limitFor(DefaultSilence)}
}

// limitFor leaves time for a keep-alive that is late.
func limitFor(agreedSilence time.Duration) time.Duration {
	return max(agreedSilence+agreedSilence/3, 0)
}

func (c *watchedConn) Read(buf []byte) (int, error) {
	n, err := c.read(buf)
	if err == nil {
		c.heard.Store(true)
	} else { // behind a large backlog nobody takes the error, and only the write can end the connection
		c.waitsOutStalls.Store(false)
	}
	return n, err
}

func (c *watchedConn) read(buf []byte) (int, error) {
	limit := time.Duration(c.readLimit.Load())
	if limit == 0 && !c.loggedIn.Load() {
		limit = loginTimeout
	}
	for idle := 0; idle < waitSteps || limit == 0; idle++ {
		if err := c.SetReadDeadline(time.Now().Add(cmp.Or(limit, c.writeLimit) / waitSteps)); err != nil {
			return 0, err
		}
		n, err := c.Conn.Read(buf)
		switch {
		case !errors.Is(err, os.ErrDeadlineExceeded):
			return n, err
		case hasVanished(c.Conn, c.writeLimit):
			return 0, fmt.Errorf("%w for %v", errStalled, c.writeLimit)
		case c.draining.Swap(false):
			idle = -1
		}
	}
	return 0, fmt.Errorf("%w for %v", errSilent, limit)
}

// Write has a limit even without keep-alives, or a frozen client would keep its messages for ever.
func (c *watchedConn) Write(data []byte) (int, error) {
	limit := c.writeLimit
	if c.pausesReading { // its keep-alives may be further apart
		limit = max(limit, time.Duration(c.readLimit.Load()))
	}
	defer func() { _ = c.SetWriteDeadline(time.Time{}) }() // one that has passed would fail Conn.tryWrite
	written, err := c.writeWithin(briefWait, data)
	for idle := 0; errors.Is(err, os.ErrDeadlineExceeded); idle++ {
		if idle == waitSteps {
			return written, fmt.Errorf("%w for %v", errStalled, limit)
		}
		var n int
		n, err = c.writeWithin(limit/waitSteps, data[written:])
		written += n
		if n > 0 {
			c.draining.Store(true)
		}
		if n > 0 || c.waitsOutStalls.Load() || (c.pausesReading && c.heard.Swap(false)) {
			idle = -1
		}
	}
	return written, err
}

func (c *watchedConn) writeWithin(wait time.Duration, data []byte) (int, error) {
	if err := c.SetWriteDeadline(time.Now().Add(wait)); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}
