package openwire

import "testing"

func TestU5_AQueuesConsumerGetsItsFirstPrefetchInParts(t *testing.T) {
	for name, c := range map[string]struct {
		consumer *consumer
		room     uint64
	}{
		"at first":                    {&consumer{hasQueue: true, prefetch: 1000}, firstCredit},
		"with no acknowledgement":     {&consumer{hasQueue: true, prefetch: 1000, received: 500, unseen: 500}, firstCredit},
		"never beyond its prefetch":   {&consumer{hasQueue: true, prefetch: 1000, received: 990, unseen: 990}, 10},
		"once it has had as many":     {&consumer{hasQueue: true, prefetch: 1000, received: 1000}, 1000},
		"a preferred one has it":      {&consumer{hasQueue: true, prefetch: 1000, preferred: true}, 1000},
		"a topic's subscriber has it": {&consumer{prefetch: 1000}, 1000},
	} {
		if got, _ := c.consumer.room(); got != c.room {
			t.Errorf("%s: it has room for %d, want %d", name, got, c.room)
		}
	}
}
