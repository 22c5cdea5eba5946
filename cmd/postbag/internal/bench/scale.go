package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/postbag/postbag/jms"
)

// scaleWorkloads have no counterpart in the ActiveMQ harness.
var scaleWorkloads = map[string]func(*bench, context.Context) error{
	"idle": (*bench).idle, "deep": (*bench).deep, "stuck": (*bench).stuck, "many": (*bench).many,
	"requests": (*bench).requests, "keys": (*bench).keys, insertsWorkload: (*bench).inserts,
}

const manyProducers = 16

func (b *bench) note(name string, figure float64) {
	b.result.Scale[name] = math.Round(figure*100) / 100
}

func (b *bench) noteIdle(ctx context.Context) error {
	cpu, err := b.idleCPU(ctx)
	b.note("idle_cpu_percent", cpu)
	b.note("idle_rss_mib", float64(b.residentMiB()))
	return err
}

func (b *bench) idle(ctx context.Context) error { return b.noteIdle(ctx) }

// deep compares a queue of a million messages with one a tenth as deep, then
// leaves selectors waiting on it, and kills the broker.
func (b *bench) deep(ctx context.Context) error {
	full := int64(cmp.Or(b.Messages, 1_000_000))
	b.result.Messages = full
	b.result.Depth = int(full)
	r := b.newRound(b.Settings, new(Result))
	defer r.close()
	var have int64
	for _, level := range []struct {
		name  string
		depth int64
	}{{"shallow", full / 10}, {"deep", full}} {
		b.enter("filling to " + fmt.Sprint(level.depth))
		if err := cmp.Or(r.prefill(ctx, have, level.depth), b.ratesAt(ctx, r.a, level.name, int(full/10))); err != nil {
			return err
		}
		have = level.depth
	}
	b.result.Rate = int64(b.result.Scale["deep_send_per_s"])

	b.enter("scanning for selectors")
	s, err := r.session(ctx, jms.AutoAcknowledge)
	for i := 0; i < 4 && err == nil; i++ {
		err = waitWithSelector(ctx, r, s, fmt.Sprint("rare = ", i))
	}
	err = cmp.Or(err, b.noteIdle(ctx))
	if err != nil {
		return err
	}
	r.close()
	if err := b.noteRecovery(ctx, r.a); err != nil {
		return err
	}
	s, err = r.session(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	b.enter("counting")
	return awaitDepth(ctx, s, r.a, full-1)
}

// ratesAt sends more messages to a queue and then consumes as many, three
// times, and notes the median rates.
func (b *bench) ratesAt(ctx context.Context, q jms.Queue, name string, count int) error {
	var sends, drains []float64
	for range 3 {
		b.enter("rates when " + name)
		r := b.newRound(Settings{Producers: manyProducers, Size: b.Size, Messages: count}, new(Result))
		r.a = q
		sent, err := r.produce(ctx, r.a)
		sends = append(sends, float64(sent)/time.Since(r.start).Seconds())
		r.start = time.Now()
		err = cmp.Or(err, r.consume(ctx, count))
		drains = append(drains, float64(count)/time.Since(r.start).Seconds())
		r.close()
		if err != nil {
			return err
		}
	}
	b.note(name+"_send_per_s", math.Round(medianOfThree(sends)))
	b.note(name+"_drain_per_s", math.Round(medianOfThree(drains)))
	return nil
}

func medianOfThree(x []float64) float64 { return max(min(x[0], x[1]), min(max(x[0], x[1]), x[2])) }

// consume has one listener take exactly so many messages.
func (r *round) consume(ctx context.Context, count int, options ...jms.ConsumerOption) error {
	s, err := r.session(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	consumer, err := s.CreateConsumer(ctx, r.a, options...)
	if err != nil {
		return err
	}
	listening, stop := context.WithCancel(ctx)
	defer stop()
	return consumer.Listen(listening, func(ctx context.Context, m *jms.Message) error {
		count--
		if count == 0 {
			stop()
		}
		return r.onMessage(ctx, m)
	})
}

// waitWithSelector leaves a listener that has looked at the whole queue in vain.
func waitWithSelector(ctx context.Context, r *round, s *jms.Session, selector string) error {
	consumer, err := s.CreateConsumer(ctx, r.a, jms.WithSelector(selector))
	if err != nil {
		return err
	}
	if _, err := consumer.ReceiveNoWait(ctx); !errors.Is(err, jms.ErrNoMessage) {
		return fmt.Errorf("a selector that matches nothing did not end with ErrNoMessage: %w", err)
	}
	r.listeners.Go(func() error { return consumer.Listen(ctx, r.onMessage) })
	return nil
}

// noteRecovery times a kill -9, up to the first message that is received after it.
func (b *bench) noteRecovery(ctx context.Context, q jms.Queue) error {
	b.enter("recovering")
	killed := time.Now()
	if err := b.restart(ctx); err != nil {
		return err
	}
	r := b.newRound(b.Settings, new(Result))
	defer r.close()
	r.a = q
	err := r.consume(ctx, 1)
	b.note("recovery_s", time.Since(killed).Seconds())
	b.note("recovered_rss_mib", float64(b.residentMiB()))
	return err
}

// stuck compares the flow through a queue with the same behind a message that
// is never settled. The flow passes through the queue's stream, not only the journal.
func (b *bench) stuck(ctx context.Context) error {
	count := cmp.Or(b.Messages, 100_000)
	r := b.newRound(b.Settings, new(Result))
	defer r.close()
	if err := b.ratesAt(ctx, r.b, "free", count); err != nil {
		return err
	}
	holder, err := r.session(ctx, jms.ClientAcknowledge)
	err = cmp.Or(err, r.prefill(ctx, 0, 1))
	if err != nil {
		return err
	}
	consumer, err := holder.CreateConsumer(ctx, r.a)
	if err == nil {
		_, err = consumer.Receive(ctx)
	}
	err = cmp.Or(err, b.ratesAt(ctx, r.a, "stuck", count), pause(ctx, 5*time.Second))
	if err != nil {
		return err
	}
	b.result.Messages = 3 * int64(count)
	b.result.Rate = int64(b.result.Scale["stuck_send_per_s"])
	b.note("passed_mib", float64(3*count*b.Size>>20))
	b.note("disk_mib", b.diskMiB())
	return awaitDepth(ctx, holder, r.a, 1)
}

// many gives each of a thousand connections a queue of its own. Each sends
// twenty messages and receives half of them, so that every queue has a stream.
func (b *bench) many(ctx context.Context) error {
	const each = 20
	connections := cmp.Or(b.Messages, 1000*each) / each
	b.result.Producers = connections
	b.result.Consumers = connections
	r := b.newRound(b.Settings, &b.result)
	defer r.close()
	b.enter("connecting")
	var workers []func() error
	for i := range connections {
		s, err := r.session(ctx, jms.AutoAcknowledge)
		if err != nil {
			return err
		}
		workers = append(workers, func() error { return r.exchange(ctx, s, jms.Queue(fmt.Sprint("Q", i)), each) })
	}
	err := r.begin(ctx, workers...)
	r.finish(int64(connections*each), time.Now())
	err = cmp.Or(err, check("deliveries", r.received.Load(), int64(connections*each/2)), b.noteIdle(ctx))
	if err != nil {
		return err
	}
	r.close()
	if err := b.noteRecovery(ctx, "Q0"); err != nil {
		return err
	}
	s, err := r.session(ctx, jms.AutoAcknowledge)
	for i := 1; i < connections && err == nil; i++ {
		err = awaitDepth(ctx, s, jms.Queue(fmt.Sprint("Q", i)), each/2)
	}
	return err
}

func (r *round) exchange(ctx context.Context, s *jms.Session, q jms.Queue, count int64) error {
	consumer, err := s.CreateConsumer(ctx, q)
	for seq := int64(0); seq < count && err == nil; seq++ {
		var m *jms.Message
		_, err = s.CreateProducer().Send(ctx, q, r.message(bytes.Clone(r.filler), seq))
		if err == nil && seq%2 == 1 {
			m, err = consumer.Receive(ctx)
			if err == nil {
				err = r.onMessage(ctx, m)
			}
		}
	}
	return err
}
