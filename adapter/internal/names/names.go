// Package names finds values by the names or patterns of destinations. A search costs
// no more for the entries that it does not find, unless it has a * before the part in which they differ.
package names

import (
	"iter"
	"slices"
	"strings"

	"github.com/postbag/postbag/adapter/internal/ordered"
)

// Index is a tree of the dot-separated parts. The zero value is empty.
type Index[V comparable] struct {
	children map[string]*Index[V]
	values   []V
}

// IsEmpty reports whether it has no entry.
func (x *Index[V]) IsEmpty() bool { return len(x.children)+len(x.values) == 0 }

// Add enters a value under a name or a pattern.
func (x *Index[V]) Add(name string, value V) {
	for part := range strings.SplitSeq(name, ".") {
		if x.children == nil {
			x.children = map[string]*Index[V]{}
		}
		if x.children[part] == nil {
			x.children[part] = new(Index[V])
		}
		x = x.children[part]
	}
	x.values = append(x.values, value)
}

// Remove undoes Add.
func (x *Index[V]) Remove(name string, value V) {
	part, rest, more := strings.Cut(name, ".")
	child := x.children[part]
	if child == nil {
		return
	}
	if more {
		child.Remove(rest, value)
	} else if at := slices.Index(child.values, value); at >= 0 {
		child.values = slices.Delete(child.values, at, at+1)
	}
	if child.IsEmpty() {
		delete(x.children, part)
	}
}

// Matching yields, in a fixed order, the entries that overlap a name or a pattern, as message.Overlap
// has it. The index must not change meanwhile.
func (x *Index[V]) Matching(name string) iter.Seq[V] {
	return func(yield func(V) bool) { x.search(name, yield) }
}

// HasMatch reports whether Matching would yield anything.
func (x *Index[V]) HasMatch(name string) bool { return !x.search(name, func(V) bool { return false }) }

// search and the functions below report whether to go on.
func (x *Index[V]) search(name string, yield func(V) bool) bool {
	if len(x.children) == 0 && name != ">" {
		return true
	}
	if name == ">" {
		return x.yieldAll(yield)
	}
	if !x.children[">"].yieldOwn(yield) {
		return false
	}
	part, rest, more := strings.Cut(name, ".")
	if part != "*" {
		return x.children[part].enter(part, rest, more, yield) && x.children["*"].enter("*", rest, more, yield)
	}
	for _, other := range ordered.Keys(x.children) {
		if !x.children[other].enter(other, rest, more, yield) {
			return false
		}
	}
	return true
}

// enter goes on in the child for a part. The values of a child > have been yielded already.
func (x *Index[V]) enter(part, rest string, more bool, yield func(V) bool) bool {
	switch {
	case x == nil:
		return true
	case more && rest == ">" && part == ">":
		return x.yieldBelow(yield)
	case more:
		return x.search(rest, yield)
	}
	return (part == ">" || x.yieldOwn(yield)) && x.children[">"].yieldOwn(yield)
}

func (x *Index[V]) yieldOwn(yield func(V) bool) bool {
	return x == nil || !slices.ContainsFunc(x.values, func(value V) bool { return !yield(value) })
}

func (x *Index[V]) yieldAll(yield func(V) bool) bool { return x.yieldOwn(yield) && x.yieldBelow(yield) }

func (x *Index[V]) yieldBelow(yield func(V) bool) bool {
	return len(x.children) == 0 || !slices.ContainsFunc(ordered.Values(x.children), func(child *Index[V]) bool { return !child.yieldAll(yield) })
}
