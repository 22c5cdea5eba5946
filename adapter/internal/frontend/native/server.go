// Package native is the front end for Postbag's own clients. It turns NATS
// messages into transports, each an ordered stream of requests and events.
//
// The NATS server accepts the sockets and checks TLS and passwords, and a client
// keeps its open transactions itself. So it needs none of package frontend's sockets.
package native

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

const (
	tickEvery = wire.Heartbeat / 2
	// tickSubject is one that no client may publish to.
	tickSubject   = wire.ToBroker + "tick.tick"
	maxTransports = 65_536
	// maxPartial bounds the buffers for the unfinished requests of all clients together.
	maxPartial = 1 << 30
	// maxInbound bounds the frames that wait to be read. A transport that loses one
	// is reset, and its client asks again.
	maxInbound = 512 << 20
)

// Server serves clients until it is closed.
type Server struct {
	conn    *nats.Conn
	attach  func(client broker.Client, user string) handler
	pacer   *pacer
	logger  *slog.Logger
	quit    chan struct{}
	workers sync.WaitGroup

	mu         sync.Mutex
	transports map[string]*transport
	partial    int
}

// Open serves the clients that reach conn's account, and owns conn.
func Open(conn *nats.Conn, b *broker.Broker, logger *slog.Logger) (*Server, error) {
	srv, err := serve(conn, func(client broker.Client, user string) handler { return b.Attach(client, user) }, logger)
	if err != nil {
		return nil, err
	}
	srv.workers.Go(srv.sendHeartbeats)
	return srv, nil
}

func serve(conn *nats.Conn, attach func(broker.Client, string) handler, logger *slog.Logger) (*Server, error) {
	srv := &Server{conn: conn, attach: attach, pacer: newPacer(), logger: logger, quit: make(chan struct{}), transports: map[string]*transport{}}
	subscription, err := conn.Subscribe(wire.ToBroker+"*.*", srv.receive)
	if err == nil {
		err = errors.Join(subscription.SetPendingLimits(-1, maxInbound), conn.Flush())
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("subscribe to the clients' requests: %w", err)
	}
	srv.workers.Go(func() { srv.pacer.run(srv.quit) })
	return srv, nil
}

// Close sends what is buffered, and stops.
func (srv *Server) Close() {
	close(srv.quit)
	srv.workers.Wait()
	_ = srv.conn.FlushTimeout(time.Second) // clients retry whatever they do not hear
	srv.conn.Close()
}

// sendHeartbeats keeps clients from timing out, even while the broker is busy.
func (srv *Server) sendHeartbeats() {
	ticker := time.NewTicker(tickEvery)
	defer ticker.Stop()
	for {
		select {
		case <-srv.quit:
			return
		case <-ticker.C:
		}
		transports := srv.allTransports()
		for _, t := range transports {
			t.heartbeat()
		}
		// Silence is counted in the same queue as the clients' frames, so a
		// broker that was slow or frozen does not blame them for it.
		if len(transports) > 0 {
			_ = srv.conn.Publish(tickSubject, nil)
		}
	}
}

func (srv *Server) allTransports() []*transport {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	transports := make([]*transport, 0, len(srv.transports))
	for _, t := range srv.transports {
		transports = append(transports, t)
	}
	return transports
}

func (srv *Server) receive(m *nats.Msg) {
	if m.Subject == tickSubject {
		for _, t := range srv.allTransports() {
			t.silentTicks++
			if time.Duration(t.silentTicks)*tickEvery >= wire.Lease {
				t.lose(fault.New(fault.Unavailable, "the client was silent for %v", wire.Lease))
			}
		}
		return
	}
	address := wire.Address(m.Subject)
	srv.mu.Lock()
	t := srv.transports[address]
	srv.mu.Unlock()
	if m.Header.Get("Status") == "503" { // nobody heard the last frame to this client
		if t != nil {
			t.lose(fault.New(fault.Unavailable, "the client's socket has closed"))
		}
		return
	}
	frame, err := wire.DecodeFrame(m.Data)
	clientReset := err == nil && frame.Reset != nil
	if clientReset {
		err = fault.New(fault.Unavailable, "the client gave up the link")
	}
	if err == nil && t == nil {
		t, err = srv.open(address, frame)
	}
	if err == nil {
		err = t.accept(frame)
	}
	switch {
	case err == nil:
	case t != nil:
		t.lose(err)
	case !clientReset:
		srv.reset(address, err)
	}
}

func (srv *Server) open(address string, first wire.Frame) (*transport, error) {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if !first.Opens() {
		return nil, fault.New(fault.Unavailable, "the broker does not know this link")
	}
	if len(srv.transports) >= maxTransports {
		return nil, fault.New(fault.Unavailable|fault.LimitExceeded, "the broker has its maximum of %d connections", maxTransports)
	}
	t := &transport{server: srv, address: address, inbox: wire.ToClient + address, outbox: wire.ToBroker + address}
	t.stream.Window = freeWindow
	t.gatherer.Reserve = t.reserve
	t.conn = srv.attach(t, wire.UserOf(address))
	srv.transports[address] = t
	return t, nil
}

// growPartial accounts for unfinished requests, and reports whether they fit.
func (srv *Server) growPartial(bytes int) bool {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	srv.partial += bytes
	return bytes <= 0 || srv.partial <= maxPartial
}

// reset tells a client that its transport has ended. The answer goes to the transport's
// own inbox: a reply subject is never used, since a client can forge it.
func (srv *Server) reset(address string, cause error) {
	frame := wire.Frame{Reset: fault.Flatten(cause)}
	_ = srv.conn.Publish(wire.ToClient+address, frame.Append(nil)) // else the client notices the silence
}
