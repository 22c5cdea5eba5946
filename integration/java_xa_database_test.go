//go:build java && postgres

package integration

import (
	"testing"

	"github.com/postbag/postbag/adapter"
)

func TestXA_BranchesThroughFailoversWithADatabase(t *testing.T) {
	t.Parallel()
	j := compileJava(t)
	t.Run("Lease", func(t *testing.T) {
		t.Parallel()
		d := newDatabase(t)
		j.xaFailovers(sharedStore(t, likeActiveMQ(t), ownOpenWire, func(_ int, c *adapter.Config) {
			c.HA.Mode, c.HA.DSN, c.HA.Lease = adapter.DatabaseLease, dsn(d.Address), shortLease
		}))
	})
	t.Run("Store", func(t *testing.T) {
		t.Parallel()
		j.xaFailovers(newGroup(t, 2, inDatabase(t, dsn(newDatabase(t).Address), shortLease, likeActiveMQ(t)), ownOpenWire))
	})
}
