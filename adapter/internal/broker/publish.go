package broker

import (
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// maxBacklog bounds a non-durable subscription when max_memory is large or unlimited.
const maxBacklog = 1 << 30

// fanOut appends a place for each subscription that wants a message. The
// publisher is nil if it is at another broker.
func (b *Broker) fanOut(placements []placement, p parcel, c *Conn) []placement {
	for _, q := range b.topics[p.Destination.Name] {
		s := q.Subscription
		local := c != nil && ((s.Durable && s.ClientID == c.clientID) || q.subscriber == c.client)
		if (!s.NoLocal || !local) && q.filter.accepts(p.Envelope) {
			placements = append(placements, placement{queue: q, parcel: p, missed: b.isBehind(q)})
		}
	}
	return placements
}

// place adds a message that has been admitted, unless a non-durable subscriber
// is too far behind: one slow listener must not stop a topic.
func (b *Broker) place(p placement) {
	q := b.createIfPlanned(p.queue)
	if !p.missed {
		q.missing = q.missing && q.Counts().Depth > 0
		b.enqueue(q, p.parcel)
		return
	}
	b.whenStored(b.Counters.missed)
	if q.missing {
		return
	}
	q.missing = true
	b.Logger.Warn("a non-durable subscriber is too far behind, and misses messages", "subscription", q.String())
	warning := fault.New(fault.Full, "%s is too far behind, and misses messages until it catches up (max_memory)", q)
	for _, c := range q.consumers {
		c.conn.emit(&wire.Warning{Err: *fault.Flatten(warning)})
	}
}

// isBehind gives a non-durable subscription a quarter of the memory budget. Once
// half is taken, only those that are nearly up to date get more, so that slow
// ones do not starve them.
func (b *Broker) isBehind(q *destination) bool {
	share := b.backlogShare()
	if b.fleeting.bytes > b.MaxMemory/2 {
		share /= 64
	}
	return q.isNonDurable() && q.weight() > share
}

func (b *Broker) backlogShare() int64 { return min(b.MaxMemory/4, maxBacklog) }

// weight is about what a queue's messages would take in memory.
func (q *destination) weight() int64 {
	counts := q.Counts()
	return counts.Bytes + int64(counts.Depth)*itemOverhead
}
