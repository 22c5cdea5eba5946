package adapter

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/wire"
)

// statusPatience is how long a status waits for the cluster, or for the master.
const statusPatience = time.Second

func (b *Broker) basicStatus(role string) wire.NodeStatus {
	return wire.NodeStatus{Name: b.config.Name, Node: b.identity.Node, Mode: string(b.config.HA.Mode), Role: role}
}

// status says how this node is.
func (b *Broker) status() wire.NodeStatus {
	s := b.service()
	if f := b.front.Load(); s.Ready && f != nil && b.config.HA.Mode == Replicated {
		if err := f.Behind(); err != nil {
			s.Problem = "its copy is catching up, so stop no other node: " + err.Error()
		}
	}
	return s
}

// service calls a standby ready if clients reach the master through it.
func (b *Broker) service() wire.NodeStatus {
	if r := b.current.Load(); r != nil {
		return b.statusOf(r)
	}
	s := b.basicStatus(wire.Standby)
	absence := *b.absence.Load()
	s.Problem = absence.Error()
	if s.Mode == "" {
		s.Role = wire.Single
	}
	if standby, ok := errors.AsType[*ha.Standby](absence); ok {
		s.Master = standby.Master
	}
	if conn := b.wayToMaster(); conn != nil && b.ctx.Err() == nil {
		ctx, cancel := context.WithTimeout(b.ctx, 2*statusPatience)
		defer cancel()
		if master, err := client.AskDesk(ctx, conn, wire.MasterDesk, ""); err == nil {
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

func (b *Broker) wayToMaster() *nats.Conn {
	if b.config.hasNoServer() {
		return b.external.conn
	}
	if f := b.front.Load(); f != nil && b.config.HA.Mode == Replicated {
		return f.desk
	}
	return nil
}

func (b *Broker) statusOf(r *run) wire.NodeStatus {
	s := b.basicStatus(wire.Master)
	s.Name = r.broker.Name()
	s.Master = s.Node
	if s.Mode == "" {
		s.Role = wire.Single
	}
	ctx, cancel := context.WithTimeout(b.ctx, statusPatience)
	defer cancel()
	var err error
	s.Serving, err = r.broker.Survey(ctx)
	if r.links != nil {
		s.Discovered = r.links.connector.Describe()
	}
	s.Ready = err == nil
	if err != nil {
		s.Problem = err.Error()
	}
	return s
}
