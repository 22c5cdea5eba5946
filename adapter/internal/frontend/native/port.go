package native

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// greetingTimeout is how long a client may take over TLS and its first line.
	greetingTimeout = 6 * time.Second
	// closeTimeout is how long a closing socket may take to send what is left.
	closeTimeout = 500 * time.Millisecond
	// stallTimeout is how long a client that speaks NATS may leave a write waiting. The NATS server gives up sooner.
	stallTimeout = 30 * time.Second
)

// NATS is the node's own NATS server.
type NATS interface {
	// Greeting returns what its INFO line says.
	Greeting() wire.Greeting
	// Accept returns a connection, past that line, for a client at an address. "" is this process.
	// It fails only once the server is stopping.
	Accept(from string) (net.Conn, error)
}

// PortOptions describe a Port.
type PortOptions struct {
	// Listen is "" for no socket.
	Listen string
	// TLS, if set, is required of the clients there.
	TLS    *tls.Config
	Users  *access.Users
	NATS   NATS
	Logger *slog.Logger
}

// Port is where Go clients connect to a node. While the node is the master, it serves them directly.
// A client that speaks NATS is passed to the NATS server, through which it reaches the master wherever that is.
type Port struct {
	options  PortOptions
	acceptor *frontend.Acceptor
	// master is nil while the node's broker does not serve.
	master atomic.Pointer[Server]
}

// OpenPort starts accepting.
func OpenPort(o PortOptions) (*Port, error) {
	p := &Port{options: o, acceptor: frontend.NewAcceptor(maxTransports, o.Logger, "a client's socket was closed")}
	if o.Listen == "" {
		return p, nil
	}
	err := p.acceptor.Listen(o.Listen, func(conn net.Conn) error {
		return p.serve(newSocket(conn, conn.RemoteAddr().String()), o.TLS)
	})
	if err != nil {
		p.Close()
		return nil, fmt.Errorf("listen for clients: %w", err)
	}
	return p, nil
}

// Addr returns the address, with the port that was chosen, or "" when there is no socket.
func (p *Port) Addr() string { return p.acceptor.Addr() }

// Offer has new clients served directly, until the server is closed.
func (p *Port) Offer(srv *Server) {
	p.master.Store(srv)
	context.AfterFunc(srv.ctx, func() { p.master.CompareAndSwap(srv, nil) })
}

// DialInProcess returns a client's connection that needs no socket.
func (p *Port) DialInProcess() net.Conn {
	clientEnd, ownEnd := net.Pipe()
	p.acceptor.Start(ownEnd, func(conn net.Conn) error { return p.serve(newSocket(conn, ""), nil) })
	return clientEnd
}

// Close ends every connection.
func (p *Port) Close() { p.acceptor.Close() }

func (p *Port) serve(s *socket, encryption *tls.Config) error {
	defer context.AfterFunc(p.acceptor.Context(), s.end)()
	defer s.awaitHangUp()
	master := p.master.Load()
	greeting := p.options.NATS.Greeting()
	greeting.TLSRequired = encryption != nil
	greeting.Direct = master != nil
	line, err := s.greet(greeting, encryption)
	if err != nil {
		return err
	}
	login, isDirect := bytes.CutPrefix(line, []byte(wire.LoginPrefix))
	if isDirect && master != nil {
		return master.serveSocket(s, login, p.options.Users)
	}
	p.passToNATS(s, bytes.Clone(line))
	return nil
}

// passToNATS copies both ways. The server checks the login, and logs what is wrong.
func (p *Port) passToNATS(s *socket, firstLine []byte) {
	server, err := p.options.NATS.Accept(s.from)
	if err != nil {
		return // clients that reconnect during a clean stop are nothing to warn of
	}
	var writer sync.WaitGroup
	writer.Go(func() {
		defer s.closeWrite()
		defer server.Close()
		_, _ = io.Copy(waitingWriter{s}, server) // the client sees the end
	})
	defer writer.Wait()
	_, err = io.Copy(server, io.MultiReader(bytes.NewReader(firstLine), s.reader))
	if !errors.Is(err, io.ErrClosedPipe) { // else the server has closed, and its last words are on their way
		server.Close()
		s.end()
	}
}

// waitingWriter leaves it to the NATS server to buffer for a slow client. While a write
// waits, nobody sees that the server has dropped the client, so the wait needs a limit of its own.
type waitingWriter struct{ *socket }

func (w waitingWriter) Write(data []byte) (int, error) {
	cutOff := time.AfterFunc(stallTimeout, w.end)
	defer cutOff.Stop()
	defer w.raw.Drain()
	return w.conn.Write(data)
}

// greet returns the client's first line, or as much of it as a line may have.
func (s *socket) greet(greeting wire.Greeting, encryption *tls.Config) ([]byte, error) {
	cutOff := time.AfterFunc(greetingTimeout, s.end)
	defer cutOff.Stop()
	if _, err := s.conn.Write(greeting.Line()); err != nil {
		return nil, frontend.BeforeGreeting(err)
	}
	if encryption != nil {
		s.conn = tls.Server(s.raw, encryption)
	}
	line, err := s.reader.ReadSlice('\n')
	if err != nil && !errors.Is(err, bufio.ErrBufferFull) {
		return nil, frontend.BeforeGreeting(err)
	}
	return line, nil
}
