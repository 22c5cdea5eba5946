package store

import (
	"bytes"
	"fmt"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/internal/codec/codectest"
)

func sampleOps() []Op {
	return []Op{
		define(1), define(2), &Drop{2}, put(1, 1, 3), put(1, 2, 3), put(1, 3, 3), &Settle{Key{1, 2}},
		&MarkInFlight{Key{1, 1}}, &Requeue{Key{1, 3}}, &SetHistory{Key{1, 3}, History{"failed", "why"}},
		&TouchClient{"a", 4}, &RequestApplied{"a", 6, 5}, &ForgetClient{"b"}, &SetValue{"c", []byte("kept")},
	}
}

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
		state := NewState()
		for _, op := range ops {
			state.Apply(op)
		}
	})
}

func define(queue uint64) Op { return &Define{queue, fmt.Appendf(nil, "orders-%d", queue)} }

func put(queue, seq uint64, size int) Op {
	return &Put{Copies: []Copy{{Key{2, seq}, 7}}, Message: Message{Key: Key{queue, seq}, Arrived: 100, Expires: 200, Envelope: bytes.Repeat([]byte{byte(seq)}, size)}}
}
