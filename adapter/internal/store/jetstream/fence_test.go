package jetstream

import (
	"errors"
	"sync/atomic"
	"testing"

	"github.com/postbag/postbag/adapter/internal/store"
)

func TestS3_AMasterThatLosesItsDirectoryAroundAWriteDoesNotConfirmIt(t *testing.T) {
	errLost := errors.New("another node has the lock")
	// The guard passes so many times: 0 fails before the write, and 1 after it.
	for passes := range uint64(2) {
		r := newRig(t)
		var calls atomic.Uint64
		r.Guard = func() error {
			if calls.Add(1) > passes {
				return errLost
			}
			return nil
		}
		confirmed := make(chan struct{})
		r.Append(store.Entry{Ops: []store.Op{&store.Beat{}}, Urgent: true, Stored: func() { close(confirmed) }})
		select {
		case <-confirmed:
			t.Errorf("the write was confirmed after %d checks", passes)
		case <-r.Failed():
		}
		err := r.Close()
		if written := r.journal.log.last; !errors.Is(err, errLost) || written != passes {
			t.Errorf("after %d checks the store ended with %v, and had written %d records", passes, err, written)
		}
		r.Store = nil
	}
}
