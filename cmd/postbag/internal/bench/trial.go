package bench

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/postbag/postbag/jms"
	"github.com/postbag/postbag/jms/admin"
)

// shape is a workload that could stall a broker, or cost more than its work. It runs beside a bystander.
type shape struct {
	run func(*trial, context.Context) error
	// messages and size are the defaults of those settings.
	messages, size int
	// env is added to the broker's environment.
	env []string
}

const cappedWorkload = "capped"

var shapes = map[string]shape{
	"correlate":     {run: (*trial).correlate, messages: 200_000},
	"callers":       {run: (*trial).callers, messages: 10_000},
	"fanout":        {run: (*trial).fanOut, messages: 3_000},
	"fanout-commit": {run: (*trial).fanOutCommit, messages: 2_000, size: 100},
	"broadcast":     {run: (*trial).broadcast, messages: 50, size: 10 << 20, env: []string{"POSTBAG_MAX_MEMORY=64MiB"}},
	"wildcards":     {run: (*trial).wildcards, messages: 10_000, size: 100},
	"queues":        {run: (*trial).manyQueues, messages: 10_000},
	"scrape":        {run: (*trial).scrape, messages: 10_000, env: []string{"POSTBAG_HTTP=127.0.0.1:0"}},
	"outage":        {run: (*trial).outage, messages: 200_000},
	"priorities":    {run: (*trial).priorities, messages: 300_000},
	"expiry":        {run: (*trial).expiry, messages: 300_000},
	"sparse":        {run: (*trial).sparse, messages: 200_000},
	"purge":         {run: (*trial).purge, messages: 1_000_000, size: 100},
	"restart":       {run: (*trial).restartDeep, messages: 1_000_000},
	"transaction":   {run: (*trial).transaction, messages: 248, size: 1 << 20},
	cappedWorkload:  {run: (*trial).capped, messages: 20_000_000, size: 100},
}

// trialTimeout is how long a trial waits for a broker that makes no progress.
const trialTimeout = 2 * time.Minute

// trial is one run of a shape.
type trial struct {
	*round
	// count is the setting Messages, whose meaning is the shape's.
	count     int64
	admin     *admin.Client
	bystander bystander
}

func (b *bench) runShape(ctx context.Context) error {
	t := &trial{round: b.newRound(Settings{Size: b.Size}, &b.result), count: int64(b.Messages)}
	b.result.Messages = t.count
	b.enter("setting up")
	err := t.connect(ctx)
	if err == nil {
		err = shapes[b.Workload].run(t, ctx)
	}
	err = errors.Join(err, t.disconnect())
	b.note("bystander_ms", milliseconds(t.bystander.worst))
	b.note("bystander_setup_ms", milliseconds(t.bystander.worstInSetUp))
	if refused := t.bystander.refused; refused > 0 {
		b.note("bystander_refused", float64(refused))
	}
	b.residentMiB()
	b.note("peak_rss_mib", float64(b.peak.Load()))
	return err
}

func (t *trial) connect(ctx context.Context) error {
	s, err := t.session(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	t.admin = admin.New(s)
	return t.bystander.start(ctx, t.bench.factory)
}

func (t *trial) disconnect() error {
	t.close()
	return t.bystander.stop()
}

// endSetUp lets the broker finish storing, so that what follows is charged only for itself.
func (t *trial) endSetUp(ctx context.Context) error {
	_, err := t.bench.awaitQuiet(ctx)
	t.bystander.isSetUp.Store(true)
	t.bench.enter(t.bench.Workload)
	return err
}

// cost is the time that some work took, and the broker's CPU time during it.
type cost struct{ wall, cpu time.Duration }

func (t *trial) costOf(work func() error) (cost, error) {
	began := time.Now()
	cpuBefore := t.bench.cpuTime()
	err := work()
	return cost{time.Since(began), t.bench.cpuTime() - cpuBefore}, err
}

// time notes how long some work takes, and the broker's CPU time until it is quiet again.
func (t *trial) time(ctx context.Context, name string, work func() error) error {
	cpuBefore := t.bench.cpuTime()
	c, err := t.costOf(work)
	if err != nil {
		return err
	}
	busy, err := t.bench.awaitQuiet(ctx)
	t.bench.note(name+"_s", c.wall.Seconds())
	t.bench.note(name+"_quiet_s", (c.wall + busy).Seconds())
	t.bench.note(name+"_cpu_s", (t.bench.cpuTime() - cpuBefore).Seconds())
	return err
}

// kill times a kill -9 up to the broker's first answer, and the work that it then has left.
func (t *trial) kill(ctx context.Context) error {
	if err := t.disconnect(); err != nil {
		return err
	}
	b := t.bench
	b.enter("recovering")
	killed := time.Now()
	if err := b.restart(ctx); err != nil {
		return err
	}
	if err := t.connect(ctx); err != nil {
		return err
	}
	answered := time.Since(killed)
	busy, err := b.awaitQuiet(ctx)
	b.note("restart_s", answered.Seconds())
	b.note("restart_quiet_s", (answered + busy).Seconds())
	b.note("restart_cpu_s", b.cpuTime().Seconds())
	b.note("restart_rss_mib", float64(max(b.residentMiB(), highWaterMiB(b.measured.Load().Pid))))
	return err
}

func (t *trial) awaitQueue(ctx context.Context, q jms.Queue, what string, want int64, figure func(admin.Queue) int) error {
	return poll(ctx, 20*time.Millisecond, trialTimeout, what+" of "+string(q), want, func() (int64, error) {
		info, err := t.admin.Queue(ctx, string(q))
		return int64(figure(info)), err
	})
}

// awaitDepth asks for the figure, since a browser would read every body.
func (t *trial) awaitDepth(ctx context.Context, q jms.Queue, want int64) error {
	return t.awaitQueue(ctx, q, "the depth", want, func(info admin.Queue) int { return info.Depth })
}

// checkDepths checks that so many queues and subscriptions have exactly that depth.
func (t *trial) checkDepths(ctx context.Context, want, depth int64, counts func(admin.Queue) bool) error {
	all, err := t.admin.AllQueues(ctx)
	var found int64
	for _, q := range all {
		if counts(q) && int64(q.Depth) == depth {
			found++
		}
	}
	return cmp.Or(err, check(fmt.Sprint("queues or subscriptions of depth ", depth), found, want))
}

// drain consumes so many distinct messages from t.a, and waits until only the rest is left.
func (t *trial) drain(ctx context.Context, count, rest int64, options ...jms.ConsumerOption) error {
	t.seen = nil
	if err := t.consume(ctx, int(count), options...); err != nil {
		return err
	}
	return cmp.Or(check("distinct messages", t.seen.count(1), count), t.awaitDepth(ctx, t.a, rest))
}

// sendAll sends without waiting for each answer.
func (t *trial) sendAll(ctx context.Context, prepare func(m *jms.Message, seq int64) jms.Destination) error {
	s, err := t.session(ctx, jms.AutoAcknowledge)
	if err != nil {
		return err
	}
	producer := s.CreateProducer()
	answers := make(chan error, t.count)
	for seq := range t.count {
		m := t.message(t.filler, seq)
		to := prepare(m, seq)
		if err := producer.SendAsync(ctx, to, m, func(_ jms.Receipt, err error) { answers <- err }); err != nil {
			return err
		}
	}
	for range t.count {
		if err := <-answers; err != nil {
			return err
		}
	}
	return nil
}

func milliseconds(d time.Duration) float64 { return d.Seconds() * 1000 }
