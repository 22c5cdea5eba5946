package deadletter

import (
	"fmt"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/store"
)

const testTimeout = 15 * time.Second

// rig is a Counter on an engine of its own.
type rig struct {
	*Counter
	t          *testing.T
	advisories chan store.Key
}

func newRig(t *testing.T) *rig {
	logger := slog.New(slog.DiscardHandler)
	e, err := engine.Start(engine.Options{Dir: t.TempDir(), Logger: logger})
	must(t, err)
	t.Cleanup(e.Stop)
	conn, err := e.ConnectStore()
	must(t, err)
	r := &rig{t: t, advisories: make(chan store.Key, 10_000)}
	r.Counter, err = Start(conn, 0, func(keys []store.Key) {
		for _, key := range keys {
			r.advisories <- key
		}
	}, logger)
	must(t, err)
	t.Cleanup(r.Close)
	return r
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// await polls, because neither the counter nor the engine signals that it is
// at rest. The function says what is still amiss.
func (r *rig) await(amiss func() string) {
	r.t.Helper()
	poll, deadline := time.Tick(2*time.Millisecond), time.Now().Add(testTimeout)
	for problem := amiss(); problem != ""; problem = amiss() {
		if now := <-poll; now.After(deadline) {
			r.t.Fatal(problem)
		}
	}
}

// expectTokens waits until everything is answered, and so many tokens remain.
// No advisory may have come that the test has not taken.
func (r *rig) expectTokens(want int) {
	r.t.Helper()
	r.await(func() string {
		r.mu.Lock()
		defer r.mu.Unlock()
		got := []int{len(r.byKey), len(r.byID), len(r.bySeq), len(r.work), r.unanswered, len(r.atLimit)}
		if !slices.Equal(got, []int{want, want, want, 0, 0, 0}) {
			return fmt.Sprintf("byKey, byID, bySeq, work, asked and spent are %v, want %d tokens at rest", got, want)
		}
		return ""
	})
	r.await(func() string {
		stream, err := r.js.Stream(r.t.Context(), streamName)
		must(r.t, err)
		if got := stream.CachedInfo().State.Msgs; got != uint64(want) {
			return fmt.Sprintf("the stream holds %d tokens, want %d", got, want)
		}
		consumers := stream.ListConsumers(r.t.Context())
		var pending, redelivered int
		for info := range consumers.Info() {
			pending += info.NumAckPending
			redelivered += info.NumRedelivered
		}
		must(r.t, consumers.Err())
		if pending != want || redelivered > want {
			return fmt.Sprintf("the consumers have %d pending and %d redelivered, want %d", pending, redelivered, want)
		}
		return ""
	})
	if len(r.advisories) > 0 {
		r.t.Fatalf("an advisory came for %v", <-r.advisories)
	}
}

func (r *rig) expectAdvisories(keys ...store.Key) {
	r.t.Helper()
	awaited, timeout := map[store.Key]bool{}, time.After(testTimeout)
	for _, key := range keys {
		awaited[key] = true
	}
	for len(awaited) > 0 {
		select {
		case key := <-r.advisories:
			if !awaited[key] {
				r.t.Fatalf("an advisory came for %v", key)
			}
			delete(awaited, key)
		case <-timeout:
			r.t.Fatalf("%d of %d advisories never came", len(awaited), len(keys))
		}
	}
}

func manyKeys(count int) []store.Key {
	keys := make([]store.Key, count)
	for i := range keys {
		keys[i] = store.Key{Queue: uint64(i % 3), Seq: uint64(i / 3)}
	}
	return keys
}

var order = store.Key{Queue: 1, Seq: 7}

func TestD5_AdvisoryComesAfterExactlyTheLimit(t *testing.T) {
	r := newRig(t)
	for _, limit := range []int{1, 2, 10} {
		for failures := 1; failures < limit; failures++ {
			r.Record(order, failures, limit)
			r.Record(order, failures, limit) // a repeat is not another failure
			r.expectTokens(1)
		}
		r.Record(order, limit, limit)
		r.expectAdvisories(order)
		r.expectTokens(0)
	}
}

func TestD5_RecoveredCountCarriesOn(t *testing.T) {
	r := newRig(t)
	r.Record(order, 511, 512)
	r.expectTokens(1)
	r.Record(order, 512, 512)
	r.expectAdvisories(order)
	r.expectTokens(0)
}

func TestU7_RecoveredCountAboveTheLimitIsExhausted(t *testing.T) {
	r := newRig(t)
	r.Record(order, 9, 3)
	r.expectAdvisories(order)
	r.expectTokens(0)
}

func TestTokenFollowsAChangeOfLimit(t *testing.T) {
	r := newRig(t)
	r.Record(order, 1, 2)
	r.expectTokens(1)
	r.Record(order, 2, 5)
	r.expectTokens(1)
	r.Record(order, 3, 3)
	r.expectAdvisories(order)
	r.expectTokens(0)
}

func TestMoreTokensThanTheWindowEachGetOneAdvisory(t *testing.T) {
	r, keys := newRig(t), manyKeys(5000)
	for i, key := range keys {
		limit := 1 + i%2
		r.Record(key, limit, limit)
	}
	r.expectAdvisories(keys...)
	r.expectTokens(0)
}

func TestForgetDeletesTheTokenAndItsCount(t *testing.T) {
	r := newRig(t)
	r.Record(order, 2, 3)
	r.expectTokens(1)
	r.Forget(order)
	r.Forget(order)
	r.expectTokens(0)
	r.Record(order, 1, 3)
	r.expectTokens(1)
}

func TestForgetInMidFlightLeavesNothing(t *testing.T) {
	r, keys := newRig(t), manyKeys(600)
	for i, key := range keys {
		r.Record(key, 1+i%3, 3)
	}
	// By the first advisory, the other tokens are at every stage.
	r.await(func() string {
		if len(r.advisories) == 0 {
			return "no advisory came"
		}
		return ""
	})
	for _, key := range keys {
		r.Forget(key)
	}
	// Advisories come in order, so this one follows any that beat Forget.
	last := store.Key{Queue: 9}
	r.Record(last, 3, 3)
	r.await(func() string {
		for len(r.advisories) > 0 {
			if <-r.advisories == last {
				return ""
			}
		}
		return "the last advisory never came"
	})
	r.expectTokens(0)
}

func TestCounterRecoversFromARefusedConsumer(t *testing.T) {
	r, keys := newRig(t), manyKeys(window+1)
	// The counter cannot create its stream while another has the name.
	_, err := r.js.CreateStream(t.Context(), jetstream.StreamConfig{Name: streamName, Storage: jetstream.MemoryStorage})
	must(t, err)
	for _, key := range keys {
		r.Record(key, 1, 2)
	}
	r.expectTokens(0)
	must(t, r.js.DeleteStream(t.Context(), streamName))
	r.Record(keys[0], 2, 2)
	r.expectAdvisories(keys[0])
	r.expectTokens(0)
}
