package core

import (
	"iter"
	"slices"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxPageScan bounds how many entries of the index one page, or one batch, walks past.
const maxPageScan = 64 * wire.MaxPage

// selection is the messages of one queue that a browse, a count or a change is about.
type selection struct {
	conn     *Conn
	queue    *Queue
	state    wire.State
	ids      map[string]bool
	dead     *wire.DeadFilter
	selector *Selector
	// someOrigins says that the user sees only the dead messages of the destinations that it administers,
	// and someTopics that it may lack the right to some that a subscription's pattern matches.
	someOrigins, someTopics bool
}

// checkSelection returns its selector.
func checkSelection(chosen *wire.Selection) (*Selector, error) {
	switch {
	case chosen.State != "" && !slices.Contains(wire.States, chosen.State):
		return nil, fault.New(fault.InvalidArgument, "the state %.64q is not one of %q", chosen.State, wire.States)
	case len(chosen.IDs) > wire.MaxIDs:
		return nil, fault.New(fault.LimitExceeded, "a request names at most %d message IDs: use a selector", wire.MaxIDs)
	}
	return CompileSelector(chosen.Selector)
}

func (c *Conn) newSelection(q *Queue, chosen *wire.Selection, selector *Selector) *selection {
	sel := &selection{conn: c, queue: q, state: chosen.State, dead: chosen.Dead, selector: selector}
	sel.someOrigins = chosen.Dead != nil && !c.mayReceive(c.core.deadLetters.destination())
	sel.someTopics = q.Def.Subscription != nil && q.Def.Subscription.hasPattern() && !c.rights.Admin
	if len(chosen.IDs) > 0 {
		sel.ids = map[string]bool{}
		for _, id := range chosen.IDs {
			sel.ids[id] = true
		}
	}
	return sel
}

// mayMatch tells what it can without the body.
func (sel *selection) mayMatch(it *queue.Item) bool {
	if it.State() == queue.Gone || (sel.state != "" && sel.queue.stateOf(it) != sel.state) {
		return false
	}
	if !sel.filtersDead() {
		return true
	}
	row, known := sel.queue.deadRowOf(it)
	return !known || sel.admitsDead(row)
}

func (sel *selection) filtersDead() bool {
	return sel.someOrigins || (sel.dead != nil && *sel.dead != wire.DeadFilter{})
}

func (sel *selection) admitsDead(row deadRow) bool {
	filter, group := sel.dead, row.group.Value()
	switch {
	case filter.Origin != (message.Destination{}) && filter.Origin != group.origin:
		return false
	case filter.Cause != "" && filter.Cause != group.cause:
		return false
	case filter.Error != 0 && filter.Error != row.errorKey:
		return false
	}
	return !sel.someOrigins || sel.conn.rights.MayAdminister(group.origin)
}

// needsBody reports whether mayMatch leaves anything open.
func (sel *selection) needsBody(it *queue.Item) bool {
	return sel.ids != nil || sel.selector != nil || sel.someTopics || (sel.filtersDead() && sel.queue.lacksDeadRow(it))
}

// matches is for a message whose body is in memory.
func (sel *selection) matches(it *queue.Item, e *message.Envelope) bool {
	switch {
	case !sel.mayMatch(it):
		return false
	case sel.ids != nil && !sel.ids[e.ID]:
		return false
	case sel.someTopics && !sel.conn.mayConsume(e.Destination):
		return false
	}
	return sel.selector.Accepts(e, it.Past().Deliveries+1)
}

// nextBatch returns the first of some messages that are wanted, as many as one read takes or as the limit
// allows. It also returns the last message that it has looked at, or nil if it has come to their end.
func nextBatch(among iter.Seq[*queue.Item], wanted, isRead func(*queue.Item) bool, limit int) (batch []*queue.Item, last *queue.Item) {
	scanned, reads, bytes := 0, 0, 0
	for it := range among {
		if scanned == maxPageScan || len(batch) == limit || reads == readMessages {
			return batch, last
		}
		if wanted(it) {
			if isRead(it) {
				reads++
				bytes += int(it.Size)
			}
			if bytes > readBytes && reads > 1 {
				return batch, last
			}
			batch = append(batch, it)
		}
		scanned++
		last = it
	}
	return batch, nil
}

func always(*queue.Item) bool { return true }
