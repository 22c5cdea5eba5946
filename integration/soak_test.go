//go:build soak

package integration

import (
	"flag"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
)

var soakFor = flag.Duration("soak.for", 10*time.Minute, "how long the soak lasts")

// TestSoak keeps one broker under the torture's load, with clients coming and
// going, and compares the last fifth of the time with the second.
func TestSoak(t *testing.T) {
	const fifths, samplesEach = 5, 24
	x := newTorture(t, *tortureSeed, adapter.Config{HTTP: anyPort}, "")
	gauges := []struct {
		name string
		read func() float64
		// slack allows for a figure that is small and noisy.
		slack float64
	}{
		{"resident MiB", func() float64 { return x.metric("process_resident_memory_bytes") / (1 << 20) }, 16},
		{"goroutines", func() float64 { return x.metric("go_goroutines") }, 10},
		{"open files", func() float64 { return x.metric("process_open_fds") }, 10},
		{"disk MiB", func() float64 { return float64(x.storeSize()) / (1 << 20) }, 16},
	}
	medians := make([][]float64, len(gauges))
	for range fifths {
		samples := make([][]float64, len(gauges))
		for range samplesEach {
			x.letSubscribersCatchUp()
			x.killClient()
			time.Sleep(*soakFor / (fifths * samplesEach))
			for i, g := range gauges {
				samples[i] = append(samples[i], g.read())
			}
		}
		for i := range gauges {
			medians[i] = append(medians[i], slices.Sorted(slices.Values(samples[i]))[samplesEach/2])
		}
	}
	for i, g := range gauges {
		t.Logf("%s, the median of each fifth: %.0f", g.name, medians[i])
		if early, late := medians[i][1], medians[i][fifths-1]; late > 1.2*early+g.slack {
			t.Errorf("%s grew from %.0f to %.0f", g.name, early, late)
		}
	}
	x.pass()
}

// letSubscribersCatchUp holds the producers back. A subscription has no limit
// that would, and a backlog that really grows is no leak.
func (x *torture) letSubscribersCatchUp() {
	signalProducers := func(s syscall.Signal) {
		for _, c := range x.clients {
			if c.job == producing {
				ok(x, c.cmd.Process.Signal(s))
			}
		}
	}
	signalProducers(syscall.SIGSTOP)
	defer signalProducers(syscall.SIGCONT)
	eventually(x, "the subscribers catch up", func() bool {
		all := must(jmsHook.Session(x.operator()).Queues(x.ctx, wire.ListQueues{All: true}))(x)
		return !slices.ContainsFunc(all, func(q wire.QueueInfo) bool { return q.Subscription != nil && q.Depth > 50 })
	})
}
