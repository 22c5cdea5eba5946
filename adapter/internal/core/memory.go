package core

import (
	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// memoryUse counts the messages that skip the store. A body that several subscriptions share counts once.
type memoryUse struct {
	bytes int64
	// sharers holds the number of items of each topic's body.
	sharers map[*[]byte]int
}

func (u *memoryUse) add(it *queue.Item, m *Message) {
	it.Body = m.Data
	u.bytes += itemOverhead
	if u.sharers[m.Data] == 0 {
		u.bytes += int64(it.Size)
	}
	if m.isShared() {
		u.sharers[m.Data]++
	}
}

func (u *memoryUse) drop(it *queue.Item) {
	u.bytes -= itemOverhead
	if u.sharers[it.Body] > 1 {
		u.sharers[it.Body]--
		return
	}
	delete(u.sharers, it.Body)
	u.bytes -= int64(it.Size)
}

// need is what a commit would add to a memoryUse, or to the disk.
type need struct {
	bytes int64
	last  *Message
}

// with counts a body once for the copies that follow each other.
func (n need) with(m *Message, bodyBytes, copyBytes int) need {
	n.bytes += int64(copyBytes)
	if n.last != m {
		n.bytes += int64(bodyBytes)
		n.last = m
	}
	return n
}

const (
	// indexedBytes is about what a stored message takes in memory.
	indexedBytes = 96
	// Sends are refused when the live heap passes this part of the limit, which leaves the rest to the collector, the
	// engine and draining. A commit that also acknowledges has a reserve.
	sendsHeapPercent, settlingHeapPercent = 55, 70
)

// checkHeap refuses sends before the process runs out of memory. A broker that holds little
// takes them all the same, because the memory is then that of the program around it.
func (d *Sending) checkHeap(settling bool) error {
	c := d.core
	limit := c.options.MemoryLimit
	held := c.indexed*indexedBytes + d.memory.bytes + d.transientMemory.bytes
	if limit == 0 || (held < limit/16 && (c.store == nil || !c.store.IsBehind())) {
		return nil
	}
	percent := int64(sendsHeapPercent)
	if settling {
		percent = settlingHeapPercent
	}
	heap := c.env.LiveHeap()
	if heap <= limit/100*percent {
		return nil
	}
	err := fault.New(fault.Full, "the broker holds %d messages and uses %d of its %d MiB of memory, of which the rest is kept so that consumers can drain",
		c.indexed, heap>>20, limit>>20)
	return lackingSpace(wire.Heap, 0, settling, err)
}
