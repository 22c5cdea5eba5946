package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
	"github.com/postbag/postbag/mdb"
)

// outage fails every message once, each with an error of its own, and kills the broker while they wait for their retry.
func (t *trial) outage(ctx context.Context) error {
	if err := cmp.Or(t.prefill(ctx, 0, t.count), t.endSetUp(ctx)); err != nil {
		return err
	}
	awaitDelayed := func() error {
		return t.awaitQueue(ctx, t.a, "the delayed messages", t.count, func(q admin.Queue) int { return q.Delayed })
	}
	container := &mdb.Container{Factory: &jms.ConnectionFactory{URL: t.bench.factory.URL, Logger: slog.New(slog.DiscardHandler)}}
	spec := mdb.ActivationSpec{Destination: t.a, MaxSessions: 64, RedeliveryDelay: time.Hour}
	container.HandleFunc(spec, func(ctx context.Context, d *mdb.Delivery) error {
		const cause = "insert into orders: failed to connect to `user=shop database=shop`: dial tcp 192.0.2.1:5432: connect: connection refused"
		return errors.Join(t.onMessage(ctx, d.Message), fmt.Errorf("store the order of %s: %s", d.Message.ID(), cause))
	})
	running, stop := context.WithCancel(ctx)
	var handlers errgroup.Group
	handlers.Go(func() error { return container.Run(running) })
	err := t.time(ctx, "failing", awaitDelayed)
	stop()
	err = cmp.Or(err, handlers.Wait(), check("deliveries", t.received.Load(), t.count))
	if err != nil {
		return err
	}
	const settling = 5 * time.Second
	if err := pause(ctx, settling); err != nil {
		return err
	}
	t.bench.note("waiting_rss_mib", float64(t.bench.residentMiB()))
	if err := t.kill(ctx); err != nil {
		return err
	}
	return awaitDelayed()
}

// priorities compares the drain of a queue of one priority with that of ten.
func (t *trial) priorities(ctx context.Context) error {
	levels := map[jms.Queue]int64{t.a: 1, t.b: 10}
	queues := []jms.Queue{t.a, t.b}
	for _, q := range queues {
		err := t.fill(ctx, 0, t.count, func(p *jms.Producer, m *jms.Message, seq int64) error {
			return sendTo(ctx, p.WithPriority(int(seq%levels[q])), q, m)
		})
		if err != nil {
			return err
		}
	}
	var costs []cost
	for _, q := range queues {
		t.a = q
		if err := t.endSetUp(ctx); err != nil {
			return err
		}
		c, err := t.costOf(func() error { return t.drain(ctx, t.count, 0) })
		if err != nil {
			return err
		}
		costs = append(costs, c)
	}
	plain, mixed := costs[0], costs[1]
	t.bench.note("plain_drain_s", plain.wall.Seconds())
	t.bench.note("mixed_drain_s", mixed.wall.Seconds())
	t.bench.note("drain_ratio", mixed.wall.Seconds()/plain.wall.Seconds())
	t.bench.note("drain_cpu_ratio", mixed.cpu.Seconds()/max(plain.cpu, cpuTick).Seconds())
	return nil
}

// expiry lets all lifetimes end within five seconds, in another order than that of the sends.
func (t *trial) expiry(ctx context.Context) error {
	const window, allowedPerSend = 5 * time.Second, 100 * time.Microsecond
	first := time.Now().Add(2*time.Second + time.Duration(t.count)*allowedPerSend)
	err := t.fill(ctx, 0, t.count, func(p *jms.Producer, m *jms.Message, _ int64) error {
		left := time.Until(first)
		if left <= 0 {
			return errors.New("the queue was not filled before its first message expired")
		}
		return sendTo(ctx, p.WithTimeToLive(left+rand.N(window)), t.a, m)
	})
	if err != nil {
		return err
	}
	if err := cmp.Or(t.endSetUp(ctx), pause(ctx, time.Until(first))); err != nil {
		return err
	}
	c, err := t.costOf(func() error { return t.awaitDepth(ctx, t.a, 0) })
	t.bench.note("expired_s", time.Since(first).Seconds())
	t.bench.note("expired_cpu_s", c.cpu.Seconds())
	if err != nil {
		return err
	}
	return t.awaitDepth(ctx, deadQueue, t.count)
}

// sparse passes messages through a queue in which a selector leaves a few small ones, spread over all its files.
func (t *trial) sparse(ctx context.Context) error {
	const mostLeft, targetMiB, longest = 20, 40, 15 * time.Second
	var left int64
	err := t.fill(ctx, 0, t.count, func(p *jms.Producer, m *jms.Message, seq int64) error {
		m.Type = "passes"
		if seq*mostLeft < left*t.count {
			return sendTo(ctx, p, t.a, m)
		}
		left++
		return cmp.Or(sendTo(ctx, p, t.a, jms.NewTextMessage("stays")), sendTo(ctx, p, t.a, m))
	})
	if err := cmp.Or(err, t.endSetUp(ctx)); err != nil {
		return err
	}
	t.bench.note("filled_disk_mib", t.bench.diskMiB())
	err = t.drain(ctx, t.count, left, jms.WithSelector("JMSType = 'passes'"))
	drained := time.Now()
	for err == nil && t.bench.diskMiB() > targetMiB && time.Since(drained) < longest {
		err = pause(ctx, 100*time.Millisecond)
	}
	t.bench.note("passed_mib", float64(t.count*int64(t.Size)>>20))
	t.bench.note("disk_mib", t.bench.diskMiB())
	t.bench.note("disk_s", time.Since(drained).Seconds())
	return err
}

// purge empties one deep queue, and deletes another.
func (t *trial) purge(ctx context.Context) error {
	err := t.fill(ctx, 0, t.count, func(p *jms.Producer, m *jms.Message, _ int64) error {
		return cmp.Or(sendTo(ctx, p, t.a, m), sendTo(ctx, p, t.b, m))
	})
	if err := cmp.Or(err, t.endSetUp(ctx)); err != nil {
		return err
	}
	err = t.time(ctx, "purge", func() error {
		purged, err := t.admin.PurgeQueue(ctx, string(t.a))
		return cmp.Or(err, check("purged messages", int64(purged), t.count))
	})
	if err != nil {
		return err
	}
	if err := t.time(ctx, "delete", func() error { return t.admin.DeleteQueue(ctx, string(t.b)) }); err != nil {
		return err
	}
	return cmp.Or(t.awaitDepth(ctx, t.a, 0), t.checkDepths(ctx, 0, t.count, func(q admin.Queue) bool { return q.Name == string(t.b) }))
}

// restartDeep kills a broker whose queue is deep.
func (t *trial) restartDeep(ctx context.Context) error {
	if err := cmp.Or(t.prefill(ctx, 0, t.count), t.endSetUp(ctx)); err != nil {
		return err
	}
	if err := t.kill(ctx); err != nil {
		return err
	}
	c, err := t.costOf(func() error { return t.drain(ctx, 1, t.count-1) })
	t.bench.note("first_message_ms", milliseconds(c.wall))
	return err
}
