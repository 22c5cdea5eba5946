package frontend

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// Acceptor gives each of a bounded number of sockets a goroutine, and logs why one has failed.
type Acceptor struct {
	// ctx ends with Close.
	ctx      context.Context
	stop     context.CancelFunc
	listener net.Listener
	workers  sync.WaitGroup

	logger        *slog.Logger
	closedMessage string
	// failureLog bounds the lines that a stranger can cause.
	failureLog rate.Sometimes

	mu          sync.Mutex
	open, limit int
}

// NewAcceptor returns one that does not listen yet. closedMessage is logged when a connection fails.
func NewAcceptor(limit int, logger *slog.Logger, closedMessage string) *Acceptor {
	a := &Acceptor{limit: limit, logger: logger, closedMessage: closedMessage, failureLog: rate.Sometimes{First: 10, Interval: time.Second}}
	a.ctx, a.stop = context.WithCancel(context.Background())
	return a
}

// Context ends when the Acceptor is closed. The functions that serve its sockets must then return.
func (a *Acceptor) Context() context.Context { return a.ctx }

// Listen passes each socket that connects to Start.
func (a *Acceptor) Listen(address string, serve func(net.Conn) error) (err error) {
	a.listener, err = net.Listen("tcp", address)
	if err != nil {
		return err
	}
	a.workers.Go(func() {
		for a.ctx.Err() == nil {
			socket, err := a.listener.Accept()
			if err != nil {
				time.Sleep(10 * time.Millisecond) // files may have run out
				continue
			}
			a.Start(socket, serve)
		}
	})
	return nil
}

// Addr returns the address, with the port that was chosen, or "" without Listen.
func (a *Acceptor) Addr() string {
	if a.listener == nil {
		return ""
	}
	return a.listener.Addr().String()
}

// Start serves a socket and then closes it. serve returns why it ended: nil or io.EOF if there is nothing to log.
func (a *Acceptor) Start(socket net.Conn, serve func(net.Conn) error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.open == a.limit || a.ctx.Err() != nil {
		a.closeSocket(socket, fmt.Errorf("there are %d connections already", a.limit))
		return
	}
	a.open++
	a.workers.Go(func() {
		a.closeSocket(socket, serve(socket))
		a.mu.Lock()
		defer a.mu.Unlock()
		a.open--
	})
}

func (a *Acceptor) closeSocket(socket net.Conn, cause error) {
	socket.Close()
	log := func(level slog.Level) {
		a.logger.Log(context.Background(), level, a.closedMessage, "from", socket.RemoteAddr().String(), "cause", cause)
	}
	switch {
	case errors.Is(cause, errNoGreeting):
		log(slog.LevelDebug)
	case cause != nil && !errors.Is(cause, io.EOF) && a.ctx.Err() == nil:
		a.failureLog.Do(func() { log(slog.LevelWarn) })
	}
}

// Close stops accepting, and waits until every socket has been served.
func (a *Acceptor) Close() {
	a.mu.Lock()
	a.stop()
	a.mu.Unlock()
	if a.listener != nil {
		a.listener.Close()
	}
	a.workers.Wait()
}
