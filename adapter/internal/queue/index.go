package queue

import (
	"math"
	"math/bits"
	"slices"

	"github.com/tidwall/btree"
)

// index is an ordered map, for keys that mostly come in runs. It takes about
// nine bytes for each pointer, where a B-tree alone would take thirty.
type index[K ~uint64, V any] struct {
	chunks btree.Map[K, *chunk[V]]
	count  int
	// recent is the chunk that was last looked up, if it exists, at recentAt.
	recent   *chunk[V]
	recentAt K
}

// chunk holds the values of 64 consecutive keys, without gaps.
type chunk[V any] struct {
	present uint64
	values  []V
}

const chunkKeys = 64

// find returns where in its chunk a key is, or would be.
func (c *chunk[V]) find(key uint64) (position int, bit uint64) {
	bit = 1 << (key % chunkKeys)
	return bits.OnesCount64(c.present & (bit - 1)), bit
}

func (x *index[K, V]) len() int { return x.count }

func (x *index[K, V]) chunkOf(key K) *chunk[V] {
	if at := key / chunkKeys; x.recent == nil || x.recentAt != at {
		x.recent, _ = x.chunks.Get(at)
		x.recentAt = at
	}
	return x.recent
}

// get returns the zero V for a key that is absent.
func (x *index[K, V]) get(key K) (value V) {
	if c := x.chunkOf(key); c != nil {
		if position, bit := c.find(uint64(key)); c.present&bit != 0 {
			return c.values[position]
		}
	}
	return value
}

func (x *index[K, V]) add(key K, value V) {
	previous := x.recent
	c := x.chunkOf(key)
	if c == nil {
		c = new(chunk[V])
		if previous != nil && previous.present == math.MaxUint64 { // the run is likely to go on
			c.values = make([]V, 0, chunkKeys)
		}
		x.chunks.Set(key/chunkKeys, c)
		x.recent = c
	}
	position, bit := c.find(uint64(key))
	if c.present&bit != 0 {
		c.values[position] = value
		return
	}
	c.values = slices.Insert(c.values, position, value)
	c.present |= bit
	x.count++
}

func (x *index[K, V]) remove(key K) {
	c := x.chunkOf(key)
	if c == nil {
		return
	}
	position, bit := c.find(uint64(key))
	if c.present&bit == 0 {
		return
	}
	c.values = slices.Delete(c.values, position, position+1)
	c.present &^= bit
	if c.present == 0 {
		x.chunks.Delete(key / chunkKeys)
		x.recent = nil
	}
	x.count--
}

// ascend yields the values from a key on, in order.
func (x *index[K, V]) ascend(from K, yield func(V) bool) {
	x.chunks.Ascend(from/chunkKeys, func(at K, c *chunk[V]) bool {
		var first int
		if at == from/chunkKeys {
			first, _ = c.find(uint64(from))
		}
		return !slices.ContainsFunc(c.values[first:], func(value V) bool { return !yield(value) })
	})
}

// descend yields the values up to a key, in reverse order.
func (x *index[K, V]) descend(from K, yield func(V) bool) {
	x.chunks.Descend(from/chunkKeys, func(at K, c *chunk[V]) bool {
		values := c.values
		if at == from/chunkKeys {
			position, bit := c.find(uint64(from))
			values = values[:position+bits.OnesCount64(c.present&bit)]
		}
		for _, value := range slices.Backward(values) {
			if !yield(value) {
				return false
			}
		}
		return true
	})
}

// firstFrom returns the value of the lowest key from one on, or the zero V.
func (x *index[K, V]) firstFrom(key K) (first V) {
	if c := x.recent; c != nil && x.recentAt == key/chunkKeys {
		if position, _ := c.find(uint64(key)); position < len(c.values) {
			return c.values[position]
		}
	}
	x.ascend(key, func(value V) bool {
		first = value
		return false
	})
	return first
}
