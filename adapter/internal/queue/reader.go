package queue

import (
	"math"
	"slices"
)

// Reader is one consumer's place in a queue.
type Reader struct{ view *view }

// NewReader adds a reader that takes the messages that match. A nil match
// takes all; otherwise it is called only for items whose Body is there.
// Readers with the same key must match alike, and share the work.
func (q *Queue) NewReader(key string, match func(*Item) bool) *Reader {
	i := slices.IndexFunc(q.views, func(v *view) bool { return v.key == key })
	if i < 0 {
		i = len(q.views)
		q.views = append(q.views, &view{key: key, match: match, lanes: map[*group]*lane{}})
	}
	q.views[i].readers++
	return &Reader{view: q.views[i]}
}

// CloseReader removes a reader. What it holds stays in flight.
func (q *Queue) CloseReader(r *Reader) {
	r.view.readers--
	if r.view.readers == 0 {
		q.views = slices.DeleteFunc(q.views, func(v *view) bool { return v == r.view })
	}
}

// MayMatch reports whether the reader would take the message, as far as can be
// told without loading it.
func (r *Reader) MayMatch(it *Item) bool {
	return r.view.match == nil || it.Body == nil || r.view.match(it)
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
	parked := v.firstParked(r, limit)
	if parked != nil {
		limit = parked.rank()
	}
	for {
		it := v.firstUnexamined(q)
		switch {
		case it == nil || it.rank() > limit:
			return parked
		case v.match != nil && it.Body == nil:
			return it
		case v.match != nil && !v.match(it):
			v.pass(it)
			if q.Pause != nil && q.Pause() {
				return nil
			}
		case it.openTo(r):
			return it
		default:
			v.pass(it)
			v.park(it)
		}
	}
}
