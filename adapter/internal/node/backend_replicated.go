package node

import (
	"context"
	"crypto/tls"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/metrics"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
)

// replicated keeps the messages in a cluster of the nodes' own servers.
type replicated struct {
	clustered
	space *jetstream.Space
}

func (r *replicated) open(context.Context) (_ ha.Elector, err error) {
	if err := r.lockDataDir(false); err != nil {
		return nil, err
	}
	c := r.node.config
	r.space, err = jetstream.WatchSpace(c.DataDir)
	if err != nil {
		return nil, err
	}
	return &ha.Leader{Engine: r.node.server.current, Nodes: len(c.HA.Nodes), Node: c.Identity.Node, Dir: c.DataDir, Space: r.space}, nil
}

// beforeElection starts the replica, and stops it after a failed write so that the next try starts another.
func (r *replicated) beforeElection() error {
	c := r.node.config
	server := r.node.server
	running := server.current()
	if running == nil {
		return server.startWithStreams(r.space, &engine.Replica{
			Node: c.Identity.Node, Listen: c.HA.Listen, Nodes: c.HA.Nodes, Secret: c.HA.Secret,
			TLS: func() *tls.Config { return r.node.certificates.forListener(ForRoutes) },
		})
	}
	if err := running.Broken(); err != nil {
		server.stop()
		return errors.Join(errors.New("the replica failed, and restarts from its disk"), err)
	}
	return nil
}

func (r *replicated) storage(term *ha.Term, acceptGaps bool) storage {
	c := r.node.config
	cluster := &jetstream.Cluster{Replicas: len(c.HA.Nodes), StreamFlush: engine.PeriodicFlush, AcceptGaps: acceptGaps}
	return jetStreamStorage(c, term, r.node.server.current().ConnectStore, r.space, cluster)
}

func (r *replicated) scratchDir() string     { return r.node.config.DataDir }
func (r *replicated) clients() endpoint      { return r.node.server }
func (r *replicated) masterConn() *nats.Conn { return r.node.server.statusConn() }

func (r *replicated) replicaLag() error {
	if running := r.node.server.current(); running != nil {
		return running.Behind()
	}
	return nil
}

func (r *replicated) describe() (figures metrics.Node) {
	figures.DiskFree, figures.DiskReserve = r.space.Usage()
	figures.OtherDisks = r.space.Replicas()
	if running := r.node.server.current(); running != nil {
		figures.Nodes = len(r.node.config.HA.Nodes)
		figures.Reachable = running.Reachable()
	}
	return figures
}
