package node

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms"
)

// Node is a running process. Its methods are safe for concurrent use.
type Node struct {
	config   Config
	backend  backend
	elector  ha.Elector
	server   *server
	counters broker.Counters

	// A reload changes these.
	users        *access.Users
	certificates certificates
	reloads      reloads
	denialLog    rate.Sometimes

	// closers free what the node holds, last first.
	closers []func() error

	// The addresses have the ports that were chosen.
	linkAddress, openWireAddress, stompAddress, stompWebSocketAddress atomic.Pointer[string]
	// current is nil while this node does not serve, and notServing then says why.
	current    atomic.Pointer[instance]
	notServing atomic.Pointer[error]

	// ctx ends when Close is called.
	ctx   context.Context
	stop  context.CancelFunc
	close func() error
}

var errClosed = fault.New(fault.Unavailable|fault.Closed, "the embedded broker was closed")

// Start returns once the node serves or stands by. The context applies to the start only.
func Start(ctx context.Context, config Config) (*Node, error) {
	loaded, err := loadCertificates(config.Settings.TLS)
	if err != nil {
		return nil, err
	}
	n := newNode(config)
	n.useCertificates(loaded)
	s := &supervisor{Node: n}
	err = n.open(ctx)
	if err == nil {
		err = s.begin(ctx)
	}
	if err != nil {
		return nil, errors.Join(err, n.release())
	}
	supervised := make(chan error, 1)
	n.close = sync.OnceValue(func() error {
		n.stop()
		return errors.Join(<-supervised, n.release())
	})
	go func() { supervised <- s.supervise() }()
	return n, nil
}

func newNode(config Config) *Node {
	n := &Node{config: config, users: access.NewUsers(config.Settings.Accounts, config.Logger)}
	n.reloads.lock = semaphore.NewWeighted(1)
	n.reloads.settings.Store(&config.Settings)
	n.reloads.succeededAt.Store(time.Now().Unix())
	n.denialLog = rate.Sometimes{First: 10, Interval: time.Second}
	n.ctx, n.stop = context.WithCancel(context.Background())
	n.server = newServer(n)
	n.backend = newBackend(n)
	n.linkAddress.Store(new(""))
	if config.Links != nil {
		n.linkAddress.Store(&config.Links.Listen)
	}
	n.openWireAddress.Store(&config.OpenWire)
	n.stompAddress.Store(&config.Stomp)
	n.stompWebSocketAddress.Store(&config.StompWebSocket)
	n.notServing.Store(&errRecovering)
	return n
}

// useCertificates also watches their files, until the node is closed.
func (n *Node) useCertificates(loaded *loadedCertificates) {
	n.certificates.current.Store(loaded)
	if loaded.oneWay == nil {
		return
	}
	var watching sync.WaitGroup
	watching.Go(func() { (&renewal{certificates: &n.certificates, logger: n.config.Logger}).run(n.ctx) })
	n.onClose(func() error {
		watching.Wait()
		return nil
	})
}

func (n *Node) open(ctx context.Context) (err error) {
	n.elector, err = n.backend.open(ctx)
	if err != nil {
		return err
	}
	n.onClose(func() error {
		n.elector.Close()
		return nil
	})
	if n.config.HTTP == "" {
		return nil
	}
	web, err := n.serveWeb()
	if err != nil {
		return err
	}
	n.onClose(web.close)
	return nil
}

// onClose may be called only during the start.
func (n *Node) onClose(free func() error) { n.closers = append(n.closers, free) }

func (n *Node) release() (err error) {
	n.stop()
	n.server.stop()
	for _, free := range slices.Backward(n.closers) {
		err = errors.Join(err, free())
	}
	return err
}

// ConnectionFactory returns a new factory for sessions within this process.
func (n *Node) ConnectionFactory() *jms.ConnectionFactory {
	return n.backend.clients().connectionFactory()
}

// URL returns the address for Postbag's own clients, or "".
func (n *Node) URL() string {
	if address := n.server.address(); address != "" {
		return "nats://" + address
	}
	return ""
}

// OpenWireAddress returns the address for Java clients, or "".
func (n *Node) OpenWireAddress() string { return *n.openWireAddress.Load() }

// StompAddress returns the address for STOMP clients, or "".
func (n *Node) StompAddress() string { return *n.stompAddress.Load() }

// StompWebSocketAddress returns the address for STOMP over WebSocket, or "".
func (n *Node) StompWebSocketAddress() string { return *n.stompWebSocketAddress.Load() }

// LinkAddress returns the address that peers dial, or "".
func (n *Node) LinkAddress() string { return *n.linkAddress.Load() }

// Close stops the broker, hands over, and frees the data directory. A second call is harmless.
func (n *Node) Close() error { return n.close() }
