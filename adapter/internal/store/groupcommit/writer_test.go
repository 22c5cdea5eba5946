package groupcommit

import (
	"context"
	"testing"

	"github.com/postbag/postbag/adapter/internal/store"
)

// While Append says that nothing is waiting, its caller does the work of
// afterBatch itself, and the two must not meet.
func TestALateWakeUpWithNothingToWriteCallsNobody(t *testing.T) {
	w := NewWriter(func() bool { return false })
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		for range 3 { // the third is taken only once the first has been dealt with
			w.wake <- struct{}{}
		}
		stop()
	}()
	calls := 0
	write := func([]store.Op) error {
		calls++
		return nil
	}
	err := w.Run(ctx, write, func() { calls++ })
	if err != nil || calls > 0 {
		t.Fatalf("Run made %d calls, and returned %v", calls, err)
	}
}
