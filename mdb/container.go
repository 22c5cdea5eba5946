package mdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/hook"
	"github.com/postbag/postbag/internal/logging"
	"github.com/postbag/postbag/jms"
)

var jmsHook = hook.Open(jms.Session{})

const (
	defaultDrainTimeout = 30 * time.Second
	connectEvery        = 250 * time.Millisecond
)

// Container runs handlers on one connection. It must not be copied.
type Container struct {
	Factory *jms.ConnectionFactory

	// DrainTimeout is how long Run waits for running handlers once its context
	// has ended. Then their contexts end too. Zero means 30 seconds.
	DrainTimeout time.Duration

	mu      sync.Mutex
	pools   []*pool
	running bool
}

// Handle registers a handler for the next Run, which reports a wrong spec.
func (c *Container) Handle(spec ActivationSpec, handler Handler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pools = append(c.pools, &pool{spec: spec, handler: handler, strays: make(chan struct{}, maxStrays)})
}

// HandleFunc is Handle for a function.
func (c *Container) HandleFunc(spec ActivationSpec, handler func(context.Context, *Delivery) error) {
	if handler == nil {
		c.Handle(spec, nil)
		return
	}
	c.Handle(spec, handlerFunc(handler))
}

// Run handles messages until ctx ends. Then it waits for the running handlers
// and their commits, gives the other messages back uncounted, and returns nil. If
// handlers outlast the DrainTimeout, its error names them and is [context.DeadlineExceeded].
//
// A wrong spec or destination fails at once, before any handler runs. A broker
// that is down is waited for, at the start as well as later; if none was ever
// reached, or the URL's maxReconnectAttempts run out, Run ends with
// [jms.ErrUnavailable].
func (c *Container) Run(ctx context.Context) error {
	pools, err := c.begin()
	if err != nil {
		return err
	}
	defer c.end()
	logger := logging.OrDefault(c.Factory.Logger)
	connection, err := c.connect(ctx, logger)
	if connection == nil {
		return err
	}
	var workers []*worker
	defer func() { closeAll(connection, workers) }()
	for _, p := range pools {
		workers, err = p.open(ctx, connection, workers)
		if err != nil && ctx.Err() == nil {
			return fmt.Errorf("%s: %w", p.spec.label(), err)
		}
	}

	confirmSelectors(ctx, workers)
	hook.Started(ctx)
	group, listening := errgroup.WithContext(ctx)
	drainTimeout := cmp.Or(c.DrainTimeout, defaultDrainTimeout)
	handling, stopHandlers := linger(listening, drainTimeout)
	defer stopHandlers()
	for _, w := range workers {
		group.Go(func() error { return w.listen(listening, handling, logger) })
	}
	err = group.Wait()
	return errors.Join(err, checkDrained(workers, drainTimeout))
}

// confirmSelectors comes once every handler has subscribed, so a Run that fails leaves the old selectors in force.
func confirmSelectors(ctx context.Context, workers []*worker) {
	for i, w := range workers {
		if w.spec.SubscriptionName != "" && (i == 0 || workers[i-1].pool != w.pool) && ctx.Err() == nil {
			jmsHook.Consumer(w.consumer).ConfirmSelector(ctx)
		}
	}
}

func checkDrained(workers []*worker, timeout time.Duration) error {
	var late []string
	for _, w := range workers {
		if w.outlastedDrain {
			late = append(late, w.spec.label())
		}
	}
	if late == nil {
		return nil
	}
	return fmt.Errorf("the DrainTimeout of %v passed with %s still running: %w", timeout, strings.Join(slices.Compact(late), ", "), context.DeadlineExceeded)
}

func (c *Container) begin() ([]*pool, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.running:
		return nil, fault.New(fault.IllegalState, "the container is running already")
	case c.Factory == nil:
		return nil, fault.New(fault.InvalidArgument, "the container has no Factory")
	case len(c.pools) == 0:
		return nil, fault.New(fault.InvalidArgument, "the container has no handlers: call Handle before Run")
	}
	for _, p := range c.pools {
		err := p.spec.check()
		if p.handler == nil {
			err = fault.New(fault.InvalidArgument, "the handler is nil")
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", p.spec.label(), err)
		}
	}
	c.running = true
	return slices.Clone(c.pools), nil
}

func (c *Container) end() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.running = false
}

// connect returns neither a session nor an error if ctx ends before any attempt has failed.
func (c *Container) connect(ctx context.Context, logger *slog.Logger) (*jms.Session, error) {
	var outage error
	for {
		session, err := c.Factory.CreateSession(ctx, jms.Transacted)
		switch {
		case err == nil:
			return session, nil
		case ctx.Err() != nil:
			return nil, outage
		case !errors.Is(err, jms.ErrUnavailable) || errors.Is(err, jms.ErrClosed):
			return nil, err
		case outage == nil:
			logger.Warn("waiting for the broker", "error", err)
			if c.Factory.OnException != nil {
				go c.Factory.OnException(err)
			}
		}
		outage = err
		select {
		case <-ctx.Done():
		case <-time.After(connectEvery):
		}
	}
}

// closeAll closes the sessions side by side, since each may wait for the broker.
func closeAll(connection *jms.Session, workers []*worker) {
	var closing sync.WaitGroup
	for _, w := range workers {
		closing.Go(func() { w.session.Close() })
	}
	connection.Close()
	closing.Wait()
}

// linger returns a context that ends a while after its parent has, so that
// work which is under way can still be finished.
func linger(parent context.Context, grace time.Duration) (context.Context, func()) {
	ctx, cancel := context.WithCancel(context.WithoutCancel(parent))
	stop := context.AfterFunc(parent, func() { time.AfterFunc(grace, cancel) })
	return ctx, func() { stop(); cancel() }
}
