package bench

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/postbag/postbag/jms"
)

type workload struct {
	run func(*round, context.Context) error
	// depth is the default of a workload that starts with a full queue.
	depth int
}

var workloads = map[string]workload{
	"send":     {observed((*round).send), 0},
	"pipe":     {observed((*round).pipe), 0},
	"latency":  {observed((*round).latency), 0},
	"paced":    {observed((*round).paced), 0},
	"topic":    {observed((*round).topic), 0},
	"virtual":  {observed((*round).virtual), 0},
	"drain":    {filled((*round).drain), 50_000},
	"tx":       {filled((*round).tx), 50_000},
	"selector": {filled((*round).selector), 20_000},
	"poison":   {filled((*round).poison), 5_000},
}

// work is a workload's own part. The observer is a session for reading depths.
type work func(r *round, ctx context.Context, observer *jms.Session) error

func observed(w work) func(*round, context.Context) error {
	return func(r *round, ctx context.Context) error {
		observer, err := r.session(ctx, jms.AutoAcknowledge)
		if err != nil {
			return err
		}
		return w(r, ctx, observer)
	}
}

func filled(w work) func(*round, context.Context) error {
	return func(r *round, ctx context.Context) error {
		err := r.prefill(ctx, 0, int64(r.Messages))
		if err == nil && r.Restart {
			// The pause is for a checkpoint: what only the journal has, recovery keeps in memory.
			err = cmp.Or(pause(ctx, 5*time.Second), r.bench.restart(ctx))
		}
		if err != nil {
			return err
		}
		return observed(w)(r, ctx)
	}
}

func (r *round) prefill(ctx context.Context, from, to int64) error {
	return r.fill(ctx, from, to, func(p *jms.Producer, m *jms.Message, seq int64) error {
		if r.Workload == "selector" {
			if err := m.SetProperty("bucket", int32(seq%10)); err != nil {
				return err
			}
		}
		return sendTo(ctx, p, r.a, m)
	})
}

func sendTo(ctx context.Context, p *jms.Producer, to jms.Destination, m *jms.Message) error {
	_, err := p.Send(ctx, to, m)
	return err
}

func (r *round) perCommit() int64 { return int64(min(1000, 64<<20/r.Size)) }

// fill has send send each message, in transactions.
func (r *round) fill(ctx context.Context, from, to int64, send func(p *jms.Producer, m *jms.Message, seq int64) error) error {
	s, err := r.bench.factory.CreateSession(ctx, jms.Transacted)
	if err != nil {
		return err
	}
	defer s.Close()
	producer := s.CreateProducer()
	scratch := bytes.Clone(r.filler)
	perCommit := r.perCommit()
	for seq := from; seq < to && err == nil; seq++ {
		err = send(producer, r.message(scratch, seq), seq)
		if err == nil && (seq%perCommit == perCommit-1 || seq == to-1) {
			err = s.Commit(ctx)
		}
	}
	return err
}

// produce starts the clock, runs the producers to their limit, and returns the number sent.
func (r *round) produce(ctx context.Context, to jms.Destination) (int64, error) {
	var next, sent atomic.Int64
	var workers []func() error
	for range r.Producers {
		s, err := r.session(ctx, jms.AutoAcknowledge)
		if err != nil {
			return 0, err
		}
		producer := s.CreateProducer()
		scratch := bytes.Clone(r.filler)
		workers = append(workers, func() error {
			for seq := next.Add(1) - 1; r.more(seq); seq = next.Add(1) - 1 {
				if r.Rate > 0 {
					time.Sleep(time.Until(r.due(seq)))
				}
				if _, err := producer.Send(ctx, to, r.message(scratch, seq)); err != nil {
					return err
				}
				sent.Add(1)
				if r.Consumers == 0 {
					r.bench.handled.Add(1)
				}
			}
			return nil
		})
	}
	err := r.begin(ctx, workers...)
	return sent.Load(), err
}

func (r *round) send(ctx context.Context, observer *jms.Session) error {
	sent, err := r.produce(ctx, r.a)
	r.finish(sent, time.Now())
	if err != nil {
		return err
	}
	return awaitDepth(ctx, observer, r.a, sent)
}

func (r *round) pipe(ctx context.Context, observer *jms.Session) error {
	if err := r.listen(ctx, "", r.onMessage); err != nil {
		return err
	}
	sent, err := r.produce(ctx, r.a)
	if err != nil {
		return err
	}
	return r.finishDrained(ctx, observer, sent)
}

