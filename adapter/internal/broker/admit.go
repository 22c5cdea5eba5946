package broker

import (
	"cmp"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// admit reports why there is no room for the placements.
func (b *Broker) admit(placements []placement, acks []*handover) error {
	var disk int64
	var memory, fleeting memoryDemand
	for _, p := range placements {
		if err := b.fitsStore(p.parcel); err != nil {
			return err
		}
		switch {
		case p.missed:
		case b.stores(p.queue, p.parcel):
			disk += int64(len(*p.parcel.data))
			if err := b.store.AdmitQueue(p.queue.id); err != nil {
				return lacking(wire.Disk, p.queue.id, 0, 0, err)
			}
		case p.queue.isVolatile():
			fleeting.add(p.parcel)
		default:
			memory.add(p.parcel)
		}
	}
	return cmp.Or(
		b.roomForPlanned(placements),
		roomInQueues(placements, acks),
		b.roomInMemory(wire.Memory, memory.bytes),
		b.roomInMemory(wire.TransientMemory, fleeting.bytes),
		b.roomOnDisk(disk),
	)
}

// fitsStore applies to every message, since any may have to be stored when it dies.
func (b *Broker) fitsStore(p parcel) error {
	if b.maxMessage > 0 && p.Size() > b.maxMessage {
		return fault.New(fault.LimitExceeded, "the message has %d bytes, and the JetStream cluster's max_payload leaves room for %d", p.Size(), b.maxMessage)
	}
	return nil
}

// roomInQueues lets what a commit acknowledges make room in its queue.
func roomInQueues(placements []placement, acks []*handover) error {
	type growth struct {
		messages int
		bytes    int64
	}
	limited := map[*destination]growth{}
	for _, p := range placements {
		if limits := p.queue.Settings; limits.MaxMessages > 0 || limits.MaxBytes > 0 {
			g := limited[p.queue]
			limited[p.queue] = growth{g.messages + 1, g.bytes + int64(p.parcel.Size())}
		}
	}
	for q, g := range limited {
		if err := q.everFits(g.messages, g.bytes); err != nil {
			return err
		}
	}
	for _, h := range acks {
		if g, ok := limited[h.consumer.queue]; ok {
			limited[h.consumer.queue] = growth{g.messages - 1, g.bytes - int64(h.item.Size)}
		}
	}
	for q, g := range limited {
		if err := q.room(g.messages, g.bytes); err != nil {
			return lacking(wire.QueueLimits, q.id, g.messages, g.bytes, err)
		}
	}
	return nil
}

// neverFits is the kind of a refusal that no wait will cure.
const neverFits = fault.Full | fault.LimitExceeded

// everFits reports why even an empty queue would have no room.
func (q *destination) everFits(messages int, bytes int64) error {
	switch limits := q.Settings; {
	case limits.MaxMessages > 0 && messages > limits.MaxMessages:
		return fault.New(neverFits, "%s holds at most %d messages (max_messages), so %d can never fit", q, limits.MaxMessages, messages)
	case limits.MaxBytes > 0 && bytes > limits.MaxBytes:
		return fault.New(neverFits, "%s holds at most %d bytes (max_bytes), so %d can never fit", q, limits.MaxBytes, bytes)
	}
	return nil
}

// fits reports whether a queue can grow by so many messages and bytes.
func (q *destination) fits(messages int, bytes int64) bool {
	counts, limits := q.Counts(), q.Settings
	return (messages <= 0 || limits.MaxMessages == 0 || counts.Depth+messages <= limits.MaxMessages) &&
		(bytes <= 0 || limits.MaxBytes == 0 || counts.Bytes+bytes <= limits.MaxBytes)
}

// room reports why it cannot.
func (q *destination) room(messages int, bytes int64) error {
	switch counts, limits := q.Counts(), q.Settings; {
	case !q.fits(messages, 0):
		return fault.New(fault.Full, "%s holds %d of its maximum of %d messages (max_messages)", q, counts.Depth, limits.MaxMessages)
	case !q.fits(0, bytes):
		return fault.New(fault.Full, "%s holds %d of its maximum of %d bytes (max_bytes), and %d more do not fit",
			q, counts.Bytes, limits.MaxBytes, bytes)
	}
	return nil
}

// memoryDemand counts a body once, however many copies share it.
type memoryDemand struct {
	bytes int64
	last  *[]byte
}

func (d *memoryDemand) add(p parcel) {
	if d.bytes += itemOverhead; d.last != p.data {
		d.bytes, d.last = d.bytes+int64(p.Size()), p.data
	}
}

func (b *Broker) roomInMemory(memory wire.Resource, bytes int64) error {
	used := b.memory.bytes
	if memory == wire.TransientMemory {
		used = b.fleeting.bytes
	}
	switch {
	case bytes > b.MaxMemory:
		return fault.New(neverFits, "memory-only messages have a budget of %d bytes (max_memory), so %d can never fit", b.MaxMemory, bytes)
	case bytes > 0 && bytes > b.MaxMemory-used:
		err := fault.New(fault.Full, "memory-only messages take %d of their budget of %d bytes (max_memory), and %d more do not fit", used, b.MaxMemory, bytes)
		return lacking(memory, 0, 0, bytes, err)
	}
	return nil
}

func (b *Broker) roomOnDisk(bytes int64) error {
	if bytes == 0 {
		return nil
	}
	if err := b.store.AdmitSend(bytes); err != nil {
		return lacking(wire.Disk, 0, 0, bytes, err)
	}
	return nil
}
