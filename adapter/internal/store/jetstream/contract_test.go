package jetstream

import (
	"context"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/storetest"
)

func TestContract(t *testing.T) {
	// With periodic flushes, removals lag behind and a restart forgets them.
	for name, flushInterval := range map[string]time.Duration{"sync always": 0, "sync periodic": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) storetest.Backend {
				r := newRig(t)
				r.close()
				r.flushInterval = flushInterval
				t.Cleanup(func() { r.Store = nil }) // the suite has closed it
				open := func(_ context.Context, into store.Loader, afterBatch func()) (store.Store, error) {
					err := r.restart(into, afterBatch)
					return r.Store, err
				}
				return storetest.Backend{Open: open, Compact: r.takeCheckpoint}
			})
		})
	}
}
