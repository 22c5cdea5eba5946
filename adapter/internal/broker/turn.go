package broker

import (
	"time"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/wire"
)

// turn is what has happened since the lock was taken.
type turn struct {
	// now is the wall clock, in Unix nanoseconds, for the times of messages. uptime is the
	// monotonic clock, in nanoseconds since the start, for every timeout and timer.
	now, uptime int64
	ops         []store.Op
	outputs     []output
	// stirred holds the queues that may have something to do.
	stirred []*destination
}

// output is something that must wait for the journal: events for a client, or
// a function that does not block.
type output struct {
	peer   Peer
	events []wire.Event
	run    func()
}

// do runs one turn, unless the broker has stopped.
func (b *Broker) do(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.ctx.Err() != nil {
		return
	}
	b.readClocks()
	change()
	for b.tendQueues(); b.net.stirred; b.tendQueues() {
		b.tendNetwork()
	}
	b.cache.trim()
	if b.ctx.Err() == nil { // a turn that found damage stores and says nothing
		b.endTurn()
	}
}

func (b *Broker) readClocks() {
	b.now = time.Now().Add(b.Faults.clockError).UnixNano()
	b.uptime = int64(time.Since(b.started)) + 1 // 0 stands for no time
}

// after returns the uptime at which a timeout that starts now ends.
func (b *Broker) after(timeout time.Duration) int64 { return b.uptime + int64(timeout) }

// uptimeAt converts a time of the wall clock, as that is set now.
func (b *Broker) uptimeAt(wall int64) int64 {
	if wall == queue.Never {
		return queue.Never
	}
	return wall - b.now + b.uptime
}

func (b *Broker) tendQueues() {
	for i := 0; i < len(b.stirred); i++ { // tending one queue can stir another
		q := b.stirred[i]
		b.stirred[i], q.stirred = nil, false
		if !q.deleted {
			b.tend(q)
		}
	}
	b.stirred = b.stirred[:0]
}

// overtime reports whether work that can be continued should let others have the lock.
func (b *Broker) overtime() bool {
	const longTurn = 5 * time.Millisecond
	return int64(time.Since(b.started)) > b.after(longTurn)
}

func (b *Broker) endTurn() {
	ops, outputs := b.ops, b.outputs
	b.ops, b.outputs = nil, nil
	if len(ops) == 0 && len(outputs) == 0 {
		return
	}
	release := func() {
		for _, o := range outputs {
			if o.run != nil {
				o.run()
			} else {
				o.peer.Send(o.events)
				b.unflushed = append(b.unflushed, o.peer)
			}
		}
	}
	if b.store == nil || !b.store.Append(store.Entry{Ops: ops, Urgent: len(outputs) > 0, Stored: release}) {
		release()
		b.flush()
	}
}

// flush follows the release of one turn, or of all that shared a write. Only
// one goroutine releases at a time.
func (b *Broker) flush() {
	for _, peer := range b.unflushed {
		peer.Flush()
	}
	clear(b.unflushed)
	b.unflushed = b.unflushed[:0]
	b.flushes.Add(1)
}

func (b *Broker) journal(op store.Op) {
	if b.store != nil {
		b.ops = append(b.ops, op)
	}
}

// whenStored runs a function, which must not block, once this turn is stored.
func (b *Broker) whenStored(run func()) { b.outputs = append(b.outputs, output{run: run}) }

// emit tells a client something once this turn is stored.
func (c *Conn) emit(e wire.Event) {
	b := c.broker
	if c.output >= len(b.outputs) || b.outputs[c.output].peer != c.peer {
		c.output = len(b.outputs)
		b.outputs = append(b.outputs, output{peer: c.peer})
	}
	b.outputs[c.output].events = append(b.outputs[c.output].events, e)
}

// stir has a queue tended before the turn ends.
func (b *Broker) stir(q *destination) {
	if !q.stirred {
		q.stirred = true
		b.stirred = append(b.stirred, q)
	}
}
