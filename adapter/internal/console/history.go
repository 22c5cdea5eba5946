package console

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

const (
	sampleEvery = 5 * time.Second
	historySpan = 30 * time.Minute
	// sampleBudget is enough for 1,000 queues that never rest, in about 30 MiB.
	sampleBudget = 1000 * int(historySpan/sampleEvery)
	// minSamples is what each queue keeps beside the budget. It gives the rates, and shows growth.
	minSamples = 3
)

// history is the recent past of the queues and the disks.
type history struct {
	mu sync.Mutex
	// A queue that does not change takes two samples: when that began, and the latest.
	byQueue map[uint64][]sample
	byDisk  map[string][]diskSample
	// began and latest are the times of sampling, since this node last became the master.
	began, latest time.Time
}

type sample struct {
	at time.Time // keeps the monotonic clock, which a correction of the time does not move
	counts
}

type counts struct {
	depth, delayed int
	added, removed uint64
}

// backlog leaves out the messages that are not due, which no consumer could take.
func (c counts) backlog() int { return c.depth - c.delayed }

type diskSample struct {
	at   time.Time
	free int64
}

func (h *history) sample(ctx context.Context, o Options) {
	for tick := time.Tick(sampleEvery); ; {
		h.record(o.Queues(), time.Now())
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
		h.recordDisks(o.Status().Disks, time.Now())
	}
}

func (h *history) record(queues []wire.QueueInfo, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	kept := make(map[uint64][]sample, len(queues))
	for _, q := range queues {
		past := h.byQueue[q.ID]
		if past == nil && len(h.byQueue) > 0 { // it was created since
			past = []sample{{at: h.latest}}
		}
		kept[q.ID] = extend(past, sample{now, counts{q.Depth, q.Delayed, q.Added, q.Removed}})
	}
	if len(h.byQueue) == 0 {
		h.began = now
	}
	h.byQueue = kept
	h.latest = now
	h.keepToBudget()
}

func extend(past []sample, next sample) []sample {
	if n := len(past); n >= 2 && past[n-1].counts == next.counts && past[n-2].counts == next.counts {
		past[n-1] = next
		return past
	}
	// One sample from before the span stays, to start the graph.
	expired := 0
	for expired+1 < len(past) && next.at.Sub(past[expired+1].at) >= historySpan {
		expired++
	}
	if expired > 1 { // a copy frees the memory of a busy time
		past = slices.Clone(past[expired:])
	} else {
		past = slices.Delete(past, 0, expired)
	}
	return append(past, next)
}

// keepToBudget shortens the history of the queues that matter least.
func (h *history) keepToBudget() {
	var ids []uint64
	for id, samples := range h.byQueue {
		if len(samples) > minSamples {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(x, y uint64) int {
		return cmp.Or(cmp.Compare(importance(h.byQueue[y]), importance(h.byQueue[x])), cmp.Compare(x, y))
	})
	left := sampleBudget
	for _, id := range ids {
		samples := h.byQueue[id]
		left -= len(samples)
		if left < 0 {
			h.byQueue[id] = slices.Clone(samples[len(samples)-minSamples:])
		}
	}
}

// importance lets a message that waits count for as much as one a second that passes through.
func importance(samples []sample) float64 {
	last := samples[len(samples)-1]
	in, _ := ratesBetween(samples[0], last)
	return float64(last.backlog()) + in
}

func ratesBetween(before, after sample) (in, out float64) {
	seconds := after.at.Sub(before.at).Seconds()
	if seconds <= 0 {
		return 0, 0
	}
	// The counts start again with the broker.
	in = float64(after.added-min(before.added, after.added)) / seconds
	out = float64(after.removed-min(before.removed, after.removed)) / seconds
	return in, out
}

// span is how far back all graphs go.
func (h *history) span(now time.Time) time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(h.byQueue) == 0 {
		return 0
	}
	return min(now.Sub(h.began), historySpan)
}

func (h *history) recordDisks(disks []wire.DiskInfo, now time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	kept := map[string][]diskSample{}
	for _, disk := range disks {
		past := slices.DeleteFunc(h.byDisk[disk.Node], func(s diskSample) bool { return now.Sub(s.at) > historySpan })
		kept[disk.Node] = append(past, diskSample{now, disk.Free})
	}
	h.byDisk = kept
}

// timeToFill is how long a disk lasts if it goes on as it has. It is not known for one that does not fill.
func (h *history) timeToFill(disk wire.DiskInfo, now time.Time) (_ time.Duration, known bool) {
	// A checkpoint takes and frees space, so a short time says nothing.
	const minSpan = 2 * time.Minute
	h.mu.Lock()
	defer h.mu.Unlock()
	past := h.byDisk[disk.Node]
	if len(past) == 0 || now.Sub(past[0].at) < minSpan || past[0].free <= disk.Free {
		return 0, false
	}
	spans := float64(max(disk.Free-disk.Reserve, 0)) / float64(past[0].free-disk.Free)
	const longest = 365 * 24 * time.Hour
	return time.Duration(min(spans*float64(now.Sub(past[0].at)), float64(longest))), true
}
