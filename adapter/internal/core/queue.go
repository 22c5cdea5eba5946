package core

import (
	"slices"
	"time"

	"github.com/tidwall/btree"

	"github.com/postbag/postbag/adapter/internal/ordered"
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/routing"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/wire"
)

// maxSleep bounds how late a message's deadline is noticed after the wall clock is set.
const maxSleep = 10 * time.Second

// Queue is any of the kinds of queue, with what the broker keeps beside its messages.
type Queue struct {
	ID uint64
	// Def is stored by Redefine.
	Def Definition
	// Policy follows from Def and the configuration.
	Policy   routing.Policy
	Messages *queue.Queue

	core       *Core
	listedName string
	kind       Kind
	traits     Traits
	transient  bool
	// filledByTopic says that it is among a virtual topic's queues.
	filledByTopic bool
	// storeID is ID, but for a transient queue, which has one only once it has spilled.
	storeID uint64
	// deleted says that it has left the catalog, and dropped that the store no longer has its messages.
	deleted, dropped bool
	dirty            bool
	postponed        ordered.Link[*Queue]

	lastSeq uint64
	// added and removed count messages since the broker started.
	added, removed uint64
	holders        map[*queue.Item]Holder

	consumers consumerSet
	dead      pendingDead
	purges    []*purge
	prepared  preparedUse
	// ids is nil unless a message has been cancelled since the queue was last empty.
	ids *idIndex
	// deadRows is only the DMQ's.
	deadRows btree.Map[uint64, deadRow]
	disposal disposal
	// reads holds the first message of each read of bodies that is under way.
	reads []*queue.Item
	// pauses counts the loops that ran out of time since it was last processed.
	pauses       int
	roomWatchers []roomWatcher
	// growth is scratch space for the admission of one commit.
	growth growth
	// idleFrom is the uptime since which it has been idle, or 0.
	idleFrom int64
	// nextToCheckAgainstLimit is the number of a message, while a lowered delivery limit is being applied. Otherwise it is 0.
	nextToCheckAgainstLimit uint64

	timer   Timer
	timerAt int64
}

// roomWatcher is a queue that has a message of so many bytes for another.
type roomWatcher struct {
	queue *Queue
	bytes int64
}

func (q *Queue) String() string { return q.Def.String() }

// Kind returns what is particular to the queue.
func (q *Queue) Kind() Kind { return q.kind }

// Traits returns those of its Kind.
func (q *Queue) Traits() Traits { return q.traits }

// IsDeleted reports whether it has left the catalog.
func (q *Queue) IsDeleted() bool { return q.deleted }

// IsFetching reports whether bodies are being read.
func (q *Queue) IsFetching() bool { return len(q.reads) > 0 }

// IsScanning reports whether a selector has more messages to look at.
func (q *Queue) IsScanning() bool { return q.pauses > 0 }

func (q *Queue) key(it *queue.Item) store.Key { return store.Key{Queue: q.ID, Seq: it.Seq} }

func (q *Queue) storeKey(it *queue.Item) store.Key { return store.Key{Queue: q.storeID, Seq: it.Seq} }

// lasts reports whether a message is there after a restart. One that a transient queue has spilled is not.
func (q *Queue) lasts(it *queue.Item) bool { return it.Stored && !q.transient }

func (q *Queue) applyPolicy() {
	q.Policy = q.core.Catalog.policyOf(&q.Def)
	q.Messages.Serial = q.Policy.Serial
}

// MarkDirty schedules q for dispatch and expiry checks at the end of this step.
func (q *Queue) MarkDirty(s *Step) {
	if !q.dirty {
		q.dirty = true
		s.dirty = append(s.dirty, q)
	}
}

// Redefine stores a changed Def, and puts it into effect.
func (q *Queue) Redefine(s *Step) {
	q.refreshPolicy(s)
	q.updateVirtual()
	if !q.transient {
		s.Store(&store.Define{Queue: q.ID, Definition: wire.Result(q.Def)})
	}
	q.MarkDirty(s)
}

