package ranges_test

import (
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/internal/codec"
)

func recoded(t rapid.TB, s *ranges.Set) *ranges.Set {
	w := codec.Writer(nil)
	s.Code(w)
	read, r := new(ranges.Set), codec.Reader(w.Data())
	read.Code(r)
	if r.Err() != nil || r.More() {
		t.Fatalf("reading % x: error %v, with %d bytes left", w.Data(), r.Err(), len(r.Data()))
	}
	return read
}

func TestSetBehavesLikeAMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		const span = 16
		base := rapid.SampledFrom([]uint64{0, 1 << 32, math.MaxUint64 - span - 1}).Draw(t, "base")
		number := rapid.Uint64Range(base, base+span)
		set, model := new(ranges.Set), map[uint64]bool{}
		add := func(t *rapid.T) {
			n := number.Draw(t, "n")
			set.Add(n)
			model[n] = true
		}
		t.Repeat(map[string]func(*rapid.T){
			"add": add, "add more": add, "add yet more": add,
			"remove": func(t *rapid.T) {
				n := number.Draw(t, "n")
				set.Remove(n)
				delete(model, n)
			},
			"remove below": func(t *rapid.T) {
				floor := number.Draw(t, "floor")
				set.RemoveBelow(floor)
				maps.DeleteFunc(model, func(n uint64, _ bool) bool { return n < floor })
			},
			"clone": func(*rapid.T) {
				original := set
				set = set.Clone()
				original.RemoveBelow(math.MaxUint64)
			},
			"recode": func(t *rapid.T) { set = recoded(t, set) },
			"": func(t *rapid.T) {
				want, runs := slices.Sorted(maps.Keys(model)), 0
				for _, n := range want {
					if !model[n+1] {
						runs++
					}
				}
				if got := slices.Collect(set.All); !slices.Equal(got, want) || set.Runs() != runs {
					t.Fatalf("got %v in %d runs, want %v in %d", got, set.Runs(), want, runs)
				}
				for n := base; n < base+span; n++ {
					if set.Has(n) != model[n] || set.HasAny(n, n+2) != (model[n] || model[n+1] || model[n+2]) {
						t.Fatalf("in %v, Has(%d) is %t, and HasAny of it and the next two is %t", want, n, set.Has(n), set.HasAny(n, n+2))
					}
				}
			},
		})
	})
}

// Clients choose the request IDs that the broker keeps in a Set.
func TestTheLargestNumberIsNeverAMember(t *testing.T) {
	var set ranges.Set
	set.Add(math.MaxUint64)
	set.Add(5)
	if set.Has(math.MaxUint64) {
		t.Error("the set has it")
	}
	set.Remove(math.MaxUint64)
	if got := slices.Collect(recoded(t, &set).All); !slices.Equal(got, []uint64{5}) || set.Runs() != 1 {
		t.Errorf("got %v in %d runs, want 5 alone", got, set.Runs())
	}
}

func TestCodeRefusesRunsThatNoSetHas(t *testing.T) {
	for name, countThenGapsAndLengths := range map[string][]uint64{
		"empty":            {1, 5, 0},
		"adjoining":        {2, 5, 1, 0, 1},
		"gap overflows":    {2, 5, 1, math.MaxUint64, 3},
		"length overflows": {1, 5, math.MaxUint64},
	} {
		var data []byte
		for _, n := range countThenGapsAndLengths {
			data = binary.AppendUvarint(data, n)
		}
		c := codec.Reader(data)
		new(ranges.Set).Code(c)
		if c.Err() == nil {
			t.Errorf("%s: no error", name)
		}
	}
}
