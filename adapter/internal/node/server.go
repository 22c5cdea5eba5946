package node

import (
	"net"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/frontend/native"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// server is the node's embedded NATS server with the clients' port, which the back end starts, replaces
// and stops. One goroutine does that, and any may use the rest.
type server struct {
	node   *Node
	config Config

	// listen has the port that was chosen, so that each new server takes the same.
	listen atomic.Pointer[string]
	// running is nil while no server is up.
	running atomic.Pointer[runningServer]
}

type runningServer struct {
	engine *engine.Engine
	port   *native.Port
	// statusConn answers questions about this node.
	statusConn *nats.Conn
}

func newServer(n *Node) *server {
	s := &server{node: n, config: n.config}
	s.listen.Store(&s.config.Listen)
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

// isListening reports whether a server is up and has a socket.
func (s *server) isListening() bool {
	running := s.running.Load()
	return running != nil && running.port.Addr() != ""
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
	return s.startEngine(address, engine.Options{})
}

// startWithStreams replaces the server with one on the data directory. replica may be nil.
func (s *server) startWithStreams(space *jetstream.Space, replica *engine.Replica) error {
	s.stop()
	if err := jetstream.CheckFormat(s.config.DataDir); err != nil {
		return err
	}
	space.KeepBallast()
	return s.startEngine(s.address(), engine.Options{Dir: s.config.DataDir, Replica: replica})
}

// startWithMemoryStreams replaces the server with one whose directory stays empty. If that is "", it has no streams.
func (s *server) startWithMemoryStreams(dir string) error {
	s.stop()
	return s.startEngine(s.address(), engine.Options{Dir: dir})
}

func (s *server) startEngine(address string, o engine.Options) error {
	o.Users = s.node.users
	o.SyncAlways = !s.config.SyncPeriodic
	o.Logger = s.config.Logger
	started, err := engine.Start(o)
	if err != nil {
		return err
	}
	conn, err := started.ConnectFrontend()
	if err == nil {
		err = s.node.serveEndpoints(conn, started.ID(), s.node.status)
	}
	if err == nil && o.Replica != nil {
		err = s.node.serveEndpoints(conn, wire.ReplicaEndpoint(o.Replica.Node), s.node.status)
	}
	var port *native.Port
	if err == nil {
		port, err = native.OpenPort(native.PortOptions{
			Listen: address, TLS: s.node.certificates.listening(ForClients), Users: o.Users, NATS: started, Logger: o.Logger,
		})
	}
	if err != nil {
		conn.Close()
		started.Stop()
		return err
	}
	s.running.Store(&runningServer{started, port, conn})
	if address != "" {
		s.listen.Store(new(port.Addr()))
	}
	return nil
}

// stop closes the port last, so that its clients get what the engine still has for them.
func (s *server) stop() {
	if running := s.running.Swap(nil); running != nil {
		running.statusConn.Close()
		running.engine.Stop()
		running.port.Close()
	}
}

func (s *server) offer(master *native.Server) { s.running.Load().port.Offer(master) }

func (s *server) connectFrontend(options ...nats.Option) (*nats.Conn, error) {
	return s.current().ConnectFrontend(options...)
}

func (s *server) connectionFactory() *jms.ConnectionFactory {
	return jmsHook.InProcess(func() (net.Conn, error) {
		if s.node.ctx.Err() != nil {
			return nil, errClosed
		}
		if running := s.running.Load(); running != nil {
			return running.port.DialInProcess(), nil
		}
		return nil, client.ErrRestarting
	})
}
