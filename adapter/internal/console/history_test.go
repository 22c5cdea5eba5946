package console

import (
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms/admin"
)

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func timeOfSample(i int) time.Time { return start.Add(time.Duration(i) * sampleEvery) }

func namesOf(symptoms []symptom) (names []string) {
	for _, s := range symptoms {
		names = append(names, s.name)
	}
	return names
}

func TestOnlyABacklogThatKeepsRisingIsGrowth(t *testing.T) {
	const samples = 100
	for name, c := range map[string]struct {
		depth            func(i int) int
		isFresh, isDelay bool
		grows            bool
	}{
		"steadily":              {depth: func(i int) int { return 3 * i }, grows: true},
		"slowly":                {depth: func(i int) int { return i / 5 }, grows: true},
		"in batches":            {depth: func(i int) int { return 20*i - 30*(i%3) + 60 }, grows: true},
		"again, after draining": {depth: func(i int) int { return max(9000-110*i, 5*(i-80)) }, grows: true},
		"not at all":            {depth: func(int) int { return 5000 }},
		"in one burst":          {depth: func(i int) int { return 5000 * (i / 97) }},
		"until a while ago":     {depth: func(i int) int { return 10 * min(i, 70) }},
		"until it drains":       {depth: func(i int) int { return min(max(i-90, 0)*500, (104-i)*200) }},
		"by a few":              {depth: func(i int) int { return i / 11 }},
		"while nothing waits":   {depth: func(i int) int { return i }, isFresh: true},
		"with what is not due":  {depth: func(i int) int { return 3 * i }, isDelay: true},
	} {
		var h history
		var q admin.Queue
		for i := range samples + 1 {
			q = admin.Queue{ID: 1, Depth: c.depth(i), OldestAge: time.Minute}
			if c.isDelay {
				q.Delayed = q.Depth
			}
			if i < samples {
				h.record([]wire.QueueInfo{{ID: 1, Depth: q.Depth, Delayed: q.Delayed}}, timeOfSample(i))
			}
		}
		if c.isFresh {
			q.OldestAge = time.Second
		}
		if got := h.trendOf(q, timeOfSample(samples)); (got.gain > 0) != c.grows {
			t.Errorf("a queue that rises %s has gained %d", name, got.gain)
		}
	}
}

func TestARateAfterALongRestIsNotDiluted(t *testing.T) {
	var h history
	for i := range 200 {
		h.record([]wire.QueueInfo{{ID: 1, Added: 7, Removed: 7}}, timeOfSample(i))
	}
	got := h.trendOf(admin.Queue{ID: 1, Added: 57, Removed: 17}, timeOfSample(199).Add(time.Second))
	if got.in != 10 || got.out != 2 || len(h.byQueue[1]) != 2 {
		t.Errorf("the rates are %v and %v, from %d samples", got.in, got.out, len(h.byQueue[1]))
	}
}

func TestHistoryIsBoundedAndKeepsTheQueuesThatMatter(t *testing.T) {
	const busy, idle, samples = 1200, 300, 400
	const growing, busiest, quietest = busy + idle, busy - 1, 0
	var h history
	queues := make([]wire.QueueInfo, growing+1)
	for i := range samples {
		for id := range queues {
			q := wire.QueueInfo{ID: uint64(id), Depth: 1_000_000}
			switch {
			case id < busy:
				q = wire.QueueInfo{ID: q.ID, Added: uint64(i * (id + 1)), Removed: uint64(i * (id + 1))}
			case id == growing:
				q = wire.QueueInfo{ID: q.ID, Depth: 2 * i, Added: uint64(2 * i)}
			}
			queues[id] = q
		}
		h.record(queues, timeOfSample(i))
	}
	total := 0
	for _, kept := range h.byQueue {
		total += len(kept)
	}
	if total > sampleBudget+minSamples*len(queues) {
		t.Errorf("it keeps %d samples", total)
	}
	now := timeOfSample(samples)
	for id, isWhole := range map[uint64]bool{growing: true, busiest: true, busy: true, quietest: false} {
		if span := h.seriesOf(admin.Queue{ID: id}, now).depth[0].ago; (span >= historySpan) != isWhole {
			t.Errorf("the graph of queue %d goes back %v", id, span)
		}
	}
}

func TestADiskIsReportedBeforeItIsFull(t *testing.T) {
	const reserve, gib = 128 << 20, 1 << 30
	for _, c := range []struct {
		before, now int64
		want        []string
	}{
		{10 * gib, 10 * gib, nil},
		{9 * gib, 10 * gib, nil},
		{100 * gib, 99 * gib, nil},
		{11 * gib, 10 * gib, []string{"disk filling"}},
		{reserve + 1, reserve + 1, []string{"disk nearly full"}},
		{reserve, reserve, []string{"disk full"}},
	} {
		var h history
		h.recordDisks([]wire.DiskInfo{{Node: "n1", Free: c.before, Reserve: reserve}}, start)
		got := namesOf(h.diskSymptoms(wire.DiskInfo{Node: "n1", Free: c.now, Reserve: reserve}, start.Add(10*time.Minute)))
		if !slices.Equal(got, c.want) {
			t.Errorf("from %s to %s in ten minutes gives %q, want %q", formatSize(c.before), formatSize(c.now), got, c.want)
		}
	}
}

func TestEachSymptomOfAQueueIsNamed(t *testing.T) {
	for want, q := range map[string]admin.Queue{
		"":                  {DMQ: true, Depth: 5, OldestAge: time.Hour, LongestHold: time.Minute},
		"held too long":     {LongestHold: time.Hour},
		"old messages":      {OldestAge: time.Hour},
		"no consumer":       {Unattended: true},
		"full":              {Bytes: 10, Settings: admin.QueueSettings{MaxBytes: 10}},
		"producers wait":    {WaitingProducers: 1},
		"waiting for room":  {WaitingForRoom: 1},
		"sending stopped":   {SendStopped: true},
		"receiving stopped": {ReceiveStopped: true},
	} {
		if got := joinFacts(namesOf(symptomsOf(q, trend{}))...); got != want {
			t.Errorf("%+v is %q, want %q", q, got, want)
		}
	}
}
