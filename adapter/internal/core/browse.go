package core

import (
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxPageScan bounds how many entries of the index one page walks past.
const maxPageScan = 64 * wire.MaxPage

// browse answers with one page. It changes nothing, and works on a stopped queue.
func (c *Conn) browse(s *Step, r Request, browse *wire.Browse) error {
	if err := c.core.temporaries.checkOwner(message.Destination{Name: browse.Queue}, c); err != nil {
		return err
	}
	return c.lookUp(s, r, func(s *Step, answer answerFunc) { c.readPage(s, browse, r.selector, answer) })
}

func (c *Conn) readPage(s *Step, browse *wire.Browse, filter *Selector, answer answerFunc) {
	nextPage := c.core.nextPage
	if c.browsesPattern(browse) {
		nextPage = c.nextPageOfPattern
	}
	q, items, page, err := nextPage(s, browse)
	if err != nil {
		answer(s, nil, err)
		return
	}
	if len(items) == 0 {
		answer(s, page.Encode(), nil)
		return
	}
	// Those who administer some destinations see only the dead messages from there.
	readsAll := browse.Dead == nil || c.mayReceive(c.core.deadLetters.destination())
	q.withBodies(s, items, func(s *Step) {
		for i, it := range items {
			if q.deleted || it.State() == queue.Gone {
				continue
			}
			stored, e := c.present(q, it), q.Envelope(it)
			if diedAs(e, browse.Dead) && (readsAll || c.rights.MayAdminister(e.Destination)) && filter.Accepts(e, stored.Count) {
				if browse.NoBodies {
					e.Body = nil
					e.KeepToVersion1() // so that any client reads it
					stored.Envelope = e.Encode()
				}
				page.Messages = append(page.Messages, stored)
			}
			if filter != nil && i < len(items)-1 && c.core.env.OverBudget() {
				page.Done = false
				page.Next.Priority, page.Next.Seq = it.Priority, it.Seq
				page.Next.Queue = q.Def.Name
				break
			}
		}
		answer(s, page.Encode(), nil)
	})
}

func diedAs(e *message.Envelope, filter *wire.DeadFilter) bool {
	switch {
	case filter == nil:
		return true
	case filter.Origin != (message.Destination{}) && filter.Origin != e.Destination:
		return false
	}
	return filter.Cause == "" || (e.Death != nil && e.Death.Cause == filter.Cause)
}

// nextPage picks the messages that a page looks at, and says where it ends.
func (c *Core) nextPage(s *Step, browse *wire.Browse) (q *Queue, items []*queue.Item, page wire.Page, err error) {
	switch {
	case browse.Dead == nil:
		// Looking at a queue that would create itself does not create it.
		q = c.Catalog.Named(browse.Queue)
		if q == nil {
			err = c.Catalog.checkAutoCreate(browse.Queue)
		}
	case browse.Dead.Entry == "":
		q, err = c.deadLetters.queue()
	default:
		dmq, it, err := c.deadLetters.entry(browse.Dead.Entry)
		return dmq, []*queue.Item{it}, wire.Page{Done: true}, err
	}
	if q == nil || browse.Check {
		return nil, nil, wire.Page{Done: true}, err
	}
	byPriority := browse.Dead == nil && !browse.All
	at := browse.After
	if at.Last == 0 {
		at.Priority, at.Last = message.MaxPriority, q.lastSeq
	}
	at.Priority = min(at.Priority, message.MaxPriority)
	for byPriority && at.Priority > 0 && !q.Messages.HasPriority(at.Priority) {
		at.Priority--
		at.Seq = 0
	}
	items, at.Seq = q.scanPage(s, at, byPriority, browse.All)
	if at.Seq >= at.Last {
		page.Done = !byPriority || at.Priority == 0 || at.Last == 0
		at.Priority--
		at.Seq = 0
	}
	page.Next = at
	return q, items, page, nil
}

// scanPage returns the visible messages after a cursor, and how far it looked.
func (q *Queue) scanPage(s *Step, at wire.Cursor, byPriority, all bool) (items []*queue.Item, through uint64) {
	through = at.Last
	if byPriority && !q.Messages.HasPriority(at.Priority) {
		return nil, through
	}
	scanned := 0
	items = oneRead(func(yield func(*queue.Item) bool) {
		for it := range q.between(at.Seq+1, at.Last) {
			scanned++
			wanted := (!byPriority || it.Priority == at.Priority) && (all || isVisible(s, it))
			if scanned > maxPageScan || (wanted && !yield(it)) {
				through = it.Seq - 1
				return
			}
		}
	})
	return items, through
}

// isVisible leaves out what no consumer could be given: a message that has expired
// or is on its way to the DMQ, and one before its delivery time. A transfer's messages
// in doubt, or stuck, are there for the operator to see.
func isVisible(s *Step, it *queue.Item) bool {
	switch {
	case it.Past().Transit != nil:
		return true
	case it.State() == queue.PendingDead || (it.Expires != 0 && it.Expires <= s.Wall):
		return false
	case it.State() == queue.Waiting:
		return it.History.Deliveries > 0
	}
	return true
}
