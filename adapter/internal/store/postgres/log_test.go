package postgres

import (
	"strings"
	"testing"

	"github.com/postbag/postbag/adapter/internal/store"
)

func failures(count uint64, detail string) (ops []store.Op) {
	ops = append(ops, &store.Define{Queue: 1})
	for seq := range count {
		ops = append(ops, &store.SetHistory{Key: store.Key{Queue: 1, Seq: seq}, History: store.History{Encoded: "failed", Detail: detail}})
	}
	return ops
}

func TestARowOfTheLogHoldsEachDetailOnce(t *testing.T) {
	detail := strings.Repeat("x", 4000)
	changes := encodeChanges(failures(100, detail))
	state := store.NewState()
	if err := applyChanges(state, changes); err != nil {
		t.Fatal(err)
	}
	if len(changes) > 2*len(detail) || state.Queues[1].Histories[99].Detail != detail {
		t.Errorf("the row has %d bytes, and gives the detail %.20q", len(changes), state.Queues[1].Histories[99].Detail)
	}
}

// Whatever can be read can be merged, and read again.
func FuzzApplyChanges(f *testing.F) {
	f.Add(encodeChanges(failures(2, "why")))
	f.Fuzz(func(t *testing.T, changes []byte) {
		state := store.NewState()
		if applyChanges(state, changes) != nil {
			return
		}
		if err := applyChanges(store.NewState(), encodeChanges(state.OpsWithoutMessages())); err != nil {
			t.Fatal(err)
		}
	})
}
