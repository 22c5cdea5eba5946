package queue

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTheIndexIsAnOrderedMapAcrossItsChunks(t *testing.T) {
	var x index[uint64, *Item]
	model, random := map[uint64]*Item{}, rand.New(rand.NewPCG(1, 0))
	for range 3000 {
		key, from := random.Uint64N(4*chunkKeys), random.Uint64N(5*chunkKeys)
		if random.IntN(2) == 0 {
			model[key] = &Item{Seq: key}
			x.add(key, model[key])
		} else {
			delete(model, key)
			x.remove(key)
		}
		var got []uint64
		x.ascend(from, func(it *Item) bool { got = append(got, it.Seq); return true })
		want := slices.DeleteFunc(slices.Sorted(maps.Keys(model)), func(key uint64) bool { return key < from })
		if !slices.Equal(got, want) || x.len() != len(model) || x.get(from) != model[from] {
			t.Fatalf("from %d it has %v, want %v", from, got, want)
		}
	}
}
