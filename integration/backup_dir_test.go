//go:build unix

package integration

import (
	"bytes"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter"
	"github.com/postbag/postbag/jms"
)

// backUpDir also checks that the directory stays as it is.
func backUpDir(t testing.TB, dir string) ([]byte, adapter.BackupReport) {
	t.Helper()
	var file bytes.Buffer
	before := filesIn(t, dir)
	report := must(adapter.BackupDir(t.Context(), &file, dir))(t)
	if !maps.Equal(filesIn(t, dir), before) {
		t.Fatal("the backup has changed the directory")
	}
	return file.Bytes(), report
}

func restored(t testing.TB, file []byte) string {
	dir := t.TempDir()
	ok(t, adapter.Restore(t.Context(), bytes.NewReader(file), dir))
	return dir
}

func TestC11_AReleasedDirectoryIsBackedUpWholeAndNotMigrated(t *testing.T) {
	t.Parallel()
	file, report := backUpDir(t, releasedStore(t))
	equal(t, "the gaps", report.Gaps, nil)
	// A directory that was restored, and never started, can be backed up too.
	file, _ = backUpDir(t, restored(t, file))
	checkFormat(t, restored(t, file))
}

func TestC11_ADirectoryInUseOrWithoutAStoreIsNotBackedUp(t *testing.T) {
	t.Parallel()
	began := time.Now()
	r := newRig(t, ownProcess, sharing(newStore(t)))
	r.send(orders, "a")
	fails(t, errorOf(adapter.BackupDir(r.ctx, io.Discard, r.config.DataDir)), jms.ErrInUse, "locked")
	empty := t.TempDir()
	for _, dir := range []string{empty, filepath.Join(empty, "absent")} {
		fails(t, errorOf(adapter.BackupDir(r.ctx, io.Discard, dir)), jms.ErrInvalidArgument, "no store")
	}
	equal(t, "what was left", len(must(os.ReadDir(empty))(t)), 0)
	r.kill()
	file, report := backUpDir(t, r.config.DataDir)
	if report.Node != "" || report.LastRecord == 0 || report.LastWrite.Before(began) {
		t.Errorf("the report is %+v", report)
	}
	equal(t, "the orders", newRig(t, inProcess, adapter.Config{DataDir: restored(t, file)}).drain(orders), []string{"a"})
}

func TestC11_TheBackupOfADamagedDirectorySaysWhatItLacks(t *testing.T) {
	r := parallelRig(t, inProcess, adapter.Config{})
	r.send(orders, "lost")
	r.stop()
	ok(t, os.Truncate(filepath.Join(r.config.DataDir, "jetstream/STORE/streams/POSTBAG_JOURNAL/msgs/1.blk"), 0))
	_, report := backUpDir(t, r.config.DataDir)
	if len(report.Gaps) == 0 || !strings.Contains(report.Gaps[0], "POSTBAG_JOURNAL") {
		t.Errorf("the gaps are %q", report.Gaps)
	}
}

func TestC11_OneNodeOfAGroupWithoutAMajorityGivesAllThatItHadStored(t *testing.T) {
	t.Parallel()
	g := replicated(t, 3, adapter.Config{})
	master, behind, survivor := g.master(), g.standbys()[0], g.standbys()[1]
	// The Raft log compresses their pack.
	texts := append(numbered(100), strings.Repeat("x", 64<<10))
	g.fill(backlog, texts)
	eventually(t, "the backlog is in a pack", func() bool {
		return !slices.ContainsFunc(g.nodes, func(node *rig) bool {
			files := must(filepath.Glob(filepath.Join(node.config.DataDir, "jetstream/STORE/streams/POSTBAG_SHARED/msgs/1.blk")))(t)
			return len(files) == 0 || must(os.Stat(files[0]))(t).Size() == 0
		})
	})
	g.send(orders, "consumed")
	equal(t, "the first order", g.drain(orders), []string{"consumed"})
	behind.kill()
	// With two nodes left, each confirmed write is in the survivor's Raft log.
	master.send(orders, numbered(20)...)
	survivor.kill()
	master.kill()

	check := func(dir string) adapter.BackupReport {
		file, report := backUpDir(t, dir)
		equal(t, "the gaps", report.Gaps, nil)
		r := newRig(t, ownProcess, adapter.Config{DataDir: restored(t, file)})
		equal(t, "the orders", r.drain(orders), numbered(20))
		if !slices.Equal(r.drain(backlog), texts) {
			t.Error("the backlog has changed")
		}
		return report
	}
	report := check(survivor.config.DataDir)
	_, earlier := backUpDir(t, behind.config.DataDir)
	if report.Node != survivor.config.HA.Node || earlier.LastRecord+20 > report.LastRecord || !earlier.LastWrite.Before(report.LastWrite) {
		t.Errorf("the survivor's report is %+v, and the other's %+v", report, earlier)
	}

	// A power cut can take all that a replica has not flushed, and it flushes only its Raft logs.
	for _, file := range must(filepath.Glob(filepath.Join(survivor.config.DataDir, "jetstream/STORE/streams/*/msgs/*")))(t) {
		ok(t, os.Remove(file))
	}
	equal(t, "the report after a power cut", check(survivor.config.DataDir), report)
}
