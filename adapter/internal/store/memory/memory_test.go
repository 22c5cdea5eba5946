package memory

import (
	"context"
	"errors"
	"math"
	"slices"
	"sync"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/storetest"
	"github.com/postbag/postbag/internal/fault"
)

// selfFlushing writes by itself, as the contract expects.
type selfFlushing struct {
	*Store
	flushes *sync.WaitGroup
}

func (s selfFlushing) Append(e store.Entry) bool {
	queued := s.Store.Append(e)
	if e.Urgent {
		s.flushes.Go(func() { s.Flush(math.MaxInt) })
	}
	return queued
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) storetest.Backend {
		disk, flushes := NewDisk(), new(sync.WaitGroup)
		t.Cleanup(flushes.Wait)
		return storetest.Backend{Open: func(ctx context.Context, into store.Loader, afterBatch func()) (store.Store, error) {
			s, err := disk.Open(ctx, into, afterBatch)
			return selfFlushing{s, flushes}, err
		}}
	})
}

// rig is a Store with three pending entries, each of which defines a queue.
type rig struct {
	*Store
	t *testing.T
	// calls has the queue of each Stored call, and 0 for afterBatch.
	calls []uint64
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t}
	var err error
	r.Store, err = NewDisk().Open(t.Context(), storetest.NewContents(), func() { r.calls = append(r.calls, 0) })
	if err != nil {
		t.Fatal(err)
	}
	for queue := uint64(1); queue <= 3; queue++ {
		r.Append(store.Entry{Ops: []store.Op{storetest.Define(queue)}, Stored: func() { r.calls = append(r.calls, queue) }})
	}
	return r
}

// expectRecovered opens the Disk again.
func (r *rig) expectRecovered(queues uint64) {
	r.t.Helper()
	want, got := storetest.NewContents(), storetest.NewContents()
	for queue := range queues {
		want.Apply(storetest.Define(queue + 1))
	}
	if _, err := r.disk.Open(r.t.Context(), got, nil); err != nil {
		r.t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("after a restart (-want +got):\n%s", diff)
	}
}

func TestFlushStoresAndConfirmsTheOldestEntries(t *testing.T) {
	r := newRig(t)
	r.Flush(2)
	if !slices.Equal(r.calls, []uint64{1, 2, 0}) || r.Pending() != 1 {
		t.Errorf("the calls were %v, and %d entries are pending", r.calls, r.Pending())
	}
	r.expectRecovered(2)
}

func TestFailStoresSomeEntriesAndConfirmsNone(t *testing.T) {
	errWrite := errors.New("a write failed")
	for stored := range 4 {
		r := newRig(t)
		r.Fail(errWrite, stored)
		if !r.Append(store.Entry{Stored: func() { t.Error("an entry behind the lost ones was confirmed") }}) {
			t.Error("the caller may go ahead, though its earlier entries are unconfirmed")
		}
		if err := r.Close(); !errors.Is(err, errWrite) || len(r.calls) > 0 {
			t.Errorf("Close gave %v, after the calls %v", err, r.calls)
		}
		r.expectRecovered(uint64(stored))
	}
}

func TestOpenFencesTheEarlierStore(t *testing.T) {
	r := newRig(t)
	r.expectRecovered(0)
	r.Flush(3)
	r.Fail(errors.New("too late"), 3)
	if !errors.Is(r.Err(), errFenced) || len(r.calls) > 0 {
		t.Errorf("the earlier store has the error %v, and made the calls %v", r.Err(), r.calls)
	}
	r.expectRecovered(0)
}

func TestFullDiskRefusesSendsButNotSettling(t *testing.T) {
	r := newRig(t)
	r.disk.SetFull(true)
	if !errors.Is(r.AdmitSend(1, false), fault.Full) || r.AdmitSettling(1) != nil {
		t.Errorf("a send gave %v, and settling %v", r.AdmitSend(1, false), r.AdmitSettling(1))
	}
	r.disk.SetFull(false)
	if err := r.AdmitSend(1, false); err != nil {
		t.Errorf("with room again, a send gave %v", err)
	}
}
