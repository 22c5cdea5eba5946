package core

import (
	"cmp"
	"unique"

	"github.com/postbag/postbag/adapter/internal/queue"
	"github.com/postbag/postbag/internal/message"
)

// maxErrorBytes bounds the texts of errors that are kept in memory.
const maxErrorBytes = 8 << 20

// deadRow is what the DMQ keeps in memory about a message, so that a count or a filter reads no body.
// A message from before the last start has one once it has been read.
type deadRow struct {
	group    unique.Handle[deadGroup]
	errorKey uint64
}

type deadGroup struct {
	origin message.Destination
	cause  message.Cause
}

// errorTexts is a cache of the errors of dead messages, by their keys.
type errorTexts struct {
	byKey map[uint64]string
	bytes int
}

func (t *errorTexts) add(key uint64, text string) {
	const overhead = 48
	if _, known := t.byKey[key]; known {
		return
	}
	if t.byKey == nil || t.bytes > maxErrorBytes {
		*t = errorTexts{byKey: map[uint64]string{}}
	}
	t.byKey[key] = text
	t.bytes += len(text) + overhead
}

// deathOf is zero for a message that was in the queue before that became the DMQ.
func deathOf(e *message.Envelope) *message.Death { return cmp.Or(e.Death, new(message.Death)) }

func (q *Queue) indexDead(it *queue.Item, e *message.Envelope) deadRow {
	death := deathOf(e)
	row := deadRow{unique.Make(deadGroup{e.Destination, death.Cause}), sumOf(death.Detail)}
	q.deadRows.Set(it.Seq, row)
	q.core.deadLetters.errorTexts.add(row.errorKey, death.Detail)
	return row
}

// deadRowOf knows the row of any message whose body is in memory.
func (q *Queue) deadRowOf(it *queue.Item) (row deadRow, known bool) {
	row, known = q.deadRows.Get(it.Seq)
	if known || it.Body == nil {
		return row, known
	}
	return q.indexDead(it, q.Envelope(it)), true
}

func (q *Queue) lacksDeadRow(it *queue.Item) bool {
	if !q.traits.DMQ {
		return false
	}
	_, known := q.deadRowOf(it)
	return !known
}
