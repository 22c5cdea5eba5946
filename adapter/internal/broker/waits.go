package broker

import (
	"container/list"
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// reserveFor is how long room is set aside for a released message that no consumer takes.
	reserveFor = 5 * time.Second
	// maxPassedOver is how many messages that do not fit a sweep looks past, for smaller ones.
	maxPassedOver = 1000
)

// roomWaits holds the messages whose handlers sent to a full or stopped destination.
// It is not stored: after a restart, each is delivered and refused once more.
type roomWaits struct {
	lists  map[waitKey]*waitList
	byItem map[*queue.Item]*waiter
}

type waitKey struct {
	in    wire.Resource
	queue uint64
}

// waitList is the messages that wait for one thing. Room is reserved for those that
// it has released, so that one free place does not set every handler running.
type waitList struct {
	waitKey
	blocked, released list.List
	reservedMessages  int
	reservedBytes     int64
}

type waiter struct {
	source   *destination
	item     *queue.Item
	messages int
	bytes    int64
	list     *waitList
	element  *list.Element
	// reservedUntil is 0 while the message is blocked.
	reservedUntil int64
}

// awaitRoom blocks a message that has just failed, unless it is on its way to the DMQ.
func (b *Broker) awaitRoom(source *destination, it *queue.Item, room wire.Room) {
	if it.State() == queue.Dying {
		return
	}
	key := waitKey{room.In, room.Queue}
	l := b.waits.lists[key]
	if l == nil {
		l = &waitList{waitKey: key}
		b.waits.lists[key] = l
	}
	w := &waiter{source: source, item: it, messages: int(room.Messages), bytes: int64(room.Bytes), list: l}
	w.element = l.blocked.PushBack(w)
	b.waits.byItem[it] = w
	source.Block(it)
	b.releaseWaiters(l, 0) // there may be room already
}

// endWait forgets a message that was settled or has failed again.
func (b *Broker) endWait(it *queue.Item) {
	w := b.waits.byItem[it]
	if w == nil {
		return
	}
	delete(b.waits.byItem, it)
	l := w.list
	if w.reservedUntil == 0 {
		l.blocked.Remove(w.element)
	} else {
		l.released.Remove(w.element)
		l.reservedMessages -= w.messages
		l.reservedBytes -= w.bytes
	}
	if l.blocked.Len()+l.released.Len() == 0 {
		delete(b.waits.lists, l.waitKey)
	}
}

func (b *Broker) releaseWaitersOf(q *destination) {
	if l := b.waits.lists[waitKey{wire.QueueLimits, q.id}]; l != nil {
		b.releaseWaiters(l, 0)
	}
}

// releaseWaiters makes messages deliverable again, oldest first, while there is room for their sends.
func (b *Broker) releaseWaiters(l *waitList, mayPassOver int) {
	for next := l.blocked.Front(); next != nil && mayPassOver >= 0; {
		w := next.Value.(*waiter)
		next = next.Next()
		switch {
		case w.item.State() != queue.Blocked: // it has expired
			b.endWait(w.item)
		case b.hasRoom(l.waitKey, l.reservedMessages+w.messages, l.reservedBytes+w.bytes):
			l.blocked.Remove(w.element)
			w.element = l.released.PushBack(w)
			w.reservedUntil = b.after(reserveFor)
			l.reservedMessages += w.messages
			l.reservedBytes += w.bytes
			w.source.Return(w.item, b.now)
			b.stir(w.source)
		default:
			mayPassOver--
		}
	}
}

// hasRoom is true for what does not exist, since the next send will say what is wrong.
func (b *Broker) hasRoom(key waitKey, messages int, bytes int64) bool {
	switch key.in {
	case wire.QueueLimits:
		q := b.queues[key.queue]
		return q == nil || (!q.SendStopped && q.fits(messages, bytes))
	case wire.Memory, wire.TransientMemory:
		return b.roomInMemory(key.in, bytes) == nil
	case wire.Disk:
		return b.store == nil || (b.store.AdmitQueue(key.queue) == nil && b.roomOnDisk(bytes) == nil)
	}
	return true
}

// sweepWaits notices room in memory and on the disk, and frees reservations that nobody uses.
func (b *Broker) sweepWaits() {
	for _, l := range b.waits.lists {
		for next := l.released.Front(); next != nil; {
			w := next.Value.(*waiter)
			next = next.Next()
			if b.uptime < w.reservedUntil {
				break
			}
			if w.item.State() != queue.Out {
				b.endWait(w.item)
			}
		}
		b.releaseWaiters(l, maxPassedOver)
	}
}
