package bench

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/jms"
)

// stallAfter is how long a wait goes on without progress.
const stallAfter = 5 * time.Second

const deadQueue = jms.Queue("DMQ")

// round is one pass of a workload, on queues of its own.
type round struct {
	Settings
	bench  *bench
	result *Result
	a, b   jms.Queue
	filler []byte

	sessions []*jms.Session
	// subscribers start the listeners, once the clock runs.
	subscribers []func(context.Context) error
	listeners   errgroup.Group
	start       time.Time

	received atomic.Int64
	mu       sync.Mutex
	seen     numbers
	last     time.Time
}

func (b *bench) newRound(s Settings, result *Result) *round {
	b.rounds++
	r := &round{
		Settings: s, bench: b, result: result, filler: make([]byte, s.Size),
		a: jms.Queue(fmt.Sprint("A", b.rounds)), b: jms.Queue(fmt.Sprint("B", b.rounds)),
	}
	_, _ = rand.NewChaCha8([32]byte{}).Read(r.filler) // it cannot fail
	return r
}

// session returns one on a connection of its own.
func (r *round) session(ctx context.Context, mode jms.SessionMode) (*jms.Session, error) {
	s, err := r.bench.factory.CreateSession(ctx, mode)
	if err == nil {
		r.sessions = append(r.sessions, s)
	}
	return s, err
}

func (r *round) close() {
	for _, s := range r.sessions {
		s.Close()
	}
	r.sessions = nil
	_ = r.listeners.Wait() // one that failed shows in the counts
}

// message reuses scratch, which the message copies.
func (r *round) message(scratch []byte, seq int64) *jms.Message {
	binary.BigEndian.PutUint64(scratch, uint64(seq))
	return jms.NewBytesMessage(scratch)
}

// record reads the whole body, notes its sequence number, and returns it.
func (r *round) record(m *jms.Message) ([]byte, error) {
	body, err := m.Bytes()
	if err != nil || len(body) != r.Size {
		return nil, errors.Join(err, fmt.Errorf("a body has %d bytes, want %d", len(body), r.Size))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.seen.add(binary.BigEndian.Uint64(body))
	r.last = time.Now()
	r.received.Add(1)
	r.bench.handled.Add(1)
	return body, nil
}

func (r *round) onMessage(_ context.Context, m *jms.Message) error {
	_, err := r.record(m)
	return err
}

// listen prepares the listeners. They subscribe in begin, so that prefetching is timed.
func (r *round) listen(ctx context.Context, selector string, listener func(context.Context, *jms.Message) error) error {
	for range r.Consumers {
		s, err := r.session(ctx, jms.AutoAcknowledge)
		if err != nil {
			return err
		}
		r.subscribers = append(r.subscribers, func(ctx context.Context) error {
			consumer, err := s.CreateConsumer(ctx, r.a, jms.WithSelector(selector))
			if err == nil {
				r.listeners.Go(func() error { return consumer.Listen(ctx, listener) })
			}
			return err
		})
	}
	return nil
}

// begin starts the clock, then the listeners, and runs the workers to their end.
func (r *round) begin(ctx context.Context, workers ...func() error) error {
	r.start = time.Now()
	for _, subscribe := range r.subscribers {
		if err := subscribe(ctx); err != nil {
			return err
		}
	}
	var group errgroup.Group
	for _, work := range workers {
		group.Go(work)
	}
	return group.Wait()
}

func (r *round) more(seq int64) bool {
	if r.Messages > 0 {
		return seq < int64(r.Messages)
	}
	if r.Rate > 0 {
		return seq < int64(r.Rate)*int64(r.Seconds)
	}
	return time.Since(r.start) < time.Duration(r.Seconds)*time.Second
}

func (r *round) finish(count int64, end time.Time) {
	r.result.Messages = count
	r.result.Rate = int64(math.Round(float64(count) / end.Sub(r.start).Seconds()))
}

// finishDrained stops the clock once the broker has applied every
// acknowledgement, then checks the counts.
func (r *round) finishDrained(ctx context.Context, observer *jms.Session, count int64) error {
	if err := r.awaitReceived(ctx, count); err != nil {
		return err
	}
	if err := awaitEmpty(ctx, observer, r.a); err != nil {
		return err
	}
	r.finish(count, time.Now())
	r.mu.Lock()
	defer r.mu.Unlock()
	return errors.Join(check("deliveries", r.received.Load(), count), check("distinct messages", r.seen.count(1), count))
}

func (r *round) awaitReceived(ctx context.Context, count int64) error {
	return await(ctx, "deliveries", count, func() (int64, error) { return r.received.Load(), nil })
}

// discard empties the round's queues.
func (r *round) discard(ctx context.Context) error {
	defer r.close()
	s, err := r.session(ctx, jms.DupsOKAcknowledge)
	for _, q := range []jms.Queue{r.a, r.b, deadQueue} {
		if err == nil {
			err = discardAll(ctx, s, q)
		}
	}
	return err
}

func discardAll(ctx context.Context, s *jms.Session, q jms.Queue) error {
	consumer, err := s.CreateConsumer(ctx, q)
	for err == nil {
		_, err = consumer.ReceiveNoWait(ctx)
	}
	if errors.Is(err, jms.ErrNoMessage) {
		return nil
	}
	return err
}
