package core

import (
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
)

// purge is the deletion of a queue's messages up to a number, which may take many steps. Nothing is delivered meanwhile.
type purge struct {
	next, last uint64
	purged     int
	done       func(s *Step, purged int)
}

// purge deletes the messages that are not in flight, and then calls done with their number.
func (q *Queue) purge(s *Step, done func(s *Step, purged int)) {
	if q.deleted {
		done(s, 0)
		return
	}
	q.purges = append(q.purges, &purge{last: q.lastSeq, done: done})
	q.MarkDirty(s)
}

// continuePurges reports whether they have finished.
func (q *Queue) continuePurges(s *Step) bool {
	for len(q.purges) > 0 {
		p := q.purges[0]
		finished := q.deleted || q.visitFrom(&p.next, p.last, func(it *queue.Item) {
			if it.State() != queue.InFlight {
				q.dead.waiting.Delete(it.Seq)
				q.Settle(s, it)
				p.purged++
			}
		})
		if !finished {
			return false
		}
		q.purges = q.purges[1:]
		q.dead.stuck = slices.DeleteFunc(q.dead.stuck, func(d death) bool { return d.item.State() == queue.Gone })
		p.done(s, p.purged)
	}
	return true
}

// disposal is how far the messages of a deleted queue have been checked for a move to the DMQ, and freed.
type disposal struct{ checked, freed uint64 }

// dispose follows the deletion, in as many steps as it takes. A transient queue first finishes its moves to the DMQ.
func (q *Queue) dispose(s *Step) {
	deadLetters := q.core.deadLetters
	if !q.dropped {
		if !q.visitFrom(&q.disposal.checked, q.lastSeq, func(it *queue.Item) { deadLetters.startMove(s, q.key(it)) }) {
			return
		}
		deadLetters.moveNextBatch(s, q)
		if q.dead.moving || q.dead.waiting.Len() > 0 {
			return
		}
		q.drop(s)
	}
	q.visitFrom(&q.disposal.freed, q.lastSeq, func(it *queue.Item) {
		q.free(it)
		q.Messages.Remove(it)
	})
}

// drop deletes the queue from the store.
func (q *Queue) drop(s *Step) {
	q.dropped = true
	q.dead.turn.Remove()
	if q.storeID != 0 {
		s.Store(&store.Drop{Queue: q.storeID})
	}
}
