//go:build postgres && torture

package integration

import (
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
)

func TestTortureOfFailoverByADatabaseLease(t *testing.T) {
	d := newDatabase(t)
	g, ways := d.pair(time.Second, tortureConfig(adapter.Config{}))
	x := tortureGroup(t, g)
	x.inflict(slices.Concat(failoverFaults, []fault{
		{masterCutOff, 8, func(x *torture) {
			old := x.master()
			ways[old].cutOff()
			eventually(x, "another node takes over", func() bool { return x.master() != old })
			ways[old].SetTarget(d.Address)
			ways[old].Cut()
		}},
		{"master frozen past its lease", 4, func(x *torture) {
			defer x.master().freezeNode()()
			x.linger(3 * time.Second)
		}},
	}), x.untilFailovers(max(*tortureFailovers, 6), masterCutOff))
	x.pass()
}
