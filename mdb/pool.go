package mdb

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"slices"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/jms"
)

// maxStrays bounds a pool's handlers that were given up and still run.
const maxStrays = 64

// pool is one registered handler.
type pool struct {
	spec    ActivationSpec
	handler Handler
	// batch is set, and handler is not, for a handler of batches.
	batch        *BatchSpec
	batchHandler func(context.Context, *Batch) error
	strays       chan struct{}
}

func (p *pool) check() error {
	if isNil(p.handler) && p.batchHandler == nil {
		return fault.New(fault.InvalidArgument, "the handler is nil")
	}
	if p.batch != nil {
		return cmp.Or(p.spec.check(), p.batch.check())
	}
	return p.spec.check()
}

// wrappedIn returns a copy, so that a second Run does not wrap the handler twice.
func (p *pool) wrappedIn(middleware []func(Handler) Handler) (*pool, error) {
	if p.batch != nil || len(middleware) == 0 {
		return p, nil
	}
	wrapped := *p
	for i, wrap := range slices.Backward(middleware) {
		if wrap != nil {
			wrapped.handler = wrap(wrapped.handler)
		}
		if wrap == nil || isNil(wrapped.handler) {
			return nil, fault.New(fault.InvalidArgument, "middleware number %d is nil, or has returned nil", i+1)
		}
	}
	outermost := wrapped.handler
	wrapped.handler = HandlerFunc(func(ctx context.Context, d *Delivery) error {
		return outermost.OnMessage(context.WithValue(ctx, receivedKey{}, *d), d)
	})
	return &wrapped, nil
}

// open appends the pool's workers, those that opened before an error too.
func (p *pool) open(ctx context.Context, connection *jms.Session, workers []*worker) ([]*worker, error) {
	private := "mdb-" + rand.Text()
	for range p.spec.sessions() {
		session, err := connection.CreateSession(ctx, jms.Transacted)
		if err != nil {
			return workers, err
		}
		consumer, err := p.consume(ctx, session, private)
		if err != nil {
			return workers, errors.Join(err, session.Close())
		}
		workers = append(workers, &worker{pool: p, session: session, consumer: consumer})
	}
	return workers, nil
}

// consume shares a topic among the workers, so that the pool gets each message once.
func (p *pool) consume(ctx context.Context, session *jms.Session, privateName string) (*jms.Consumer, error) {
	selector := jms.WithSelector(p.spec.Selector)
	switch topic, isTopic := p.spec.Destination.(jms.Topic); {
	case p.spec.Durable:
		return session.CreateSharedDurableConsumer(ctx, topic, p.spec.SubscriptionName, selector, jmsHook.KeepBacklog())
	case isTopic && (p.spec.SubscriptionName != "" || p.spec.MaxSessions > 1):
		return session.CreateSharedConsumer(ctx, topic, cmp.Or(p.spec.SubscriptionName, privateName), selector, jmsHook.KeepBacklog())
	case p.spec.Exclusive:
		return session.CreateConsumer(ctx, p.spec.Destination, selector, jms.WithExclusive())
	}
	return session.CreateConsumer(ctx, p.spec.Destination, selector)
}
