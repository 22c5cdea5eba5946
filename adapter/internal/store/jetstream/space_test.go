package jetstream

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/groupcommit"
	"github.com/postbag/postbag/internal/fault"
)

func TestU13_EveryReplicaThatIsUpNeedsRoomForASendAndAMajorityForSettling(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const reserve, megabyte = 64 << 20, 1 << 20
		s := &Store{Options: Options{Space: UnseenSpace(), Cluster: &Cluster{Replicas: 3}}}
		s.journal.writer = groupcommit.NewWriter(nil)
		expect := func(settling bool, fullNode string) {
			t.Helper()
			err := s.checkRoom(megabyte, settling)
			if errors.Is(err, fault.Full) != (fullNode != "") || (err != nil && !strings.Contains(err.Error(), fullNode)) {
				t.Errorf("with settling %v: got %v, want the full node %q", settling, err, fullNode)
			}
		}
		s.Space.NoteReplica("n2", reserve+10*megabyte, reserve)
		s.Space.NoteReplica("n3", 100*reserve, reserve)
		expect(false, "")
		s.Space.wrote(9 * megabyte) // since the last report
		expect(false, "n2")

		s.Space.NoteReplica("n2", 0, reserve)
		expect(true, "")
		s.Space.NoteReplica("n3", 0, reserve)
		expect(true, "n2")

		time.Sleep(2 * replicaReportAge)
		s.Space.NoteReplica("n3", 100*reserve, reserve)
		expect(false, "")
	})
}

// storeSparsePacks leaves 40 MiB in packs, of which a fifth is unsettled. It returns before the next checkpoint.
func (r *rig) storeSparsePacks() {
	puts, settles := []store.Op{define(1)}, []store.Op{}
	for seq := uint64(1); seq <= 1280; seq++ {
		puts = append(puts, put(1, seq, 32<<10))
		if seq%5 != 0 {
			settles = append(settles, settle(1, seq))
		}
	}
	r.store(puts...)
	r.takeCheckpoint()
	r.store(settles...)
}

// fillDisk reopens the store on a disk that has only so much free, until the packs grow or shrink.
func (r *rig) fillDisk(free int64) {
	used := func() (bytes int64) {
		for _, name := range []string{sharedStream, firstQueue} {
			if s, err := r.js.Stream(r.t.Context(), name); err == nil {
				bytes += int64(s.CachedInfo().State.Bytes)
			}
		}
		return bytes
	}
	size := used() + free
	r.readFree = func() int64 { return size - used() }
	r.reopen()
}

func TestU13_AFullDiskIsFreedOfSettledMessagesThatSharePacksWithOthers(t *testing.T) {
	r := newRig(t)
	r.storeSparsePacks()
	r.fillDisk(minReserve)
	r.takeCheckpoint()
	if err := r.AdmitSend(1<<20, false); err != nil {
		t.Error(err)
	}
	r.reopen()
}

func TestU13_RelocationLeavesRoomForAcknowledgements(t *testing.T) {
	r := newRig(t)
	r.storeSparsePacks()
	r.flushInterval = time.Hour // so the old packs stay
	r.fillDisk(minReserve)
	for seq := uint64(5); seq <= 50; seq += 5 {
		r.store(settle(1, seq))
		r.takeCheckpoint()
	}
	if free := r.readFree(); free < minReserve/4 {
		t.Errorf("only %d bytes are free", free)
	}
}

func TestU13_ARestartOnAFullDiskFreesThePacksThatWereSettledBeforeIt(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, smallBacklog))
	r.takeCheckpoint()
	r.store(settle(1, 1))
	r.fillDisk(100 << 10)
	r.takeCheckpoint()
	if got := r.records(firstQueue); got != 0 {
		t.Errorf("the stream keeps %d records", got)
	}
	r.reopen()
}
