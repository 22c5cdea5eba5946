package openwire

import (
	"testing"

	"github.com/postbag/postbag/internal/openwire"
)

func TestU5_AQueuesConsumerGetsItsFirstPrefetchInParts(t *testing.T) {
	queue, topic := openwire.Destination{Kind: openwire.Queue}, openwire.Destination{Kind: openwire.Topic}
	for name, c := range map[string]struct {
		consumer *consumer
		room     uint64
	}{
		"at first":                    {&consumer{from: queue, prefetch: 1000}, firstCredit},
		"with no acknowledgement":     {&consumer{from: queue, prefetch: 1000, received: 500, unseen: 500}, firstCredit},
		"never beyond its prefetch":   {&consumer{from: queue, prefetch: 1000, received: 990, unseen: 990}, 10},
		"once it has had as many":     {&consumer{from: queue, prefetch: 1000, received: 1000}, 1000},
		"a topic's subscriber has it": {&consumer{from: topic, prefetch: 1000}, 1000},
	} {
		if got := c.consumer.room(); got != c.room {
			t.Errorf("%s: it has room for %d, want %d", name, got, c.room)
		}
	}
}
