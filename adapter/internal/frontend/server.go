// Package frontend is what the protocols on plain sockets share: accepting, TLS,
// login, limits, the outgoing buffer and open transactions.
//
// A protocol gives [Listen] a function that serves one [Conn]. That function
// calls [Conn.Handshake] if the protocol has one, and then [Run] with a [Handler], which reads the
// client's commands and turns them into the broker's requests.
package frontend

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"net"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/broker"
)

// These limits are over all connections of one Server.
const (
	maxConnections = 16_384
	// maxLargeFrames bounds the bytes of the large frames that are read and not yet handled.
	maxLargeFrames = 512 << 20
	// maxUncommitted bounds the bytes of the messages of open transactions.
	maxUncommitted = 1 << 30
	// maxParked bounds the bytes of the sends that have no answer and wait for room. Past it, a connection that has any is not read.
	maxParked = 64 << 20
)

// Options describe a Server.
type Options struct {
	Listen string
	// TLS, if set, is required of every client.
	TLS    *tls.Config
	Users  *access.Users
	Broker *broker.Broker
	Logger *slog.Logger
}

// Protocol is what a Server speaks.
type Protocol struct {
	// Name is for errors, and ClosedMessage is logged when a connection fails.
	Name, ClosedMessage string
	// Lingers has a closing socket take the client's input for a moment longer. Otherwise a reset could destroy the last frames.
	Lingers bool
	// PausesReading says that its clients read nothing while their application works. One that still sends is then not dropped for that.
	PausesReading bool
	// Serve runs on the connection's own goroutine. It returns why the connection
	// ended: nil or io.EOF if there is nothing to log.
	Serve func(*Conn) error
}

// Server serves one protocol's clients until it is closed.
type Server struct {
	options  Options
	acceptor *Acceptor
	protocol Protocol

	largeFrames, uncommitted *semaphore.Weighted
	parkedBytes              atomic.Int64
}

// Listen starts accepting.
func Listen(o Options, p Protocol) (*Server, error) {
	s := &Server{options: o, protocol: p, largeFrames: semaphore.NewWeighted(maxLargeFrames), uncommitted: semaphore.NewWeighted(maxUncommitted)}
	s.acceptor = NewAcceptor(maxConnections, o.Logger, p.ClosedMessage)
	err := s.acceptor.Listen(o.Listen, func(socket net.Conn) error { return p.Serve(newConn(s, socket)) })
	if err != nil {
		s.Close()
		return nil, fmt.Errorf("listen for %s: %w", p.Name, err)
	}
	return s, nil
}

// Addr returns the address, with the port that was chosen.
func (s *Server) Addr() string { return s.acceptor.Addr() }

// Close follows the broker's Close. It sends the broker's last events, and ends every connection.
func (s *Server) Close() { s.acceptor.Close() }
