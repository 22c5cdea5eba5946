package adapter

import (
	"context"
	"errors"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/link"
	"github.com/postbag/postbag/adapter/internal/natsdoor"
	"github.com/postbag/postbag/adapter/internal/store"
)

// run is the parts that start together and, if the store fails, end together.
type run struct {
	engine *engine.Engine
	broker *broker.Broker
	door   *natsdoor.Door
	links  *link.Hub
}

func (b *Broker) startRun(ctx context.Context) (*run, error) {
	r := new(run)
	if err := b.assemble(ctx, r); err != nil {
		return nil, errors.Join(err, r.stop())
	}
	return r, nil
}

func (b *Broker) assemble(ctx context.Context, r *run) (err error) {
	c := b.config
	options := engine.Options{Listen: c.Listen, TLS: b.certificates.listening, SyncAlways: c.Sync == SyncAlways, Logger: c.Logger}
	if !c.NonPersistent {
		options.Dir = c.DataDir
		b.space.Tend()
	}
	if r.engine, err = engine.Start(options); err != nil {
		return err
	}
	if r.broker, err = broker.Start(ctx, b.brokerOptions(r.engine)); err != nil {
		return err
	}
	conn, err := r.engine.ConnectDoor()
	if err == nil {
		r.door, err = natsdoor.Open(conn, r.broker, c.Logger)
	}
	if err == nil && c.Link.enabled() {
		r.links, err = b.startLinks(r.broker)
	}
	return err
}

func (b *Broker) brokerOptions(e *engine.Engine) broker.Options {
	c := b.config
	o := broker.Options{
		DMQ: c.DeadMessageQueue, CreateDMQ: c.DeadMessageQueue == defaultDeadMessageQueue,
		AutoCreate: !c.NoAutoCreate, MaxDeliveryNum: c.MaxDeliveryNum, MaxMemory: c.MaxMemory,
		Counters: &b.counters, Logger: c.Logger, Faults: b.faults,
		Peering: c.peering(), AutoDelete: c.AutoDeleteMessage,
	}
	for _, q := range c.Queues {
		o.Queues = append(o.Queues, q.declaration())
	}
	if !c.NonPersistent {
		o.Store = &store.Options{Connect: e.ConnectStore, Space: b.space, Logger: c.Logger}
		if c.Sync == SyncPeriodic {
			o.Store.FlushInterval = engine.PeriodicFlush
		}
	}
	return o
}

// stop closes the broker before the door, because its last words go through it.
func (r *run) stop() (err error) {
	if r.links != nil {
		r.links.Close()
	}
	if r.broker != nil {
		err = r.broker.Close()
	}
	if r.door != nil {
		r.door.Close()
	}
	if r.engine != nil {
		r.engine.Stop()
	}
	return err
}
