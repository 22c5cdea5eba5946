package bench

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/postbag/postbag/jms"
)

// keys measures what live idempotency keys take. Their messages go to a topic without subscribers, and so take nothing.
func (b *bench) keys(ctx context.Context) error {
	const topic = jms.Topic("keyed")
	count := int64(cmp.Or(b.Messages, 1_000_000))
	r := b.newRound(b.Settings, &b.result)
	defer r.close()
	// The same sends without keys, so that the first figure has what any load leaves behind.
	if err := r.fill(ctx, 0, count/10, func(p *jms.Producer, m *jms.Message, _ int64) error { return sendTo(ctx, p, topic, m) }); err != nil {
		return err
	}
	before, err := b.restingMiB(ctx)
	if err != nil {
		return err
	}
	b.enter("sending")
	r.start = time.Now()
	err = r.fill(ctx, 0, count, func(p *jms.Producer, m *jms.Message, seq int64) error {
		m.IdempotencyKey = fmt.Sprint("order-", seq)
		b.handled.Add(1)
		return sendTo(ctx, p, topic, m)
	})
	r.finish(count, time.Now())
	if err != nil {
		return err
	}
	after, err := b.restingMiB(ctx)
	b.note("keys_rss_mib", after-before)
	killed := time.Now()
	if err := cmp.Or(err, b.restart(ctx)); err != nil {
		return err
	}
	err = r.repeat(ctx, topic, "order-0")
	b.note("recovery_s", time.Since(killed).Seconds())
	return cmp.Or(err, r.repeat(ctx, topic, fmt.Sprint("order-", count-1)))
}

func (r *round) repeat(ctx context.Context, to jms.Destination, key string) error {
	s, err := r.session(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	receipt, err := s.CreateProducer().Send(ctx, to, &jms.Message{IdempotencyKey: key})
	if err == nil && !receipt.Duplicate {
		return fmt.Errorf("the key %s was forgotten", key)
	}
	return err
}

// restingMiB waits for the broker to give a burst's memory back.
func (b *bench) restingMiB(ctx context.Context) (float64, error) {
	err := pause(ctx, 8*time.Second)
	return float64(b.residentMiB()), err
}
