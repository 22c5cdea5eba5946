package main

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"

	"github.com/postbag/postbag/internal/memlimit"
)

// limitHeadroom keeps a deep queue from costing twice its index, which is what
// Go's collector allows by default. A library leaves that to its program.
func limitHeadroom(ctx context.Context) {
	const headroom, leastPercent = 48 << 20, 12
	// The collector works harder near the limit. The rest is for memory that it does not count.
	if limit := memlimit.Bytes(); limit > 0 {
		debug.SetMemoryLimit(limit / 10 * 9)
	}
	if os.Getenv("GOGC") != "" {
		return
	}
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	for set := 100; ; {
		metrics.Read(live)
		if percent := int(min(max(100*headroom/max(live[0].Value.Uint64(), 1), leastPercent), 100)); percent != set {
			debug.SetGCPercent(percent)
			set = percent
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
	}
}
