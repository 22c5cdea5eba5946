package core

import (
	"github.com/postbag/postbag/adapter/internal/queue"
)

// memoryUse counts the messages that skip the store. A body that several subscriptions share counts once.
type memoryUse struct {
	bytes int64
	// sharers holds the number of items of each topic's body.
	sharers map[*[]byte]int
}

func (u *memoryUse) add(it *queue.Item, m Message) {
	it.Body = m.Data
	u.bytes += itemOverhead
	if u.sharers[m.Data] == 0 {
		u.bytes += int64(it.Size)
	}
	if m.Envelope.Destination.Topic {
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

// memoryNeed is what a commit would add to a memoryUse.
type memoryNeed struct {
	bytes int64
	last  *[]byte
}

func (n *memoryNeed) add(m Message) {
	n.bytes += itemOverhead
	if n.last != m.Data {
		n.bytes += int64(m.Envelope.Size())
		n.last = m.Data
	}
}
