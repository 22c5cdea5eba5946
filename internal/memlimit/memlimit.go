// Package memlimit finds out how much memory this process may use.
package memlimit

import (
	"math"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// Bytes returns the least of the cgroup's limit, GOMEMLIMIT and the machine's memory, or 0 if none is known.
func Bytes() int64 {
	least := debug.SetMemoryLimit(-1)
	for _, find := range []memlimit.Provider{memlimit.FromCgroup, memlimit.FromSystem} {
		if limit, err := find(); err == nil && limit < uint64(least) {
			least = int64(limit)
		}
	}
	if least == math.MaxInt64 {
		return 0
	}
	return least
}
