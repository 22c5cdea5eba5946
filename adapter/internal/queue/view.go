package queue

import (
	"github.com/tidwall/btree"

	"github.com/postbag/postbag/internal/message"
)

// view is the ready messages as one selector sees them. It examines each
// message once, however deep the queue, and only when a reader asks.
type view struct {
	key     string
	match   func(*Item) bool
	readers int

	// passed is, for each priority, the number up to which the ready messages
	// have been examined, except those in returned.
	passed   [message.MaxPriority + 1]uint64
	returned btree.Map[rank, *Item]

	// lanes holds the matching messages whose group was busy when they were
	// examined, and heads the first of each lane that is not held up.
	lanes map[*group]*lane
	heads btree.Map[rank, *Item]
}

type lane struct {
	items, retries btree.Map[rank, *Item]
	head           *Item
}

func (v *view) entered(it *Item) {
	if it.Seq <= v.passed[it.Priority] {
		v.returned.Set(it.rank(), it)
	}
}

func (v *view) left(it *Item) {
	if it.Seq > v.passed[it.Priority] {
		return
	}
	v.returned.Delete(it.rank())
	if l := v.lanes[it.group]; l != nil {
		l.items.Delete(it.rank())
		l.retries.Delete(it.rank())
		v.refreshHead(it.group)
	}
}

func (v *view) firstUnexamined(q *Queue) *Item {
	_, first, _ := v.returned.Min()
	for priority := uint8(message.MaxPriority); priority <= message.MaxPriority; priority-- {
		if !q.HasPriority(priority) {
			continue
		}
		var next *Item
		q.ready.ascend(rankOf(priority, v.passed[priority]+1), func(it *Item) bool {
			next = it
			return false
		})
		if next == nil || (first != nil && first.rank() < next.rank()) {
			break
		}
		if next.Priority == priority {
			return next
		}
	}
	return first
}

func (v *view) pass(it *Item) {
	v.returned.Delete(it.rank())
	v.passed[it.Priority] = max(v.passed[it.Priority], it.Seq)
}

func (v *view) park(it *Item) {
	if v.lanes[it.group] == nil {
		v.lanes[it.group] = new(lane)
	}
	v.lanes[it.group].items.Set(it.rank(), it)
	if it.isRetry() {
		v.lanes[it.group].retries.Set(it.rank(), it)
	}
	v.refreshHead(it.group)
}

func (v *view) refreshHead(g *group) {
	l := v.lanes[g]
	if l == nil {
		return
	}
	if l.head != nil {
		v.heads.Delete(l.head.rank())
		l.head = nil
	}
	_, first, ok := l.items.Min()
	if !ok {
		delete(v.lanes, g)
	}
	if g.retries > 0 {
		_, first, ok = l.retries.Min()
	}
	if ok && g.heldUp == 0 {
		l.head = first
		v.heads.Set(first.rank(), first)
	}
}

// firstParked skips the groups that other readers own, of which there are no
// more than those readers have messages in flight.
func (v *view) firstParked(r *Reader, limit rank) (first *Item) {
	v.heads.Scan(func(at rank, it *Item) bool {
		if at < limit && it.openTo(r) {
			first = it
		}
		return at < limit && first == nil
	})
	return first
}
