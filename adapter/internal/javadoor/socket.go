package javadoor

import (
	"bufio"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/postbag/postbag/adapter/internal/probe"
	"github.com/postbag/postbag/internal/openwire"
)

const (
	// maxLoginFrame is the largest frame until the client has said who it is.
	maxLoginFrame = 64 << 10
	largeFrame    = 256 << 10
	// lastWords is how long a closing socket may take to send what is left.
	lastWords = time.Second
)

// errNoGreeting is how a load balancer's probe ends.
var errNoGreeting = errors.New("it ended before the client's greeting")

// socket reads frames ahead, by a few, and writes them behind.
type socket struct {
	// Conn is line, or TLS on top of it.
	net.Conn
	line *watchedConn
	outbox
	door     *Door
	agreed   openwire.WireFormatInfo
	incoming chan frame
	// drained is signalled when the backlog has shrunk.
	drained chan struct{}
}

// frame holds a part of Door.largeFrames until it has been handled.
type frame struct {
	command openwire.Command
	weight  int64
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// greet agrees on the format.
func (d *Door) greet(raw net.Conn) (*socket, error) {
	line := &watchedConn{Conn: raw}
	s := &socket{
		Conn: line, line: line, outbox: outbox{wake: make(chan struct{}, 1)},
		door: d, incoming: make(chan frame, 64), drained: make(chan struct{}, 1),
	}
	if d.TLS != nil {
		s.Conn = tls.Server(line, d.TLS)
	}
	cutOff := time.AfterFunc(loginTime, func() { raw.Close() })
	defer cutOff.Stop()
	own := openwire.WireFormatInfo{Version: openwire.Version, Silence: silence, MaxFrame: openwire.MaxFrame}
	size, err := s.offer(own)
	if probe.IsHangUp(err) || errors.Is(err, errSilent) {
		return nil, fmt.Errorf("%w: %w", errNoGreeting, err)
	}
	if err != nil {
		return nil, err
	}
	first, err := openwire.ReadFrame(s, size)
	if err != nil {
		return nil, err
	}
	s.agreed, err = own.Agree(first)
	s.maxFrame, line.limit = int(s.agreed.MaxFrame), limitFor(s.agreed.Silence)
	return s, err
}

// offer sends the broker's greeting, and returns the size of the client's.
func (s *socket) offer(own openwire.WireFormatInfo) (size int, err error) {
	greeting, err := openwire.Append(nil, &own, maxLoginFrame)
	if err != nil {
		return 0, err
	}
	if _, err := s.Write(greeting); err != nil {
		return 0, err
	}
	return openwire.ReadSize(s, maxLoginFrame)
}

// read passes on frames until there is an error. loggedIn has a value once each login is decided.
func (s *socket) read(ctx context.Context, loggedIn <-chan struct{}) error {
	defer close(s.incoming)
	for r := bufio.NewReaderSize(s, 16<<10); ; {
		f, err := s.next(ctx, r)
		if err != nil {
			s.door.largeFrames.Release(f.weight)
			return err
		}
		s.incoming <- f
		// A failover replays large messages right behind its login.
		if _, isLogin := f.command.(*openwire.ConnectionInfo); isLogin {
			select {
			case <-loggedIn:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
}

func (s *socket) next(ctx context.Context, r io.Reader) (f frame, err error) {
	limit := maxLoginFrame
	if s.line.known.Load() {
		limit = openwire.MaxFrame
	}
	size, err := openwire.ReadSize(r, limit)
	if err != nil {
		return f, err
	}
	if size > largeFrame {
		if err := s.door.largeFrames.Acquire(ctx, int64(size)); err != nil {
			return f, err
		}
		f.weight = int64(size)
	}
	structure, err := openwire.ReadFrame(r, size)
	f.command, _ = structure.(openwire.Command)
	if err == nil && f.command == nil {
		err = errors.New("a frame holds no command")
	}
	return f, err
}

// write sends what is queued at each wake, and breaks a silence, until ctx ends.
func (s *socket) write(ctx context.Context) error {
	const leastBeat = 50 * time.Millisecond
	var beat <-chan time.Time
	if s.agreed.Silence > 0 {
		beat = time.Tick(max(s.agreed.Silence/3, leastBeat))
	}
	var released <-chan struct{}
	for ended := false; !ended; {
		select {
		case <-s.wake:
		case <-released:
		case <-beat:
			s.sendUrgent(&openwire.KeepAlive{})
		case <-ctx.Done():
			ended = true
		}
		var batches [2][]byte
		batches, released = s.take(ended)
		for _, frames := range batches {
			if len(frames) == 0 {
				continue
			}
			if _, err := s.Write(frames); err != nil {
				return err
			}
		}
		if s.sent() {
			signal(s.drained)
		}
	}
	return nil
}
