// Package queue is one queue's state machine: order, groups, delay, expiry and
// who holds what. It does no I/O and no locking, and is told the time.
package queue

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/internal/message"
)

// Queue is an index of unsettled messages. Times are Unix nanoseconds.
type Queue struct {
	// Serial allows one unsettled message at a time.
	Serial bool
	// Pause, if set, is asked during a long loop whether to stop for now. Next then
	// finds nothing. It and Advance go on from there when they are called again.
	Pause func() bool
	// KeyOf gives the key of a field, which is not 0, of an item whose Body is there. A Filter with a Field needs it.
	KeyOf func(it *Item, field string) uint64
	// EmptyGroups is needed by AssignGroup.
	EmptyGroups *EmptyGroups

	items    index[uint64, *Item]
	ready    index[rank, *Item]
	retries  btree.Map[rank, *Item]
	waiting  deadlines
	expiring deadlines
	groups   map[string]*group
	// views go by their filters' names. Each is one of the scanners, or belongs to one of the fields.
	views    map[string]*View
	scanners []*View
	fields   []*fieldIndex

	byPriority        [message.MaxPriority + 1]int
	bytes             int64
	inFlight, blocked int
	heldUp            int
}

// New returns an empty queue.
func New() *Queue {
	return &Queue{
		waiting:  newDeadlines(),
		expiring: newDeadlines(),
		groups:   map[string]*group{},
	}
}

// Add puts a new message in the queue, in the named group unless that is "".
func (q *Queue) Add(it *Item, groupName string, now int64) {
	q.items.add(it.Seq, it)
	q.byPriority[it.Priority]++
	q.bytes += int64(it.Size)
	if groupName != "" {
		q.joinGroup(it, groupName)
	}
	if len(q.fields) > 0 {
		q.indexArrival(it)
	}
	q.Return(it, now)
}

// Return makes a message deliverable again, in its old place, once it is due.
func (q *Queue) Return(it *Item, now int64) {
	q.leave(it)
	if it.Expires != 0 {
		q.expiring.add(it.Expires, it)
	}
	if past := it.Past(); past.Due > now {
		it.state = Waiting
		q.waiting.add(past.Due, it)
		q.setHoldsUp(it, past.Deliveries > 0)
		return
	}
	it.state = Ready
	q.ready.add(it.rank(), it)
	for _, v := range q.scanners {
		v.entered(it)
	}
	for _, f := range q.fields {
		f.entered(q, it)
	}
	if it.isRetry() {
		q.retries.Set(it.rank(), it)
		q.countRetry(it.group, 1)
	}
}

func (q *Queue) countRetry(g *group, change int) {
	if g != nil {
		g.retries += change
		g.refreshHeads()
	}
}

// Take hands a ready message to a reader.
func (q *Queue) Take(it *Item, r *Reader) {
	q.leave(it)
	it.state = InFlight
	q.inFlight++
	if g := it.group; g != nil {
		if g.isOwnedByOther(r) { // a serial queue gives its failed message to any reader
			q.CloseGroup(it)
		}
		g.setOwner(r)
		g.inFlight++
	}
}

// MarkDead holds a message back until it is removed or returned.
func (q *Queue) MarkDead(it *Item) {
	q.stopExpiring(it)
	q.leave(it)
	it.state = PendingDead
	// The move may be refused, and then the message is next again.
	q.setHoldsUp(it, true)
}

// Block holds a message back, and its group with it, until it is returned. It can still expire.
func (q *Queue) Block(it *Item) {
	q.leave(it)
	it.state = Blocked
	q.blocked++
	q.setHoldsUp(it, true)
}

// Hold is Block, except that the message does not expire until it is returned.
func (q *Queue) Hold(it *Item) {
	q.stopExpiring(it)
	q.Block(it)
}

// Remove settles a message.
func (q *Queue) Remove(it *Item) {
	q.stopExpiring(it)
	q.leave(it)
	q.items.remove(it.Seq)
	for _, f := range q.fields {
		f.keys.remove(it.Seq)
	}
	q.byPriority[it.Priority]--
	q.bytes -= int64(it.Size)
	if g := it.group; g != nil {
		q.leaveGroup(g)
	}
}

func (q *Queue) stopExpiring(it *Item) {
	if it.Expires != 0 && it.state != PendingDead {
		q.expiring.remove(it.Expires, it)
	}
}

// leave undoes whatever the item's state implies.
func (q *Queue) leave(it *Item) {
	switch it.state {
	case Ready:
		q.ready.remove(it.rank())
		for _, v := range q.scanners {
			v.left(it)
		}
		for _, f := range q.fields {
			f.left(it)
		}
		if _, wasRetry := q.retries.Delete(it.rank()); wasRetry {
			q.countRetry(it.group, -1)
		}
	case Waiting:
		q.waiting.remove(it.History.Due, it)
	case InFlight:
		q.inFlight--
		if g := it.group; g != nil {
			g.inFlight--
			g.freeIfUnused()
		}
	case Blocked:
		q.blocked--
	case Gone, PendingDead:
	}
	q.setHoldsUp(it, false)
	it.state = Gone
}

