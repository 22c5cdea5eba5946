package jetstream

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
)

func TestAPowerCutThatUndoesASettlementBringsItsMessageBack(t *testing.T) {
	r := newRig(t)
	r.flushInterval = time.Hour
	r.store(define(1), put(1, 1, 100), put(1, 2, 100))
	r.close()
	r.engine.Stop()
	flushed := filepath.Join(t.TempDir(), "flushed")
	r.must(os.CopyFS(flushed, os.DirFS(r.dir)))

	r.reopen()
	r.store(&store.Settle{Key: store.Key{Queue: 1, Seq: 1}})
	r.takeCheckpoint()
	r.close()
	r.engine.Stop()

	// Of what followed, only the queue's stream reaches the disk.
	const stream = "jetstream/STORE/streams/" + sharedStream
	r.must(os.RemoveAll(filepath.Join(flushed, stream)))
	r.must(os.CopyFS(filepath.Join(flushed, stream), os.DirFS(filepath.Join(r.dir, stream))))
	r.dir = flushed
	for range 2 {
		got, err := r.open()
		r.must(err)
		if len(got.Queues[1].Messages) != 2 {
			t.Fatalf("the queue has %d messages, want 2", len(got.Queues[1].Messages))
		}
	}
}

func TestAPowerCutThatKeepsTheRowsAndTakesTheirPackLeavesTheJournalsCopy(t *testing.T) {
	r := newRig(t)
	r.flushInterval = time.Hour
	r.reopen()
	for seq := uint64(1); seq <= 3; seq++ {
		r.store(define(1), put(1, seq, 100))
		r.takeCheckpoint()
	}
	r.must(r.stream(sharedStream).DeleteMsg(t.Context(), 2))
	r.reopen()
	r.takeCheckpoint()
	r.must(r.stream(journalStream).Purge(t.Context()))
	r.reopen()
}
