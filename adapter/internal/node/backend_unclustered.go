package node

import (
	"context"
	"strings"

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

// startStandbyServer leaves the socket alone if the master may be using the same
// one, as a pair on one machine does when it has one configuration.
func (u unclustered) startStandbyServer(master ha.Identity) error {
	server := u.node.server
	address := server.address()
	own := u.node.config.Identity
	running := server.current()
	switch {
	case strings.HasSuffix(own.Listen, ":0"):
	case master.Host == "" && running != nil:
		return nil
	case master.Host == "", master.Host == own.Host && master.Listen == own.Listen && master.Node != own.Node:
		address = ""
	}
	if running != nil && server.isListening() == (address != "") {
		return nil
	}
	return server.start(address)
}

// nonPersistent stores nothing.
type nonPersistent struct{ unclustered }

func (*nonPersistent) open(context.Context) (ha.Elector, error) { return ha.Storeless{}, nil }
func (*nonPersistent) standBy(bool) error                       { return nil }
func (*nonPersistent) storage(*ha.Term, bool) storage           { return storage{} }
func (*nonPersistent) describe() metrics.Node                   { return metrics.Node{} }

func (p *nonPersistent) beginTerm(*ha.Term) error {
	return p.node.server.start(p.node.server.address())
}
