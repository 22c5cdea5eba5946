package queue

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/ordered"
)

const (
	// maxFields bounds the indexes of one queue. A selector on a further field scans.
	maxFields = 8
	// An index that nobody uses is dropped once keeping it up has cost more than making it again would, and at least so many arrivals.
	minUnusedArrivals = 10_000
)

// fieldIndex finds the ready messages by the key of one header or property. It outlasts its views,
// because request and reply opens a consumer for each call. It grows only as far as a view looks.
type fieldIndex struct {
	name string
	cursor
	// keys holds those that are known, by the messages' numbers.
	keys    index[uint64, uint64]
	buckets map[uint64]bucket
	// mostBuckets is how many the map has had.
	mostBuckets int
	views       map[uint64][]*View
	// sleeping holds the views that have nothing for their readers.
	sleeping       ordered.List[*View]
	unusedArrivals int
}

// bucket is the ready messages of one key. Most keys have only one.
type bucket struct {
	only    *Item
	several *index[rank, *Item]
}

// fieldNamed returns nil if the queue has too many in use.
func (q *Queue) fieldNamed(name string) *fieldIndex {
	if i := slices.IndexFunc(q.fields, func(f *fieldIndex) bool { return f.name == name }); i >= 0 {
		return q.fields[i]
	}
	if len(q.fields) == maxFields {
		q.fields = slices.DeleteFunc(q.fields, func(f *fieldIndex) bool { return len(f.views) == 0 })
	}
	if len(q.fields) == maxFields {
		return nil
	}
	f := &fieldIndex{name: name, views: map[uint64][]*View{}}
	q.fields = append(q.fields, f)
	return f
}

// indexArrival learns a new message's keys while its body is at hand.
func (q *Queue) indexArrival(it *Item) {
	q.fields = slices.DeleteFunc(q.fields, func(f *fieldIndex) bool {
		f.unusedArrivals++
		if len(f.views) > 0 {
			f.unusedArrivals = 0
		}
		return f.unusedArrivals > max(2*q.items.len(), minUnusedArrivals)
	})
	for _, f := range q.fields {
		f.learn(q, it)
	}
}

// learn returns the message's key, or 0 if that needs its body.
func (f *fieldIndex) learn(q *Queue, it *Item) uint64 {
	key := f.keys.get(it.Seq)
	if key == 0 && it.Body != nil {
		key = q.KeyOf(it, f.name)
		f.keys.add(it.Seq, key)
	}
	return key
}

func (f *fieldIndex) entered(q *Queue, it *Item) {
	if key := f.learn(q, it); key != 0 {
		f.file(key, it)
		return
	}
	f.cursor.entered(it)
	for f.sleeping.Len() > 0 { // it may be for any of them
		f.sleeping.First().wake()
	}
}

// examine passes a ready message, unless that needs its body.
func (f *fieldIndex) examine(q *Queue, it *Item) bool {
	if f.keys.get(it.Seq) == 0 {
		if it.Body == nil {
			return false
		}
		f.file(f.learn(q, it), it)
	}
	f.pass(it)
	return true
}

func (f *fieldIndex) file(key uint64, it *Item) {
	if f.buckets == nil {
		f.buckets = map[uint64]bucket{}
	}
	switch b := f.buckets[key]; {
	case b.several != nil:
		b.several.add(it.rank(), it)
	case b.only == nil:
		f.buckets[key] = bucket{only: it}
	default:
		several := new(index[rank, *Item])
		several.add(b.only.rank(), b.only)
		several.add(it.rank(), it)
		f.buckets[key] = bucket{several: several}
	}
	for _, v := range f.views[key] {
		v.entered(it)
	}
}

func (f *fieldIndex) left(it *Item) {
	const worthFreeing = 1024
	key := f.keys.get(it.Seq)
	if key == 0 {
		f.cursor.left(it)
		return
	}
	b := f.buckets[key]
	if b.several != nil {
		b.several.remove(it.rank())
	}
	f.mostBuckets = max(f.mostBuckets, len(f.buckets))
	if b.several == nil || b.several.len() == 0 {
		delete(f.buckets, key)
	}
	if len(f.buckets) == 0 && f.mostBuckets > worthFreeing { // a map never shrinks
		f.buckets, f.mostBuckets = nil, 0
	}
	for _, v := range f.views[key] {
		v.left(it)
	}
}

// firstCandidate returns the first indexed message with one of a view's keys that the view has not examined.
func (f *fieldIndex) firstCandidate(q *Queue, v *View) *Item {
	first := v.firstReturned()
	for _, key := range v.filter.Keys {
		switch b := f.buckets[key]; {
		case b.several != nil:
			first = earlier(first, v.firstAhead(q, b.several))
		case b.only != nil && !v.hasPassed(b.only):
			first = earlier(first, b.only)
		}
	}
	return first
}

// firstFor returns the next message for a view to examine, or one before it whose body the index needs.
func (f *fieldIndex) firstFor(q *Queue, v *View, limit rank) (first *Item, paused bool) {
	first = f.firstCandidate(q, v)
	for {
		unindexed, entries := f.firstUnexamined(q), v.entries
		if unindexed == nil || unindexed.rank() > limit || (first != nil && first.rank() < unindexed.rank()) {
			return earlier(first, unindexed), false
		}
		if !f.examine(q, unindexed) {
			return unindexed, false
		}
		if v.entries != entries {
			first = earlier(first, unindexed)
		}
		if first != unindexed && q.pauses() {
			return nil, true
		}
	}
}
