package broker

import (
	"runtime"
	"runtime/metrics"
	"time"
)

// heapGauge reads the size of the live heap, which is as of the last collection.
type heapGauge struct {
	bytes  int64
	readAt time.Time
	// changedAt is when a collection last changed it, or was asked for.
	changedAt time.Time
}

// read starts a collection if a high figure has grown old. While sends are refused, nothing else might.
func (g *heapGauge) read(now time.Time, limit int64) int64 {
	const readEvery, collectAfter = 10 * time.Millisecond, 3 * time.Second
	if now.Sub(g.readAt) < readEvery {
		return g.bytes
	}
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	bytes := int64(sample[0].Value.Uint64())
	switch {
	case bytes != g.bytes:
		g.changedAt = now
	case bytes > limit/2 && now.Sub(g.changedAt) > collectAfter:
		g.changedAt = now
		go runtime.GC()
	}
	g.bytes, g.readAt = bytes, now
	return bytes
}
