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
	// rehouseEvery is how often an idle store asks again.
	rehouseEvery = 5 * time.Second
	// housePatience is short, because failing costs little.
	housePatience = 2 * time.Second
)

// isRefusal reports whether a cluster will say the same if it is asked again at once.
func isRefusal(err error) bool {
	const noPeers, noResources, tooManyStreams, noStorage = 10005, 10023, 10027, 10047
	answer, ok := errors.AsType[*jetstream.APIError](err)
	return ok && slices.Contains([]jetstream.ErrorCode{noPeers, noResources, tooManyStreams, noStorage}, answer.ErrorCode)
}

// house creates a shelf's stream, or notes why the cluster has not.
func (v *shelves) house(ctx context.Context, h *shelf) error {
	h.stream.patience = housePatience
	err := h.stream.create(ctx)
	if err == nil && v.cluster != nil {
		err = h.stream.confirm(ctx)
	}
	h.stream.patience = 0
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.cluster != nil && err != nil && ctx.Err() == nil:
		v.homeless[h] = err
		h.passedOver = true
		return nil
	case err != nil:
		return err
	case v.cluster != nil && h.stream.last > 0:
		return h.stream.errorf("create", errDeposed)
	}
	h.created = true
	delete(v.homeless, h)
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

// carry returns the messages that this checkpoint could not copy, and why.
func (v *shelves) carry(goal map[uint64]uint64) (messages []store.Message, reason error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for id, last := range goal {
		if h := v.byQueue[id]; h != nil && h.passedOver {
			known, _ := h.tailIndex(last + 1)
			for _, m := range h.tail[:known] {
				messages = append(messages, *m)
			}
			h.passedOver = false
			reason = v.homeless[h]
		}
	}
	return messages, reason
}

// AdmitQueue reports why a queue can take no more until the cluster gives it a stream.
func (s *Store) AdmitQueue(queue uint64) error {
	v := &s.shelves
	if v.cluster == nil {
		return nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	reason, carried := v.homeless[v.byQueue[queue]], 0
	if reason == nil {
		return nil
	}
	for h := range v.homeless {
		carried += h.tailBytes
	}
	if carried < maxCarried {
		return nil
	}
	return fault.New(fault.Full, "the cluster gives the queue no stream, and %d MiB wait for one: %v", carried>>20, reason)
}
