package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/postbag/postbag/internal/memlimit"
)

// tuneCollector keeps a deep queue from costing twice its index, and a small heap from being collected all the time.
// A library leaves that to its program.
func tuneCollector() {
	// The collector works harder near the limit. The rest is for memory that it does not count.
	if limit := memlimit.Bytes(); limit > 0 {
		debug.SetMemoryLimit(limit / 10 * 9)
	}
	if os.Getenv("GOGC") == "" {
		afterCollection(collection{percent: 100})
	}
}

// collection is what was found and set after one.
type collection struct {
	percent   int
	automatic uint64
	// quiet is nil, or gives a burst's memory back to the system unless another collection comes first.
	quiet *time.Timer
}

func afterCollection(last collection) {
	const leastHeadroom, mostHeadroom, leastPercent, mostPercent = 32 << 20, 80 << 20, 15, 300
	const quietAfter, cheapToCollect = 2 * time.Second, 256 << 20
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/cycles/automatic:gc-cycles"}}
	metrics.Read(samples)
	live := samples[0].Value.Uint64()
	headroom := min(max(live/2, leastHeadroom), mostHeadroom)
	this := collection{percent: int(min(max(100*headroom/max(live, 1), leastPercent), mostPercent)), automatic: samples[1].Value.Uint64()}

	if this.percent != last.percent {
		debug.SetGCPercent(this.percent)
	}
	if last.quiet != nil {
		last.quiet.Stop()
	}
	if this.automatic != last.automatic && live > leastHeadroom && live < cheapToCollect {
		this.quiet = time.AfterFunc(quietAfter, func() {
			runtime.GC() // the engine's pools of buffers outlast one collection
			debug.FreeOSMemory()
		})
	}
	runtime.AddCleanup(new(*byte), afterCollection, this)
}
