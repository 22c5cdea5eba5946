package node

import (
	"context"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/deadletter"
	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/frontend/native"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/metrics"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/jms"
)

// backend is all that depends on where the messages are stored. Once open has
// returned, any goroutine may call the methods that are not in lifecycle.
type backend interface {
	lifecycle
	// clients returns where the node's clients connect.
	clients() endpoint
	// masterConn returns a connection on which a standby can ask the master, or nil.
	masterConn() *nats.Conn
	// replicaLag reports why this node's copy of the store lacks some of what the others have.
	replicaLag() error
	// describe returns the figures of the disk and of the group.
	describe() metrics.Node
}

// lifecycle is a backend's part in starting and stopping. One goroutine calls it.
type lifecycle interface {
	// open readies the storage. It passes what must be freed to Node.onClose.
	open(context.Context) (ha.Elector, error)
	// beforeElection precedes each try for a term.
	beforeElection() error
	// standBy follows a try that gave no term: as expected, or because of a fault.
	standBy(expected bool) error
	// beginTerm precedes the broker's recovery. endTerm follows its end, or a failed beginTerm.
	beginTerm(*ha.Term) error
	endTerm()
	// storage returns the term's store. With acceptGaps, it carries on past gaps in a cluster's streams.
	storage(term *ha.Term, acceptGaps bool) storage
	// isTransient reports whether the node should start as a standby after this failure to take over.
	isTransient(error) bool
	// scratchDir returns a directory in which the master may keep temporary files.
	scratchDir() string
}

func newBackend(n *Node) backend {
	switch {
	case n.config.NonPersistent:
		return &nonPersistent{unclustered{n}}
	case n.config.HA.Mode == Database:
		return &database{unclustered: unclustered{n}}
	case n.config.HA.Mode == Replicated:
		return &replicated{clustered: clustered{node: n}}
	case n.config.HA.Mode == External:
		return &external{clustered: clustered{node: n}}
	}
	return &directory{unclustered: unclustered{n}}
}

// endpoint is the NATS server on which Postbag's own clients meet the broker.
type endpoint interface {
	// connectFrontend returns the broker's connection to the clients' account.
	connectFrontend(...nats.Option) (*nats.Conn, error)
	// offer lets the clients that connect to this very node reach its broker without NATS.
	offer(*native.Server)
	connectionFactory() *jms.ConnectionFactory
}

// storage is the two openers of broker.Options. Both are nil for the non-persistent adapter.
type storage struct {
	open          store.Opener
	countFailures broker.CounterOpener
}

type connectFunc func(...nats.Option) (*nats.Conn, error)

// jetStreamStorage takes a nil cluster for a server that is this store's alone.
func jetStreamStorage(c Config, term *ha.Term, connect connectFunc, space *jetstream.Space, cluster *jetstream.Cluster) storage {
	o := jetstream.Options{
		Connect: connect, Space: space, Cluster: cluster,
		RestoreFile: jetstream.RestoreFile(c.DataDir), Guard: term.Check, Logger: c.Logger,
	}
	if c.SyncPeriodic {
		o.FlushInterval = engine.PeriodicFlush
	}
	var replicas int
	if cluster != nil {
		replicas = cluster.Replicas
	}
	return storage{o.Open, failureCounter(connect, replicas, c.Logger)}
}

func failureCounter(connect connectFunc, replicas int, logger *slog.Logger) broker.CounterOpener {
	return func(exhausted func([]store.Key), lost func(error)) (broker.FailureCounter, error) {
		conn, err := connect(nats.ClosedHandler(func(*nats.Conn) { lost(jetstream.ErrConnectionLost) }))
		if err != nil {
			return nil, err
		}
		counter, err := deadletter.Start(conn, replicas, exhausted, logger)
		if err != nil {
			return nil, err
		}
		return counter, nil
	}
}
