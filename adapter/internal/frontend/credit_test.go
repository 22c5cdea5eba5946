package frontend

import "testing"

func TestU5_AQueuesConsumerGetsItsFirstPrefetchInParts(t *testing.T) {
	for name, c := range map[string]struct {
		credit     Credit
		prefetched int
		room       uint64
	}{
		"at first":                    {Credit{HasQueue: true, Prefetch: 1000}, 0, firstCredit},
		"with no acknowledgement":     {Credit{HasQueue: true, Prefetch: 1000, received: 500}, 500, firstCredit},
		"never beyond its prefetch":   {Credit{HasQueue: true, Prefetch: 1000, received: 990}, 990, 10},
		"once it has had as many":     {Credit{HasQueue: true, Prefetch: 1000, received: 1000}, 0, 1000},
		"a preferred one has it":      {Credit{HasQueue: true, Prefetch: 1000, Preferred: true}, 0, 1000},
		"a topic's subscriber has it": {Credit{Prefetch: 1000}, 0, 1000},
	} {
		if got, _ := c.credit.room(Holding{Prefetched: c.prefetched}); got != c.room {
			t.Errorf("%s: it has room for %d, want %d", name, got, c.room)
		}
	}
}
