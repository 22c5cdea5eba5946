package mdb

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/fault"
)

const (
	defaultBatchSize = 100
	maxBatchSize     = 10_000
)

// BatchSpec says how a batch fills.
type BatchSpec struct {
	// Size is the most messages, up to 10,000. Zero means 100. A batch is also full at 64 MiB.
	Size int

	// Wait is the longest that the first message waits for the rest. With zero,
	// a batch is the messages that are at hand.
	Wait time.Duration
}

func (s BatchSpec) check() error {
	switch {
	case s.Size < 0 || s.Size > maxBatchSize:
		return fault.New(fault.InvalidArgument, "the batch's Size %d is not between 0 and %d", s.Size, maxBatchSize)
	case s.Wait < 0:
		return fault.New(fault.InvalidArgument, "the batch's Wait %v is negative", s.Wait)
	}
	return nil
}

// Batch is one call's messages, in their order. There is at least one. It must not be copied.
type Batch struct {
	// Each delivery has a Producer of its own, whose sends commit with that delivery's message.
	Deliveries []*Delivery

	mu       sync.Mutex
	failures map[*Delivery]error
	misuse   error
}

// Fail says that Deliveries[i] has failed, so that only its message is charged. Its sends are
// dropped, and the later messages of its group return uncharged. [Reject], [RetryAfter] and
// [Snooze] work here, and a nil error does nothing. Several goroutines may call Fail while the handler runs.
//
// The handler may reorder Deliveries. An index that is out of range, or a delivery
// that the handler has put there, fails the call with [jms.ErrInvalidArgument].
func (b *Batch) Fail(i int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case err == nil:
	case i < 0 || i >= len(b.Deliveries):
		b.misuse = fault.New(fault.InvalidArgument, "Batch.Fail was given the index %d in a batch of %d, for: %v", i, len(b.Deliveries), err)
	case b.failures == nil:
		b.failures = map[*Delivery]error{b.Deliveries[i]: err}
	default:
		b.failures[b.Deliveries[i]] = err
	}
}

// failuresOf goes by the deliveries themselves, since the handler may have sorted the batch.
func (b *Batch) failuresOf(deliveries []*Delivery) (failures []error, misuse error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	failures = make([]error, len(deliveries))
	found := 0
	for i, d := range deliveries {
		failures[i] = b.failures[d]
		if failures[i] != nil {
			found++
		}
	}
	if found < len(b.failures) {
		return failures, fault.New(fault.InvalidArgument, "Batch.Fail was given a delivery that did not come with the batch")
	}
	return failures, b.misuse
}

// HandleBatch registers a handler of several messages at once for the next Run, which reports a wrong spec.
// The spec's Timeout is for each call, and each of its MaxSessions fills a batch of its own.
//
// Nil commits all but the messages that [Batch.Fail] has named. An error or a panic commits nothing, and
// the handler is called again without those. If it has named none, it is called with each half, and so on,
// until the messages at fault fail alone. Only they are charged. A [Snooze] applies to the whole batch.
// A call that fails after its Timeout counts as having named none, since any message may have used the time.
//
// A message of a serial queue comes alone. So does one that was held when a process or a
// connection was lost, so that a message which crashes its process harms no other.
//
// If the broker refuses the commit, each delivery commits by itself. If the sends exceed a transaction's limits, the
// batch is halved, and nobody is charged.
func (c *Container) HandleBatch(spec ActivationSpec, batch BatchSpec, handler func(context.Context, *Batch) error) {
	c.add(&pool{spec: spec, batch: &batch, batchHandler: handler})
}

func (w *worker) listenForBatches(listening, handling context.Context, logger *slog.Logger) error {
	return jmsHook.Consumer(w.consumer).ListenBatch(listening, client.BatchListener{
		Backoff: w.spec.backoff(),
		Size:    cmp.Or(w.batch.Size, defaultBatchSize),
		Wait:    w.batch.Wait,
		Handle: func(received []*client.Delivery, permits []*client.Permit) ([]error, error) {
			return w.handleBatch(handling, received, permits, logger)
		},
		Failed: func(d *client.Delivery, err error) { logFailure(logger, d, err) },
	})
}

func (w *worker) handleBatch(handling context.Context, received []*client.Delivery, permits []*client.Permit, logger *slog.Logger) ([]error, error) {
	w.followTransport(handling, received[0].TransportContext())
	deliveries := make([]*Delivery, len(received))
	for i, d := range received {
		deliveries[i] = &Delivery{Message: jmsHook.Message(d.Stored), Producer: jmsHook.Producer(w.session, permits[i])}
	}
	batch := &Batch{Deliveries: slices.Clone(deliveries)}
	started := time.Now()
	err := w.call(handling, logger, func(ctx context.Context) error { return w.batchHandler(ctx, batch) })
	isLate := handling.Err() != nil || (w.spec.Timeout > 0 && time.Since(started) >= w.spec.Timeout)
	for _, permit := range permits {
		permit.Revoke()
	}
	failures, misuse := batch.failuresOf(deliveries)
	if err == nil {
		err = misuse
	}
	if isLate && len(received) > 1 && cmp.Or(failures...) != nil {
		return nil, cmp.Or(err, context.DeadlineExceeded)
	}
	return failures, err
}
