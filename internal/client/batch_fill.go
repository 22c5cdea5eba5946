package client

import (
	"context"
	"slices"
	"time"

	"github.com/postbag/postbag/internal/wire"
)

// maxBatchBytes ends the filling of a batch, whose messages are all in memory.
const maxBatchBytes = 64 << 20

// BatchListener is application code that takes several messages at once, in a transacted session.
type BatchListener struct {
	Backoff
	// Size is the most messages, and Wait the longest that the first waits for the rest.
	Size int
	Wait time.Duration
	// Handle sends for each delivery with the permit of the same index, and revokes the permits. Its failures are
	// nil or have the same indexes. After an error, the deliveries without a failure are neither done nor known to be at fault.
	Handle func([]*Delivery, []*Permit) (failures []error, err error)
	// Failed is told of each message that returns with an error of its own.
	Failed func(*Delivery, error)
}

// ListenBatch is Listen for batches.
func (c *Consumer) ListenBatch(ctx context.Context, t BatchListener) error {
	return c.listen(ctx, t.Size, func(waiting context.Context) { c.handleBatch(ctx, waiting, &t) })
}

// runsAlone reports whether a message has a batch to itself. If it may have crashed
// a process, another crash must be charged to it alone. A serial queue sends no second message.
func (d *Delivery) runsAlone() bool { return d.maybeDelivered || d.isolated || d.serial }

func (c *Consumer) handleBatch(ctx, waiting context.Context, t *BatchListener) {
	isolated := c.buffer[0].isolated
	var batch []*Delivery
	if !c.buffer[0].runsAlone() {
		batch = c.fill(waiting, t)
	}
	c.lacking = 0
	unlock := c.lockForListener(waiting, isolated)
	if unlock == nil {
		c.putBackAll(batch)
		return
	}
	defer func() { <-c.session.listenerLock }()
	defer unlock()
	if batch == nil {
		if d := c.takeHead(ctx, isolated); d != nil {
			batch = []*Delivery{d}
		}
	}
	batch = c.keepDeliverable(waiting, batch)
	if len(batch) == 0 {
		return
	}
	started := time.Now()
	c.runBatch(ctx, t, batch)
	// A quick handler has its next batch at hand. A slow one keeps nothing from the others.
	c.pace = pace{}
	if time.Since(started) < prefetchFor {
		c.pace.window = min(t.Size, wire.MaxPrefetch)
	}
}

// fill takes messages out of the buffer as they come, so that they are not recalled for
// another consumer whose batch is filling too. It waits without the isolation lock.
func (c *Consumer) fill(waiting context.Context, t *BatchListener) (batch []*Delivery) {
	filling, cancel := context.WithTimeout(waiting, t.Wait)
	defer cancel()
	transport := c.conn.transport
	var bytes uint64
	for len(batch) < t.Size && bytes < maxBatchBytes && c.conn.transport == transport {
		now := time.Now()
		switch d := c.head(now); {
		case d != nil && !d.runsAlone():
			c.pop(now)
			batch = append(batch, d)
			bytes += d.size
		case d != nil || filling.Err() != nil || c.broken() != nil:
			return batch
		default:
			c.lacking = t.Size - len(batch)
			c.awaitChange(filling)
		}
	}
	return batch
}

// keepDeliverable gives back, uncounted, what has expired while the batch filled, or all if listening has ended.
func (c *Consumer) keepDeliverable(waiting context.Context, batch []*Delivery) []*Delivery {
	now := time.Now()
	if len(batch) == 0 || waiting.Err() != nil || c.session.stopped || !batch[0].transport.alive(now) {
		c.putBackAll(batch)
		return nil
	}
	var expired []*Delivery
	batch = slices.DeleteFunc(batch, func(d *Delivery) bool {
		if !c.expired(d, now) {
			return false
		}
		expired = append(expired, d)
		return true
	})
	c.putBackAll(expired)
	c.stopWaiting()
	return batch
}

// putBackAll is putBack for messages of one transport.
func (c *Consumer) putBackAll(deliveries []*Delivery) {
	if len(deliveries) == 0 || deliveries[0].transport != c.conn.transport {
		return
	}
	numbers := make([]uint64, len(deliveries))
	for i, d := range deliveries {
		numbers[i] = d.id.Number
	}
	c.sendRelease(numbers)
}
