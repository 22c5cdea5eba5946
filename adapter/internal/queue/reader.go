package queue

import (
	"iter"
	"math"
	"slices"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/ordered"
)

// Reader is one consumer's place in a queue.
type Reader struct {
	view *View
	// heads holds the first of each of its view's lanes whose group it owns. With any, it is among that view's owners.
	heads       btree.Map[rank, *Item]
	amongOwners ordered.Link[*Reader]
	assignments ordered.List[*assignment]
}

// Filter says which messages a reader takes. The zero value takes all.
type Filter struct {
	// Name is the same for filters that match alike. Their readers share the work.
	Name string
	// Match is called only for items whose Body is there.
	Match func(*Item) bool
	// Field, if set, has one of the Keys in every message that matches. The reader then costs nothing for the others.
	Field string
	Keys  []uint64
}

// NewReader adds a reader.
func (q *Queue) NewReader(filter Filter) *Reader {
	v := q.views[filter.Name]
	if v == nil {
		v = q.newView(filter)
	}
	v.readers++
	r := &Reader{view: v}
	r.amongOwners.Value = r
	return r
}

func (q *Queue) newView(filter Filter) *View {
	v := &View{filter: filter, lanes: map[*group]*lane{}}
	v.sleeping.Value = v
	if q.views == nil {
		q.views = map[string]*View{}
	}
	q.views[filter.Name] = v
	if filter.Field != "" {
		v.field = q.fieldNamed(filter.Field)
	}
	if v.field == nil {
		q.scanners = append(q.scanners, v)
		return v
	}
	for _, key := range filter.Keys {
		v.field.views[key] = append(v.field.views[key], v)
	}
	return v
}

// CloseReader removes a reader. What it holds stays in flight.
func (q *Queue) CloseReader(r *Reader) {
	r.CloseGroups()
	v := r.view
	v.readers--
	if v.readers > 0 {
		return
	}
	delete(q.views, v.filter.Name)
	v.sleeping.Remove()
	for g := range v.lanes {
		v.dropLane(g)
	}
	isClosing := func(other *View) bool { return other == v }
	if v.field == nil {
		q.scanners = slices.DeleteFunc(q.scanners, isClosing)
		return
	}
	for _, key := range v.filter.Keys {
		v.field.views[key] = slices.DeleteFunc(v.field.views[key], isClosing)
		if len(v.field.views[key]) == 0 {
			delete(v.field.views, key)
		}
	}
}

// View returns what it shares with the readers of the same filter.
func (r *Reader) View() *View { return r.view }

// MayMatch reports whether the reader would take the message, as far as can be
// told without loading it.
func (r *Reader) MayMatch(it *Item) bool { return r.view.mayMatch(it) }

func (v *View) mayMatch(it *Item) bool {
	return v.filter.Match == nil || it.Body == nil || v.filter.Match(it)
}

// MayBeWanted reports whether any of the chosen views may match a message, in whatever state that is.
func (q *Queue) MayBeWanted(it *Item, chosen func(*View) bool) bool {
	wants := func(v *View) bool { return chosen(v) && v.mayMatch(it) }
	return slices.ContainsFunc(q.scanners, wants) || slices.ContainsFunc(q.fields, func(f *fieldIndex) bool {
		key := f.keys.get(it.Seq)
		if key == 0 && it.Body == nil {
			return len(f.views) > 0
		}
		if key == 0 {
			key = q.KeyOf(it, f.name)
		}
		return slices.ContainsFunc(f.views[key], wants)
	})
}

// ReadAhead yields a message that Next has returned, and those that the reader is likely to need after it.
func (q *Queue) ReadAhead(r *Reader, first *Item) iter.Seq[*Item] {
	f := r.view.field
	if f == nil || f.keys.get(first.Seq) == 0 {
		return q.ReadyFrom(first)
	}
	several := f.buckets[f.keys.get(first.Seq)].several
	if several == nil {
		return slices.Values([]*Item{first})
	}
	return func(yield func(*Item) bool) { several.ascend(first.rank(), yield) }
}

// Next returns the message that the reader should have next, or nil. If its
// Body is not in memory, the caller loads it and asks again, and the answer
// may then be another.
func (q *Queue) Next(r *Reader) *Item { return q.nextBefore(r, math.MaxUint64) }

// NextAbove is Next among the messages of a higher priority than the given one.
func (q *Queue) NextAbove(r *Reader, priority uint8) *Item {
	return q.nextBefore(r, rankOf(priority, 0))
}

// IsHeldUp reports whether a serial queue waits for one of its messages.
func (q *Queue) IsHeldUp() bool { return q.Serial && q.inFlight+q.heldUp > 0 }

func (q *Queue) nextBefore(r *Reader, limit rank) *Item {
	if q.IsHeldUp() {
		return nil
	}
	if _, retry, ok := q.retries.Min(); ok && q.Serial {
		if retry.rank() < limit && r.MayMatch(retry) {
			return retry
		}
		return nil
	}
	v := r.view
	if q.Serial { // nothing may overtake a message that waits for its group's owner
		limit = v.firstOwnedByOther(r, limit)
	}
	parked := v.firstParked(r, limit)
	if parked != nil {
		limit = parked.rank()
	}
	for {
		it, paused := v.next(q, limit)
		switch match := v.filter.Match; {
		case paused:
			return nil
		case it == nil && v.heads.Len()+v.owners.Len() == 0:
			v.sleep()
			return nil
		case it == nil || it.rank() > limit:
			return parked
		case match != nil && it.Body == nil:
			return it
		case match != nil && !match(it):
			v.pass(it)
			if q.pauses() {
				return nil
			}
		case it.openTo(r):
			return it
		default:
			v.pass(it)
			v.park(it)
			if q.Serial && it.group.isOwnedByOther(r) {
				return nil
			}
			if q.pauses() {
				return nil
			}
		}
	}
}

func (q *Queue) pauses() bool { return q.Pause != nil && q.Pause() }
