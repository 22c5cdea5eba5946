//go:build namespaces && torture

package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
)

func TestTortureOfFailoverInPartitions(t *testing.T) {
	g, hostOf := replicatedOnHosts(t, tortureConfig(adapter.Config{}))
	x := tortureGroup(t, g)
	x.inflict(slices.Concat(replicaFaults, []fault{
		{masterCutOff, 20, func(x *torture) {
			old := x.master()
			defer hostOf[old].cutOff()()
			eventually(x, "another node takes over", func() bool { return x.master() != old })
			x.linger(2 * time.Second)
		}},
		{"a node cut off for a moment", 5, func(x *torture) {
			defer hostOf[x.nodes[x.random.IntN(3)]].cutOff()()
			x.linger(6 * time.Second)
		}},
	}), x.untilFailovers(*tortureFailovers, masterCutOff, masterFrozen))
	x.pass()
}
