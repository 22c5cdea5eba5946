package queue

import "github.com/postbag/postbag/adapter/internal/ordered"

// group is the messages that share a JMSXGroupID. They go to one reader at a
// time, and wait for one of them that has failed.
type group struct {
	name    string
	members int
	// owner has the messages in flight, or the assignment.
	owner      *Reader
	inFlight   int
	assignment *assignment

	// heldUp counts the members that the others wait for, and retries the ready
	// ones that have been delivered before, which go first.
	heldUp, retries int
	// views are those that have a lane for it.
	views []*View
}

// assignment keeps a group with its owner while none of it is in flight.
type assignment struct {
	queue          *Queue
	group          *group
	ofOwner, empty ordered.Link[*assignment]
}

// EmptyGroups bounds the assigned groups that have no messages, over all queues. The one that has
// been empty longest is forgotten first. The zero value is ready.
type EmptyGroups struct {
	assignments ordered.List[*assignment]
	bytes       int
}

const (
	maxEmptyGroupBytes = 64 << 20
	// groupOverhead is about what one takes beside its name.
	groupOverhead = 240
)

func (e *EmptyGroups) add(a *assignment) {
	e.assignments.PushBack(&a.empty)
	e.bytes += groupOverhead + len(a.group.name)
	for e.bytes > maxEmptyGroupBytes {
		e.assignments.First().end()
	}
}

func (e *EmptyGroups) remove(a *assignment) {
	if e.assignments.Has(&a.empty) {
		a.empty.Remove()
		e.bytes -= groupOverhead + len(a.group.name)
	}
}

func (q *Queue) joinGroup(it *Item, name string) {
	g := q.groups[name]
	if g == nil {
		g = &group{name: name}
		q.groups[name] = g
	}
	if g.assignment != nil {
		q.EmptyGroups.remove(g.assignment)
	}
	g.members++
	it.group = g
}

func (q *Queue) leaveGroup(g *group) {
	g.members--
	switch {
	case g.members > 0:
	case g.assignment != nil:
		q.EmptyGroups.add(g.assignment)
	default:
		delete(q.groups, g.name)
	}
}

func (g *group) setOwner(r *Reader) {
	if g.owner != r {
		g.owner = r
		g.refreshHeads()
	}
}

func (g *group) isOwnedByOther(r *Reader) bool { return g.owner != nil && g.owner != r }

func (g *group) freeIfUnused() {
	if g.inFlight == 0 && g.assignment == nil {
		g.setOwner(nil)
	}
}

// AssignGroup keeps the group of a message in flight with its reader. It reports whether that is new.
func (q *Queue) AssignGroup(it *Item) bool {
	g := it.group
	if g.assignment != nil {
		return false
	}
	a := &assignment{queue: q, group: g}
	a.ofOwner.Value, a.empty.Value = a, a
	g.assignment = a
	g.owner.assignments.PushBack(&a.ofOwner)
	return true
}

// IsAssigned reports whether a message's group stays with the reader.
func (r *Reader) IsAssigned(it *Item) bool {
	return it.group != nil && it.group.assignment != nil && it.group.owner == r
}

// PassGroups gives the groups that stay with the reader to another of the same queue.
func (r *Reader) PassGroups(to *Reader) {
	for a := range r.assignments.All {
		to.assignments.PushBack(&a.ofOwner)
		a.group.setOwner(to)
	}
}

// CloseGroup lets a message's group move once none of it is in flight.
func (q *Queue) CloseGroup(it *Item) {
	if a := it.group.assignment; a != nil {
		a.end()
	}
}

// CloseGroups does that for all of the reader's.
func (r *Reader) CloseGroups() {
	for a := range r.assignments.All {
		a.end()
	}
}

func (a *assignment) end() {
	g := a.group
	a.ofOwner.Remove()
	a.queue.EmptyGroups.remove(a)
	g.assignment = nil
	g.freeIfUnused()
	if g.members == 0 {
		delete(a.queue.groups, g.name)
	}
}

func (g *group) refreshHeads() {
	for i := len(g.views) - 1; i >= 0; i-- { // one may leave
		g.views[i].refreshHead(g)
	}
}