// process does whatever the queue's state calls for, and sets its timer.
func (q *Queue) process(s *Step) {
	q.postponed.Remove()
	q.pauses = 0
	if q.deleted {
		q.dispose(s)
		return
	}
	advanced := q.Messages.Advance(s.Wall, func(it *queue.Item) { q.expire(s, it) })
	q.core.deadLetters.moveNextBatch(s, q)
	if !advanced {
		return
	}
	q.consumers.finishRecall(s)
	if q.deleted || !q.continuePurges(s) || !q.applyLoweredLimit(s) {
		return
	}
	wake := q.kind.Process(s)
	if q.deleted {
		return
	}
	q.core.parking.retryFor(s, q)
	q.core.roomWaits.releaseFor(s, q)
	q.notifyRoomWatchers(s)
	q.dropUnusedIDIndex()
	wake = min(wake, q.core.deadLetters.retryStuck(s, q), s.UptimeAt(q.Messages.NextDeadline()))
	if wake < q.timerAt {
		sleep := min(time.Duration(wake-s.Uptime), maxSleep)
		q.timerAt = s.After(sleep)
		q.timer.Reset(sleep)
	}
}

func (q *Queue) save(s *Step) {
	if saver, hasState := q.kind.(Saver); hasState && !q.deleted {
		saver.Save(s)
	}
}

func (q *Queue) onTimer(s *Step) {
	q.timerAt = Never
	q.MarkDirty(s)
}

func (q *Queue) expire(s *Step, it *queue.Item) {
	if holder := q.holders[it]; holder != nil {
		holder.Expired(s, it)
		return
	}
	q.kind.Expire(s, it)
}

// expireUnheld needs no body for a message that is only to be counted.
func (q *Queue) expireUnheld(s *Step, it *queue.Item) {
	switch {
	case q.transient:
		s.count(TransientExpired, "")
	case q.Policy.DeleteExpired:
		s.count(ExpiredByPolicy, "")
	default:
		q.MarkDead(s, it, message.Expired)
		return
	}
	q.Settle(s, it)
}

// pause reports whether a long loop must stop, so that it holds up nobody else. The queue is then processed again.
func (q *Queue) pause() bool {
	if !q.core.env.OverBudget() {
		return false
	}
	q.pauses++
	q.MarkDirty(&q.core.step)
	return true
}

// WatchRoom makes watcher dirty once q takes sends and has room for a message of so many bytes.
func (q *Queue) WatchRoom(watcher *Queue, bytes int64) {
	q.roomWatchers = slices.DeleteFunc(q.roomWatchers, func(w roomWatcher) bool { return w.queue == watcher })
	q.roomWatchers = append(q.roomWatchers, roomWatcher{watcher, bytes})
}

func (q *Queue) notifyRoomWatchers(s *Step) {
	q.roomWatchers = slices.DeleteFunc(q.roomWatchers, func(w roomWatcher) bool {
		if q.Def.SendStopped || !q.Fits(1, w.bytes) {
			return false
		}
		w.queue.MarkDirty(s)
		return true
	})
}

// checkUnused reports why the queue cannot be deleted now.
func (q *Queue) checkUnused() error {
	consumers, inFlight := q.consumers.named(), q.Messages.Counts().InFlight
	switch {
	case consumers > 0 || q.consumers.deliveries.Len() > 0:
		return fault.New(fault.InUse, "it has %d consumers, and %d messages in flight", consumers, q.consumers.deliveries.Len())
	case q.isNeededByBranch():
		return fault.New(fault.InUse, "prepared transactions have received %d of its messages, and send it %d: see postbag transaction list", q.prepared.receives, q.prepared.sends)
	case inFlight > 0 && q.traits.Transfers:
		return fault.New(fault.InUse, "it has messages in doubt (%d): wait for their verdicts, or run postbag transfer abandon", inFlight)
	case inFlight > 0:
		return fault.New(fault.InUse, "it has forwarded messages in doubt (%d): wait for their verdicts, or run postbag network forget", inFlight)
	}
	return nil
}
