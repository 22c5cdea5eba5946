//go:build disks

package integration

import (
	"flag"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/internal/wire"
	"github.com/postbag/postbag/jms"
)

// What a killed broker wrote and had yet to flush looks stored to the next one.
// Here that is the whole store.
func TestU12_APowerCutTakesNothingThatRecoveryHasFound(t *testing.T) {
	d := newDisk(t, 256<<20)
	r := newRig(t, ownProcess, adapter.Config{})
	texts := numbered(100)
	r.fill(orders, texts)
	r.stop()
	ok(t, os.CopyFS(d.dataDir(), os.DirFS(r.config.DataDir)))
	r.config.DataDir = d.dataDir()
	r.start()
	r.kill()
	d.cutPower()
	r.start()
	equal(t, "after the cut", r.drain(orders), texts)
}

var killedCheckpoints = flag.Int("torture.checkpoints", 3, "how many checkpoints are killed before a power cut")

// The engine flushes a batch once, at its end, although it may span two files.
// Later writes flush only the second.
func TestU12_APowerCutAfterAKillDuringACheckpoint(t *testing.T) {
	d := newDisk(t, 1<<30)
	r := newRig(t, ownProcess, adapter.Config{DataDir: d.dataDir()})
	random := rand.New(rand.NewPCG(*tortureSeed, 0))
	for round := range *killedCheckpoints {
		q := jms.Queue("q" + strings.Repeat("+", round))
		const count = 140 // more than one file, and enough to start a checkpoint
		r.inBulk(func(p *jms.Producer) {
			for range count {
				r.post(p, q, jms.NewBytesMessage(make([]byte, 100<<10)))
			}
		})
		for deadline := time.Now().Add(waitLimit); !hasSecondFile(d) && time.Now().Before(deadline); {
			time.Sleep(time.Duration(random.IntN(200)) * time.Microsecond)
		}
		r.crash()
		r.send(q, "flushes the last file")
		eventually(t, "a checkpoint has trimmed the journal", func() bool { return journalSize(d) < 1<<20 })
		r.kill()
		d.cutPower()
		r.start()
		equal(t, "the depth", r.info(q).Depth, count+1)
		ok(t, r.command(&wire.DeleteQueue{Name: string(q)}))
		eventually(t, "the queue's files are gone", func() bool { return !hasSecondFile(d) })
	}
}

func streamFiles(d *disk, stream, name string) []string {
	return must(filepath.Glob(filepath.Join(d.dataDir(), "jetstream", "*", "streams", stream, "msgs", name)))(d.t)
}

func hasSecondFile(d *disk) bool { return len(streamFiles(d, "POSTBAG_QUEUE_*", "2.blk")) > 0 }

func journalSize(d *disk) (size int64) {
	for _, name := range streamFiles(d, "POSTBAG_JOURNAL", "*.blk") {
		if file, err := os.Stat(name); err == nil { // files come and go meanwhile
			size += file.Size()
		}
	}
	return size
}
