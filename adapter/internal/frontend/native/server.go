package native

import (
	"context"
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

var errStopped = fault.New(fault.Unavailable, "the broker has stopped")

// Server serves clients until it is closed.
type Server struct {
	conn   *nats.Conn
	attach func(client broker.Client, user, from string) handler
	pacer  *pacer
	logger *slog.Logger
	// ctx ends with Close.
	ctx     context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup

	mu         sync.Mutex
	transports map[string]*transport
	partial    int
}

// Open serves the clients that reach conn's account, and owns conn. Port.Offer adds those of a Port.
func Open(conn *nats.Conn, b *broker.Broker, logger *slog.Logger) (*Server, error) {
	srv, err := serve(conn, func(client broker.Client, user, from string) handler {
		attached := b.Attach(client, user)
		attached.SetOrigin("go", from)
		return attached
	}, logger)
	if err != nil {
		return nil, err
	}
	srv.workers.Go(srv.sendHeartbeats)
	return srv, nil
}

func serve(conn *nats.Conn, attach func(client broker.Client, user, from string) handler, logger *slog.Logger) (*Server, error) {
	srv := &Server{conn: conn, attach: attach, pacer: newPacer(), logger: logger, transports: map[string]*transport{}}
	subscription, err := conn.Subscribe(wire.ToBroker+"*.*", srv.receive)
	if err == nil {
		err = errors.Join(subscription.SetPendingLimits(-1, maxInbound), conn.Flush())
	}
	if err != nil {
		conn.Close()
		return nil, fmt.Errorf("subscribe to the clients' requests: %w", err)
	}
	srv.ctx, srv.stop = context.WithCancel(context.Background())
	srv.workers.Go(func() { srv.pacer.run(srv.ctx.Done()) })
	return srv, nil
}

// Close sends what is buffered, and stops.
func (srv *Server) Close() {
	srv.stop()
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
		case <-srv.ctx.Done():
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

func (srv *Server) countSilence() {
	for _, t := range srv.allTransports() {
		if time.Duration(t.silentTicks.Add(1))*tickEvery >= wire.Lease {
			t.lose(fault.New(fault.Unavailable, "the client was silent for %v", wire.Lease))
		}
	}
}

// open takes the address of the transport's subjects, and where the client is, as an operator would say it.
func (srv *Server) open(address, from string, c carrier) (*transport, error) {
	srv.mu.Lock()
	defer srv.mu.Unlock()
	if len(srv.transports) >= maxTransports {
		return nil, fault.New(fault.Unavailable|fault.LimitExceeded, "the broker has its maximum of %d connections", maxTransports)
	}
	t := &transport{server: srv, address: address, carrier: c}
	t.stream.Window = freeWindow
	t.gatherer.Reserve = t.reserve
	t.conn = srv.attach(t, wire.UserOf(address), from)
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
