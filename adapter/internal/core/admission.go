package core

import (
	"cmp"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/wire"
)

// neverFits is the kind of a refusal that no wait will cure.
const neverFits = fault.Full | fault.LimitExceeded

// Admit reports why there is no room for the targets. It also decides which are stored, and which missed.
func (d *Sending) Admit(targets []Target) error { return d.admit(targets, nil) }

// admit lets what a commit acknowledges make room in its queue.
func (d *Sending) admit(targets []Target, acks []*delivery) error {
	if len(targets) == 0 {
		return nil
	}
	for i, t := range targets {
		if i > 0 && t.Message == targets[i-1].Message {
			continue
		}
		if err := d.CheckSize(t.Message); err != nil {
			return err
		}
	}
	if err := d.core.Catalog.checkRoomForPlanned(targets); err != nil {
		return err
	}
	if err := checkQueueLimits(targets, acks); err != nil {
		return err
	}
	err := d.checkSpace(targets, acks)
	if IsShortage(err) && d.passOverSlow(targets) {
		err = d.checkSpace(targets, acks)
	}
	return err
}

// checkSpace has the messages that do not fit in memory spill to the store, if there is one.
func (d *Sending) checkSpace(targets []Target, acks []*delivery) error {
	const storedCopyBytes = 16
	var fromDisk, fromTransient bool
	fromMemory := targets[0].Message.freesMemory
	for _, ack := range acks {
		fromDisk = fromDisk || ack.item.Stored
		fromMemory = fromMemory || (!ack.item.Stored && !ack.to.queue.transient)
		fromTransient = fromTransient || ack.to.queue.transient
	}

	var disk, memory, transient need
	added := 0
	for i, t := range targets {
		if t.Missed {
			continue
		}
		added++
		stored := d.core.stores(t.Queue, t.Message)
		switch {
		case stored:
		case t.Queue.transient:
			stored = !d.keepInMemory(t, &transient, wire.TransientMemory, fromTransient)
		default:
			stored = !d.keepInMemory(t, &memory, wire.Memory, fromMemory)
		}
		if stored {
			disk = disk.with(t.Message, len(*t.Message.Data), storedCopyBytes)
		}
		targets[i].stored = stored
	}
	err := cmp.Or(
		d.checkMemory(wire.Memory, memory.bytes, fromMemory),
		d.checkMemory(wire.TransientMemory, transient.bytes, fromTransient),
		d.checkDisk(disk.bytes, fromDisk),
	)
	if err == nil && added > len(acks) {
		err = d.checkHeap(len(acks) > 0)
	}
	return err
}

// keepInMemory adds a target to what its commit needs, unless it is to spill. A transient queue spills once
// it has a quarter of the budget, so that slow subscribers leave the memory to those that keep up.
func (d *Sending) keepInMemory(t Target, needed *need, which wire.Resource, settling bool) bool {
	more := needed.with(t.Message, t.Message.Envelope.Size(), itemOverhead)
	isBehind := t.Queue.transient && t.Queue.Weight() > d.budget()/4
	if d.core.options.Persistent && (isBehind || !d.fitsMemory(which, more.bytes, settling)) {
		return false
	}
	*needed = more
	return true
}

// budget is max_memory. Where the rest can spill, it is also small beside the process's limit.
func (d *Sending) budget() int64 {
	if o := &d.core.options; o.Persistent && o.MemoryLimit > 0 {
		return min(o.MaxMemory, o.MemoryLimit/8)
	}
	return d.core.options.MaxMemory
}

// AdmitStored reports why a queue cannot take a message of a Size now, which is to be stored. The queue is nil if it does not exist.
func (d *Sending) AdmitStored(q *Queue, size int64) error {
	if q == nil {
		return d.checkDisk(size+itemOverhead, false)
	}
	return cmp.Or(d.CheckSend(q.Def.destination()), q.checkRoom(1, size), d.checkDisk(size+itemOverhead, false), d.checkHeap(false))
}

// CheckSize applies to every message, since any may have to be stored when it dies.
func (d *Sending) CheckSize(m *Message) error {
	if size := m.Envelope.Size(); d.maxMessage > 0 && size > d.maxMessage {
		return fault.New(fault.LimitExceeded, "the message has %d bytes, and the JetStream cluster's max_payload leaves room for %d", size, d.maxMessage)
	}
	return nil
}

func (d *Sending) memoryUsed(which wire.Resource) int64 {
	if which == wire.TransientMemory {
		return d.transientMemory.bytes
	}
	return d.memory.bytes
}

// fitsMemory gives a commit that also settles such messages a reserve beyond the budget.
// Otherwise a backlog that fills the budget could never be forwarded, and so never shrink.
func (d *Sending) fitsMemory(which wire.Resource, bytes int64, settling bool) bool {
	budget := d.budget()
	var reserve int64
	if settling {
		reserve = max(budget/8, bytes)
	}
	return bytes == 0 || (bytes <= budget && bytes-reserve <= budget-d.memoryUsed(which))
}

func (d *Sending) checkMemory(which wire.Resource, bytes int64, settling bool) error {
	switch budget := d.budget(); {
	case d.fitsMemory(which, bytes, settling):
		return nil
	case bytes > budget:
		return fault.New(neverFits, "memory-only messages have a budget of %d bytes (max_memory), so %d can never fit", budget, bytes)
	default:
		err := fault.New(fault.Full, "memory-only messages take %d of their budget of %d bytes (max_memory), and %d more do not fit", d.memoryUsed(which), budget, bytes)
		return lackingSpace(which, bytes, settling, err)
	}
}

// checkDisk lets a commit that settles stored messages use the store's reserve, for the same reason.
func (d *Sending) checkDisk(bytes int64, settling bool) error {
	if bytes == 0 {
		return nil
	}
	if err := d.core.store.AdmitSend(bytes+d.core.branches.reservedBytes(), settling); err != nil {
		return lackingSpace(wire.Disk, bytes, settling, err)
	}
	return nil
}
