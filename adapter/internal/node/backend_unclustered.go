package node

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/metrics"
)

// unclustered is what the back ends without a cluster share. Each term
// has a server of its own, and a standby has one without streams.
type unclustered struct{ node *Node }

func (unclustered) beforeElection() error  { return nil }
func (unclustered) isTransient(error) bool { return false }
func (unclustered) masterConn() *nats.Conn { return nil }
func (unclustered) replicaLag() error      { return nil }

func (u unclustered) clients() endpoint  { return u.node.server }
func (u unclustered) scratchDir() string { return u.node.config.DataDir }
func (u unclustered) endTerm()           { u.node.server.stop() }

// nonPersistent stores nothing.
type nonPersistent struct{ unclustered }

func (*nonPersistent) open(context.Context) (ha.Elector, error) { return ha.Storeless{}, nil }
func (*nonPersistent) standBy(bool) error                       { return nil }
func (*nonPersistent) storage(*ha.Term, bool) storage           { return storage{} }
func (*nonPersistent) describe() metrics.Node                   { return metrics.Node{} }

func (p *nonPersistent) beginTerm(*ha.Term) error {
	return p.node.server.start(p.node.server.address())
}
