package bench

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/jms"
)

func correlationID(seq int64) string { return fmt.Sprint("call-", seq) }

func (t *trial) awaitReply(ctx context.Context, s *jms.Session, seq int64) (*jms.Consumer, error) {
	return s.CreateConsumer(ctx, t.a, jms.WithSelector("JMSCorrelationID = '"+correlationID(seq)+"'"))
}

func receiveReply(ctx context.Context, consumer *jms.Consumer, seq int64) error {
	m, err := consumer.Receive(ctx)
	if err == nil && m.CorrelationID != correlationID(seq) {
		return fmt.Errorf("the caller of %s received the reply to %s", correlationID(seq), m.CorrelationID)
	}
	return err
}

// correlate makes calls, each with a new selector, over a backlog of replies that nobody collects.
func (t *trial) correlate(ctx context.Context) error {
	const mostCalls, longest = 500, 20 * time.Second
	err := t.fill(ctx, 0, t.count, func(p *jms.Producer, m *jms.Message, seq int64) error {
		m.CorrelationID = correlationID(seq)
		return sendTo(ctx, p, t.a, m)
	})
	if err != nil {
		return err
	}
	s, err := t.session(ctx, jms.AutoAcknowledge)
	err = cmp.Or(err, t.endSetUp(ctx))
	if err != nil {
		return err
	}
	first, err := t.costOf(func() error { return t.call(ctx, s, t.count) })
	if err != nil {
		return err
	}
	var calls int64
	later, err := t.costOf(func() (err error) {
		for began := time.Now(); err == nil && calls < mostCalls && time.Since(began) < longest; {
			calls++
			err = t.call(ctx, s, t.count+calls)
		}
		return err
	})
	if err != nil {
		return err
	}
	t.bench.note("first_call_ms", milliseconds(first.wall))
	t.bench.note("call_ms", milliseconds(later.wall)/float64(calls))
	t.bench.note("call_cpu_ms", milliseconds(later.cpu)/float64(calls))
	return t.awaitDepth(ctx, t.a, t.count)
}

func (t *trial) call(ctx context.Context, s *jms.Session, seq int64) error {
	consumer, err := t.awaitReply(ctx, s, seq)
	if err != nil {
		return err
	}
	defer consumer.Close()
	reply := t.message(t.filler, seq)
	reply.CorrelationID = correlationID(seq)
	if err := sendTo(ctx, s.CreateProducer(), t.a, reply); err != nil {
		return err
	}
	return receiveReply(ctx, consumer, seq)
}

// callers answers many that wait on one queue, each with a selector of its own.
func (t *trial) callers(ctx context.Context) error {
	const perConnection = 100
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var waiting errgroup.Group
	for first := int64(0); first < t.count; first += perConnection {
		s, err := t.session(ctx, jms.AutoAcknowledge)
		if err != nil {
			return err
		}
		for seq := first; seq < min(first+perConnection, t.count); seq++ {
			consumer, err := t.awaitReply(ctx, s, seq)
			if err != nil {
				return err
			}
			waiting.Go(func() error { return receiveReply(ctx, consumer, seq) })
		}
	}
	if err := t.endSetUp(ctx); err != nil {
		return err
	}
	c, err := t.costOf(func() error {
		// Last first, so that a walk of the consumers in their order is not cut short.
		err := t.sendAll(ctx, func(m *jms.Message, seq int64) jms.Destination {
			m.CorrelationID = correlationID(t.count - 1 - seq)
			return t.a
		})
		if err != nil {
			return err
		}
		return t.awaitDepth(ctx, t.a, 0)
	})
	if err != nil {
		return err
	}
	t.bench.note("reply_ms", milliseconds(c.wall)/float64(t.count))
	t.bench.note("reply_cpu_ms", milliseconds(c.cpu)/float64(t.count))
	return waiting.Wait()
}
