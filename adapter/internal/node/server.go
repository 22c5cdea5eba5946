package node

import (
	"context"
	"net"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/frontend/native"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// server is the node's embedded NATS server, which the back end starts, replaces and
// stops. One goroutine does that, and any may use the rest.
type server struct {
	// ctx ends when the node is closed.
	ctx    context.Context
	config Config
	status func() wire.NodeStatus

	// listen has the port that was chosen, so that each new server takes the same.
	listen atomic.Pointer[string]
	// running is nil while no server is up.
	running atomic.Pointer[runningServer]
}

type runningServer struct {
	engine *engine.Engine
	// statusConn answers questions about this node.
	statusConn *nats.Conn
}

func newServer(ctx context.Context, config Config, status func() wire.NodeStatus) *server {
	s := &server{ctx: ctx, config: config, status: status}
	s.listen.Store(&config.Listen)
	return s
}

// address returns where clients connect, or "".
func (s *server) address() string { return *s.listen.Load() }

// current returns nil while no server is up.
func (s *server) current() *engine.Engine {
	if running := s.running.Load(); running != nil {
		return running.engine
	}
	return nil
}

// statusConn returns nil while no server is up.
func (s *server) statusConn() *nats.Conn {
	if running := s.running.Load(); running != nil {
		return running.statusConn
	}
	return nil
}

// start replaces the server with one that has no streams, and no socket if address is "".
func (s *server) start(address string) error {
	s.stop()
	return s.startEngine(engine.Options{Listen: address})
}

// startWithStreams replaces the server with one on the data directory. replica may be nil.
func (s *server) startWithStreams(space *jetstream.Space, replica *engine.Replica) error {
	s.stop()
	if err := jetstream.CheckFormat(s.config.DataDir); err != nil {
		return err
	}
	space.KeepBallast()
	return s.startEngine(engine.Options{Dir: s.config.DataDir, Listen: s.address(), Replica: replica})
}

func (s *server) startEngine(o engine.Options) error {
	o.TLS = s.config.Certificates.listening(ForClients)
	o.Users = s.config.Users
	o.SyncAlways = !s.config.SyncPeriodic
	o.Logger = s.config.Logger
	started, err := engine.Start(o)
	if err != nil {
		return err
	}
	conn, err := started.ConnectFrontend()
	if err == nil {
		err = native.ServeStatus(conn, started.ID(), s.config.Users, s.status)
	}
	s.running.Store(&runningServer{started, conn})
	if err != nil {
		s.stop()
		return err
	}
	if o.Listen != "" {
		s.listen.Store(new(started.Addr()))
	}
	return nil
}

func (s *server) stop() {
	if running := s.running.Swap(nil); running != nil {
		running.statusConn.Close()
		running.engine.Stop()
	}
}

func (s *server) connectFrontend(options ...nats.Option) (*nats.Conn, error) {
	return s.current().ConnectFrontend(options...)
}

func (s *server) connectionFactory() *jms.ConnectionFactory {
	return jmsHook.InProcess(func(user, password string) (net.Conn, error) {
		// The server checks too, but its refusal can be lost as it closes the pipe.
		if !s.config.Users.LoginInProcess(user, password) {
			return nil, fault.New(fault.Security, "the broker refused the user or the password")
		}
		if s.ctx.Err() != nil {
			return nil, errClosed
		}
		if running := s.current(); running != nil {
			return running.InProcessConn()
		}
		return nil, client.ErrRestarting
	})
}
