package bench

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/mdb"
)

var errPoison = errors.New("poison")

// poison uses handlers, since only they can fail without a delay. Their
// containers connect after the clock has started, which counts against Postbag.
func (r *round) poison(ctx context.Context, observer *jms.Session) error {
	running, stop := context.WithCancel(ctx)
	defer stop()
	r.start = time.Now()
	for range r.Consumers {
		quiet := *r.bench.factory
		quiet.Logger = slog.New(slog.DiscardHandler) // as ActiveMQ's is
		container := &mdb.Container{Factory: &quiet}
		container.HandleFunc(mdb.ActivationSpec{Destination: r.a, RedeliveryDelay: -1}, func(ctx context.Context, d *mdb.Delivery) error {
			if err := r.onMessage(ctx, d.Message); err != nil {
				return err
			}
			return errPoison
		})
		r.listeners.Go(func() error { return container.Run(running) })
	}
	count := int64(r.Messages)
	if err := r.awaitReceived(ctx, count*poisonDeliveries); err != nil {
		return err
	}
	if err := errors.Join(awaitEmpty(ctx, observer, r.a), awaitDepth(ctx, observer, deadQueue, count)); err != nil {
		return err
	}
	r.finish(count, time.Now())
	return check("deliveries", r.received.Load(), count*poisonDeliveries)
}
