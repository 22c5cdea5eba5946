package core

import (
	"cmp"
	"container/list"
	"maps"
	"slices"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// reserveFor is how long room is set aside for a released message that no consumer takes.
	reserveFor = 5 * time.Second
	// maxPassedOver is how many messages that do not fit a sweep looks past, for smaller ones.
	maxPassedOver = 1000
	// releasesPerCheck is how many are released between two looks at the budget.
	releasesPerCheck = 64
)

// roomWaits holds the messages whose handlers sent to a full or stopped destination.
// It is not stored: after a restart, each is delivered and refused once more.
type roomWaits struct {
	core   *Core
	lists  map[waitKey]*waitList
	byItem map[*queue.Item]*waiter
	// created numbers the lists, which are swept in that order.
	created uint64
}

func newRoomWaits(c *Core) *roomWaits {
	return &roomWaits{core: c, lists: map[waitKey]*waitList{}, byItem: map[*queue.Item]*waiter{}}
}

type waitKey struct {
	in       wire.Resource
	queue    uint64
	settling bool
}

// waitList is the messages that wait for one thing. Room is reserved for those that
// it has released, so that one free place does not set every handler running.
type waitList struct {
	key               waitKey
	number            uint64
	blocked, released list.List
	reservedMessages  int
	reservedBytes     int64
	// outdated counts the first of blocked, which began to wait under other settings.
	outdated int
}

type waiter struct {
	source   *Queue
	item     *queue.Item
	messages int
	bytes    int64
	list     *waitList
	element  *list.Element
	// reservedUntil is 0 while the message is blocked.
	reservedUntil int64
}

// waitsForItself reports whether the room that a queue's message lacks is in that
// queue, and all its others wait too. Only the DMQ can then make room.
func (q *Queue) waitsForItself(room *wire.Room) bool {
	counts := q.Messages.Counts()
	return room != nil && room.In == wire.QueueLimits && room.Queue == q.ID && !q.Def.SendStopped && counts.Blocked+1 >= counts.Depth
}

// begin blocks a message that has just failed, unless it is on its way to the DMQ.
func (r *roomWaits) begin(s *Step, source *Queue, it *queue.Item, room wire.Room) {
	if it.State() == queue.PendingDead {
		return
	}
	key := waitKey{room.In, room.Queue, room.Settling}
	l := r.lists[key]
	if l == nil {
		r.created++
		l = &waitList{key: key, number: r.created}
		r.lists[key] = l
	}
	w := &waiter{source: source, item: it, messages: int(room.Messages), bytes: int64(room.Bytes), list: l}
	w.element = l.blocked.PushBack(w)
	r.byItem[it] = w
	source.Messages.Block(it)
	r.release(s, l, 0) // there may be room already
}

// end forgets a message that was settled or has failed again.
func (r *roomWaits) end(it *queue.Item) {
	w := r.byItem[it]
	if w == nil {
		return
	}
	delete(r.byItem, it)
	l := w.list
	if w.reservedUntil == 0 {
		l.blocked.Remove(w.element)
	} else {
		l.released.Remove(w.element)
		l.reservedMessages -= w.messages
		l.reservedBytes -= w.bytes
	}
	if l.blocked.Len()+l.released.Len() == 0 {
		delete(r.lists, l.key)
	}
}

func (r *roomWaits) isBlocking(it *queue.Item) bool {
	w := r.byItem[it]
	return w != nil && w.reservedUntil == 0
}

// reconsider has a list's messages delivered once more, since under new settings the room may never come, or not be needed.
func (r *roomWaits) reconsider(key waitKey) {
	if l := r.lists[key]; l != nil {
		l.outdated = l.blocked.Len()
	}
}

func (r *roomWaits) releaseFor(s *Step, target *Queue) {
	if l := r.lists[waitKey{in: wire.QueueLimits, queue: target.ID}]; l != nil {
		r.release(s, l, 0)
	}
}

// release makes messages deliverable again, oldest first, while there is room for their sends.
func (r *roomWaits) release(s *Step, l *waitList, mayPassOver int) {
	for next := l.blocked.Front(); next != nil && mayPassOver >= 0; {
		w := next.Value.(*waiter)
		next = next.Next()
		switch {
		case w.item.State() != queue.Blocked: // it has expired
			r.end(w.item)
		case l.outdated > 0 || r.hasRoom(l.key, l.reservedMessages+w.messages, l.reservedBytes+w.bytes):
			l.outdated = max(l.outdated-1, 0)
			l.blocked.Remove(w.element)
			w.element = l.released.PushBack(w)
			w.reservedUntil = s.After(reserveFor)
			l.reservedMessages += w.messages
			l.reservedBytes += w.bytes
			w.source.Requeue(s, w.item)
			if l.released.Len()%releasesPerCheck == 0 && r.core.env.OverBudget() {
				r.core.env.Later(func(s *Step) { r.release(s, l, mayPassOver) })
				return
			}
		default:
			mayPassOver--
		}
	}
}

// hasRoom is true for what does not exist, since the next send will say what is wrong.
func (r *roomWaits) hasRoom(key waitKey, messages int, bytes int64) bool {
	sending := r.core.Sending
	switch key.in {
	case wire.QueueLimits:
		q := r.core.Catalog.byID[key.queue]
		return q == nil || (!q.Def.SendStopped && q.Fits(messages, bytes))
	case wire.Memory, wire.TransientMemory:
		return sending.fitsMemory(key.in, bytes, key.settling)
	case wire.Disk:
		return r.core.store == nil || sending.checkDisk(bytes, key.settling) == nil
	case wire.Heap:
		return sending.checkHeap(key.settling) == nil
	}
	return true
}

// sweep notices room in memory and on the disk, and frees reservations that nobody uses.
func (r *roomWaits) sweep(s *Step) {
	lists := slices.SortedFunc(maps.Values(r.lists), func(x, y *waitList) int { return cmp.Compare(x.number, y.number) })
	for _, l := range lists {
		for next := l.released.Front(); next != nil; {
			w := next.Value.(*waiter)
			next = next.Next()
			if s.Uptime < w.reservedUntil {
				break
			}
			if w.item.State() != queue.InFlight {
				r.end(w.item)
			}
		}
		r.release(s, l, maxPassedOver)
	}
}
