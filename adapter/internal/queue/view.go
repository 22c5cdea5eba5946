package queue

import (
	"slices"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/ordered"
)

// View is the ready messages as one selector sees them. It examines each
// message once, and only when a reader asks.
type View struct {
	// OnWake, if set, is called when a view that was asleep may have a message again.
	OnWake func()

	filter Filter
	// field is nil for a view that looks at every message.
	field   *fieldIndex
	readers int
	cursor
	// entries counts the messages that it has been told of.
	entries uint64
	asleep  bool
	// sleeping is its place in its field's list.
	sleeping ordered.Link[*View]

	// lanes holds the matching messages whose group was busy when they were
	// examined, and heads the first of each lane whose group is free now.
	lanes  map[*group]*lane
	heads  btree.Map[rank, *Item]
	owners ordered.List[*Reader]
}

type lane struct {
	items, retries btree.Map[rank, *Item]
	head           *Item
	// owner has the head, unless that is the view's.
	owner *Reader
}

// IsAsleep reports whether it is known to have nothing for any reader.
func (v *View) IsAsleep() bool { return v.asleep }

func (v *View) sleep() {
	v.asleep = true
	if v.field != nil {
		v.field.sleeping.Set(&v.sleeping, true)
	}
}

func (v *View) wake() {
	if !v.asleep {
		return
	}
	v.asleep = false
	v.sleeping.Remove()
	if v.OnWake != nil {
		v.OnWake()
	}
}

// Owners yields the readers that own a group whose next message waits.
func (v *View) Owners(yield func(*Reader) bool) { v.owners.All(yield) }

func (v *View) entered(it *Item) {
	v.entries++
	v.cursor.entered(it)
	v.wake()
}

func (v *View) left(it *Item) {
	if !v.hasPassed(it) {
		return
	}
	v.cursor.left(it)
	if l := v.lanes[it.group]; l != nil {
		l.items.Delete(it.rank())
		l.retries.Delete(it.rank())
		v.refreshHead(it.group)
	}
}

// next returns the first message that it has not examined, or nil.
func (v *View) next(q *Queue, limit rank) (it *Item, paused bool) {
	if v.field != nil {
		return v.field.firstFor(q, v, limit)
	}
	return v.firstUnexamined(q), false
}

func (v *View) park(it *Item) {
	if v.lanes[it.group] == nil {
		v.lanes[it.group] = new(lane)
		it.group.views = append(it.group.views, v)
	}
	v.lanes[it.group].items.Set(it.rank(), it)
	if it.isRetry() {
		v.lanes[it.group].retries.Set(it.rank(), it)
	}
	v.refreshHead(it.group)
}

func (v *View) refreshHead(g *group) {
	l := v.lanes[g]
	if l == nil {
		return
	}
	v.removeHead(l)
	_, first, ok := l.items.Min()
	if !ok {
		v.dropLane(g)
	}
	if g.retries > 0 {
		_, first, ok = l.retries.Min()
	}
	if !ok || g.heldUp > 0 || (g.owner != nil && g.owner.view != v) {
		return
	}
	l.head, l.owner = first, g.owner
	if r := l.owner; r != nil {
		r.heads.Set(first.rank(), first)
		v.owners.Set(&r.amongOwners, true)
	} else {
		v.heads.Set(first.rank(), first)
	}
	v.wake()
}

func (v *View) removeHead(l *lane) {
	switch r := l.owner; {
	case l.head == nil:
	case r == nil:
		v.heads.Delete(l.head.rank())
	default:
		r.heads.Delete(l.head.rank())
		v.owners.Set(&r.amongOwners, r.heads.Len() > 0)
	}
	l.head, l.owner = nil, nil
}

func (v *View) dropLane(g *group) {
	delete(v.lanes, g)
	g.views = slices.DeleteFunc(g.views, func(other *View) bool { return other == v })
}

// firstOwnedByOther returns the rank of the first parked message whose group another reader owns, if that is before the limit.
func (v *View) firstOwnedByOther(r *Reader, limit rank) rank {
	for g, l := range v.lanes {
		if first, _, _ := l.items.Min(); g.isOwnedByOther(r) {
			limit = min(limit, first)
		}
	}
	return limit
}

// firstParked costs nothing for the groups that other readers own.
func (v *View) firstParked(r *Reader, limit rank) *Item {
	_, free, _ := v.heads.Min()
	_, own, _ := r.heads.Min()
	if first := earlier(free, own); first != nil && first.rank() < limit {
		return first
	}
	return nil
}
