// Package adapter runs a Postbag broker inside this process: the resource
// adapter, with its NATS server and its store.
package adapter

import (
	"context"
	"fmt"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/node"
	"github.com/postbag/postbag/jms"
)

// Broker is a running broker, or one node of a broker that has standbys. Its
// methods are safe for concurrent use.
type Broker struct {
	grant
	node *node.Node
	// started is resolved. What a reload cannot change is still as it says.
	started Config
}

// Start runs a broker, and returns once it has recovered its messages and
// serves. The context applies to the start only. A data directory that another
// broker holds gives [jms.ErrInUse].
//
// With Config.HA, a node that is not the master at once returns as a standby,
// and takes over by itself when its turn comes. With [Database], [SharedStore] or
// [DatabaseLease], the start fails unless [Init] or a restore has made the store.
func Start(ctx context.Context, config Config) (*Broker, error) {
	return start(ctx, config, broker.Faults{}, nil)
}

// start takes what reads the configuration again for postbag reload, or nil.
func start(ctx context.Context, config Config, faults broker.Faults, source func() (Config, error)) (*Broker, error) {
	config, err := config.resolved()
	if err != nil {
		return nil, err
	}
	settings := config.forNode()
	settings.Faults = faults
	if source != nil {
		settings.Source = config.reloadedFrom(source)
	}
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	config.warn()
	n, err := node.Start(ctx, settings)
	if err != nil {
		return nil, fmt.Errorf("start the broker: %w", err)
	}
	return &Broker{node: n, started: config}, nil
}

// warn logs what is allowed, but likely to be a mistake.
func (c Config) warn() {
	c.warnOfExposure()
	if idle := c.idleSettings(); len(idle) > 0 {
		c.Logger.Warn("settings have no effect in this ha.mode", "settings", idle, "mode", c.HA.Mode)
	}
}

// ConnectionFactory returns a new factory whose sessions reach this broker
// without a socket. They behave as they would over TCP, but need no User. On a
// standby they wait until it takes over, unless its clients can reach the master through it.
func (b *Broker) ConnectionFactory() *jms.ConnectionFactory { return b.node.ConnectionFactory() }

// URL returns the address for other processes, such as "nats://127.0.0.1:4222",
// with the port that was chosen. It is "" when Config.Listen was.
func (b *Broker) URL() string { return b.node.URL() }

// OpenWireAddress returns the host:port for Java clients, with the port that was
// chosen when this node first served. It is "" when Config.OpenWire was.
func (b *Broker) OpenWireAddress() string { return b.node.OpenWireAddress() }

// StompAddress is the same for Config.Stomp.
func (b *Broker) StompAddress() string { return b.node.StompAddress() }

// StompWebSocketAddress is the same for Config.StompWebSocket.
func (b *Broker) StompWebSocketAddress() string { return b.node.StompWebSocketAddress() }

// LinkAddress returns the host:port that peers dial, with the port that was chosen
// when this node first served. It is "" when Config.Link.Listen was.
func (b *Broker) LinkAddress() string { return b.node.LinkAddress() }

// Collector returns the broker's metrics, for an application to register with
// its own Prometheus registry. They are read afresh at each scrape.
func (b *Broker) Collector() prometheus.Collector { return b.node.Collector() }

// Close takes back what consumers have prefetched, stores what is outstanding,
// and frees the data directory. A master hands over at once. A second call is harmless.
func (b *Broker) Close() error { return b.node.Close() }
