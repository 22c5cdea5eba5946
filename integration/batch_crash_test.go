package integration

import (
	"slices"
	"testing"

	"github.com/postbag/postbag/adapter"
)

func TestH2_U3_AMessageThatCrashesItsBatchsProcessIsChargedAlone(t *testing.T) {
	const limit = 2
	r := parallelRig(t, overTCP, adapter.Config{MaxDeliveryNum: limit})
	good := numbered(60)
	r.fill(orders, slices.Insert(slices.Clone(good), 20, "crash"))
	work := role{Worker: &workerRole{Queue: orders, Sessions: 2, BatchSize: 25, URL: r.proxy.url()}}
	for range limit + 1 {
		worker := spawn(t, work, &r.log)
		worker.expect("seen crash")
		await(t, worker.ended, "the crash")
	}
	spawn(t, work, &r.log)
	r.awaitDepth(orders, 0)
	equal(t, "completed", sorted(r.drain("done")), good)
	entry := r.awaitDead(1)[0]
	equal(t, "the entry", []any{textOf(entry.Message), entry.Deliveries}, []any{"crash", limit + 1})
}
