//go:build disks

package integration

import (
	"flag"
	"testing"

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

// Not flushing is the bug here, which shows that a power cut can be told from a
// kill. It also shows that the broker starts on whatever such a cut leaves.
func TestAPowerCutWithoutFlushingIsFoundOut(t *testing.T) {
	d := newDisk(t, 1<<30)
	x := newTorture(t, *tortureSeed, adapter.Config{DataDir: d.dataDir(), Sync: adapter.SyncPeriodic}, "")
	x.inflict([]fault{powerCut(d, 1)}, func() bool { return x.faults[powerCuts] >= *tortureCuts })
	x.mustFind("lost")
}
