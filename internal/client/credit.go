package client

import (
	"context"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

// prefetchFor is how much work a consumer keeps at hand.
const prefetchFor = 50 * time.Millisecond

// pace sizes a consumer's prefetch by how fast the application works. A slow
// one prefetches nothing, and so keeps nothing from the others.
type pace struct {
	window int
	// busy is the average time from one hand-over until the next is asked for.
	busy   time.Duration
	handed time.Time
}

// asked notes that the application is ready for another message.
func (p *pace) asked() {
	if p.handed.IsZero() {
		return
	}
	const smoothing = 16
	sample := min(time.Since(p.handed), smoothing*2*prefetchFor)
	if p.busy == 0 {
		p.busy = sample
	}
	p.busy += (sample - p.busy) / smoothing
	p.handed = time.Time{}
	// One more for each message doubles the window at each round trip.
	p.window = min(p.window+1, int(prefetchFor/max(p.busy, 1)), wire.MaxPrefetch)
}

// grant tells the broker of the consumer's credit, if it has changed enough to matter.
func (c *Consumer) grant() {
	if !c.opened || c.releases > 0 || c.closed || c.session.stopped {
		return
	}
	wanted := uint64(min(max(c.pace.window, c.waiters, c.lacking), wire.MaxPrefetch))
	flow := wire.Flow{
		Consumer:  c.number,
		UpTo:      c.received - uint64(len(c.buffer)) + wanted,
		UpToBytes: c.receivedBytes - c.bufferedBytes + wire.MaxPrefetchBytes,
		Taken:     c.received,
		Waiting:   c.waiters > 0 && len(c.buffer) == 0,
	}
	switch {
	case flow.Waiting != c.told.Waiting:
	case wanted == 0:
		return
	case flow.UpTo >= c.told.UpTo+(wanted+1)/2:
	case flow.Waiting && flow.UpTo > c.told.UpTo:
	case flow.UpToBytes >= c.told.UpToBytes+wire.MaxPrefetchBytes/2:
	default:
		return
	}
	for _, d := range c.buffer {
		flow.Taken = min(flow.Taken, d.id.Number-1)
	}
	c.told = flow
	c.granted = max(c.granted, flow.UpTo)
	c.conn.tell(&flow)
}

// recall answers the broker's call for the prefetch. A receive or a listener that has just
// been woken takes its message first, or two could pass one back and forth for ever.
func (c *Consumer) recall() {
	c.recalled = true
	if c.waiters == 0 || len(c.buffer) == 0 {
		c.release()
	}
}

// release gives back, uncounted, the buffer and whatever is on its way.
func (c *Consumer) release() {
	owed := c.recalled || len(c.buffer) > 0 || c.granted > c.received
	c.recalled = false
	if owed && c.opened && c.releases == 0 && !c.closed {
		c.sendRelease(nil)
	}
}

// putBack releases a message that left the buffer but never reached application code.
func (c *Consumer) putBack(d *Delivery) {
	if d.transport == c.conn.transport {
		c.sendRelease([]uint64{d.id.Number})
	}
}

func (c *Consumer) sendRelease(numbers []uint64) *call {
	for _, d := range c.buffer {
		numbers = append(numbers, d.id.Number)
	}
	if len(c.buffer) > 0 {
		c.pace.window /= 2
	}
	c.buffer = nil
	c.bufferedBytes = 0
	c.releases++
	c.disturbances++
	t := c.conn.transport
	k := &call{command: &wire.Release{Consumer: c.number, Numbers: numbers, Received: c.received, Close: c.closed}}
	k.then = func() {
		if c.conn.transport == t {
			c.releases--
			c.told = wire.Flow{UpTo: c.received}
			c.granted = c.received
			c.changed.raise()
		}
	}
	return c.conn.start(k)
}

// head returns the message that is next, if one may be delivered now.
func (c *Consumer) head(now time.Time) *Delivery {
	if len(c.buffer) == 0 || c.closed || c.session.stopped || !c.conn.transport.alive(now) {
		return nil
	}
	d := c.buffer[0]
	if c.expired(d, now) {
		c.release()
		c.conn.ping() // in case it is the clocks that have drifted
		return nil
	}
	return d
}

func (c *Consumer) expired(d *Delivery, now time.Time) bool {
	return d.Expires != 0 && now.Add(c.conn.clock.skew).UnixNano() >= d.Expires
}

// pop takes the head out of the buffer.
func (c *Consumer) pop(now time.Time) {
	c.bufferedBytes -= c.buffer[0].size
	c.buffer[0], c.buffer = nil, c.buffer[1:]
	c.pace.handed = now
}

// stopWaiting follows a wait, or a hand-over, with what the broker needs to hear.
func (c *Consumer) stopWaiting() {
	if c.recalled {
		c.release()
	}
	c.grant()
}

// ConfirmSelector tells the broker, before the first message is asked for, that the consumer
// is here to stay. If this fails, the first credit says the same.
func (c *Consumer) ConfirmSelector(ctx context.Context) {
	c.conn.mu.Lock()
	defer c.conn.mu.Unlock()
	if c.opened {
		_ = c.conn.await(ctx, c.conn.start(&call{command: &wire.Flow{Consumer: c.number}, onlyNow: true}))
	}
}
