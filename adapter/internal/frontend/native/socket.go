package native

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/nonblocking"
	"github.com/postbag/postbag/internal/wire"
)

var errSocketClosed = fault.New(fault.Unavailable, "the client's socket has closed")

// socket is a client's connection to the Port, and the carrier of a direct transport.
type socket struct {
	raw *nonblocking.Conn
	// conn is raw, or TLS on top of it.
	conn   net.Conn
	reader *bufio.Reader
	// from is the client's address, or "" for this process.
	from string
	// silentTicks, if set, counts while the socket is read and gives nothing.
	silentTicks *atomic.Int32
	ending      sync.Once
}

func newSocket(conn net.Conn, from string) *socket {
	s := &socket{raw: nonblocking.New(conn, wire.MaxSocketBacklog), from: from}
	s.conn = s.raw
	s.reader = bufio.NewReaderSize(s, wire.MaxLine)
	return s
}

// Read takes any bytes as a sign of life, and the time between two reads not as silence.
func (s *socket) Read(buf []byte) (int, error) {
	if s.silentTicks != nil {
		s.silentTicks.Store(0)
		defer s.silentTicks.Store(notListening)
	}
	return s.conn.Read(buf)
}

func (s *socket) send(appendFrame func([]byte) []byte, _ bool) {
	frame := frames.Get().(*[]byte)
	defer frames.Put(frame)
	*frame = wire.AppendWithLength((*frame)[:0], appendFrame)
	_, _ = s.conn.Write(*frame) // a failure ends the reading too
}

// end leaves the client a moment to read the last frames and to hang up. A socket
// that is closed with unread data may lose what was written to it.
func (s *socket) end() {
	s.ending.Do(func() { _ = s.raw.SetDeadline(time.Now().Add(closeTimeout)) })
}

// closeWrite sends what is left, and then the end of the stream.
func (s *socket) closeWrite() {
	s.end()
	s.raw.Drain()
	if tcp, isTCP := s.raw.Conn.(*net.TCPConn); isTCP {
		_ = tcp.CloseWrite() // the deadline ends it too
	} else {
		s.raw.Close()
	}
}

func (s *socket) awaitHangUp() {
	s.closeWrite()
	_, _ = io.Copy(io.Discard, s.raw)
}

// serveSocket checks the login, and reads frames until the transport ends.
func (srv *Server) serveSocket(s *socket, loginLine []byte, users *access.Users) error {
	var login wire.Login
	if json.Unmarshal(loginLine, &login) != nil { // its error may quote the password
		err := fault.New(fault.InvalidArgument, "the login is malformed, or longer than %d bytes", wire.MaxLine)
		reset(s, err)
		return err
	}
	valid := users.UntilRevoked(login.User)
	if !users.LoginFrom(login.User, login.Password, s.from) {
		reset(s, fault.New(fault.Security, "the broker refused the user or the password"))
		return nil // users has logged it
	}
	t, err := srv.open(wire.NewAddress(login.User), cmp.Or(s.from, "in process"), s)
	if err != nil {
		reset(s, err)
		return nil
	}
	s.silentTicks = &t.silentTicks
	defer context.AfterFunc(srv.ctx, func() { t.Drop(errStopped) })()
	defer context.AfterFunc(valid, func() { t.lose(access.ErrRevoked) })() // the broker has dropped it, unless the login raced the reload
	accept := func(frame wire.Frame) error { return t.accept(frame, true) }
	for err == nil {
		err = wire.ReadFrame(s.reader, accept)
	}
	if _, isFault := errors.AsType[*fault.Error](err); !isFault && !errors.Is(err, wire.ErrGap) {
		err = errSocketClosed
	}
	t.lose(err)
	return nil
}
