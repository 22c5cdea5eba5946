package core

import (
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// browse answers with one page. It changes nothing, and works on a stopped queue.
func (c *Conn) browse(s *Step, r Request, browse *wire.Browse) error {
	if err := c.core.temporaries.checkOwner(message.Destination{Name: browse.Queue}, c); err != nil {
		return err
	}
	return c.lookUp(s, r, func(s *Step, answer answerFunc) { c.readPage(s, browse, r.selector, answer) })
}

// pagePlan is the messages that a page looks at, and where it ends.
type pagePlan struct {
	*selection
	items []*queue.Item
	page  wire.Page
}

var lastPage = pagePlan{page: wire.Page{Done: true}}

func isInOrderOfArrival(browse *wire.Browse) bool { return browse.All || browse.Dead != nil }

func (c *Conn) readPage(s *Step, browse *wire.Browse, selector *Selector, answer answerFunc) {
	planPage := c.planPage
	if c.browsesPattern(browse) {
		planPage = c.planPageOfPattern
	}
	plan, err := planPage(s, browse, selector)
	switch {
	case err != nil:
		answer(s, nil, err)
	case len(plan.items) == 0:
		answer(s, plan.page.Encode(), nil)
	default:
		plan.queue.withBodies(s, plan.items, func(s *Step) {
			plan.fill(s, browse)
			answer(s, plan.page.Encode(), nil)
		})
	}
}

func (p *pagePlan) fill(s *Step, browse *wire.Browse) {
	q := p.queue
	for i, it := range p.items {
		if q.deleted || it.State() == queue.Gone {
			continue
		}
		if e := q.Envelope(it); p.matches(it, e) {
			p.add(s, browse, it, e)
		}
		isFull := browse.Limit > 0 && len(p.page.Messages) == browse.Limit
		if i < len(p.items)-1 && (isFull || (p.selector != nil && q.core.env.OverBudget())) {
			p.page.Done = false
			p.page.Next.Priority, p.page.Next.Queue = it.Priority, q.Def.Name
			p.passTo(it, browse)
			return
		}
	}
}

func (p *pagePlan) add(s *Step, browse *wire.Browse, it *queue.Item, e *message.Envelope) {
	stored, cut := p.conn.present(p.queue, it), false
	if browse.NoBodies {
		cut = e.CutBody(0)
	} else if browse.MaxBody > 0 {
		cut = e.CutBody(browse.MaxBody)
	}
	if cut {
		if p.conn.envelopeVersion < message.EnvelopeVersion {
			e.KeepToVersion1()
		}
		stored.Envelope = e.Encode()
	}
	p.page.Messages = append(p.page.Messages, stored)
	if isInOrderOfArrival(browse) {
		status := p.conn.statusOf(s, p.queue, it)
		status.Cut = cut
		p.page.Statuses = append(p.page.Statuses, status)
	}
}

// passTo has the next page begin beyond a message.
func (p *pagePlan) passTo(it *queue.Item, browse *wire.Browse) {
	if browse.Backward && isInOrderOfArrival(browse) {
		p.page.Next.Last = it.Seq - 1
	} else {
		p.page.Next.Seq = it.Seq
	}
}

func (c *Conn) planPage(s *Step, browse *wire.Browse, selector *Selector) (plan pagePlan, err error) {
	var q *Queue
	at := browse.After
	switch {
	case browse.Dead != nil:
		q, at.Seq, at.Last, err = c.core.deadLetters.rangeOf(browse.Dead, at.Seq, at.Last)
	case browse.QueueID != 0 && browse.Queue == "":
		q, err = c.find(wire.Source{ID: browse.QueueID}, c.authorizeReadOf)
	case c.core.Catalog.Named(browse.Queue) != nil:
		q = c.core.Catalog.Named(browse.Queue)
	default: // looking at a queue that would create itself does not create it
		return lastPage, c.core.Catalog.checkAutoCreate(browse.Queue)
	}
	if err != nil || browse.Check {
		return lastPage, err
	}
	plan.selection = c.newSelection(q, browse.Selection(), selector)
	if at.Last == 0 {
		at.Priority = message.MaxPriority
	}
	at.Seq, at.Last = q.rangeOf(at.Seq, at.Last)
	plan.page.Next = at
	if isInOrderOfArrival(browse) {
		plan.chooseByArrival(s, browse)
	} else {
		plan.chooseByPriority(s)
	}
	return plan, nil
}

func (p *pagePlan) chooseByArrival(s *Step, browse *wire.Browse) {
	at := p.page.Next
	among := p.queue.between(at.Seq+1, at.Last)
	if browse.Backward {
		among = p.queue.backBetween(at.Seq+1, at.Last)
	}
	limit := wire.MaxPage
	if browse.Limit > 0 && p.selector == nil && p.ids == nil {
		limit = min(limit, browse.Limit)
	}
	wanted := func(it *queue.Item) bool { return p.mayMatch(it) && (browse.All || isVisible(s, it)) }
	items, last := nextBatch(among, wanted, always, limit)
	p.items = items
	p.page.Done = last == nil
	if last != nil {
		p.passTo(last, browse)
	}
}

// chooseByPriority goes through the queue once for each priority.
func (p *pagePlan) chooseByPriority(s *Step) {
	messages, at := p.queue.Messages, &p.page.Next
	at.Priority = min(at.Priority, message.MaxPriority)
	for at.Priority > 0 && !messages.HasPriority(at.Priority) {
		at.Priority--
		at.Seq = 0
	}
	var last *queue.Item
	if messages.HasPriority(at.Priority) {
		wanted := func(it *queue.Item) bool { return it.Priority == at.Priority && isVisible(s, it) }
		p.items, last = nextBatch(p.queue.between(at.Seq+1, at.Last), wanted, always, wire.MaxPage)
	}
	if last != nil {
		at.Seq = last.Seq
		return
	}
	p.page.Done = at.Priority == 0 || at.Last == 0
	at.Priority--
	at.Seq = 0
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
