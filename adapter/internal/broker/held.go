package broker

import (
	"cmp"
	"fmt"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// maxHeldBytes bounds what is held for one peer, failed messages included.
const maxHeldBytes = 64 << 20

func (s *site) heldBytes() (bytes int64) {
	for _, q := range s.inbound {
		bytes += q.weight()
	}
	return bytes
}

// obstacle returns why a channel's message can never enter a queue, or why not now.
func (b *Broker) obstacle(q *destination, name string, size int64, hold bool) (never, notNow error) {
	target, s := b.named[name], q.receiver.site
	if s.ReceiveStopped {
		return nil, errReceiveStopped
	}
	if err := b.checkTarget(s, name, size); err != nil {
		return fmt.Errorf("%s: %w", message.Destination{Name: name}, err), nil
	}
	if hold && s.heldBytes()+size > maxHeldBytes {
		return nil, fmt.Errorf("the receiver holds its maximum of %d MiB of messages that came early", maxHeldBytes>>20)
	}
	if target != nil {
		notNow = cmp.Or(b.checkSend(message.Destination{Name: name}), target.room(1, size), b.store.AdmitQueue(target.id))
	}
	return nil, cmp.Or(notNow, b.roomOnDisk(size+itemOverhead, false))
}

func (b *Broker) checkTarget(s *site, name string, size int64) error {
	switch q := b.named[name]; {
	case !b.Peering.mayWrite(s.name, name):
		return fmt.Errorf("it is not among the queues that peer %q may write to", s.name)
	case size > int64(b.maxMessage):
		return fmt.Errorf("the message is too large: it has %d bytes, and the store holds %d", size, b.maxMessage)
	case message.IsTemporary(name):
		return message.CheckPermanentName(name)
	case q == nil || q.isDMQ:
		return b.checkSend(message.Destination{Name: name})
	case q.sender != nil:
		return fmt.Errorf("it is itself a transfer queue, to peer %q", q.Settings.Transfer.Peer)
	case q.Settings.MaxBytes > 0 && size > q.Settings.MaxBytes:
		return fmt.Errorf("the message is too large: it has %d bytes, and the queue's max_bytes is %d", size, q.Settings.MaxBytes)
	}
	return nil
}

// target returns a queue that checkTarget has passed.
func (b *Broker) target(name string) *destination {
	if q := b.named[name]; q != nil {
		return q
	}
	return b.createQueue(definition{Name: name})
}

// releaseHeld moves on the held messages whose predecessors have arrived.
func (b *Broker) releaseHeld(q *destination) {
	in := q.receiver
	in.blocked = ""
	for number, it, due := in.NextDue(); due; number, it, due = in.NextDue() {
		if it.Body == nil {
			b.load(q, itemsOf(in.Held()))
			return
		}
		p := parcel{Envelope: b.envelopeOf(q, it), data: it.Body, transferred: true, expires: it.History.Transit.Expires}
		never, notNow := b.obstacle(q, p.Destination.Name, int64(it.Size), false)
		switch {
		case never != nil:
			b.failHeld(q, it, message.TransferFailed, never.Error())
		case notNow != nil:
			in.blocked = notNow.Error()
			return
		default:
			in.Release(number)
			b.settle(q, it)
			b.enqueue(b.target(p.Destination.Name), p)
		}
	}
}

const expiredWhileHeld = "its communication lifetime ended while it was held"

// failHeld closes the group of a held message that has failed.
func (b *Broker) failHeld(q *destination, it *queue.Item, cause message.Cause, detail string) {
	transit := it.History.Transit
	q.receiver.Release(transit.Number)
	b.failTransfer(q, it, cause, detail)
	q.receiver.Close(fmt.Sprintf("the held message %s failed: %s", transit.ID, detail), b.breaker(q))
	b.callSender(q)
}

// breaker returns what to do with the messages that a closed group held.
func (b *Broker) breaker(q *destination) func(*queue.Item, string) {
	return func(it *queue.Item, reason string) {
		if it.Expires != 0 && it.Expires <= b.now {
			b.failTransfer(q, it, message.TransferExpired, expiredWhileHeld)
		} else {
			b.failTransfer(q, it, message.OrderBroken, reason)
		}
	}
}
