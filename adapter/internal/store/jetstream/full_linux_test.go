package jetstream

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
)

// leaveNoRoom puts /dev/full in the place of a file that the engine has open.
func (r *rig) leaveNoRoom(suffix string) {
	r.t.Helper()
	dir, err := filepath.EvalSymlinks(r.dir)
	r.must(err)
	open, err := filepath.Glob("/proc/self/fd/*")
	r.must(err)
	i := slices.IndexFunc(open, func(link string) bool {
		file, _ := os.Readlink(link) // some have been closed since
		return strings.HasPrefix(file, dir) && strings.HasSuffix(file, suffix)
	})
	if i < 0 {
		r.t.Fatalf("the engine does not have %s open", suffix)
	}
	fd, err := strconv.Atoi(filepath.Base(open[i]))
	r.must(err)
	full, err := os.OpenFile("/dev/full", os.O_RDWR, 0)
	r.must(err)
	defer full.Close()
	r.must(syscall.Dup3(int(full.Fd()), fd, syscall.O_CLOEXEC))
}

func TestU13_AFullDiskAtTheStartOfAFileLeavesNoGapInTheJournal(t *testing.T) {
	r := newRig(t)
	r.leaveNoRoom(journalStream + "/msgs/1.blk")
	r.engine.OnWriteFailure(r.Abort)
	r.Append(store.Entry{Ops: []store.Op{define(1)}, Urgent: true})
	// Only now does the engine count the record that it could not write.
	for deadline := time.Now().Add(testTimeout); r.stream(journalStream).CachedInfo().State.LastSeq == 0; {
		if time.Now().After(deadline) {
			t.Fatal("the engine no longer counts a failed write, so its index need not be dropped")
		}
	}
	select {
	case <-r.Failed():
	case <-time.After(testTimeout):
		t.Fatal("the store has not noticed the failed write")
	}
	if err := r.Close(); err == nil || !strings.Contains(err.Error(), "no space left") {
		t.Fatalf("Close gave the error %v, want the full disk", err)
	}
	r.Store = nil
	r.reopen()
	r.store(define(1), put(1, 1, 10))
	r.reopen()
}
