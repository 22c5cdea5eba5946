package adapter

import (
	"errors"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/frontend/native"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
)

// front is the server that this node's clients connect to. Where the streams are
// in a directory that only the master may open, each run has its own, and a
// standby one without streams. Otherwise it outlasts the runs.
type front struct {
	*engine.Engine
	// desk answers questions about this node.
	desk *nats.Conn
}

func (c Config) hasLastingFront() bool { return c.HA.Mode == Replicated || c.HA.Mode == External }
func (c Config) hasNoServer() bool     { return c.HA.Mode == External && c.Listen == "" }

// openFront replaces the server. It has the streams if dir is not "", and a socket if address is not.
func (b *Broker) openFront(dir, address string) (err error) {
	b.closeFront()
	c := b.config
	options := engine.Options{Dir: dir, Listen: address, TLS: b.certificates.listening(forClients), Users: b.users, SyncAlways: c.Sync == SyncAlways, Logger: c.Logger}
	if dir != "" {
		if err := jetstream.CheckFormat(dir); err != nil {
			return err
		}
		b.space.KeepBallast()
	}
	if h := c.HA; h.Mode == Replicated {
		options.Replica = &engine.Replica{Node: h.Node, Listen: h.Listen, Nodes: h.Nodes, Secret: h.Secret, TLS: b.certificates.listening(forRoutes)}
	}
	f := new(front)
	f.Engine, err = engine.Start(options)
	if err != nil {
		return err
	}
	f.desk, err = f.ConnectFrontend()
	if err == nil {
		err = native.ServeStatus(f.desk, f.ID(), b.users, b.status)
	}
	b.front.Store(f)
	if err != nil {
		b.closeFront()
	} else if address != "" {
		b.clientAddress.Store(new(f.Addr()))
	}
	return err
}

func (b *Broker) closeFront() {
	if f := b.front.Swap(nil); f != nil {
		f.desk.Close()
		f.Stop()
	}
}

// keepLastingFront opens it, and replaces a replica's after a failed write.
func (b *Broker) keepLastingFront() error {
	c := b.config
	f := b.front.Load()
	switch {
	case !c.hasLastingFront() || c.hasNoServer():
		return nil
	case c.HA.Mode == External && f == nil:
		return b.openFront("", *b.clientAddress.Load())
	case f == nil:
		return b.openFront(c.DataDir, *b.clientAddress.Load())
	case c.HA.Mode == Replicated && f.Broken() != nil:
		defer b.closeFront()
		return errors.Join(errors.New("the replica failed, and restarts from its disk"), f.Broken())
	}
	return nil
}

// openStandbyFront leaves the socket alone if the master may be using the same
// one, as a pair on one machine does when it has one configuration.
func (b *Broker) openStandbyFront() error {
	if b.config.hasLastingFront() {
		return nil
	}
	address := *b.clientAddress.Load()
	own := b.identity
	master := ha.LastMaster(b.config.DataDir)
	f := b.front.Load()
	switch {
	case strings.HasSuffix(own.Listen, ":0"):
	case master.Host == "" && f != nil:
		return nil
	case master.Host == "", master.Host == own.Host && master.Listen == own.Listen && master.Node != own.Node:
		address = ""
	}
	if f != nil && (f.Addr() == "") == (address == "") {
		return nil
	}
	return b.openFront("", address)
}
