package console

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

const (
	sampleEvery = 5 * time.Second
	maxSamples  = int(30 * time.Minute / sampleEvery)
	// maxSampled is how many queues and subscriptions have a history: the oldest.
	maxSampled = 1000
)

// history is the recent past of the queues, by their IDs.
type history struct {
	mu      sync.Mutex
	byQueue map[uint64][]sample
}

type sample struct {
	at             time.Time // keeps the monotonic clock, which a correction of the time does not move
	depth          int
	added, removed uint64
}

func (h *history) sample(ctx context.Context, read func() []wire.QueueInfo) {
	for tick := time.Tick(sampleEvery); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			h.record(read(), now)
		}
	}
}

func (h *history) record(queues []wire.QueueInfo, now time.Time) {
	slices.SortFunc(queues, func(x, y wire.QueueInfo) int { return cmp.Compare(x.ID, y.ID) })
	h.mu.Lock()
	defer h.mu.Unlock()
	kept := map[uint64][]sample{}
	for _, q := range queues[:min(len(queues), maxSampled)] {
		past := h.byQueue[q.ID]
		kept[q.ID] = append(past[max(len(past)+1-maxSamples, 0):], sample{now, q.Depth, q.Added, q.Removed})
	}
	h.byQueue = kept
}

// trend is a queue's graphs, and its latest rates.
type trend struct {
	Depth, Rate graph
	In, Out     string
}

// trendOf ends with the queue as it is now.
func (h *history) trendOf(q admin.Queue, now time.Time) trend {
	h.mu.Lock()
	samples := slices.Clone(h.byQueue[q.ID])
	h.mu.Unlock()
	// A rate over a moment would be noise.
	samples = slices.DeleteFunc(samples, func(s sample) bool { return now.Sub(s.at) < time.Second })
	samples = append(samples, sample{now, q.Depth, q.Added, q.Removed})

	var depth, in, out []point
	for i, s := range samples {
		ago := now.Sub(s.at)
		depth = append(depth, point{ago, float64(s.depth)})
		if i > 0 {
			before := samples[i-1]
			seconds := s.at.Sub(before.at).Seconds()
			// The counts start again with the broker.
			rising := float64(s.added-min(before.added, s.added)) / seconds
			falling := float64(s.removed-min(before.removed, s.removed)) / seconds
			in = append(in, point{depth[i-1].ago, rising}, point{ago, rising})
			out = append(out, point{depth[i-1].ago, falling}, point{ago, falling})
		}
	}
	span := depth[0].ago
	t := trend{Depth: plot(span, depth), Rate: plot(span, in, out), In: "–", Out: "–"}
	if last := len(in) - 1; last >= 0 {
		t.In, t.Out = formatValue(in[last].value), formatValue(out[last].value)
	}
	return t
}