func (q *Queue) setHoldsUp(it *Item, holdsUp bool) {
	if it.holdsUp == holdsUp {
		return
	}
	it.holdsUp = holdsUp
	change := -1
	if holdsUp {
		change = 1
	}
	q.heldUp += change
	if g := it.group; g != nil {
		g.heldUp += change
		g.refreshHeads()
	}
}

// Advance moves the queue to a new time. It marks as dead the messages that have
// expired, and passes them to expired. One that is in flight is passed on as it is:
// its holder may still acknowledge it, and it is checked again if it returns.
// Advance reports whether it has finished. Until it has, nothing may be delivered.
func (q *Queue) Advance(now int64, expired func(*Item)) bool {
	for it := q.expiring.due(q, now); it != nil; it = q.expiring.due(q, now) {
		if it.state == InFlight {
			q.stopExpiring(it)
		} else {
			q.MarkDead(it)
		}
		expired(it)
		if q.pauses() {
			return false
		}
	}
	for it := q.waiting.due(q, now); it != nil; it = q.waiting.due(q, now) {
		q.Return(it, now)
		if q.pauses() {
			return false
		}
	}
	return true
}

// NextDeadline returns when Advance next has work, or Never.
func (q *Queue) NextDeadline() int64 { return min(q.expiring.next(), q.waiting.next()) }

// NextDue returns when the first waiting message is due, and the first that has been delivered before. Either may
// be Never. The search for the second is bounded, and may end at an earlier message that is only delayed.
func (q *Queue) NextDue() (first, firstRetry int64) {
	const maxPassed = 10_000
	firstRetry = Never
	if q.heldUp > 0 {
		passed := 0
		q.waiting.tree.Scan(func(d deadline) bool {
			passed++
			if q.Get(d.seq).holdsUp || passed > maxPassed {
				firstRetry = d.at
			}
			return firstRetry == Never
		})
	}
	return q.waiting.next(), firstRetry
}

// Get returns a message by its number, or nil.
func (q *Queue) Get(seq uint64) *Item { return q.items.get(seq) }

// From yields the messages from a number on, in order of arrival. The queue
// must not change meanwhile.
func (q *Queue) From(seq uint64) iter.Seq[*Item] {
	return func(yield func(*Item) bool) { q.items.ascend(seq, yield) }
}

// BackFrom is From in the other direction.
func (q *Queue) BackFrom(seq uint64) iter.Seq[*Item] {
	return func(yield func(*Item) bool) { q.items.descend(seq, yield) }
}

// ReadyFrom yields a ready message and those after it, in order of delivery.
func (q *Queue) ReadyFrom(first *Item) iter.Seq[*Item] {
	return func(yield func(*Item) bool) { q.ready.ascend(first.rank(), yield) }
}

// OldestDue returns when the message that has been due for longest became so, or now if none is.
// Behind a long run of delayed messages it looks only at the first ready one of each priority.
func (q *Queue) OldestDue(now int64) int64 {
	const maxScan = 1000
	oldest, scanned := now, 0
	note := func(it *Item) { oldest = min(oldest, max(it.Arrived, it.Past().DeliveryTime)) }
	for it := range q.From(0) {
		if it.Arrived >= oldest || scanned == maxScan {
			break
		}
		note(it)
		scanned++
	}
	for priority := uint8(0); priority <= message.MaxPriority && scanned == maxScan; priority++ {
		if it := q.ready.firstFrom(rankOf(priority, 0)); it != nil {
			note(it)
		}
	}
	return oldest
}

// HasUrgent reports whether a ready message has a higher priority than some other message.
func (q *Queue) HasUrgent() bool {
	first := q.ready.firstFrom(0)
	return first != nil && slices.ContainsFunc(q.byPriority[:first.Priority], func(count int) bool { return count > 0 })
}

// HasPriority reports whether any message has the given priority.
func (q *Queue) HasPriority(priority uint8) bool { return q.byPriority[priority] > 0 }

// Counts is the size of a queue. Depth includes all the others.
type Counts struct {
	Depth, Ready, Waiting, InFlight, Blocked int
	Bytes                                    int64
}

// Counts returns the size of the queue.
func (q *Queue) Counts() Counts {
	return Counts{Depth: q.items.len(), Ready: q.ready.len(), Waiting: q.waiting.len(), InFlight: q.inFlight, Blocked: q.blocked, Bytes: q.bytes}
}
