package core

import (
	"encoding/json"
	"errors"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/wire"
)

// purge is the deletion of a queue's messages up to a number, which may take many steps. Nothing is delivered meanwhile.
type purge struct {
	// conn is nil if nobody has asked for it.
	conn    *Conn
	request Request
	next    uint64
	purgeProgress
}

// purgeProgress is stored with each step, so that a retry goes on with the same messages and the true count.
type purgeProgress struct {
	Last   uint64 `json:"last"`
	Purged int    `json:"purged"`
}

// purge deletes the messages that are not in flight, and then answers with their number.
func (c *Conn) purge(s *Step, r Request, q *Queue) error {
	q.consumers.afterRecall(s, func(s *Step) {
		p := &purge{conn: c, request: r, purgeProgress: purgeProgress{Last: q.lastSeq}}
		_ = json.Unmarshal(c.keptResult(r), &p.purgeProgress) // a first attempt has none
		q.startPurge(s, p)
	})
	return ErrLater
}

func (q *Queue) startPurge(s *Step, p *purge) {
	q.purges = append(q.purges, p)
	q.MarkDirty(s)
}

// continuePurges reports whether they have finished.
func (q *Queue) continuePurges(s *Step) bool {
	for len(q.purges) > 0 {
		if !q.purges[0].proceed(s, q) {
			return false
		}
		q.purges = q.purges[1:]
		q.forgetSettledDeaths()
	}
	return true
}

// proceed reports whether the purge has ended.
func (p *purge) proceed(s *Step, q *Queue) bool {
	c, r := p.conn, p.request
	if c != nil && c.closed { // the client will ask again on its next transport
		r.about = []any{"messages", p.Purged}
		c.Audit(s, r, errors.New("the connection was interrupted"))
		return true
	}
	finished := q.deleted || q.visitFrom(&p.next, p.Last, func(it *queue.Item) {
		if it.State() != queue.InFlight {
			q.Settle(s, it)
			p.Purged++
		}
	})
	if c == nil {
		return finished
	}
	if !finished {
		c.keepResult(s, r, wire.Result(p.purgeProgress))
		return false
	}
	r.about = []any{"messages", p.Purged}
	c.Reply(s, r, c.AppliedWith(s, r, wire.Result(p.Purged)), nil)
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
