package jms

import (
	"context"
	"crypto/rand"
	"errors"
	"math"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/tracing"
	"github.com/postbag/postbag/internal/wire"
)

// Consumer receives from one destination, either by its Receive methods or
// through [Consumer.Listen].
type Consumer struct {
	core *client.Consumer
	// source is how errors name the destination.
	source string
}

// ConsumerOption changes which messages a consumer or a browser sees.
type ConsumerOption struct {
	apply func(*wire.OpenConsumer)
	// err is why the option's argument is wrong.
	err error
}

// WithSelector takes only the messages for which an SQL condition on headers
// and properties is true, such as "region = 'EU' AND total > 100". The others
// keep their place. An empty selector means none.
func WithSelector(selector string) ConsumerOption {
	return ConsumerOption{apply: func(spec *wire.OpenConsumer) { spec.Selector = selector }}
}

// WithNoLocal leaves out what the consumer's own connection publishes to a
// topic, and for a durable subscription any connection with its client ID. It
// has no effect on a queue, and is an error on a shared subscription.
func WithNoLocal() ConsumerOption {
	return ConsumerOption{apply: func(spec *wire.OpenConsumer) { spec.Subscription.NoLocal = true }}
}

// WithExclusive gives the consumer all of a queue's messages, in order, and the queue's
// other consumers none. Of several exclusive consumers the oldest has them, and when it
// ends or loses its connection, the next. It is an error on a topic, and has no effect on a browser.
func WithExclusive() ConsumerOption {
	return ConsumerOption{apply: func(spec *wire.OpenConsumer) { spec.Exclusive = true }}
}

// WithConsumerPriority has a queue serve the consumer before those of a lower priority,
// which get what it is too busy to take. The range is from 0, the default, to 127.
// Any but 0 is an error on a topic. It has no effect on a browser.
func WithConsumerPriority(priority int) ConsumerOption {
	if priority < 0 || priority > math.MaxInt8 {
		return ConsumerOption{err: fault.New(fault.InvalidArgument, "the consumer priority %d is not between 0 and %d", priority, math.MaxInt8)}
	}
	return ConsumerOption{apply: func(spec *wire.OpenConsumer) { spec.Priority = int8(priority) }}
}

// CreateConsumer returns a consumer of a destination, or of all that a pattern matches: see
// [Destination]. On a topic it has a subscription of its own, which lasts until it is closed.
func (s *Session) CreateConsumer(ctx context.Context, from Destination, options ...ConsumerOption) (*Consumer, error) {
	return s.consume(ctx, from, wire.Subscription{Name: rand.Text()}, options)
}

func (s *Session) consume(ctx context.Context, from Destination, subscription wire.Subscription, options []ConsumerOption) (*Consumer, error) {
	spec := wire.OpenConsumer{Subscription: subscription}
	err := complete(&spec, from, options)
	var core *client.Consumer
	if err == nil {
		core, err = s.core.NewConsumer(ctx, spec)
	}
	if err != nil {
		return nil, failed("create a consumer of "+spec.Destination.String(), err)
	}
	return &Consumer{core: core, source: spec.Destination.String()}, nil
}

func complete(spec *wire.OpenConsumer, from Destination, options []ConsumerOption) (err error) {
	spec.Destination, err = addressOf(from)
	if err != nil {
		return err
	}
	for _, option := range options {
		if option.err != nil {
			return option.err
		}
		if option.apply != nil {
			option.apply(spec)
		}
	}
	if spec.Destination.Topic && (spec.Exclusive || spec.Priority != 0) {
		return fault.New(fault.InvalidArgument, "only a queue's consumer can be exclusive or have a priority")
	}
	return client.CheckSelector(spec.Selector)
}

// Receive waits for the next message. It ends with ctx.Err(), or with
// [ErrClosed] when the consumer is closed.
func (c *Consumer) Receive(ctx context.Context) (*Message, error) {
	return c.result(c.core.Receive(ctx))
}

// ReceiveTimeout waits for so long, and ends with [ErrNoMessage]. Unlike in
// Java, a timeout of zero does not wait.
func (c *Consumer) ReceiveTimeout(ctx context.Context, timeout time.Duration) (*Message, error) {
	return c.result(c.core.ReceiveWithin(ctx, timeout))
}

// ReceiveNoWait returns a message if there is one, and otherwise [ErrNoMessage].
// It asks the broker, so it finds every message whose send has returned and
// that no other consumer has been given.
func (c *Consumer) ReceiveNoWait(ctx context.Context) (*Message, error) {
	return c.result(c.core.ReceiveWithin(ctx, 0))
}

// result leaves the ordinary endings bare, so that they can be compared with ==.
func (c *Consumer) result(d *client.Delivery, err error) (*Message, error) {
	if err == nil {
		return received(d.Stored), nil
	}
	if failure := new(fault.Error); errors.As(err, &failure) {
		err = failed("receive from "+c.source, err)
	}
	return nil, err
}

// Listen calls listener with each message, one at a time, until ctx ends or
// the consumer is closed. It then returns nil, once the last call is settled.
// It fails with [ErrClosed] if the connection is given up for good. Listeners
// of one session never run at the same time.
//
// An error or a panic delivers the message again, after a delay that starts at
// a second and doubles up to a minute; in a [Transacted] session it rolls back.
// After nil, a [ClientAcknowledge] or Transacted session still has to
// acknowledge or commit. If the listener failed after a send to a full or stopped
// destination, the message waits for room there, and the delivery is not charged.
func (c *Consumer) Listen(ctx context.Context, listener func(context.Context, *Message) error) error {
	if listener == nil {
		return fault.New(fault.InvalidArgument, "the listener is nil")
	}
	return failed("listen to "+c.source, c.core.Listen(ctx, client.Listener{
		Handle: func(ctx context.Context, d *client.Delivery) error {
			return listener(tracing.Extract(client.ForHandler(ctx), d.Envelope), received(d.Stored))
		},
		Backoff: client.Backoff{Delay: client.DefaultRedeliveryDelay, MaxDelay: client.DefaultMaxRedeliveryDelay},
	}))
}

// Close wakes a blocked receive and ends a Listen, without waiting for a running
// listener. It settles nothing: the session can still acknowledge or commit
// what the consumer delivered. A second call is harmless.
func (c *Consumer) Close() error {
	c.core.Close()
	return nil
}
