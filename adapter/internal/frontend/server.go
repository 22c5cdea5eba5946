// Package frontend is what the protocols on plain sockets share: accepting, TLS,
// login, limits, the outgoing buffer and open transactions.
//
// A protocol gives [Listen] a function that serves one [Conn]. That function
// calls [Conn.Handshake], and then [Run] with a [Handler], which reads the
// client's commands and turns them into the broker's requests.
package frontend

import (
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

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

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
	// Serve runs on the connection's own goroutine. It returns why the connection
	// ended: nil or io.EOF if there is nothing to log.
	Serve func(*Conn) error
}

// Server serves one protocol's clients until it is closed.
type Server struct {
	options  Options
	protocol Protocol
	listener net.Listener
	ctx      context.Context
	stop     context.CancelFunc
	workers  sync.WaitGroup

	connections, largeFrames, uncommitted *semaphore.Weighted
	parkedBytes                           atomic.Int64
	// failureLog bounds the lines that a stranger can cause.
	failureLog rate.Sometimes
}

// Listen starts accepting.
func Listen(o Options, p Protocol) (*Server, error) {
	listener, err := net.Listen("tcp", o.Listen)
	if err != nil {
		return nil, fmt.Errorf("listen for %s: %w", p.Name, err)
	}
	s := &Server{
		options:     o,
		protocol:    p,
		listener:    listener,
		connections: semaphore.NewWeighted(maxConnections),
		largeFrames: semaphore.NewWeighted(maxLargeFrames),
		uncommitted: semaphore.NewWeighted(maxUncommitted),
		failureLog:  rate.Sometimes{First: 10, Interval: time.Second},
	}
	s.ctx, s.stop = context.WithCancel(context.Background())
	s.workers.Go(s.accept)
	return s, nil
}

// Addr returns the address, with the port that was chosen.
func (s *Server) Addr() string { return s.listener.Addr().String() }

// Close follows the broker's Close. It sends the broker's last events, and ends every connection.
func (s *Server) Close() {
	s.stop()
	s.listener.Close()
	s.workers.Wait()
}

func (s *Server) accept() {
	for s.ctx.Err() == nil {
		socket, err := s.listener.Accept()
		if err != nil {
			time.Sleep(10 * time.Millisecond) // files may have run out
			continue
		}
		if !s.connections.TryAcquire(1) {
			s.logClosed(socket, fmt.Errorf("there are %d connections already", maxConnections))
			socket.Close()
			continue
		}
		s.workers.Go(func() {
			defer s.connections.Release(1)
			err := s.protocol.Serve(newConn(s, socket))
			socket.Close()
			s.logClosed(socket, err)
		})
	}
}

func (s *Server) logClosed(socket net.Conn, cause error) {
	log := func(level slog.Level) {
		s.options.Logger.Log(context.Background(), level, s.protocol.ClosedMessage, "from", socket.RemoteAddr().String(), "cause", cause)
	}
	switch {
	case errors.Is(cause, errNoGreeting):
		log(slog.LevelDebug)
	case cause != nil && !errors.Is(cause, io.EOF) && s.ctx.Err() == nil:
		s.failureLog.Do(func() { log(slog.LevelWarn) })
	}
}
