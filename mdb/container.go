package mdb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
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
	grant

	Factory *jms.ConnectionFactory

	// DrainTimeout is how long Run waits for running handlers once its context
	// has ended. Then their contexts end too. Zero means 30 seconds.
	DrainTimeout time.Duration

	mu         sync.Mutex
	pools      []*pool
	middleware []func(Handler) Handler
	companions map[any]companion
	running    bool
	// ready is made when it is first needed, and wasReady says that it is closed.
	ready    chan struct{}
	wasReady bool
}

// companion starts work that runs beside the handlers, such as a relay.
type companion func(context.Context) (stop func())

// Handle registers a handler for the next Run, which reports a wrong spec.
func (c *Container) Handle(spec ActivationSpec, handler Handler) {
	c.add(&pool{spec: spec, handler: handler})
}

func (c *Container) add(p *pool) {
	p.strays = make(chan struct{}, maxStrays)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pools = append(c.pools, p)
}

// HandleFunc is Handle for a function.
func (c *Container) HandleFunc(spec ActivationSpec, handler func(context.Context, *Delivery) error) {
	c.Handle(spec, HandlerFunc(handler))
}

// Use adds middleware to the next Run. It wraps every handler, whether that is registered before or after,
// and the first is outermost. It covers those of package sqltx, outside their SQL transaction, but not batches.
//
// Middleware may pass on another Message, such as a decoded one, with a context that derives from its own. It should call
// the next handler once: the sends of all the calls commit together, and sqltx skips a call once another has succeeded.
func (c *Container) Use(middleware ...func(Handler) Handler) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.middleware = append(c.middleware, middleware...)
}

// Ready returns a channel that is closed once Run has subscribed every handler, and then stays closed.
// It may be called before Run. If Run fails first, the channel stays open, so wait for Run's result too.
func (c *Container) Ready() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.readyChannel()
}

func (c *Container) readyChannel() chan struct{} {
	if c.ready == nil {
		c.ready = make(chan struct{})
	}
	return c.ready
}

func (c *Container) markReady() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.wasReady {
		close(c.readyChannel())
		c.wasReady = true
	}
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
	plan, err := c.begin()
	if err != nil {
		return err
	}
	defer c.end()
	pools, err := plan.prepare()
	if err != nil {
		return err
	}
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
	if ctx.Err() != nil {
		return nil
	}
	for _, start := range plan.companions {
		stop := start(context.WithoutCancel(ctx))
		defer stop()
	}
	c.markReady()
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

// plan is what was registered when Run began.
type plan struct {
	pools      []*pool
	middleware []func(Handler) Handler
	companions []companion
}

// prepare checks the pools, and wraps their handlers. Middleware is application code, so the container is not locked.
func (p *plan) prepare() ([]*pool, error) {
	pools := make([]*pool, len(p.pools))
	for i, registered := range p.pools {
		err := registered.check()
		if err == nil {
			pools[i], err = registered.wrappedIn(p.middleware)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", registered.spec.label(), err)
		}
	}
	return pools, nil
}

func (c *Container) begin() (*plan, error) {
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
	c.running = true
	return &plan{slices.Clone(c.pools), slices.Clone(c.middleware), slices.Collect(maps.Values(c.companions))}, nil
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
