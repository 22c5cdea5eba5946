//go:build postgres

package postgres

import (
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/store/storetest"
)

// The tests' brokers share the tables, so each also shows that it sees none of the others' rows.
func TestContract(t *testing.T) {
	server := newServer(t)
	for name, address := range map[string]string{"direct": server.Address, "behind PgBouncer": server.Pooler(freeAddress(t), 2).Address} {
		t.Run(name, func(t *testing.T) {
			storetest.Run(t, func(t *testing.T) storetest.Backend {
				n := newNode(t, address, t.Name(), time.Minute)
				merge := func() {
					_, err := n.store.mergeLog(t.Context(), 0, n.lastWrite.Load())
					check(t, err)
				}
				return storetest.Backend{Open: n.open, Compact: merge}
			})
		})
	}
}
