package postgres

import (
	"cmp"
	"math"
	"slices"

	"github.com/postbag/postbag/adapter/internal/store"
)

const (
	// A write deletes about this much, so that a purge holds up no other queue. It puts the rest
	// off, and each later write deletes as much again.
	maxRemovedMessages = 5000
	maxRemovedBytes    = 16 << 20
	// A range below both of these is deleted at once, since putting it off would cost as much.
	fewMessages = 50
	fewBytes    = 256 << 10
)

// depths holds how much each queue has, to estimate the size of what is settled.
type depths map[uint64]depth

type depth struct{ messages, bytes int64 }

func (d depths) add(queue uint64, bytes int64) {
	d[queue] = depth{d[queue].messages + 1, d[queue].bytes + bytes}
}

// take returns the size of so many average messages.
func (d depths) take(queue uint64, messages int64) (bytes int64) {
	before := d[queue]
	if messages >= before.messages {
		delete(d, queue)
		return before.bytes
	}
	bytes = before.bytes / before.messages * messages
	d[queue] = depth{before.messages - messages, before.bytes - bytes}
	return bytes
}

// seqRanges is columns of a queue, a first number and a last one.
type seqRanges struct{ queues, firsts, lasts []int64 }

func (r *seqRanges) add(queue, first, last int64) {
	r.queues = append(r.queues, queue)
	r.firsts = append(r.firsts, first)
	r.lasts = append(r.lasts, last)
}

func (w *write) remove(storeID int32, settled []store.Key, droppedQueues []int64, d depths) {
	var now, later seqRanges
	var removedBytes int64
	slices.SortFunc(settled, func(a, b store.Key) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Seq, b.Seq)) })
	for len(settled) > 0 {
		first, length := settled[0], consecutive(settled)
		bytes := d.take(first.Queue, length)
		fits := w.removedMessages+length <= maxRemovedMessages && removedBytes+bytes <= maxRemovedBytes
		when := &later
		if fits || (length < fewMessages && bytes < fewBytes) {
			when = &now
			w.removedMessages += length
			removedBytes += bytes
		}
		when.add(int64(first.Queue), int64(first.Seq), int64(settled[length-1].Seq))
		settled = settled[length:]
	}
	for _, queue := range droppedQueues {
		delete(d, uint64(queue))
		later.add(queue, 0, math.MaxInt64)
	}
	if len(now.queues) > 0 {
		w.statements = append(w.statements, sql("SELECT postbag_store_remove($1, $2, $3, $4)", storeID, now.queues, now.firsts, now.lasts))
	}
	if len(later.queues) > 0 {
		const putOff = "INSERT INTO postbag_store_removal SELECT $1, unnest($2), unnest($3), unnest($4) ON CONFLICT DO NOTHING"
		w.statements = append(w.statements, sql(putOff, storeID, later.queues, later.firsts, later.lasts))
		w.putsOffRemovals = true
	}
}

// consecutive returns how many keys at the start follow each other in one queue.
func consecutive(keys []store.Key) int64 {
	length := 1
	for length < len(keys) && keys[length] == (store.Key{Queue: keys[0].Queue, Seq: keys[0].Seq + uint64(length)}) {
		length++
	}
	return int64(length)
}
