package queue

import (
	"math/bits"
	"slices"

	"github.com/tidwall/btree"
)

// index is an ordered map to items, for keys that mostly come in runs. It takes
// about nine bytes for each, where a B-tree alone would take thirty.
type index[K ~uint64] struct {
	chunks btree.Map[K, *chunk]
	count  int
}

// chunk holds the items of 64 consecutive keys, without gaps.
type chunk struct {
	present uint64
	items   []*Item
}

const chunkKeys = 64

// find returns where in its chunk a key is, or would be.
func find[K ~uint64](c *chunk, key K) (position int, bit uint64) {
	bit = 1 << (key % chunkKeys)
	return bits.OnesCount64(c.present & (bit - 1)), bit
}

func (x *index[K]) len() int { return x.count }

func (x *index[K]) get(key K) *Item {
	if c, ok := x.chunks.Get(key / chunkKeys); ok {
		if position, bit := find(c, key); c.present&bit != 0 {
			return c.items[position]
		}
	}
	return nil
}

func (x *index[K]) add(key K, it *Item) {
	c, ok := x.chunks.Get(key / chunkKeys)
	if !ok {
		c = new(chunk)
		x.chunks.Set(key/chunkKeys, c)
	}
	position, bit := find(c, key)
	if c.present&bit != 0 {
		c.items[position] = it
		return
	}
	c.items, c.present = slices.Insert(c.items, position, it), c.present|bit
	x.count++
}

func (x *index[K]) remove(key K) {
	c, ok := x.chunks.Get(key / chunkKeys)
	if !ok {
		return
	}
	position, bit := find(c, key)
	if c.present&bit == 0 {
		return
	}
	c.items, c.present = slices.Delete(c.items, position, position+1), c.present&^bit
	if c.present == 0 {
		x.chunks.Delete(key / chunkKeys)
	}
	x.count--
}

// ascend yields the items from a key on, in order.
func (x *index[K]) ascend(from K, yield func(*Item) bool) {
	x.chunks.Ascend(from/chunkKeys, func(at K, c *chunk) bool {
		var first int
		if at == from/chunkKeys {
			first, _ = find(c, from)
		}
		return !slices.ContainsFunc(c.items[first:], func(it *Item) bool { return !yield(it) })
	})
}
