package bench

import (
	"cmp"
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

const topic = jms.Topic("T")

func isSubscription(q admin.Queue) bool { return q.Subscription != nil }

// subscribeIdle leaves durable subscriptions without consumers.
func (t *trial) subscribeIdle(ctx context.Context, count int64) error {
	return t.subscribeMany(ctx, count, func(s *jms.Session, i int64) error {
		consumer, err := s.CreateSharedDurableConsumer(ctx, topic, fmt.Sprint("S", i))
		if err != nil {
			return err
		}
		return consumer.Close()
	})
}

// subscribeMany makes several subscriptions at a time, on one session.
func (r *round) subscribeMany(ctx context.Context, count int64, subscribe func(s *jms.Session, i int64) error) error {
	s, err := r.session(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(32)
	for i := range count {
		group.Go(func() error { return subscribe(s, i) })
	}
	return group.Wait()
}

// fanOut publishes one small message to many idle subscriptions, while a busy queue causes checkpoints.
func (t *trial) fanOut(ctx context.Context) error {
	busyMessages := 20 * t.count
	s, err := t.session(ctx, jms.AutoAcknowledge)
	err = cmp.Or(err, t.subscribeIdle(ctx, t.count), t.endSetUp(ctx))
	if err != nil {
		return err
	}
	var busy errgroup.Group
	busy.Go(func() error { return t.prefill(ctx, 0, busyMessages) })
	err = t.time(ctx, "publish", func() error { return sendTo(ctx, s.CreateProducer(), topic, jms.NewTextMessage("small")) })
	err = cmp.Or(err, busy.Wait())
	if err != nil {
		return err
	}
	return cmp.Or(t.awaitDepth(ctx, t.a, busyMessages), t.checkDepths(ctx, t.count, 1, isSubscription))
}

// fanOutCommit commits many messages at once to a thousand subscriptions.
func (t *trial) fanOutCommit(ctx context.Context) error {
	const subscriptions = 1000
	if err := t.subscribeIdle(ctx, subscriptions); err != nil {
		return err
	}
	if err := t.commitAll(ctx, topic); err != nil {
		return err
	}
	return t.checkDepths(ctx, subscriptions, t.count, isSubscription)
}

// broadcast publishes one large message to subscribers that each have a connection.
func (t *trial) broadcast(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, trialTimeout)
	defer cancel()
	var subscribers errgroup.Group
	for range t.count {
		s, err := t.session(ctx, jms.AutoAcknowledge)
		if err != nil {
			return err
		}
		consumer, err := s.CreateConsumer(ctx, topic)
		if err != nil {
			return err
		}
		subscribers.Go(func() error {
			m, err := consumer.Receive(ctx)
			if err != nil {
				return err
			}
			return t.onMessage(ctx, m)
		})
	}
	s, err := t.session(ctx, jms.AutoAcknowledge)
	err = cmp.Or(err, t.endSetUp(ctx))
	if err != nil {
		return err
	}
	err = t.time(ctx, "delivery", func() error {
		if err := sendTo(ctx, s.CreateProducer(), topic, t.message(t.filler, 0)); err != nil {
			return err
		}
		return subscribers.Wait()
	})
	return cmp.Or(err, check("deliveries", t.received.Load(), t.count))
}
