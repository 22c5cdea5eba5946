package broker

import "github.com/postbag/postbag/adapter/internal/queue"

// memoryUse counts the messages that skip the disk. A body that several
// subscriptions share counts once.
type memoryUse struct {
	bytes int64
	// sharers holds the number of items of each topic's body.
	sharers map[*[]byte]int
}

func (b *Broker) memoryOf(q *destination) *memoryUse {
	if q.isVolatile() {
		return &b.fleeting
	}
	return &b.memory
}

func (m *memoryUse) add(it *queue.Item, p parcel) {
	it.Body = p.data
	if m.bytes += itemOverhead; m.sharers[p.data] == 0 {
		m.bytes += int64(it.Size)
	}
	if p.Destination.Topic {
		m.sharers[p.data]++
	}
}

func (m *memoryUse) drop(it *queue.Item) {
	m.bytes -= itemOverhead
	if m.sharers[it.Body] > 1 {
		m.sharers[it.Body]--
		return
	}
	delete(m.sharers, it.Body)
	m.bytes -= int64(it.Size)
}
