//go:build unix

package integration

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
)

var tortureFailovers = flag.Int("torture.failovers", 2, "how often the master is replaced")

const (
	masterKilled  = "master killed"
	masterStopped = "master stopped cleanly"
	masterFrozen  = "master frozen past its successor"
	masterCutOff  = "master cut off"
)

func (x *torture) failovers() int {
	return x.faults[masterKilled] + x.faults[masterStopped] + x.faults[masterFrozen] + x.faults[masterCutOff]
}

// untilFailovers also waits for each of the named faults, in a run that is long enough for them.
func (x *torture) untilFailovers(times int, names ...string) func() bool {
	return func() bool {
		if x.nodes[0].config.HA.Mode == adapter.Replicated {
			x.awaitReplicas() // two failures at once are more than three nodes promise to survive
		}
		return x.failovers() >= times && (times < 10 || !slices.ContainsFunc(names, func(name string) bool { return x.faults[name] == 0 }))
	}
}

var failoverFaults = []fault{
	{masterKilled, 20, func(x *torture) { x.failOver((*rig).kill) }},
	{masterStopped, 8, func(x *torture) { x.failOver((*rig).stop) }},
	{"standby killed", 4, func(x *torture) { x.standbys()[0].crash() }},
	{"client killed", 6, (*torture).killClient},
	{"connections cut", 3, func(x *torture) { x.eachProxy((*proxy).Cut) }},
}

var restartFaults = []fault{
	{masterKilled, 4, func(x *torture) {
		x.master().kill()
		for _, node := range x.nodes {
			x.linger(20 * time.Millisecond) // the successor is recovering
			node.crash()
		}
	}},
}

func tortureGroup(t *testing.T, g *rig) *torture { return beginTorture(t, *tortureSeed, g, g, "") }

func TestTortureOfFailoverOnASharedStore(t *testing.T) {
	x := tortureGroup(t, sharedStore(t, tortureConfig(adapter.Config{})))
	x.inflict(slices.Concat(failoverFaults, restartFaults), x.untilFailovers(max(*tortureFailovers, 6)))
	x.pass()
}
