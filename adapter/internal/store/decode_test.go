package store

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/codec/codectest"
)

func sampleOps() []Op {
	return []Op{
		define(1), define(2), &Drop{2}, put(1, 1, 3), put(1, 2, 3), put(1, 3, 3), &Settle{Key{1, 2}},
		&Out{Key{1, 1}}, &Back{Key{1, 3}}, &Note{Key{1, 3}, []byte("failed")},
		&Seen{"a", 4}, &Done{"a", 6, 5}, &Forget{"b"}, &Keep{"c", []byte("kept")},
	}
}

func stateAfter(ops []Op) *state {
	s := newState()
	for _, op := range ops {
		op.apply(s)
	}
	return s
}

func snapshotOf(s *state) []byte {
	c := codec.Writer(nil)
	s.code(c)
	return c.Data()
}

func readSnapshot(data []byte) (*state, error) {
	s, c := newState(), codec.Reader(data)
	s.code(c)
	return s, c.Err()
}

func expectSnapshotKeeps(t *testing.T, s *state) {
	t.Helper()
	runs := cmp.Transformer("runs", func(set ranges.Set) []byte {
		c := codec.Writer(nil)
		set.Code(c)
		return c.Data()
	})
	options := cmp.Options{runs, cmp.Comparer(bytes.Equal), cmp.AllowUnexported(state{}, queueState{}, connectionState{})}
	if again, err := readSnapshot(snapshotOf(s)); err != nil || !cmp.Equal(s, again, options) {
		t.Fatal(err, cmp.Diff(s, again, options))
	}
}

// Whatever state a journal leads to, a snapshot must be able to hold it.
func FuzzDecodeOps(f *testing.F) {
	f.Add(encodeOps(nil, sampleOps()))
	f.Fuzz(func(t *testing.T, data []byte) {
		var ops []Op
		var err error
		if codectest.Frugal(t, data, func() { ops, err = decodeOps(data) }); err != nil {
			return
		}
		if again, err := decodeOps(encodeOps(nil, ops)); err != nil || !reflect.DeepEqual(ops, again) {
			t.Fatal(err, cmp.Diff(ops, again))
		}
		expectSnapshotKeeps(t, stateAfter(ops))
	})
}

func FuzzSnapshot(f *testing.F) {
	f.Add(snapshotOf(stateAfter(sampleOps())))
	f.Add([]byte{0, 0, 0xff, 0xff, 0xff, 0x7f}) // claims 268 million queues
	f.Fuzz(func(t *testing.T, data []byte) {
		var s *state
		var err error
		if codectest.Frugal(t, data, func() { s, err = readSnapshot(data) }); err == nil {
			expectSnapshotKeeps(t, s)
		}
	})
}
