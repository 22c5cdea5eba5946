// Package adapter runs a Postbag broker inside this process: the resource
// adapter, with its NATS server and its store.
package adapter

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/adapter/internal/broker"
	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/inside"
	"github.com/postbag/postbag/jms"
)

const (
	minRestartPause = 100 * time.Millisecond
	maxRestartPause = 5 * time.Second
)

// Broker is a running broker. Its methods are safe for concurrent use.
type Broker struct {
	// config is resolved, and its Listen has the port that was chosen.
	config       Config
	faults       broker.Faults
	certificates certificates
	lock         io.Closer
	space        *store.Space
	counters     broker.Counters
	web          *web

	// current is nil while the broker restarts after a failure of its store.
	current atomic.Pointer[run]
	// ctx ends when Close is called.
	ctx        context.Context
	stop       context.CancelFunc
	supervised chan error
	close      func() error
}

// Start runs a broker, and returns once it has recovered its messages and
// serves. The context applies to the start only. A data directory that another
// broker holds gives [jms.ErrInUse].
func Start(ctx context.Context, config Config) (*Broker, error) {
	return start(ctx, config, broker.Faults{})
}

func start(ctx context.Context, config Config, faults broker.Faults) (*Broker, error) {
	config, err := config.resolved()
	if err != nil {
		return nil, err
	}
	b := &Broker{config: config, faults: faults, supervised: make(chan error, 1)}
	b.ctx, b.stop = context.WithCancel(context.Background())
	if err := b.open(ctx); err != nil {
		return nil, errors.Join(fmt.Errorf("start the broker: %w", err), b.release())
	}
	b.close = sync.OnceValue(func() error {
		b.stop()
		return errors.Join(<-b.supervised, b.release())
	})
	go func() { b.supervised <- b.supervise() }()
	return b, nil
}

func (b *Broker) open(ctx context.Context) (err error) {
	if err := ctx.Err(); err != nil {
		return err
	}
	if b.certificates, err = loadCertificates(b.config.TLS); err != nil {
		return err
	}
	if !b.config.NonPersistent {
		if b.lock, err = engine.LockDir(b.config.DataDir); err != nil {
			return err
		}
		if b.space, err = store.WatchSpace(b.config.DataDir); err != nil {
			return err
		}
	}
	if b.config.HTTP != "" {
		if b.web, err = b.serveWeb(); err != nil {
			return err
		}
	}
	first, err := b.startRun(ctx)
	if err != nil {
		return err
	}
	if b.config.Listen = first.engine.Addr(); first.links != nil {
		b.config.Link.Listen = first.links.Addr()
	}
	b.current.Store(first)
	return nil
}

func (b *Broker) release() (err error) {
	b.stop()
	if b.web != nil {
		err = b.web.close()
	}
	if b.lock != nil {
		err = errors.Join(err, b.lock.Close())
	}
	return err
}

// supervise replaces a run whose store has failed with one recovered from the
// disk. To clients that is a restart like any other.
func (b *Broker) supervise() error {
	pause := minRestartPause
	for {
		r, began := b.current.Load(), time.Now()
		select {
		case <-r.broker.Failed():
		case <-b.ctx.Done():
		}
		b.current.Store(nil)
		err := r.stop()
		if time.Since(began) > maxRestartPause {
			pause = minRestartPause
		}
		for r = nil; r == nil; pause = min(2*pause, maxRestartPause) {
			if b.ctx.Err() != nil {
				return err
			}
			b.config.Logger.Error("the store failed; restarting from the disk", "error", err)
			select {
			case <-time.After(pause):
				r, err = b.startRun(b.ctx)
			case <-b.ctx.Done():
			}
		}
		b.config.Logger.Info("the broker is serving again")
		b.current.Store(r)
	}
}

// ConnectionFactory returns a new factory whose sessions reach this broker
// without a socket. They behave as they would over TCP.
func (b *Broker) ConnectionFactory() *jms.ConnectionFactory {
	return inside.JMS.InProcess(func() (net.Conn, error) {
		if b.ctx.Err() != nil {
			return nil, fault.New(fault.Unavailable|fault.Closed, "the embedded broker was closed")
		}
		if r := b.current.Load(); r != nil {
			return r.engine.InProcessConn()
		}
		return nil, fault.New(fault.Unavailable, "the embedded broker is restarting")
	})
}

// URL returns the address for other processes, such as "nats://127.0.0.1:4222",
// with the port that was chosen. It is "" when Config.Listen was.
func (b *Broker) URL() string {
	if b.config.Listen == "" {
		return ""
	}
	return "nats://" + b.config.Listen
}

// Close takes back what consumers have prefetched, stores what is outstanding,
// and frees the data directory. A second call is harmless.
func (b *Broker) Close() error { return b.close() }
