package console

import (
	"slices"
	"time"

	"github.com/postbag/postbag/jms/admin"
)

const (
	// A queue grows if its backlog has gained minGrowth within growthSpan, and has not stopped for growthPause.
	minGrowth   = 10
	growthSpan  = 5 * time.Minute
	growthPause = time.Minute
)

// trend is what a queue's history says of it now.
type trend struct {
	// in and out are messages a second, if hasRates.
	in, out  float64
	hasRates bool
	// gain is how much the backlog has grown in gainTime, or 0 if the queue does not grow.
	gain     int
	gainTime time.Duration
}

func sampleOf(q admin.Queue, now time.Time) sample {
	return sample{now, counts{q.Depth, q.Delayed, q.Added, q.Removed}}
}

func (h *history) trendOf(q admin.Queue, now time.Time) (t trend) {
	h.mu.Lock()
	defer h.mu.Unlock()
	past := h.byQueue[q.ID]
	if len(past) == 0 {
		return t
	}
	current := sampleOf(q, now)
	before := sampleAt(past, now.Add(-sampleEvery))
	t.in, t.out = ratesBetween(before, current)
	t.hasRates = now.Sub(before.at) >= time.Second // a rate over a moment would be noise
	// A busy queue is deeper at one moment than at another, but nothing waits in it.
	if q.OldestAge >= sampleEvery {
		t.gain, t.gainTime = growthOf(past, current)
	}
	return t
}

// growthOf measures from the backlog's lowest point. One rise is only a burst, and a queue that is well below its peak drains.
func growthOf(past []sample, current sample) (gain int, _ time.Duration) {
	type climb struct {
		from        sample
		peak, rises int
	}
	soFar := climb{from: current, peak: current.backlog()}
	longest := soFar
	begin := current.at.Add(-growthSpan)
	for _, s := range slices.Backward(past) {
		if s.at.Before(begin) {
			break
		}
		if s.backlog() < soFar.from.backlog() {
			soFar.rises++
		}
		soFar.from = s
		soFar.peak = max(soFar.peak, s.backlog())
		if s.backlog() < longest.from.backlog() {
			longest = soFar
		}
	}
	gain = current.backlog() - longest.from.backlog()
	hasPaused := current.backlog() <= sampleAt(past, current.at.Add(-growthPause)).backlog()
	if gain < minGrowth || longest.rises < 2 || hasPaused || 10*current.backlog() < 9*longest.peak {
		return 0, 0
	}
	return gain, current.at.Sub(longest.from.at)
}

// sampleAt returns the last sample up to a time, or else the first.
func sampleAt(past []sample, at time.Time) sample {
	next, _ := slices.BinarySearchFunc(past, at, func(s sample, at time.Time) int { return s.at.Compare(at) })
	if next == 0 {
		return past[0]
	}
	found := past[next-1]
	if next < len(past) && past[next].counts == found.counts {
		found.at = at
	}
	return found
}

// series is a queue's history for its graphs. It ends with the queue as it is now.
type series struct{ depth, in, out []point }

func (h *history) seriesOf(q admin.Queue, now time.Time) (s series) {
	h.mu.Lock()
	samples := slices.Clone(h.byQueue[q.ID])
	h.mu.Unlock()
	samples = slices.DeleteFunc(samples, func(s sample) bool { return now.Sub(s.at) < time.Second })
	samples = append(samples, sampleOf(q, now))
	for i, one := range samples {
		ago := now.Sub(one.at)
		s.depth = append(s.depth, point{ago, float64(one.depth)})
		if i > 0 {
			in, out := ratesBetween(samples[i-1], one)
			from := s.depth[i-1].ago
			s.in = append(s.in, point{from, in}, point{ago, in})
			s.out = append(s.out, point{from, out}, point{ago, out})
		}
	}
	return s
}
