package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"

	"github.com/postbag/postbag/internal/memlimit"
)

// limitHeadroom keeps a deep queue from costing twice its index, which is what Go's collector allows by default.
// A library leaves that to its program.
func limitHeadroom() {
	// The collector works harder near the limit. The rest is for memory that it does not count.
	if limit := memlimit.Bytes(); limit > 0 {
		debug.SetMemoryLimit(limit / 10 * 9)
	}
	if os.Getenv("GOGC") == "" {
		setHeadroom(100)
	}
}

// setHeadroom runs again after each collection.
func setHeadroom(lastPercent int) {
	const headroom, leastPercent = 32 << 20, 15
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := int(min(max(100*headroom/max(live[0].Value.Uint64(), 1), leastPercent), 100))
	if percent != lastPercent {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new(*byte), setHeadroom, percent)
}