// topic counts each message once, when every durable subscriber has it.
func (r *round) topic(ctx context.Context, _ *jms.Session) error {
	topic := jms.Topic(r.a)
	for i := range r.Consumers {
		factory := *r.bench.factory
		factory.ClientID = fmt.Sprint(topic, "-", i)
		s, err := factory.CreateSession(ctx, jms.AutoAcknowledge)
		if err != nil {
			return err
		}
		r.sessions = append(r.sessions, s)
		consumer, err := s.CreateDurableConsumer(ctx, topic, "bench")
		if err != nil {
			return err
		}
		r.listeners.Go(func() error { return consumer.Listen(ctx, r.onMessage) })
	}
	return r.publish(ctx, topic)
}

// virtual counts each message once, when the listener of each of a virtual topic's queues has it.
func (r *round) virtual(ctx context.Context, observer *jms.Session) error {
	topic := "VirtualTopic." + string(r.a)
	var queues []jms.Queue
	for i := range r.Consumers {
		queues = append(queues, jms.Queue(fmt.Sprintf("Consumer.C%d.%s", i, topic)))
		s, err := r.session(ctx, jms.AutoAcknowledge)
		if err != nil {
			return err
		}
		consumer, err := s.CreateConsumer(ctx, queues[i])
		if err != nil {
			return err
		}
		r.listeners.Go(func() error { return consumer.Listen(ctx, r.onMessage) })
	}
	err := r.publish(ctx, jms.Topic(topic))
	for _, q := range queues {
		err = cmp.Or(err, awaitEmpty(ctx, observer, q))
	}
	return err
}

// publish stops the clock once each consumer has received all.
func (r *round) publish(ctx context.Context, topic jms.Topic) error {
	sent, err := r.produce(ctx, topic)
	if err == nil {
		err = r.awaitReceived(ctx, sent*int64(r.Consumers))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.finish(sent, r.last)
	return cmp.Or(err, check("distinct messages", r.seen.count(1), sent))
}

func (r *round) drain(ctx context.Context, observer *jms.Session) error {
	if err := cmp.Or(r.listen(ctx, "", r.onMessage), r.begin(ctx)); err != nil {
		return err
	}
	return r.finishDrained(ctx, observer, int64(r.Messages))
}

func (r *round) tx(ctx context.Context, observer *jms.Session) error {
	var workers []func() error
	for range r.Consumers {
		s, err := r.session(ctx, jms.Transacted)
		if err != nil {
			return err
		}
		workers = append(workers, func() error { return r.move(ctx, s) })
	}
	r.result.Batch = r.Batch
	if err := r.begin(ctx, workers...); err != nil {
		return err
	}
	if err := r.finishDrained(ctx, observer, int64(r.Messages)); err != nil {
		return err
	}
	return awaitDepth(ctx, observer, r.b, int64(r.Messages))
}

// move commits after each batch, and when the queue runs dry.
func (r *round) move(ctx context.Context, s *jms.Session) error {
	consumer, err := s.CreateConsumer(ctx, r.a)
	const wait = 10 * time.Millisecond
	producer := s.CreateProducer()
	open := 0
	idle := time.Duration(0)
	for err == nil && r.received.Load() < int64(r.Messages) && idle < stallAfter {
		var m *jms.Message
		m, err = consumer.ReceiveTimeout(ctx, wait)
		if errors.Is(err, jms.ErrNoMessage) {
			idle += wait
			err = nil
		} else if err == nil {
			idle = 0
			err = r.copyTo(ctx, producer, m)
			open++
		}
		if err == nil && (open == r.Batch || m == nil) {
			open = 0
			err = s.Commit(ctx)
		}
	}
	if err != nil {
		return err
	}
	return s.Commit(ctx)
}

func (r *round) copyTo(ctx context.Context, producer *jms.Producer, m *jms.Message) error {
	body, err := r.record(m)
	if err == nil {
		_, err = producer.Send(ctx, r.b, jms.NewBytesMessage(body))
	}
	return err
}

func (r *round) selector(ctx context.Context, observer *jms.Session) error {
	if err := cmp.Or(r.listen(ctx, "bucket = 0", r.onMessage), r.begin(ctx)); err != nil {
		return err
	}
	err := r.awaitReceived(ctx, int64(r.Messages+9)/10)
	stalled := errors.Is(err, errStalled)
	if err != nil && !stalled {
		return err
	}
	r.mu.Lock()
	received := r.received.Load()
	matching := r.seen.count(10)
	r.finish(received, r.last)
	if stalled {
		r.result.Rate = 0
	}
	r.mu.Unlock()
	r.result.Depth, r.result.PageSize, r.result.Stalled = r.Messages, cmp.Or(r.PageSize, r.Messages), &stalled
	return errors.Join(check("distinct matching messages", matching, received), awaitDepth(ctx, observer, r.a, int64(r.Messages)-received))
}
