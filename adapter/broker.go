// Package adapter runs a Postbag broker inside this process: the resource
// adapter, with its NATS server and its store.
package adapter

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/access"
	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/inside"
	"github.com/postbag/postbag/jms"
)

// Broker is a running broker, or one node of a broker that has standbys. Its
// methods are safe for concurrent use.
type Broker struct {
	// config is resolved.
	config       Config
	identity     ha.Identity
	faults       broker.Faults
	certificates certificates
	users        *access.Users
	space        *jetstream.Space
	counters     broker.Counters
	elector      ha.Elector
	// external is set if the streams are on somebody else's cluster.
	external *external
	// held is what Close frees, last first.
	held []func() error

	// The addresses have the ports that were chosen.
	clientAddress, linkAddress, javaAddress atomic.Pointer[string]
	// front is nil while no server of its own is up.
	front atomic.Pointer[front]
	// current is nil while this node does not serve, and absence then says why.
	current atomic.Pointer[run]
	absence atomic.Pointer[error]

	// ctx ends when Close is called.
	ctx   context.Context
	stop  context.CancelFunc
	close func() error
}

// Start runs a broker, and returns once it has recovered its messages and
// serves. The context applies to the start only. A data directory that another
// broker holds gives [jms.ErrInUse].
//
// With Config.HA, a node that is not the master at once returns as a standby,
// and takes over by itself when its turn comes. With [SharedStore] or
// [DatabaseLease], the start fails unless [Init] or [Restore] has made the store.
func Start(ctx context.Context, config Config) (*Broker, error) {
	return start(ctx, config, broker.Faults{})
}

func start(ctx context.Context, config Config, faults broker.Faults) (*Broker, error) {
	config, err := config.resolved()
	if err != nil {
		return nil, err
	}
	b := &Broker{config: config, identity: config.identity(), users: config.users(), faults: faults}
	b.ctx, b.stop = context.WithCancel(context.Background())
	b.clientAddress.Store(&config.Listen)
	b.linkAddress.Store(&config.Link.Listen)
	b.javaAddress.Store(&config.OpenWire)
	b.absence.Store(&errRecovering)
	s := &supervisor{Broker: b}
	err = b.open(ctx)
	if err == nil {
		err = s.begin(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("start the broker: %w", err), b.release())
	}
	supervised := make(chan error, 1)
	b.close = sync.OnceValue(func() error {
		b.stop()
		return errors.Join(<-supervised, b.release())
	})
	go func() { supervised <- s.supervise() }()
	return b, nil
}

func (b *Broker) open(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	b.certificates, err = loadCertificates(b.config.TLS)
	if err != nil {
		return err
	}
	b.config.warnOfExposure()
	if idle := b.config.HA.idleSettings(); len(idle) > 0 {
		b.config.Logger.Warn("settings have no effect in this ha.mode", "settings", idle, "mode", b.config.HA.Mode)
	}
	b.elector, err = b.openElector(ctx)
	if err != nil {
		return err
	}
	b.held = append(b.held, func() error { b.elector.Close(); return nil })
	if b.config.HTTP == "" {
		return nil
	}
	web, err := b.serveWeb()
	if err == nil {
		b.held = append(b.held, web.close)
	}
	return err
}

// openElector also readies the place where the messages are.
func (b *Broker) openElector(ctx context.Context) (_ ha.Elector, err error) {
	c := b.config
	if c.NonPersistent {
		return ha.Storeless{}, nil
	}
	if c.HA.Mode != Replicated && c.HA.Mode != External {
		return b.openDirectory(ctx)
	}
	if err := b.lockDataDir(); err != nil {
		return nil, err
	}
	if c.HA.Mode == External {
		return b.openExternal(ctx)
	}
	b.space, err = jetstream.WatchSpace(c.DataDir)
	if err != nil {
		return nil, err
	}
	current := func() *engine.Engine { return b.front.Load().Engine }
	return &ha.Leader{Engine: current, Nodes: len(c.HA.Nodes), Node: c.HA.Node, Dir: c.DataDir, Space: b.space}, nil
}

// openDirectory is for the modes in which the holder of the directory's lock serves.
func (b *Broker) openDirectory(ctx context.Context) (elector ha.Elector, err error) {
	c := b.config
	switch c.HA.Mode {
	case DatabaseLease:
		elector, err = ha.OpenDatabase(ctx, c.HA.DSN, c.HA.lease(), c.DataDir, b.identity)
	case SharedStore:
		elector, err = ha.OpenDirectory(c.DataDir, b.identity)
	default:
		elector, err = ha.OpenSingle(c.DataDir, c.Logger)
	}
	if err != nil {
		return nil, err
	}
	b.space, err = jetstream.WatchSpace(c.DataDir)
	if err != nil {
		elector.Close()
		return nil, err
	}
	return elector, nil
}

func (b *Broker) lockDataDir() error {
	lock, err := ha.Lock(b.config.DataDir, b.config.HA.Mode == External)
	if err == nil {
		b.held = append(b.held, lock.Close)
	}
	return err
}

func (b *Broker) release() (err error) {
	b.stop()
	b.closeFront()
	for _, free := range slices.Backward(b.held) {
		err = errors.Join(err, free())
	}
	return err
}

var errBrokerClosed = fault.New(fault.Unavailable|fault.Closed, "the embedded broker was closed")

// ConnectionFactory returns a new factory whose sessions reach this broker
// without a socket. They behave as they would over TCP, but need no User. On a
// standby they wait until it takes over, unless its clients can reach the master through it.
func (b *Broker) ConnectionFactory() *jms.ConnectionFactory {
	if b.config.hasNoServer() {
		return inside.JMS.Through(func(options ...nats.Option) (*nats.Conn, error) {
			if b.ctx.Err() != nil {
				return nil, errBrokerClosed
			}
			return b.external.Connect(options...)
		})
	}
	return inside.JMS.InProcess(func(user, password string) (net.Conn, error) {
		// The server checks too, but its refusal can be lost as it closes the pipe.
		if !b.users.LoginInProcess(user, password) {
			return nil, fault.New(fault.Security, "the broker refused the user or the password")
		}
		if b.ctx.Err() != nil {
			return nil, errBrokerClosed
		}
		if f := b.front.Load(); f != nil {
			return f.InProcessConn()
		}
		return nil, client.ErrRestarting
	})
}

// URL returns the address for other processes, such as "nats://127.0.0.1:4222",
// with the port that was chosen. It is "" when Config.Listen was.
func (b *Broker) URL() string {
	if address := *b.clientAddress.Load(); address != "" {
		return "nats://" + address
	}
	return ""
}

// OpenWireAddress returns the host:port for Java clients, with the port that was
// chosen when this node first served. It is "" when Config.OpenWire was.
func (b *Broker) OpenWireAddress() string { return *b.javaAddress.Load() }

// Close takes back what consumers have prefetched, stores what is outstanding,
// and frees the data directory. A master hands over at once. A second call is harmless.
func (b *Broker) Close() error { return b.close() }
