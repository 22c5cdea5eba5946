package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// closeTimeout is how long a Close waits for the broker.
	closeTimeout = 3 * time.Second
	// answerTimeout is how long a call that should not block waits for it.
	answerTimeout = 5 * time.Second
	// startTimeout is how long a first connection waits for a broker that
	// accepts sockets but is still recovering.
	startTimeout = 30 * time.Second
)

// Conn is a connection to a broker. It ends with its last session.
type Conn struct {
	options Options
	// collects says that it has no broker, and never will.
	collects bool
	// ctx ends, with the cause, when the connection is over for good.
	ctx      context.Context
	stop     context.CancelCauseFunc
	attached chan struct{} // closed by the first Welcome
	ended    chan struct{}

	mu sync.Mutex
	// transport is nil while no broker has welcomed the connection, and outage says why.
	transport *transport
	outage    error
	// outages counts the transports that have ended.
	outages uint64
	// known says that a broker should remember the connection, by its id.
	id    string
	known bool
	run   string
	clock brokerClock
	// revision is that of the last broker to welcome the connection.
	revision int

	calls    btree.Map[uint64, *call]
	lastCall uint64
	acks     lazyAcks

	sessions        int
	temporaries     map[message.Destination]bool
	temporariesLife temporariesLife
	consumers       map[*Consumer]bool
	// numbered holds the consumers by their number on this transport.
	numbered     map[uint64]*Consumer
	lastConsumer uint64
	lastCancel   uint64
}

var errConnectionClosed = fault.New(fault.Closed, "the connection is closed")

// Open connects to a broker and returns the connection's first session.
func Open(ctx context.Context, o Options, mode Mode) (*Session, error) {
	o, err := o.resolved()
	if err != nil {
		return nil, err
	}
	if err := ctx.Err(); err != nil {
		return nil, fault.New(fault.Unavailable, "%w", err)
	}
	c := &Conn{
		options: o, id: rand.Text(), attached: make(chan struct{}), ended: make(chan struct{}),
		consumers: map[*Consumer]bool{}, numbered: map[uint64]*Consumer{},
		temporaries: map[message.Destination]bool{},
	}
	c.ctx, c.stop = context.WithCancelCause(context.Background())
	session := c.newSession(mode)
	if err := o.idleOptions(); err != nil {
		c.report("the URL has options without effect", err)
	}
	go c.stayConnected()
	if o.timeout > 0 || !o.waitsForBroker {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, cmp.Or(o.timeout, startTimeout))
		defer cancel()
	}
	select {
	case <-c.attached:
		return session, nil
	case <-c.ended:
		return nil, context.Cause(c.ctx)
	case <-ctx.Done():
		c.mu.Lock()
		err = c.unavailable(ctx.Err())
		c.mu.Unlock()
		c.stop(errConnectionClosed)
		<-c.ended
		return nil, err
	}
}

// unavailable explains a wait for the broker that ended with nothing done.
func (c *Conn) unavailable(cause error) error {
	if c.transport == nil && c.outage != nil {
		return fault.New(fault.Unavailable, "%w, with no broker at %s (%v)", cause, c.options.URL, c.outage)
	}
	return fault.New(fault.Unavailable, "%w", cause)
}

// leave ends one session's use of the connection.
func (c *Conn) leave(ctx context.Context) {
	c.mu.Lock()
	c.sessions--
	if c.sessions > 0 {
		c.mu.Unlock()
		return
	}
	// Without a goodbye the broker takes the end for a crash, which is safe.
	_, _ = c.ask(ctx, &wire.Bye{})
	c.stop(errConnectionClosed)
	c.mu.Unlock()
	<-c.ended
}

// handle acts on one event of the current transport.
func (c *Conn) handle(event wire.Event) error {
	switch e := event.(type) {
	case *wire.Reply:
		c.answer(e)
	case *wire.Delivery:
		if consumer := c.numbered[e.Consumer]; consumer != nil {
			return consumer.accept(e)
		}
	case *wire.Recall:
		if consumer := c.numbered[e.Consumer]; consumer != nil {
			consumer.recall()
		}
	case *wire.Waiting:
		if k, awaited := c.calls.Get(e.ID); awaited {
			k.waiting = true
		} else {
			c.tell(&wire.Withdraw{ID: e.ID}) // it was given up meanwhile
		}
	case *wire.Warning:
		if consumer := c.numbered[e.Closed]; consumer != nil {
			consumer.closedByBroker = &e.Err
			consumer.changed.raise()
		}
		c.report("the broker warns", &e.Err)
	}
	return nil
}

// report tells the application of trouble that no call of its own returns.
func (c *Conn) report(what string, err error) {
	go func() {
		c.options.Logger.Warn(what, "url", c.options.URL, "error", err)
		if c.options.OnException != nil {
			c.options.OnException(err)
		}
	}()
}

// unlocked runs a wait with the lock released.
func (c *Conn) unlocked(wait func()) {
	c.mu.Unlock()
	defer c.mu.Lock()
	wait()
}

// signal wakes every goroutine that waits for a change. The connection's lock
// guards it.
type signal struct{ waiting chan struct{} }

func (s *signal) raise() {
	if s.waiting != nil {
		close(s.waiting)
		s.waiting = nil
	}
}

// sleep releases the lock until the signal is raised or ctx ends.
func (c *Conn) sleep(ctx context.Context, s *signal) {
	if s.waiting == nil {
		s.waiting = make(chan struct{})
	}
	raised := s.waiting
	c.unlocked(func() {
		select {
		case <-raised:
		case <-ctx.Done():
		}
	})
}
