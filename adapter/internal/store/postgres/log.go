package postgres

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"unique"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
)

// A row of the log is a list of texts, and then ops. Many histories share
// a long detail, so each has in its place the position of that text in the list.

func encodeChanges(ops []store.Op) []byte {
	var details []string
	positions := map[string]string{}
	ops = slices.Clone(ops)
	for i, op := range ops {
		set, isHistory := op.(*store.SetHistory)
		if !isHistory {
			continue
		}
		detail := set.History.Detail
		if positions[detail] == "" {
			positions[detail] = strconv.Itoa(len(details))
			details = append(details, detail)
		}
		ops[i] = &store.SetHistory{Key: set.Key, History: store.History{Encoded: set.History.Encoded, Detail: positions[detail]}}
	}
	c := codec.Writer(nil)
	codeDetails(c, &details)
	return store.EncodeOps(c.Data(), ops)
}

func codeDetails(c *codec.Coder, details *[]string) {
	codec.Slice(c, details, math.MaxInt32, func(detail *string, c *codec.Coder) { codec.String(c, detail) })
}

// applyChanges keeps none of the row's memory.
func applyChanges(state *store.State, changes []byte) error {
	if len(changes) == 0 {
		return nil
	}
	var details []string
	c := codec.Reader(changes)
	codeDetails(c, &details)
	ops, err := store.DecodeOps(c.Data())
	if err := cmp.Or(c.Err(), err); err != nil {
		return err
	}
	for _, op := range ops {
		switch op := op.(type) {
		case *store.Define:
			op.Definition = bytes.Clone(op.Definition)
		case *store.SetValue:
			op.Value = bytes.Clone(op.Value)
		case *store.SetHistory:
			position, err := strconv.Atoi(op.History.Detail)
			if err != nil || position < 0 || position >= len(details) {
				return fmt.Errorf("a history names text %.20q of %d", op.History.Detail, len(details))
			}
			op.History.Detail = unique.Make(details[position]).Value()
		}
		state.Apply(op)
	}
	return nil
}

// logContents is the sum of the log's rows. Its queues do not say which messages exist.
type logContents struct {
	*store.State
	// last is the number of the last row.
	last int64
	// weight is what the rows take.
	weight int64
}

// logRowOverhead is about what a row takes beside its changes, with its index entry.
const logRowOverhead = 100

// readLog returns the statement that fills the contents, from a range of rows that starts with the oldest.
func (m Master) readLog(from, through int64, into *logContents) statement {
	*into = logContents{State: store.NewState(), last: -1}
	var number int64
	var changes []byte
	apply := func() error {
		if into.last >= 0 && number != into.last+1 {
			return fmt.Errorf("the store is damaged: its log lacks write %d", into.last+1)
		}
		if err := applyChanges(into.State, changes); err != nil {
			return fmt.Errorf("the store is damaged: write %d of its log: %w", number, err)
		}
		into.last = number
		into.weight += int64(logRowOverhead + len(changes))
		return nil
	}
	return sql("SELECT number, changes FROM postbag_store_log WHERE store = $1 AND number BETWEEN $2 AND $3 ORDER BY number", m.id, from, through).
		forEachRow(apply, &number, &changes)
}

// mergeLog replaces the rows up to a number with one, and returns its size. It starts
// at the last merged row, because an old snapshot may keep a great many dead ones below that.
func (m Master) mergeLog(ctx context.Context, from, through int64) (bytes int64, err error) {
	// Nothing is deleted from a database that has lost that row meanwhile.
	const merge = `WITH merged AS (UPDATE postbag_store_log SET changes = $3 WHERE store = $1 AND number = $2 RETURNING number)
		DELETE FROM postbag_store_log WHERE store = $1 AND number >= $4 AND number < (SELECT number FROM merged)`
	var log logContents
	if err := m.transact(ctx, m.begin(), m.readLog(from, through, &log)); err != nil {
		return 0, err
	}
	if log.last != through {
		return 0, fmt.Errorf("the database lacks write %d, which it had confirmed", through)
	}
	changes := encodeChanges(log.OpsWithoutMessages())
	return int64(len(changes)), m.transact(ctx, m.begin(), sql(merge, m.id, through, changes, from))
}
