package queue

import (
	"math"

	"github.com/tidwall/btree"
)

// Never is later than every deadline.
const Never int64 = math.MaxInt64

// deadlines orders messages by a time of their own. It has their numbers and no
// pointers, because following those in this order would be slow for the collector.
type deadlines struct{ tree *btree.BTreeG[deadline] }

type deadline struct {
	at  int64
	seq uint64
}

func newDeadlines() deadlines {
	isBefore := func(a, b deadline) bool { return a.at < b.at || (a.at == b.at && a.seq < b.seq) }
	return deadlines{btree.NewBTreeGOptions(isBefore, btree.Options{NoLocks: true})}
}

func (d deadlines) add(at int64, it *Item)    { d.tree.Load(deadline{at, it.Seq}) }
func (d deadlines) remove(at int64, it *Item) { d.tree.Delete(deadline{at, it.Seq}) }
func (d deadlines) len() int                  { return d.tree.Len() }

func (d deadlines) next() int64 {
	if first, ok := d.tree.Min(); ok {
		return first.at
	}
	return Never
}

// due returns the earliest message whose time has come, or nil.
func (d deadlines) due(q *Queue, now int64) *Item {
	if first, ok := d.tree.Min(); ok && first.at <= now {
		return q.Get(first.seq)
	}
	return nil
}
