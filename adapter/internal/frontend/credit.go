package frontend

import (
	"github.com/postbag/postbag/internal/wire"
)

// firstCredit is the size of the parts in which a queue's consumer gets its first prefetch.
const firstCredit = 32

// Credit keeps a consumer's prefetch filled, for a client that never gives any of it back.
type Credit struct {
	Prefetch int
	// HasQueue says that it consumes from a queue, and Preferred that it has a priority above the default.
	HasQueue, Preferred bool

	received, receivedBytes uint64
	lastFlow                wire.Flow
}

// Holding is what a consumer has at the moment.
type Holding struct {
	// Prefetched counts the messages that take up its prefetch, and Unsettled all.
	Prefetched, Unsettled int
	// Pulling says that a receive waits, and WantsOne that this needs credit for a message whatever the prefetch.
	Pulling, WantsOne bool
}

// Received counts a delivery.
func (c *Credit) Received(d *wire.Delivery) {
	c.received = d.Number
	c.receivedBytes += uint64(len(d.Envelope))
	c.lastFlow.Waiting = false
}

// Last returns the number of the last delivery.
func (c *Credit) Last() uint64 { return c.received }

// Renew returns what to tell the broker, or nil if that is not worth it.
func (c *Credit) Renew(consumer uint64, h Holding) *wire.Flow {
	room, spare := c.room(h)
	flow := wire.Flow{
		Consumer: consumer, UpTo: c.received + room, Spare: spare, UpToBytes: c.receivedBytes + wire.MaxPrefetchBytes,
		Taken: c.received, Waiting: room > 0 && (h.Prefetched == 0 || h.Pulling),
	}
	// Credit is renewed in bulk, unless another consumer would meanwhile get what this one is preferred for.
	worthTelling := (room + 1) / 2
	if c.Preferred {
		worthTelling = 1
	}
	last := c.lastFlow
	renewed := flow.UpTo >= last.UpTo+worthTelling || flow.UpToBytes >= last.UpToBytes+wire.MaxPrefetchBytes/2
	withdrawn := flow.UpTo < last.UpTo || flow.UpTo+spare < last.UpTo+last.Spare
	if !withdrawn && (!flow.Waiting || last.Waiting) && (room == 0 || !renewed) {
		return nil
	}
	c.lastFlow = flow
	return new(flow)
}

// room returns how many more messages it may be given now, and how many more its prefetch would hold.
func (c *Credit) room(h Holding) (room, spare uint64) {
	if h.Unsettled >= wire.MaxTransactionMessages {
		return 0, 0
	}
	room = uint64(min(max(c.Prefetch-h.Prefetched, 0), wire.MaxPrefetch))
	// Of an application's consumers that start together, the first few would otherwise take the whole backlog.
	if c.received < uint64(c.Prefetch) && c.HasQueue && !c.Preferred && room > firstCredit {
		return firstCredit, room - firstCredit
	}
	if h.WantsOne {
		room = max(room, 1)
	}
	return room, 0
}
