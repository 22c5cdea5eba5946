package jetstream

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
)

// A cluster can fail to create a queue's stream: an account has a limit, and servers
// that have restarted neither place nor start a new stream without one that they
// have not heard from. The queue's messages then travel in each snapshot, so that the
// journal can still be trimmed and every other queue carries on.
const (
	// maxCarried is where sends to such queues are refused.
	maxCarried = 16 << 20
	// retryCreateEvery is how often an idle store asks again.
	retryCreateEvery = 5 * time.Second
	// createTimeout is short, because failing costs little.
	createTimeout = 2 * time.Second
)

// isRefusal reports whether a cluster will say the same if it is asked again at once.
func isRefusal(err error) bool {
	const noPeers, noResources, tooManyStreams, noStorage = 10005, 10023, 10027, 10047
	answer, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains([]jetstream.ErrorCode{noPeers, noResources, tooManyStreams, noStorage}, answer.ErrorCode)
}

// createStream creates a queue's stream, or notes why the cluster has not.
func (logs *queueLogs) createStream(ctx context.Context, ql *queueLog) error {
	ql.stream.timeout = createTimeout
	err := ql.stream.create(ctx)
	if err == nil && logs.cluster != nil {
		err = ql.stream.confirm(ctx)
	}
	ql.stream.timeout = 0
	logs.mu.Lock()
	defer logs.mu.Unlock()
	switch {
	case logs.cluster != nil && err != nil && ctx.Err() == nil:
		logs.streamPending[ql] = err
		ql.createFailed = true
		return nil
	case err != nil:
		return err
	case logs.cluster != nil && ql.stream.last > 0:
		return ql.stream.errorf("create", errDeposed)
	}
	ql.created = true
	delete(logs.streamPending, ql)
	return nil
}

// confirm asks the leader, because a stream that exists is created again even without one.
func (s *stream) confirm(ctx context.Context) error {
	info, err := s.info(ctx)
	switch {
	case err != nil:
		return err
	case info == nil:
		return s.errorf("create", jetstream.ErrStreamNotFound)
	}
	s.last = info.State.LastSeq
	return nil
}

// messagesWithoutStream returns the messages that this checkpoint could not copy, and why.
func (logs *queueLogs) messagesWithoutStream(goal map[uint64]uint64) (messages []store.Message, reason error) {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	for id, last := range goal {
		if ql := logs.byQueue[id]; ql != nil && ql.createFailed {
			known, _ := ql.tailIndex(last + 1)
			for _, m := range ql.tail[:known] {
				messages = append(messages, *m)
			}
			ql.createFailed = false
			reason = logs.streamPending[ql]
		}
	}
	return messages, reason
}

// AdmitQueue reports why a queue can take no more until the cluster gives it a stream.
func (s *Store) AdmitQueue(queue uint64) error {
	logs := &s.queueLogs
	if logs.cluster == nil {
		return nil
	}
	logs.mu.Lock()
	defer logs.mu.Unlock()
	reason, carried := logs.streamPending[logs.byQueue[queue]], 0
	if reason == nil {
		return nil
	}
	for ql := range logs.streamPending {
		carried += ql.tailBytes
	}
	if carried < maxCarried {
		return nil
	}
	return fault.New(fault.Full, "the cluster gives the queue no stream, and %d MiB wait for one: %v", carried>>20, reason)
}
