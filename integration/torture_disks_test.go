//go:build disks && torture

package integration

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
)

var tortureFills = flag.Int("torture.fills", 10, "how often the disk is filled, where that is the only fault")

// fullDisk frees the space under a broker that runs, or one that has been killed.
func fullDisk(d *disk, upTo time.Duration) fault {
	return fault{diskFilled, 4, func(x *torture) {
		free := d.fill()
		x.linger(upTo)
		if x.random.IntN(3) > 0 {
			free()
			return
		}
		x.kill()
		free()
		x.start()
	}}
}

func TestTortureByPowerCutsAndFullDisks(t *testing.T) {
	d := newDisk(t, 1<<30)
	x := newTorture(t, *tortureSeed, adapter.Config{DataDir: d.dataDir()}, "")
	// Spread the cuts over the whole run.
	cuts := powerCut(d, max(40**tortureCuts/max(*tortureKills, 1), 1))
	x.inflict(append(slices.Clone(processFaults), cuts, fullDisk(d, 3*time.Second)), func() bool {
		return x.killed(*tortureKills)() && x.faults[powerCuts] >= *tortureCuts && x.faults[diskFilled] > 0
	})
	x.pass()
}

// What matters is which write is the first to fail, so these are many and short.
func TestTortureByFullDisks(t *testing.T) {
	d := newDisk(t, 1<<30)
	x := newTorture(t, *tortureSeed, adapter.Config{DataDir: d.dataDir()}, "")
	x.inflict([]fault{fullDisk(d, 400*time.Millisecond)}, func() bool { return x.faults[diskFilled] >= *tortureFills })
	t.Logf("%d restarts after a failed write", strings.Count(x.log.String(), "the store failed"))
	x.pass()
}

func TestTortureOfReplicatedStorage(t *testing.T) {
	g, disks := replicatedOnDisks(t, tortureConfig(adapter.Config{}))
	x := tortureGroup(t, g)
	const cutsForAll = "power cut for all"
	x.inflict([]fault{
		{diskFilled, 2, func(x *torture) {
			defer disks[x.random.IntN(len(disks))].fill()()
			x.linger(time.Second)
		}},
		{powerCuts, 1, func(x *torture) { x.cutPowerOf(disks, x.random.IntN(len(disks))) }},
		{"all restarted in turn", 1, func(x *torture) { // a node that stops may take a Raft snapshot
			for _, node := range x.nodes {
				node.stop()
				node.start()
				x.awaitReplicas()
			}
		}},
		{cutsForAll, 2, func(x *torture) {
			x.linger(10 * time.Second) // long enough for purges
			x.cutPowerOf(disks, 0, 1, 2)
		}},
	}, func() bool {
		x.awaitReplicas()
		return x.faults[cutsForAll] >= *tortureCuts
	})
	x.pass()
}
