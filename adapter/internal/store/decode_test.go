package store

import (
	"bytes"
	"fmt"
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
		&MarkInFlight{Key{1, 1}}, &Requeue{Key{1, 3}}, &SetHistory{Key{1, 3}, []byte("failed")},
		&TouchClient{"a", 4}, &RequestApplied{"a", 6, 5}, &ForgetClient{"b"}, &SetValue{"c", []byte("kept")},
	}
}

func stateAfter(ops []Op) *State {
	s := NewState()
	for _, op := range ops {
		op.apply(s)
	}
	return s
}

func snapshotOf(s *State) []byte {
	c := codec.Writer(nil)
	s.Code(c)
	return c.Data()
}

func readSnapshot(data []byte) (*State, error) {
	s, c := NewState(), codec.Reader(data)
	s.Code(c)
	return s, c.Err()
}

func expectSnapshotKeeps(t *testing.T, s *State) {
	t.Helper()
	runs := cmp.Transformer("runs", func(set ranges.Set) []byte {
		c := codec.Writer(nil)
		set.Code(c)
		return c.Data()
	})
	options := cmp.Options{runs, cmp.Comparer(bytes.Equal), cmp.AllowUnexported(State{}, QueueState{}, ConnectionState{})}
	if again, err := readSnapshot(snapshotOf(s)); err != nil || !cmp.Equal(s, again, options) {
		t.Fatal(err, cmp.Diff(s, again, options))
	}
}

// Whatever state a journal leads to, a snapshot must be able to hold it.
func FuzzDecodeOps(f *testing.F) {
	f.Add(EncodeOps(nil, sampleOps()))
	f.Fuzz(func(t *testing.T, data []byte) {
		var ops []Op
		var err error
		codectest.Frugal(t, data, func() { ops, err = DecodeOps(data) })
		if err != nil {
			return
		}
		if again, err := DecodeOps(EncodeOps(nil, ops)); err != nil || !reflect.DeepEqual(ops, again) {
			t.Fatal(err, cmp.Diff(ops, again))
		}
		expectSnapshotKeeps(t, stateAfter(ops))
	})
}

func FuzzSnapshot(f *testing.F) {
	f.Add(snapshotOf(stateAfter(sampleOps())))
	f.Add([]byte{0, 0, 0xff, 0xff, 0xff, 0x7f}) // claims 268 million queues
	f.Fuzz(func(t *testing.T, data []byte) {
		var s *State
		var err error
		codectest.Frugal(t, data, func() { s, err = readSnapshot(data) })
		if err == nil {
			expectSnapshotKeeps(t, s)
		}
	})
}

func define(queue uint64) Op { return &Define{queue, fmt.Appendf(nil, "orders-%d", queue)} }

func put(queue, seq uint64, size int) Op {
	return &Put{Message{Key: Key{queue, seq}, Arrived: 100, Expires: 200, Envelope: bytes.Repeat([]byte{byte(seq)}, size)}}
}
