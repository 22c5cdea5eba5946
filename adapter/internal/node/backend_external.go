package node

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/frontend/native"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/metrics"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/jms"
)

var jmsHook = hook.Open(jms.Session{})

// ownStreams is how many streams a broker needs beside its queues'.
const ownStreams = 4

// external keeps the messages in a JetStream cluster that somebody else runs.
type external struct {
	clustered
	cluster  engine.External
	limits   engine.Limits
	replicas int
	// conn lasts as long as the node, across the cluster's outages.
	conn *nats.Conn
	// scratch stands in for the data directory, for links.
	scratch string
}

func (x *external) open(ctx context.Context) (ha.Elector, error) {
	// Nodes keep no store in the data directory, so they may share it.
	if err := x.lockDataDir(true); err != nil {
		return nil, err
	}
	if err := x.connect(); err != nil {
		return nil, err
	}
	x.node.onClose(func() error {
		x.conn.Close()
		return os.RemoveAll(x.scratch)
	})
	if x.node.config.Links != nil {
		var err error
		x.scratch, err = os.MkdirTemp("", "postbag-links-")
		if err != nil {
			return nil, err
		}
	}
	elector, err := x.openLease(ctx)
	if err != nil {
		return nil, err
	}
	if most := x.limits.MaxStreams; most > 0 && most <= ownStreams {
		return nil, fmt.Errorf("the account at ha.url allows %d streams, and Postbag needs %d and one for each queue", most, ownStreams)
	}
	x.warnOfLimits()
	return elector, nil
}

func (x *external) connect() (err error) {
	c := x.node.config
	x.cluster = engine.External{URL: c.HA.URL, TLS: x.node.certificates.dialling}
	x.cluster.Credentials, err = c.HA.readCredentials()
	if err != nil {
		return err
	}
	allowReconnect := func(o *nats.Options) error {
		o.AllowReconnect = true
		return nil
	}
	// What was asked during an outage is stale by its end, so nothing is buffered.
	x.conn, err = x.cluster.Connect(allowReconnect, nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond),
		nats.ReconnectBufSize(-1), nats.IgnoreAuthErrorAbort())
	if err != nil {
		return fault.New(fault.Unavailable, "%w", err)
	}
	return nil
}

// openLease first learns the cluster's limits, and from them the number of replicas.
func (x *external) openLease(ctx context.Context) (elector *ha.Stream, err error) {
	c := x.node.config
	err = retryDuringElections(ctx, func(ctx context.Context) (err error) {
		x.limits, err = engine.ReadLimits(ctx, x.conn)
		if err != nil {
			return err
		}
		x.replicas = cmp.Or(c.HA.Replicas, 1)
		if x.limits.Clustered {
			x.replicas = cmp.Or(c.HA.Replicas, 3)
		}
		elector, err = ha.OpenStream(ctx, x.conn, x.replicas, c.HA.Lease, c.Identity)
		return err
	})
	return elector, err
}

// sharesCluster reports whether clients connect to the cluster, and the node has no server of its own.
func (x *external) sharesCluster() bool { return x.node.config.Listen == "" }

func (x *external) beforeElection() error {
	if x.sharesCluster() || x.node.server.current() != nil {
		return nil
	}
	return x.node.server.start(x.node.server.address())
}

func (x *external) storage(term *ha.Term, acceptGaps bool) storage {
	c := x.node.config
	cluster := &jetstream.Cluster{Replicas: x.replicas, Lease: c.HA.Lease / 2, AcceptGaps: acceptGaps}
	return jetStreamStorage(c, term, x.cluster.Connect, jetstream.UnseenSpace(), cluster)
}

func (x *external) clients() endpoint {
	if x.sharesCluster() {
		return clusterEndpoint{x.node.ctx, &x.cluster}
	}
	return x.node.server
}

func (x *external) masterConn() *nats.Conn {
	if x.sharesCluster() {
		return x.conn
	}
	return nil
}

func (x *external) scratchDir() string { return x.scratch }

// replicaLag is nil, because the replicas are not this node's.
func (*external) replicaLag() error { return nil }

// describe is empty, because the cluster's disks cannot be seen.
func (*external) describe() metrics.Node { return metrics.Node{} }

// clusterEndpoint is an external cluster that the clients connect to as well.
type clusterEndpoint struct {
	// ctx ends when the node is closed.
	ctx     context.Context
	cluster *engine.External
}

func (e clusterEndpoint) connectFrontend(options ...nats.Option) (*nats.Conn, error) {
	return e.cluster.Connect(options...)
}

// offer does nothing, because no client connects to the node.
func (clusterEndpoint) offer(*native.Server) {}

func (e clusterEndpoint) connectionFactory() *jms.ConnectionFactory {
	return jmsHook.Through(func(options ...nats.Option) (*nats.Conn, error) {
		if e.ctx.Err() != nil {
			return nil, errClosed
		}
		return e.cluster.Connect(options...)
	})
}

// retryDuringElections repeats a request while the cluster may only be without a leader.
func retryDuringElections(ctx context.Context, request func(context.Context) error) error {
	for deadline := time.Now().Add(15 * time.Second); ; time.Sleep(100 * time.Millisecond) {
		try, cancel := context.WithTimeout(ctx, 2*time.Second)
		err := request(try)
		cancel()
		if !engine.IsTransient(err) || ctx.Err() != nil || time.Now().After(deadline) {
			return err
		}
	}
}

// warnOfLimits says what this broker cannot promise on the cluster.
func (x *external) warnOfLimits() {
	log := x.node.config.Logger
	log.Warn("the cluster may not flush each write, and Postbag cannot see whether it does: " +
		"unless every server has sync_interval: always, a power cut can lose confirmed messages")
	if x.replicas > 1 {
		log.Warn("a power cut for most of the cluster's servers at once can leave a stream without a leader for good, even with sync_interval: always")
	}
	if largest := jetstream.MaxMessage(x.limits.MaxPayload); largest < message.MaxBody {
		log.Warn("the cluster's max_payload limits the largest message", "bytes", largest, "max_payload", x.limits.MaxPayload)
	}
	if x.replicas < 3 {
		log.Warn("the streams do not survive the loss of a server", "replicas", x.replicas)
	}
	log.Warn("Postbag cannot see the cluster's free space: once it is full, acknowledgements fail as well as sends, so give the queues max_bytes",
		"account_max_storage", x.limits.MaxStorage)
	if x.limits.MaxStreams > 0 {
		log.Warn("the account's max_streams limits the queues and subscriptions that can hold a backlog", "at_most", x.limits.MaxStreams-ownStreams)
	}
	if x.sharesCluster() {
		log.Warn("clients share the streams' account, so only the cluster's permissions keep them from the streams; with listen they connect here instead")
	}
}
