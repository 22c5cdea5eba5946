package postgres

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/postbag/postbag/adapter/internal/store"
)

const (
	// maxStatementBytes is about the most that one statement inserts, because the server copies its arguments several times.
	maxStatementBytes = 8 << 20
	// A write deletes no longer range of messages than this, so that a purge holds up no other queue.
	// Later writes carry on with it, each up to these limits.
	maxRemovedMessages = 5000
	maxRemovedBytes    = 32 << 20
)

// write is ops as SQL.
type write struct {
	// changes is its row of the log, and statements are for the other tables.
	changes    []byte
	statements []statement
	// addedBytes is the size of the new rows, and removedMessages counts those that it deletes.
	addedBytes, removedMessages int64
	// putsOffRemovals says that later writes must delete some of its messages.
	putsOffRemovals bool
}

func newWrite(storeID int32, ops []store.Op) (*write, error) {
	w := new(write)
	var added newRows
	var settled []store.Key
	var logged []store.Op
	lastSeqs := map[uint64]uint64{}
	// A nil definition is that of a dropped queue.
	definitions := map[uint64][]byte{}
	for _, op := range ops {
		switch op := op.(type) {
		case *store.Beat:
			continue
		case *store.Put:
			if err := added.add(op); err != nil {
				return nil, err
			}
			if added.bytes >= maxStatementBytes {
				w.insert(storeID, &added)
			}
			for place := range op.All {
				lastSeqs[place.Queue] = max(lastSeqs[place.Queue], place.Seq)
			}
			continue
		case *store.Settle:
			settled = append(settled, op.Key)
		case *store.Define:
			definitions[op.Queue] = append([]byte{}, op.Definition...)
		case *store.Drop:
			definitions[op.Queue] = nil
		}
		logged = append(logged, op)
	}
	for queue, seq := range lastSeqs {
		logged = append(logged, &store.Reserve{Key: store.Key{Queue: queue, Seq: seq}})
	}
	w.changes = encodeChanges(logged)
	w.insert(storeID, &added)
	dropped := w.define(storeID, definitions)
	w.remove(storeID, settled, dropped)
	return w, nil
}

// insert empties the rows.
func (w *write) insert(storeID int32, rows *newRows) {
	if len(rows.queues) > 0 {
		w.statements = append(w.statements, rows.statement(storeID))
		w.addedBytes += rows.bytes
		*rows = newRows{}
	}
}

func (w *write) define(storeID int32, definitions map[uint64][]byte) (dropped []int64) {
	const upsert = `INSERT INTO postbag_store_queue SELECT $1, unnest($2), unnest($3)
		ON CONFLICT (store, id) DO UPDATE SET definition = excluded.definition`
	var ids []int64
	var defined [][]byte
	for _, id := range slices.Sorted(maps.Keys(definitions)) {
		if definitions[id] == nil {
			dropped = append(dropped, int64(id))
		} else {
			ids = append(ids, int64(id))
			defined = append(defined, definitions[id])
		}
	}
	if len(ids) > 0 {
		w.statements = append(w.statements, sql(upsert, storeID, ids, defined))
	}
	if len(dropped) > 0 {
		w.statements = append(w.statements, sql("DELETE FROM postbag_store_queue WHERE store = $1 AND id = ANY ($2)", storeID, dropped))
	}
	return dropped
}

// seqRanges is columns of a queue, a first number and a last one.
type seqRanges struct{ queues, firsts, lasts []int64 }

func (r *seqRanges) add(queue, first, last int64) {
	r.queues = append(r.queues, queue)
	r.firsts = append(r.firsts, first)
	r.lasts = append(r.lasts, last)
}

func (w *write) remove(storeID int32, settled []store.Key, droppedQueues []int64) {
	var now, later seqRanges
	slices.SortFunc(settled, func(a, b store.Key) int { return cmp.Or(cmp.Compare(a.Queue, b.Queue), cmp.Compare(a.Seq, b.Seq)) })
	for len(settled) > 0 {
		first, length := settled[0], 1
		for length < len(settled) && settled[length] == (store.Key{Queue: first.Queue, Seq: first.Seq + uint64(length)}) {
			length++
		}
		when := &later
		if length <= maxRemovedMessages {
			when = &now
			w.removedMessages += int64(length)
		}
		when.add(int64(first.Queue), int64(first.Seq), int64(settled[length-1].Seq))
		settled = settled[length:]
	}
	for _, queue := range droppedQueues {
		later.add(queue, 0, math.MaxInt64)
	}
	if len(now.queues) > 0 {
		w.statements = append(w.statements, sql("SELECT postbag_store_remove($1, $2, $3, $4)", storeID, now.queues, now.firsts, now.lasts))
	}
	if len(later.queues) > 0 {
		const putOff = "INSERT INTO postbag_store_removal SELECT $1, unnest($2), unnest($3), unnest($4)"
		w.statements = append(w.statements, sql(putOff, storeID, later.queues, later.firsts, later.lasts))
		w.putsOffRemovals = true
	}
}
