package bench

import (
	"cmp"
	"context"
	"fmt"
	"math"

	"github.com/postbag/postbag/jms"
)

// nearMisses are patterns that share all that they can with wildcardsTopic, and do not match it.
var nearMisses = []string{"prices.eu.%d.>", "prices.*.%d", "*.%d.gold", "prices.%d.*"}

const wildcardsTopic = jms.Topic("prices.eu.gold")

// wildcards compares publishing beside many wildcard subscriptions that do not match with publishing beside
// none, three times in turn. The one subscriber is not durable, so that no flush hides the cost of matching.
func (t *trial) wildcards(ctx context.Context) error {
	if err := t.endSetUp(ctx); err != nil {
		return err
	}
	var plain, beside, ratios, cpuRatios []float64
	for range 3 {
		without, err := t.publishBeside(ctx, 0)
		if err != nil {
			return err
		}
		with, err := t.publishBeside(ctx, t.count)
		if err != nil {
			return err
		}
		plain = append(plain, float64(t.publishes())/without.wall.Seconds())
		beside = append(beside, float64(t.publishes())/with.wall.Seconds())
		ratios = append(ratios, with.wall.Seconds()/without.wall.Seconds())
		cpuRatios = append(cpuRatios, with.cpu.Seconds()/max(without.cpu.Seconds(), 0.001))
	}
	t.bench.note("plain_publish_per_s", math.Round(medianOfThree(plain)))
	t.bench.note("wildcards_publish_per_s", math.Round(medianOfThree(beside)))
	t.bench.note("time_ratio", medianOfThree(ratios))
	t.bench.note("cpu_ratio", medianOfThree(cpuRatios))
	return nil
}

func (t *trial) publishes() int64 { return 5 * t.count }

func (t *trial) publishBeside(ctx context.Context, subscriptions int64) (cost, error) {
	r := t.bench.newRound(Settings{Producers: manyProducers, Consumers: 1, Size: t.Size, Messages: int(t.publishes())}, new(Result))
	defer r.close()
	s, err := r.session(ctx, jms.DupsOKAcknowledge)
	if err != nil {
		return cost{}, err
	}
	consumer, err := s.CreateConsumer(ctx, wildcardsTopic)
	err = cmp.Or(err, r.subscribeInVain(ctx, subscriptions))
	if err != nil {
		return cost{}, err
	}
	r.listeners.Go(func() error { return consumer.Listen(ctx, r.onMessage) })
	if _, err := t.bench.awaitQuiet(ctx); err != nil {
		return cost{}, err
	}
	return t.costOf(func() error { return r.publish(ctx, wildcardsTopic) })
}

func (r *round) subscribeInVain(ctx context.Context, count int64) error {
	return r.subscribeMany(ctx, count, func(s *jms.Session, i int64) error {
		_, err := s.CreateConsumer(ctx, jms.Topic(fmt.Sprintf(nearMisses[i%int64(len(nearMisses))], i)))
		return err
	})
}
