package queue_test

import (
	"testing"
	"unsafe"

	"github.com/postbag/postbag/adapter/internal/queue"
)

// fail is what the broker does with a message whose handler failed.
func fail(q *queue.Queue, it *queue.Item, now, delay int64) {
	past := it.Past()
	past.Deliveries++
	past.Due = now + delay
	q.MarkDead(it)
	it.History = &past
	q.Return(it, now)
}

func add(q *queue.Queue, seq uint64, group string) {
	q.Add(&queue.Item{Seq: seq, Priority: 4, Body: new([]byte)}, group, 0)
}

// take hands over the next message, which must have the given number; 0 is none.
func take(t *testing.T, q *queue.Queue, r *queue.Reader, want uint64) *queue.Item {
	t.Helper()
	var got uint64
	it := q.Next(r)
	if it != nil {
		got = it.Seq
		q.Take(it, r)
	}
	if got != want {
		t.Fatalf("the next message is %d, want %d", got, want)
	}
	return it
}

func TestU8_GroupWaitsForItsFailedMessageAndOthersDoNot(t *testing.T) {
	q := queue.New()
	one, other := q.NewReader(queue.Filter{}), q.NewReader(queue.Filter{})
	add(q, 1, "a")
	add(q, 2, "a")
	add(q, 3, "b")
	fail(q, take(t, q, one, 1), 0, 10)
	take(t, q, one, 3)
	take(t, q, other, 0)

	q.Advance(10, nil)
	retried := take(t, q, other, 1)
	take(t, q, one, 0)
	q.Remove(retried)
	take(t, q, one, 2)
}

func TestU9_ReadersOfOneSelectorExamineEachMessageOnce(t *testing.T) {
	const depth = 10_000
	q, examined := queue.New(), 0
	match := func(it *queue.Item) bool {
		examined++
		return it.Seq > depth
	}
	one, other := q.NewReader(queue.Filter{Name: "late", Match: match}), q.NewReader(queue.Filter{Name: "late", Match: match})
	for seq := range uint64(depth) {
		add(q, seq+1, "")
	}
	take(t, q, one, 0)
	add(q, depth+1, "")
	take(t, q, other, depth+1)
	if examined != depth+1 {
		t.Errorf("the selector ran %d times for %d messages", examined, depth+1)
	}
	take(t, q, q.NewReader(queue.Filter{}), 1)
}

func TestItemFitsIn64Bytes(t *testing.T) {
	if size := unsafe.Sizeof(queue.Item{}); size > 64 {
		t.Errorf("an item has %d bytes", size)
	}
}
