package core

import (
	"cmp"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// neverFits is the kind of a refusal that no wait will cure.
const neverFits = fault.Full | fault.LimitExceeded

// Admit reports why there is no room for the targets.
func (d *Sending) Admit(targets []Target) error { return d.admit(targets, nil) }

// admit lets what a commit acknowledges make room in its queue.
func (d *Sending) admit(targets []Target, acks []*delivery) error {
	var diskBytes int64
	var stored, transient memoryNeed
	for _, t := range targets {
		if err := d.CheckSize(t.Message); err != nil {
			return err
		}
		switch {
		case t.Missed:
		case d.core.stores(t.Queue, t.Message):
			diskBytes += int64(len(*t.Message.Data))
			if err := d.checkStoreTakes(t.Queue.ID); err != nil {
				return err
			}
		case t.Queue.transient:
			transient.add(t.Message)
		default:
			stored.add(t.Message)
		}
	}
	var fromDisk, fromMemory, fromTransient bool
	for _, ack := range acks {
		fromDisk = fromDisk || ack.item.Stored
		fromMemory = fromMemory || (!ack.item.Stored && !ack.consumer.queue.transient)
		fromTransient = fromTransient || ack.consumer.queue.transient
	}
	return cmp.Or(
		d.core.Catalog.checkRoomForPlanned(targets),
		checkQueueLimits(targets, acks),
		d.checkMemory(wire.Memory, stored.bytes, fromMemory),
		d.checkMemory(wire.TransientMemory, transient.bytes, fromTransient),
		d.checkDisk(diskBytes, fromDisk),
	)
}

// AdmitStored reports why a queue cannot take a message of a Size now, which is to be stored. The queue is nil if it does not exist.
func (d *Sending) AdmitStored(q *Queue, size int64) error {
	if q == nil {
		return d.checkDisk(size+itemOverhead, false)
	}
	return cmp.Or(d.CheckSend(q.Def.destination()), q.checkRoom(1, size), d.checkStoreTakes(q.ID), d.checkDisk(size+itemOverhead, false))
}

// CheckSize applies to every message, since any may have to be stored when it dies.
func (d *Sending) CheckSize(m Message) error {
	if size := m.Envelope.Size(); d.maxMessage > 0 && size > d.maxMessage {
		return fault.New(fault.LimitExceeded, "the message has %d bytes, and the JetStream cluster's max_payload leaves room for %d", size, d.maxMessage)
	}
	return nil
}

func checkQueueLimits(targets []Target, acks []*delivery) error {
	type growth struct {
		messages int
		bytes    int64
	}
	var limited []*Queue
	grows := map[*Queue]growth{}
	for _, t := range targets {
		if limits := t.Queue.Def.Settings; limits.MaxMessages == 0 && limits.MaxBytes == 0 {
			continue
		}
		g, seen := grows[t.Queue]
		if !seen {
			limited = append(limited, t.Queue)
		}
		grows[t.Queue] = growth{g.messages + 1, g.bytes + int64(t.Message.Envelope.Size())}
	}
	for _, q := range limited {
		if err := q.checkEverFits(grows[q].messages, grows[q].bytes); err != nil {
			return err
		}
	}
	for _, ack := range acks {
		if g, found := grows[ack.consumer.queue]; found {
			grows[ack.consumer.queue] = growth{g.messages - 1, g.bytes - int64(ack.item.Size)}
		}
	}
	for _, q := range limited {
		g := grows[q]
		if err := q.checkRoom(g.messages, g.bytes); err != nil {
			return lacking(wire.QueueLimits, q.ID, g.messages, g.bytes, err)
		}
	}
	return nil
}

// checkEverFits reports why even an empty queue would have no room.
func (q *Queue) checkEverFits(messages int, bytes int64) error {
	switch limits := q.Def.Settings; {
	case limits.MaxMessages > 0 && messages > limits.MaxMessages:
		return fault.New(neverFits, "%s holds at most %d messages (max_messages), so %d can never fit", q, limits.MaxMessages, messages)
	case limits.MaxBytes > 0 && bytes > limits.MaxBytes:
		return fault.New(neverFits, "%s holds at most %d bytes (max_bytes), so %d can never fit", q, limits.MaxBytes, bytes)
	}
	return nil
}

// Fits reports whether the queue's limits let it grow by so many messages and bytes.
func (q *Queue) Fits(messages int, bytes int64) bool {
	counts, limits := q.Messages.Counts(), q.Def.Settings
	return (messages <= 0 || limits.MaxMessages == 0 || counts.Depth+messages <= limits.MaxMessages) &&
		(bytes <= 0 || limits.MaxBytes == 0 || counts.Bytes+bytes <= limits.MaxBytes)
}

// checkRoom reports why they do not.
func (q *Queue) checkRoom(messages int, bytes int64) error {
	switch counts, limits := q.Messages.Counts(), q.Def.Settings; {
	case !q.Fits(messages, 0):
		return fault.New(fault.Full, "%s holds %d of its maximum of %d messages (max_messages)", q, counts.Depth, limits.MaxMessages)
	case !q.Fits(0, bytes):
		return fault.New(fault.Full, "%s holds %d of its maximum of %d bytes (max_bytes), and %d more do not fit",
			q, counts.Bytes, limits.MaxBytes, bytes)
	}
	return nil
}

// checkMemory gives a commit that also settles such messages a reserve beyond the budget.
// Otherwise a backlog that fills the budget could never be forwarded, and so never shrink.
func (d *Sending) checkMemory(which wire.Resource, bytes int64, settling bool) error {
	used, budget := d.memory.bytes, d.core.options.MaxMemory
	if which == wire.TransientMemory {
		used = d.transientMemory.bytes
	}
	var reserve int64
	if settling {
		reserve = max(budget/8, bytes)
	}
	switch {
	case bytes > budget:
		return fault.New(neverFits, "memory-only messages have a budget of %d bytes (max_memory), so %d can never fit", budget, bytes)
	case bytes > 0 && bytes-reserve > budget-used:
		err := fault.New(fault.Full, "memory-only messages take %d of their budget of %d bytes (max_memory), and %d more do not fit", used, budget, bytes)
		return lackingSpace(which, bytes, settling, err)
	}
	return nil
}

func (d *Sending) checkStoreTakes(queueID uint64) error {
	if err := d.core.store.AdmitQueue(queueID); err != nil {
		return lacking(wire.Disk, queueID, 0, 0, err)
	}
	return nil
}

// checkDisk lets such a commit use the store's reserve, for the same reason.
func (d *Sending) checkDisk(bytes int64, settling bool) error {
	if bytes == 0 {
		return nil
	}
	if err := d.core.store.AdmitSend(bytes, settling); err != nil {
		return lackingSpace(wire.Disk, bytes, settling, err)
	}
	return nil
}
