package jetstream

import (
	"slices"
	"testing"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/codec/codectest"
)

func FuzzSavedState(f *testing.F) {
	state, seg := store.NewState(), &segment{first: 1}
	for _, op := range []store.Op{
		define(1), put(1, 1, 3), &store.SetHistory{Key: store.Key{Queue: 1, Seq: 1}, History: store.History{Encoded: "failed"}},
		&store.TouchClient{Connection: "a"}, &store.SetValue{Name: "b", Value: []byte("c")},
	} {
		state.Apply(op)
	}
	seg.rows = encodeRows([]row{{store.Row{Seq: 1, Group: "g"}, place{pack: &pack{stream: new(packStream)}}}})
	sample := codec.Writer(nil)
	stateEntry{0, state, everythingIn(state), []queueSegment{{&queueLog{id: 1}, seg}}}.write(sample, func() {})
	f.Add(sample.Data())
	f.Add([]byte{0, 0, 0xff, 0xff, 0xff, 0x7f}) // in format 1, it claims 268 million queues

	f.Fuzz(func(t *testing.T, data []byte) {
		saved := newSavedState()
		codectest.Frugal(t, data, func() {
			readFormat1State(codec.Reader(data))
			c := codec.Reader(data)
			new(entryHeader).code(c)
			saved.readItems(c, func(packName) *pack { return new(pack) })
		})
		for _, segments := range saved.segments {
			for _, seg := range segments {
				rows := seg.rows.appendTo(nil)
				if again := new(encodeRows(rows)).appendTo(nil); !slices.Equal(rows, again) {
					t.Fatalf("the rows %v came back as %v", rows, again)
				}
			}
		}
	})
}
