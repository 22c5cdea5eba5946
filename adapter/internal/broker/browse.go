package broker

import (
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxPageScan bounds how many entries of the index one page walks past.
const maxPageScan = 64 * wire.MaxPage

// browse answers with one page. It changes nothing, and works on a stopped queue.
func (c *Conn) browse(r Request, browse *wire.Browse) error {
	b := c.broker
	if err := c.mayConsume(message.Destination{Name: browse.Queue}); err != nil {
		return err
	}
	q, items, page, err := b.nextPage(browse)
	if err != nil {
		return err
	}
	// Those who administer some destinations see only the dead messages from there.
	readsAll := browse.Dead == nil || c.mayReceive(message.Destination{Name: b.DMQ})
	b.withBodies(q, items, func() {
		for i, it := range items {
			if q.deleted || it.State() == queue.Gone {
				continue
			}
			stored, e := c.present(q, it), b.envelopeOf(q, it)
			if diedAs(e, browse.Dead) && (readsAll || c.rights.MayAdminister(e.Destination)) && r.selector.accepts(e, stored.Count) {
				if browse.NoBodies {
					e.Body, e.FirstID = nil, "" // any client reads that
					stored.Envelope = e.Encode()
				}
				page.Messages = append(page.Messages, stored)
			}
			if r.selector != nil && i < len(items)-1 && b.overtime() {
				page.Done, page.Next.Priority, page.Next.Seq = false, it.Priority, it.Seq
				break
			}
		}
		c.reply(r, page.Encode(), nil)
	})
	return errLater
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
func (b *Broker) nextPage(browse *wire.Browse) (q *destination, items []*queue.Item, page wire.Page, err error) {
	switch {
	case browse.Dead == nil:
		// Looking at a queue that would create itself does not create it.
		if q = b.named[browse.Queue]; q == nil {
			err = b.mayAutoCreate(browse.Queue)
		}
	case browse.Dead.Entry == "":
		q, err = b.deadQueue()
	default:
		var it *queue.Item
		q, it, err = b.deadEntry(browse.Dead.Entry)
		return q, []*queue.Item{it}, wire.Page{Done: true}, err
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
	for byPriority && at.Priority > 0 && !q.HasPriority(at.Priority) {
		at.Priority, at.Seq = at.Priority-1, 0
	}
	items, at.Seq = b.scanPage(q, at, byPriority, browse.All)
	if at.Seq >= at.Last {
		page.Done = !byPriority || at.Priority == 0 || at.Last == 0
		at.Priority, at.Seq = at.Priority-1, 0
	}
	page.Next = at
	return q, items, page, nil
}

// scanPage returns the visible messages after a cursor, and how far it looked.
func (b *Broker) scanPage(q *destination, at wire.Cursor, byPriority, all bool) (items []*queue.Item, through uint64) {
	through = at.Last
	scanned := 0
	items = oneRead(func(yield func(*queue.Item) bool) {
		if byPriority && !q.HasPriority(at.Priority) {
			return
		}
		for it := range q.From(at.Seq + 1) {
			if scanned++; it.Seq > at.Last {
				return
			}
			wanted := (!byPriority || it.Priority == at.Priority) && (all || b.visible(it))
			if scanned > maxPageScan || (wanted && !yield(it)) {
				through = it.Seq - 1
				return
			}
		}
	})
	return items, through
}

// visible leaves out what no consumer could be given: a message that has
// expired or is dying, and one before its delivery time. A transfer's messages
// in doubt, or stuck, are there for the operator to see.
func (b *Broker) visible(it *queue.Item) bool {
	switch {
	case it.Past().Transit != nil:
		return true
	case it.State() == queue.Dying || (it.Expires != 0 && it.Expires <= b.now):
		return false
	case it.State() == queue.Waiting:
		return it.History.Deliveries > 0
	}
	return true
}
