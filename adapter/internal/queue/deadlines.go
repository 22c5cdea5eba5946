package queue

import (
	"math"

	"github.com/tidwall/btree"
)

// Never is later than every deadline.
const Never int64 = math.MaxInt64

// deadlines orders messages by a time of their own.
type deadlines struct {
	at   func(*Item) int64
	tree *btree.BTreeG[*Item]
}

func newDeadlines(at func(*Item) int64) deadlines {
	earlier := func(a, b *Item) bool {
		if at(a) != at(b) {
			return at(a) < at(b)
		}
		return a.Seq < b.Seq
	}
	return deadlines{at: at, tree: btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true})}
}

func (d deadlines) add(it *Item)    { d.tree.Load(it) }
func (d deadlines) remove(it *Item) { d.tree.Delete(it) }
func (d deadlines) len() int        { return d.tree.Len() }

func (d deadlines) next() int64 {
	if it, ok := d.tree.Min(); ok {
		return d.at(it)
	}
	return Never
}

// due returns the earliest message whose time has come, or nil.
func (d deadlines) due(now int64) *Item {
	if it, ok := d.tree.Min(); ok && d.at(it) <= now {
		return it
	}
	return nil
}
