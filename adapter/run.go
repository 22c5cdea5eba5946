package adapter

import (
	"cmp"
	"context"
	"errors"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/deadletter"
	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/adapter/internal/frontend/native"
	"github.com/postbag/postbag/adapter/internal/frontend/openwire"
	"github.com/postbag/postbag/adapter/internal/ha"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/jetstream"
	"github.com/postbag/postbag/internal/wire"
)

// run is the parts that start together and, if the store fails or the term is over, end together.
type run struct {
	term   *ha.Term
	broker *broker.Broker
	door   *native.Server
	java   *frontend.Server
	links  *links
}

type connector func(...nats.Option) (*nats.Conn, error)

// startRun releases the term if it fails. With mend it accepts gaps in a cluster's streams.
func (b *Broker) startRun(ctx context.Context, term *ha.Term, mend bool) (*run, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(term, cancel)()
	r := &run{term: term}
	if err := b.assemble(ctx, r, mend); err != nil {
		return nil, errors.Join(cmp.Or(context.Cause(term), err), b.endRun(r))
	}
	return r, nil
}

func (b *Broker) assemble(ctx context.Context, r *run, mend bool) (err error) {
	c := b.config
	if dir := c.DataDir; !c.hasLastingFront() {
		if c.NonPersistent {
			dir = ""
		}
		if err := b.openFront(dir, *b.clientAddress.Load()); err != nil {
			return err
		}
		b.front.Load().OnWriteFailure(r.term.End)
	}
	// The directory may have gone while the engine started, and the store would be created anew.
	if err := r.term.Check(); err != nil {
		return err
	}
	r.broker, err = broker.Start(ctx, b.brokerOptions(r.term, mend))
	if err != nil {
		return err
	}
	context.AfterFunc(r.term, func() { r.broker.Abort(context.Cause(r.term)) })
	if c.hasLinks() {
		r.links, err = b.startLinks(r.broker)
		if err != nil {
			return err
		}
	}
	if c.OpenWire != "" {
		r.java, err = openwire.Listen(frontend.Options{
			Listen: b.OpenWireAddress(), TLS: b.certificates.listening(forOpenWire), Users: b.users, Broker: r.broker, Logger: c.Logger,
		})
		if err != nil {
			return err
		}
		b.javaAddress.Store(new(r.java.Addr()))
		c.Logger.Info("listening for Java clients", "openwire", r.java.Addr())
	}
	conn, err := b.doorConnector()(nats.ClosedHandler(func(*nats.Conn) { r.term.End(errDoorClosed) }))
	if err != nil {
		return err
	}
	r.door, err = native.Open(conn, r.broker, c.Logger)
	if err != nil {
		return err
	}
	return native.ServeStatus(conn, wire.MasterDesk, b.users, func() wire.NodeStatus { return b.statusOf(r) })
}

var errDoorClosed = errors.New("the connection that serves the clients was lost")

func (b *Broker) doorConnector() connector {
	if b.config.hasNoServer() {
		return b.external.Connect
	}
	return b.front.Load().ConnectFrontend
}

func (b *Broker) brokerOptions(term *ha.Term, mend bool) broker.Options {
	c := b.config
	o := broker.Options{
		DMQ: c.DeadMessageQueue, CreateDMQ: c.DeadMessageQueue == defaultDeadMessageQueue,
		AutoCreate: !c.NoAutoCreate, MaxDeliveryNum: c.MaxDeliveryNum, MaxMemory: c.MaxMemory,
		Users: b.users, Counters: &b.counters, Logger: c.Logger, Faults: b.faults,
		Peering: c.peering(), Network: c.networking(), AutoDelete: c.AutoDeleteMessage,
	}
	for _, q := range c.Queues {
		o.Queues = append(o.Queues, q.declaration())
	}
	if c.NonPersistent {
		return o
	}
	stored := b.storeOptions(term, mend)
	o.Store = stored.Open
	o.CountFailures = func(exhausted func([]store.Key), lost func(error)) (broker.FailureCounter, error) {
		conn, err := stored.Connect(nats.ClosedHandler(func(*nats.Conn) { lost(jetstream.ErrConnectionLost) }))
		if err != nil {
			return nil, err
		}
		var replicas int
		if stored.Cluster != nil {
			replicas = stored.Cluster.Replicas
		}
		return deadletter.Start(conn, replicas, exhausted, c.Logger)
	}
	return o
}

func (b *Broker) storeOptions(term *ha.Term, mend bool) jetstream.Options {
	c := b.config
	o := jetstream.Options{Space: b.space, RestoreFile: jetstream.RestoreFile(c.DataDir), Guard: term.Check, Logger: c.Logger}
	if c.Sync == SyncPeriodic {
		o.FlushInterval = engine.PeriodicFlush
	}
	if x := b.external; x != nil {
		o.Connect, o.Cluster = x.Connect, &jetstream.Cluster{Replicas: x.replicas, Lease: c.HA.lease() / 2, AcceptGaps: mend}
		return o
	}
	o.Connect = b.front.Load().ConnectStore
	if c.HA.Mode == Replicated {
		o.Cluster = &jetstream.Cluster{Replicas: len(c.HA.Nodes), StreamFlush: engine.PeriodicFlush, AcceptGaps: mend}
	}
	return o
}

// endRun closes the broker before the door, because its last words go through it,
// and lets go of the term only when nothing more can be written.
func (b *Broker) endRun(r *run) (err error) {
	if r.links != nil {
		r.links.close()
	}
	if r.broker != nil {
		err = r.broker.Close()
	}
	if r.java != nil {
		r.java.Close()
	}
	if r.door != nil {
		r.door.Close()
	}
	if !b.config.hasLastingFront() {
		b.closeFront()
	}
	r.term.Release()
	return err
}
