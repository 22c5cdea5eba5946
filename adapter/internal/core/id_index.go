package core

import (
	"hash/fnv"
	"io"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/queue"
)

// idIndex finds a queue's messages by their IDs. The first cancel makes it, from the bodies, and it lasts until the queue is empty.
type idIndex struct {
	// entries may also have messages that have gone.
	entries *btree.BTreeG[idEntry]
	// tidied is how far the search for those has got.
	tidied idEntry
	// The messages numbered from next to last are yet to be read. waiting run once they have been.
	next, last uint64
	waiting    []func(*Step)
}

type idEntry struct{ sum, seq uint64 }

func sumOf(id string) uint64 {
	sum := fnv.New64a()
	_, _ = io.WriteString(sum, id) // it cannot fail
	return sum.Sum64()
}

// withIDIndex runs a function in a step in which the index is whole.
func (q *Queue) withIDIndex(s *Step, run func(*Step)) {
	if q.ids == nil {
		isBefore := func(x, y idEntry) bool { return x.sum < y.sum || (x.sum == y.sum && x.seq < y.seq) }
		q.ids = &idIndex{entries: btree.NewBTreeGOptions(isBefore, btree.Options{NoLocks: true}), last: q.lastSeq}
	}
	q.ids.waiting = append(q.ids.waiting, run)
	if len(q.ids.waiting) == 1 {
		q.readIDs(s)
	}
}

func (q *Queue) readIDs(s *Step) {
	index := q.ids
	items := oneRead(q.between(index.next, index.last))
	if len(items) == 0 || q.deleted {
		waiting := index.waiting
		index.waiting = nil
		for _, run := range waiting {
			run(s)
		}
		return
	}
	index.next = items[len(items)-1].Seq + 1
	q.withBodies(s, items, func(*Step) {
		for _, it := range items {
			if !q.deleted && it.State() != queue.Gone {
				index.entries.Set(idEntry{sumOf(q.Envelope(it).ID), it.Seq})
			}
		}
		q.core.env.Later(q.readIDs)
	})
}

// indexID also looks at two entries for each that it adds, which keeps those of messages that have gone to about half.
func (q *Queue) indexID(it *queue.Item, id string) {
	index := q.ids
	index.entries.Set(idEntry{sumOf(id), it.Seq})
	for range 2 {
		var next idEntry
		index.entries.Ascend(index.tidied, func(e idEntry) bool {
			next = e
			return e == index.tidied
		})
		if next == index.tidied {
			next = idEntry{}
		} else if q.Messages.Get(next.seq) == nil {
			index.entries.Delete(next)
		}
		index.tidied = next
	}
}

// mayHaveID returns the messages whose IDs have the same sum.
func (q *Queue) mayHaveID(id string) []*queue.Item {
	if q.ids == nil || q.deleted {
		return nil
	}
	sum := sumOf(id)
	return oneRead(func(yield func(*queue.Item) bool) {
		q.ids.entries.Ascend(idEntry{sum: sum}, func(e idEntry) bool {
			it := q.Messages.Get(e.seq)
			return e.sum == sum && (it == nil || yield(it))
		})
	})
}

func (q *Queue) dropUnusedIDIndex() {
	if q.ids != nil && len(q.ids.waiting) == 0 && q.Messages.Counts().Depth == 0 {
		q.ids = nil
	}
}
