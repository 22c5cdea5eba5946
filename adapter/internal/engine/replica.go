package engine

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/postbag/postbag/internal/fault"
)

const routeUser = "postbag-node"

// Replica describes one server of a JetStream cluster.
type Replica struct {
	// Node must stay the same for as long as the cluster has this server.
	Node string
	// Listen is for the other servers, and Nodes holds the addresses of all.
	Listen string
	Nodes  []string
	Secret string
	// TLS returns nil, or this node's present certificate and which others it accepts. The secret is needed as well.
	TLS func() *tls.Config
}

func (r *routes) configure(options *server.Options) (err error) {
	password := r.keys.password
	options.ServerName = r.Node
	options.Cluster = server.ClusterOpts{
		Name: "postbag", Username: routeUser, Password: password, NoAdvertise: true,
		TLSConfig: r.tlsConfig(), TLSTimeout: handshakeTime.Seconds(), AuthTimeout: handshakeTime.Seconds(),
		// A frozen node loses its routes before its successor is elected, and so gets no more requests.
		PingInterval: time.Second, MaxPingsOut: 3,
		Compression: server.CompressionOpts{Mode: server.CompressionOff},
	}
	for _, address := range r.Nodes {
		options.Routes = append(options.Routes, &url.URL{Scheme: "nats-route", Host: address, User: url.UserPassword(routeUser, password)})
	}
	options.Cluster.Host, options.Cluster.Port, err = splitAddress(r.Listen)
	return err
}

func replicaFile(dir string) string { return filepath.Join(dir, "replica") }

// replicaOf returns the node that a data directory belongs to, or "" if it is no replica's.
func replicaOf(dir string) (string, error) {
	node, err := os.ReadFile(replicaFile(dir))
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return string(node), err
}

// claimDir keeps a single server's directory and a replica's apart. A cluster
// deletes the streams that it does not know, and a replica alone may be behind.
func claimDir(dir string, r *Replica) error {
	node, err := replicaOf(dir)
	if err != nil {
		return err
	}
	_, noStreams := os.Stat(streamsDir(dir))
	switch {
	case r == nil && node == "", r != nil && node == r.Node:
		return nil
	case r == nil:
		return fault.New(fault.InvalidArgument, "the data directory %s belongs to node %q of a replicated group: it needs ha.mode replicated", dir, node)
	case node != "":
		return fault.New(fault.InvalidArgument, "ha.node is %q, but the data directory %s belongs to node %q: correct the name, or empty the directory to have it filled from the others", r.Node, dir, node)
	case noStreams == nil:
		return fault.New(fault.InvalidArgument,
			"ha.mode is replicated, but the data directory %s holds the store of a single broker: give the node an empty one, and move the messages with postbag backup and postbag restore", dir)
	}
	marker := replicaFile(dir)
	if err := errors.Join(os.WriteFile(marker, []byte(r.Node), 0o600), flush(marker, os.O_RDWR)); err != nil {
		return fmt.Errorf("mark the data directory as a replica's: %w", err)
	}
	return nil
}

// Leads reports whether this server is the leader of a stream.
func (e *Engine) Leads(stream string) bool {
	return e.server.JetStreamIsStreamLeader(storeAccount, stream)
}

// Lacks reports whether the cluster is known to have no such stream.
func (e *Engine) Lacks(stream string) bool {
	return e.server.JetStreamIsCurrent() && !e.server.JetStreamIsStreamAssigned(storeAccount, stream)
}

// StepDown passes the lead of a stream, if this server has it, to another.
func (e *Engine) StepDown(stream string) {
	_ = e.server.JetStreamStepdownStream(storeAccount, stream) // then it does not have it
}

// Reachable returns how many servers this one is connected to, itself included.
func (e *Engine) Reachable() int { return e.server.NumRemotes() + 1 }

// Behind returns why a replica lacks some of what the others have, or nil. Only it
// can tell: a leader does not see at once that a follower has lost its disk.
func (e *Engine) Behind() error {
	if health := e.server.Healthz(&server.HealthzOptions{}); health.Error != "" {
		return errors.New(health.Error)
	}
	return nil
}

// Broken returns why a replica needs a restart, or nil.
func (e *Engine) Broken() error {
	if err := context.Cause(e.log.writable); err != nil {
		return err
	}
	if e.routes != nil && e.routes.nameTaken.Load() {
		return fmt.Errorf("another node is named %q already: give each node its own ha.node", e.routes.Node)
	}
	if !e.server.JetStreamEnabled() {
		return errors.New("the engine has given up its streams, as it does on a full disk")
	}
	return nil
}
