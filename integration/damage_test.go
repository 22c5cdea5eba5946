package integration

import (
	"flag"
	"fmt"
	"io/fs"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

var damageSeeds = flag.Uint64("damage.seeds", 1, "how many seeds choose where files are damaged")

// damages are what can become of a file, or with "removed" of a directory too.
var damages = map[string]func(data []byte, random *rand.Rand) []byte{
	"removed":       nil,
	"emptied":       func([]byte, *rand.Rand) []byte { return nil },
	"cut short":     func(data []byte, random *rand.Rand) []byte { return data[:random.IntN(len(data))] },
	"last byte cut": func(data []byte, _ *rand.Rand) []byte { return data[:len(data)-1] },
	"bit flipped": func(data []byte, random *rand.Rand) []byte {
		data[random.IntN(len(data))] ^= 1 << random.IntN(8)
		return data
	},
	"zeroed in part": func(data []byte, random *rand.Rand) []byte {
		from := random.IntN(len(data))
		clear(data[from:min(from+4096, len(data))])
		return data
	},
}

// storeToDamage has messages in their streams, and later ones only in the journal.
func storeToDamage(t *testing.T, mode adapter.SyncMode, end func(*rig)) (dir string, want []string) {
	r := newRig(t, ownProcess, adapter.Config{Sync: mode})
	want = numbered(260)
	r.fill(orders, want[:200])
	r.send(invoices, "settled")
	eventually(t, "a checkpoint has run", func() bool {
		saved, _ := filepath.Glob(filepath.Join(r.config.DataDir, "jetstream/*/streams/POSTBAG_STATE/msgs/*.blk"))
		for _, name := range saved {
			if file, err := os.Stat(name); err == nil && file.Size() > 0 {
				return true
			}
		}
		return false
	})
	r.drain(invoices)
	r.send(orders, want[200:]...)
	end(r)
	return r.config.DataDir, want
}

func TestADamagedStoreRecoversOrNamesTheDamage(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		mode adapter.SyncMode
		end  func(*rig)
	}{
		"stopped": {adapter.SyncAlways, (*rig).stop}, "killed": {adapter.SyncAlways, (*rig).kill},
		"periodic": {adapter.SyncPeriodic, (*rig).kill},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			original, want := storeToDamage(t, c.mode, c.end)
			outcomes := map[bool]int{}
			ok(t, fs.WalkDir(os.DirFS(original), ".", func(path string, file fs.DirEntry, err error) error {
				for damage, apply := range damages {
					if err != nil || path == "." || path == "ballast" || (apply != nil && (file.IsDir() || must(file.Info())(t).Size() == 0)) {
						continue
					}
					for seed := range *damageSeeds {
						t.Run(fmt.Sprint(path, " ", damage), func(t *testing.T) {
							dir := damagedCopy(t, original, path, apply, seed)
							outcomes[opensWhole(t, adapter.Config{DataDir: dir, Sync: c.mode}, want)]++
						})
					}
				}
				return err
			}))
			if outcomes[true] == 0 || outcomes[false] == 0 {
				t.Fatalf("%d recovered and %d were refused", outcomes[true], outcomes[false])
			}
		})
	}
}

func damagedCopy(t *testing.T, original, path string, apply func([]byte, *rand.Rand) []byte, seed uint64) string {
	dir := filepath.Join(t.TempDir(), "data")
	_ = os.Remove(filepath.Join(original, "ballast")) // it is large, and holds nothing
	ok(t, os.CopyFS(dir, os.DirFS(original)))
	path = filepath.Join(dir, path)
	if apply == nil {
		ok(t, os.RemoveAll(path))
	} else {
		ok(t, os.WriteFile(path, apply(must(os.ReadFile(path))(t), rand.New(rand.NewPCG(seed, 0))), 0o600))
	}
	return dir
}

// opensWhole fails the test unless every message is there, or each of two
// attempts to start is refused: the first may change what the second finds.
// With sync: periodic, a power cut may be the cause, so the loss is only logged.
func opensWhole(t *testing.T, config adapter.Config, want []string) bool {
	var log logBuffer
	config.Logger = slog.New(slog.NewTextHandler(&log, nil))
	for range 2 {
		broker, err := adapter.Start(t.Context(), config)
		if err != nil {
			if !strings.Contains(err.Error(), "damaged") {
				t.Fatalf("the refusal does not name the damage: %v", err)
			}
			continue
		}
		defer broker.Close()
		if config.Sync == adapter.SyncPeriodic && strings.Contains(log.String(), "the store lost data") {
			return false
		}
		t.Cleanup(func() { t.Log(log.String()) })
		r := &rig{TB: t, ctx: t.Context(), placement: inProcess, embedded: broker}
		got, settled := r.browse(orders), r.browse(invoices)
		if len(got) != len(want) || len(settled) > 0 {
			t.Fatalf("it started with %d of %d messages, and %d that were settled", len(got), len(want), len(settled))
		}
		equal(t, "the queue", got, want)
		session := r.session(jms.AutoAcknowledge)
		defer session.Close()
		r.sendWith(session.CreateProducer(), orders, "it still works")
		return true
	}
	return false
}
