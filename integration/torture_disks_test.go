//go:build disks

package integration

import (
	"flag"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
)

var tortureCuts = flag.Int("torture.cuts", 4, "how often the power is cut")

const powerCuts = "power cut"

func powerCut(d *disk, weight int) fault {
	return fault{powerCuts, weight, func(x *torture) {
		x.kill()
		d.cutPower()
		x.start()
	}}
}

func TestTortureByPowerCutsAndFullDisks(t *testing.T) {
	d := newDisk(t, 1<<30)
	x := newTorture(t, *tortureSeed, adapter.Config{DataDir: d.dataDir()}, "")
	fullDisk := fault{diskFilled, 4, func(x *torture) {
		free := d.fill()
		if x.linger(3 * time.Second); x.random.IntN(3) > 0 {
			free()
			return
		}
		x.kill()
		free()
		x.start()
	}}
	// Spread the cuts over the whole run.
	cuts := powerCut(d, max(40**tortureCuts/max(*tortureKills, 1), 1))
	x.inflict(append(slices.Clone(processFaults), cuts, fullDisk), func() bool {
		return x.killed(*tortureKills)() && x.faults[powerCuts] >= *tortureCuts && x.faults[fullDisk.name] > 0
	})
	x.pass()
}

// Not flushing is the bug here, which shows that a power cut can be told from a
// kill. It also shows that the broker starts on whatever such a cut leaves.
func TestAPowerCutWithoutFlushingIsFoundOut(t *testing.T) {
	d := newDisk(t, 1<<30)
	x := newTorture(t, *tortureSeed, adapter.Config{DataDir: d.dataDir(), Sync: adapter.SyncPeriodic}, "")
	x.inflict([]fault{powerCut(d, 1)}, func() bool { return x.faults[powerCuts] >= *tortureCuts })
	x.mustFind("lost")
}
