package postgres

import (
	"maps"
	"slices"

	"github.com/postbag/postbag/adapter/internal/store"
)

// maxStatementBytes is about the most that one statement inserts, because the server copies its arguments several times.
const maxStatementBytes = 8 << 20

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

// newWrite brings the depths up to date.
func newWrite(storeID int32, ops []store.Op, d depths) (*write, error) {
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
				d.add(place.Queue, int64(len(op.Envelope)))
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
	w.remove(storeID, settled, dropped, d)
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
