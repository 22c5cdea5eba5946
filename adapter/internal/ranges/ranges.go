// Package ranges is a set of numbers that is small when they come in runs.
package ranges

import (
	"math"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/internal/codec"
)

// Set is a set of numbers below math.MaxUint64. The zero value is empty.
type Set struct {
	// runs maps the number after each run to its first. Taking from the front
	// of a run, the usual case, then leaves its key alone.
	runs btree.Map[uint64, uint64]
}

// runAfter returns the first run that ends after n.
func (s *Set) runAfter(n uint64) (first, end uint64, ok bool) {
	if n == math.MaxUint64 {
		return 0, 0, false
	}
	s.runs.Ascend(n+1, func(runEnd, runFirst uint64) bool {
		first, end, ok = runFirst, runEnd, true
		return false
	})
	return first, end, ok
}

// Has reports whether n is in the set.
func (s *Set) Has(n uint64) bool { return s.HasAny(n, n) }

// HasAny reports whether any number from low to high is in the set.
func (s *Set) HasAny(low, high uint64) bool {
	first, _, ok := s.runAfter(low)
	return ok && first <= high
}

// FirstAbsent returns the lowest number from n on that is not in the set.
func (s *Set) FirstAbsent(n uint64) uint64 {
	if first, end, ok := s.runAfter(n); ok && first <= n {
		return end
	}
	return n
}

// Last returns the highest number in the set, or 0.
func (s *Set) Last() uint64 {
	end, _, _ := s.runs.Max()
	return max(end, 1) - 1
}

// Add puts n in the set, unless it is math.MaxUint64.
func (s *Set) Add(n uint64) {
	nextFirst, nextEnd, hasNext := s.runAfter(n)
	if n == math.MaxUint64 || (hasNext && nextFirst <= n) {
		return
	}
	first, end := n, n+1
	if previousFirst, adjoins := s.runs.Delete(n); adjoins {
		first = previousFirst
	}
	if hasNext && nextFirst == end {
		end = nextEnd
	}
	s.runs.Set(end, first)
}

// Remove takes n out of the set.
func (s *Set) Remove(n uint64) {
	first, end, ok := s.runAfter(n)
	if !ok || first > n {
		return
	}
	if first < n {
		s.runs.Set(n, first)
	}
	if n+1 < end {
		s.runs.Set(end, n+1)
	} else {
		s.runs.Delete(end)
	}
}

// RemoveBelow takes every number below floor out of the set.
func (s *Set) RemoveBelow(floor uint64) {
	for {
		end, first, ok := s.runs.Min()
		if !ok || first >= floor {
			return
		}
		if end > floor {
			s.runs.Set(end, floor)
			return
		}
		s.runs.Delete(end)
	}
}

// Runs returns the number of runs, which is what the set's size depends on.
func (s *Set) Runs() int { return s.runs.Len() }

// All yields the numbers in rising order.
func (s *Set) All(yield func(uint64) bool) {
	s.runs.Scan(func(end, first uint64) bool {
		for n := first; n < end; n++ {
			if !yield(n) {
				return false
			}
		}
		return true
	})
}

// Clone returns an independent copy.
func (s *Set) Clone() *Set {
	clone := new(Set)
	s.runs.Scan(func(end, first uint64) bool {
		clone.runs.Load(end, first)
		return true
	})
	return clone
}

// Code writes the set, or reads into an empty one.
func (s *Set) Code(c *codec.Coder) {
	type run struct{ gap, length uint64 }
	var runs []run
	var position uint64
	s.runs.Scan(func(end, first uint64) bool {
		runs = append(runs, run{first - position, end - first})
		position = end
		return true
	})
	codec.Slice(c, &runs, math.MaxInt, func(r *run, c *codec.Coder) {
		codec.Uint(c, &r.gap)
		codec.Uint(c, &r.length)
	})
	if !c.Reading() {
		return
	}
	for i, r := range runs {
		first := position + r.gap
		end := first + r.length
		if first < position || end <= first || (i > 0 && r.gap == 0) {
			c.Fail("run %d of a set is empty, out of range or joined to the one before", i)
			return
		}
		s.runs.Load(end, first)
		position = end
	}
}

// Len returns how many numbers the set has.
func (s *Set) Len() (count uint64) {
	s.runs.Scan(func(end, first uint64) bool {
		count += end - first
		return true
	})
	return count
}

// Cursor looks up rising numbers in a set that does not change, with one search for each run.
type Cursor struct {
	set        *Set
	first, end uint64
}

// Cursor returns one at the set's start.
func (s *Set) Cursor() *Cursor { return &Cursor{set: s} }

// From returns the lowest member from n on, or math.MaxUint64.
func (c *Cursor) From(n uint64) uint64 {
	if n >= c.end {
		var found bool
		c.first, c.end, found = c.set.runAfter(n)
		if !found {
			c.first, c.end = math.MaxUint64, math.MaxUint64
		}
	}
	return max(n, c.first)
}

// Has reports whether n is in the set.
func (c *Cursor) Has(n uint64) bool { return c.From(n) == n }
