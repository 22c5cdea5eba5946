package core

import (
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/message"
)

// Kind is what differs between the kinds of queue. This package has the local queue,
// the DMQ and the subscription. Package channel has the transfer queue and the reorder
// buffer, and package bridge the outbox.
type Kind interface {
	Traits() Traits
	// Load follows the opening of a stored queue, before its messages are indexed.
	Load() error
	// Index adds a new or stored message to the queue's Messages.
	Index(s *Step, it *queue.Item, r *store.Row)
	// Recover resumes a stored message that was in flight or has a history.
	Recover(s *Step, it *queue.Item, inFlight bool)
	// Process does what the queue's state calls for, in the step that made it dirty if that has time. It returns the uptime at which to look again.
	Process(s *Step) (wake int64)
	// Expire takes a message that has expired while nobody held it.
	Expire(s *Step, it *queue.Item)
	// CompleteDeath adds to the record of a message that is about to move to the DMQ. It
	// returns false for an expired one that is only to be counted.
	CompleteDeath(it *queue.Item, e *message.Envelope, d *message.Death) (keep bool)
	// Close follows the queue's deletion.
	Close(s *Step)
}

// Saver is a Kind with state of its own, which must be stored in the step that changes it. Process may come in a later one.
type Saver interface {
	// Save ends each step in which the queue was dirty.
	Save(*Step)
}

// Traits are the fixed properties of a Kind.
type Traits struct {
	// DMQ says that its messages neither expire nor can be rejected.
	DMQ bool
	// Transfers says that its messages leave for a peer, and not for consumers.
	Transfers bool
	// StoresAll stores non-persistent messages too: a death or a verdict must outlast a restart.
	StoresAll bool
	// Internal keeps it out of the lists of queues.
	Internal bool
}

// Holder has a message in flight. It is a delivery to a consumer, a prepared XA branch, a transfer or a bridge.
type Holder interface {
	// Expired says that the message's time is up. The holder may still settle it.
	Expired(*Step, *queue.Item)
	// Settled says that the message has left its queue for good.
	Settled(*Step, *queue.Item)
}

// localQueue is a queue that applications send to and receive from. It may be a temporary one.
type localQueue struct{ q *Queue }

func (localQueue) Traits() Traits { return Traits{} }
func (localQueue) Load() error    { return nil }
func (localQueue) Close(*Step)    {}

func (k localQueue) Index(s *Step, it *queue.Item, r *store.Row) {
	k.q.indexForConsumers(s, it, r)
}
func (k localQueue) Recover(s *Step, it *queue.Item, inFlight bool) {
	k.q.RecoverDelivery(s, it, inFlight)
}
func (k localQueue) Process(s *Step) int64 {
	wake := k.q.deleteIfIdle(s)
	if k.q.deleted {
		return Never
	}
	return min(wake, k.q.consumers.process(s))
}

func (k localQueue) Expire(s *Step, it *queue.Item) { k.q.expireUnheld(s, it) }

func (localQueue) CompleteDeath(*queue.Item, *message.Envelope, *message.Death) bool { return true }

// deadMessageQueue is the DMQ. Its messages are due at once, and never leave it by themselves.
type deadMessageQueue struct{ q *Queue }

func (deadMessageQueue) Traits() Traits            { return Traits{DMQ: true, StoresAll: true} }
func (deadMessageQueue) Load() error               { return nil }
func (deadMessageQueue) Expire(*Step, *queue.Item) {}
func (deadMessageQueue) Close(*Step)               {}

func (deadMessageQueue) CompleteDeath(*queue.Item, *message.Envelope, *message.Death) bool {
	return true
}

func (k deadMessageQueue) Recover(s *Step, it *queue.Item, inFlight bool) {
	k.q.RecoverDelivery(s, it, inFlight)
}
func (k deadMessageQueue) Process(s *Step) int64 { return k.q.consumers.process(s) }

func (k deadMessageQueue) Index(s *Step, it *queue.Item, r *store.Row) {
	it.Expires = 0
	k.q.Messages.Add(it, r.Group, s.Wall)
}
