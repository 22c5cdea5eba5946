package frontend

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/probe"
	"github.com/postbag/postbag/internal/nonblocking"
	"github.com/postbag/postbag/internal/wire"
)

// maxBacklog is how many bytes may wait for a client that does not read before
// it gets no more credit. At four times as many, its commands are not taken either.
const maxBacklog = 4 << 20

// Conn is one client's socket and its connection to the broker. But for Post and
// Outbox, only the goroutine of Protocol.Serve may use it.
type Conn struct {
	Outbox Outbox

	server *Server
	// socket is watched, or TLS on top of it.
	socket  net.Conn
	watched *watchedConn
	// tryWrite is nil with TLS, which only the writing goroutine may use.
	tryWrite func([]byte) int
	// keepAliveEvery takes their interval to the writing goroutine.
	keepAliveEvery chan time.Duration
	inbox          inbox
	// drained is signalled when the Outbox has shrunk.
	drained chan struct{}
	// ended is why the connection must end, once that is so.
	ended error

	// broker is nil until a login, and loggedIn says that the broker has accepted that login.
	broker   *broker.Conn
	loggedIn bool
	// loginDecided lets the reader go on after a login.
	loginDecided chan struct{}
	onEvent      func(wire.Event)
	// stopWatchingUser keeps the revocation of the last login's user from ending the connection.
	stopWatchingUser func() bool

	requests     requests
	transactions map[*Transaction]bool
}

func newConn(s *Server, socket net.Conn) *Conn {
	watched := newWatchedConn(socket)
	watched.pausesReading = s.protocol.PausesReading
	c := &Conn{
		Outbox:         Outbox{wake: make(chan struct{}, 1)},
		server:         s,
		socket:         watched,
		watched:        watched,
		inbox:          inbox{wake: make(chan struct{}, 1)},
		keepAliveEvery: make(chan time.Duration, 1),
		drained:        make(chan struct{}, 1),
		loginDecided:   make(chan struct{}, 1),
		requests:       requests{awaited: map[uint64]awaited{}, lastID: firstLocalID, allParkedBytes: &s.parkedBytes},
		transactions:   map[*Transaction]bool{},
	}
	c.stopWatchingUser = func() bool { return false }
	if s.options.TLS != nil {
		c.socket = tls.Server(watched, s.options.TLS)
	} else {
		c.tryWrite = nonblocking.Writer(socket)
	}
	return c
}

// Handshake lets greet use the socket directly, for a limited time. greet returns how
// long either side may be silent from then on, or 0 if there are no keep-alives.
func (c *Conn) Handshake(greet func(socket io.ReadWriter) (silence time.Duration, err error)) error {
	stopWatching := context.AfterFunc(c.server.acceptor.ctx, c.abort)
	defer stopWatching()
	cutOff := time.AfterFunc(loginTimeout, c.abort)
	defer cutOff.Stop()
	silence, err := greet(c.socket)
	if err != nil {
		return err
	}
	if silence > 0 {
		c.AgreeOnKeepAlives(limitFor(silence), silence/3)
		c.watched.writeLimit = limitFor(silence)
	}
	return nil
}

// AgreeOnKeepAlives drops a client that sends nothing for the limit, and sends it one at the interval. Either may be 0 for none. It is called at most once.
func (c *Conn) AgreeOnKeepAlives(limit, interval time.Duration) {
	c.watched.readLimit.Store(int64(limit))
	if interval > 0 {
		c.keepAliveEvery <- interval
	}
}

// WaitOutStalls keeps a client that does not read, because what is on its way there is stored nowhere else. The limit on silence still holds.
func (c *Conn) WaitOutStalls() { c.watched.waitsOutStalls.Store(true) }

// abort closes the socket beneath TLS, which would wait to say goodbye.
func (c *Conn) abort() { c.watched.Close() }

// errNoGreeting is how a load balancer's probe ends.
var errNoGreeting = errors.New("it ended before the client's greeting")

// BeforeGreeting wraps an error from before the client's first bytes. If the client
// only hung up or stayed silent, as a load balancer's probe does, no warning is logged.
func BeforeGreeting(err error) error {
	if probe.IsHangUp(err) || errors.Is(err, io.ErrClosedPipe) || errors.Is(err, errSilent) {
		return fmt.Errorf("%w: %w", errNoGreeting, err)
	}
	return err
}

// End closes the connection once the Outbox is written. The first cause counts, and io.EOF is not logged.
func (c *Conn) End(cause error) { c.ended = cmp.Or(c.ended, cause) }

// Ended returns the cause that End was given, or nil.
func (c *Conn) Ended() error { return c.ended }

// Post runs work on the connection's goroutine. Any goroutine may call it.
func (c *Conn) Post(work func()) {
	c.inbox.add(work)
	signal(c.inbox.wake)
}

// CatchUp handles at once the events that have come. It is for a command that may follow from what another connection has been told.
func (c *Conn) CatchUp() { c.inbox.runAll() }

// Congested reports whether the client has left so much unread that its consumers should get no credit.
func (c *Conn) Congested() bool { return c.Outbox.backlog() > maxBacklog }

// HasWrittenAll gives the socket what it takes at once, and reports whether that leaves nothing. If not, GrantCredit is called when there is less.
func (c *Conn) HasWrittenAll() bool {
	c.Outbox.flush(c.tryWrite)
	return c.Outbox.backlog() == 0
}

// closeWrite tells the client that nothing more will come.
func (c *Conn) closeWrite() {
	for _, layer := range []net.Conn{c.socket, c.watched.Conn} {
		if halves, ok := layer.(interface{ CloseWrite() error }); ok {
			_ = halves.CloseWrite() // the socket is closed in any case
		}
	}
}
