package node

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/frontend/native"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/wire"
)

// statusTimeout is how long a status waits for the cluster, or for the master.
const statusTimeout = time.Second

// serveEndpoints answers for this node under a name, until conn is closed.
func (n *Node) serveEndpoints(conn *nats.Conn, name string, status func() wire.NodeStatus) error {
	if err := native.ServeReload(conn, name, n.reloadFor); err != nil {
		return err
	}
	return native.ServeStatus(conn, name, n.users, status)
}

func (n *Node) basicStatus(role string) wire.NodeStatus {
	c := n.config
	return wire.NodeStatus{Name: c.Identity.Broker, Node: c.Identity.Node, Mode: string(c.HA.Mode), Role: role, GroupSize: len(c.HA.Nodes)}
}

// status says how this node is.
func (n *Node) status() wire.NodeStatus {
	s := n.servingStatus()
	if !s.Ready {
		return s
	}
	if err := n.backend.replicaLag(); err != nil {
		s.Problem = "its copy is catching up, so stop no other node: " + err.Error()
	}
	return s
}

// servingStatus calls a standby ready if clients reach the master through it.
func (n *Node) servingStatus() wire.NodeStatus {
	if i := n.current.Load(); i != nil {
		return n.statusOf(i)
	}
	s := n.basicStatus(wire.Standby)
	notServing := *n.notServing.Load()
	s.Problem = notServing.Error()
	if s.Mode == "" {
		s.Role = wire.Single
	}
	if standby, ok := errors.AsType[*ha.Standby](notServing); ok {
		s.Master = standby.Master
	}
	if conn := n.backend.masterConn(); conn != nil && n.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(n.ctx, 2*statusTimeout)
		defer cancel()
		if master, err := client.AskEndpoint(ctx, conn, wire.MasterEndpoint, ""); err == nil {
			s.Name = master.Name
			s.Ready = master.Ready
			s.Problem = master.Problem
			s.Master = master.Node
			s.Serving = master.Serving
		} else {
			s.Problem = "no master answers; " + s.Problem
		}
	}
	return s
}

func (n *Node) statusOf(i *instance) wire.NodeStatus {
	s := n.basicStatus(wire.Master)
	s.Name = i.broker.Name()
	s.Master = s.Node
	if s.Mode == "" {
		s.Role = wire.Single
	}
	ctx, cancel := context.WithTimeout(n.ctx, statusTimeout)
	defer cancel()
	var err error
	s.Serving, err = i.broker.Survey(ctx)
	s.Disks = n.describeDisks()
	if i.links != nil {
		s.Discovered = i.links.connector.Describe()
	}
	s.Ready = err == nil
	if err != nil {
		s.Problem = err.Error()
	}
	return s
}

func (n *Node) describeDisks() []wire.DiskInfo {
	figures := n.backend.describe()
	if figures.DiskReserve == 0 {
		return nil
	}
	own := wire.DiskInfo{Node: n.config.Identity.Node, Free: figures.DiskFree, Reserve: figures.DiskReserve}
	return append([]wire.DiskInfo{own}, figures.OtherDisks...)
}
