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
	work := role{Worker: &workerRole{Queue: orders, BatchSize: 25, URL: r.proxy.url()}}
	for crashes := 1; crashes <= limit+1; crashes++ {
		worker := spawn(t, work, &r.log)
		worker.expect("seen crash")
		await(t, worker.ended, "the crash")
		if crashes == 2 { // had they shared its batch again, they would have been charged with it
			equal(t, "completed before it", r.info("done").Depth, 20)
		}
	}
	spawn(t, work, &r.log)
	r.awaitDepth(orders, 0)
	equal(t, "completed", sorted(r.drain("done")), good)
	entry := r.awaitDead(1)[0]
	equal(t, "the entry", []any{textOf(entry.Message), entry.Deliveries}, []any{"crash", limit + 1})
}
