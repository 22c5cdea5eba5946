package jetstream

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/store"
)

const firstQueue = queuePrefix + "1"

func TestCheckpointMovesUnsettledMessagesFromTheJournalToTheirStream(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, 10), put(1, 2, 10), put(1, 3, 10))
	r.takeCheckpoint()
	r.store(put(1, 4, 10), put(1, 5, 10), &store.Settle{Key: store.Key{Queue: 1, Seq: 4}})
	r.takeCheckpoint()
	got := []int{r.records(journalStream), r.records(stateStream), r.records(firstQueue), int(r.queueLogs.uncopiedBytes())}
	if want := []int{0, 1, 4, 0}; !slices.Equal(got, want) {
		t.Errorf("the records of the journal, state and queue, and the bytes in memory, are %v, want %v", got, want)
	}
}

func TestEntryLargerThanARecordSurvives(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, 10), put(1, 2, partBytes+1), put(1, 3, 10))
	if got := r.records(journalStream); got != 2 {
		t.Fatalf("the entry took %d records, want 2", got)
	}
	r.reopen()
	r.takeCheckpoint()
	r.reopen()
}

// appendRecord writes to a log behind the store's back.
func (r *rig) appendRecord(name string, format uint8, p part) {
	r.t.Helper()
	c := newRecord(nil, r.stream(name).CachedInfo().State.LastSeq+1)
	p.code(c)
	c.Data()[0] = format
	_, err := r.js.PublishMsg(r.t.Context(), &nats.Msg{Subject: name + ".entry", Data: c.Data()})
	r.must(err)
}

func TestEntryCutShortCountsForNothing(t *testing.T) {
	for _, name := range []string{journalStream, stateStream} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.store(define(1), put(1, 1, 10))
			r.takeCheckpoint()
			// Each part holds a whole change, which would show if it were applied.
			r.appendRecord(name, format, part{index: 0, data: store.EncodeOps(nil, []store.Op{&store.Settle{Key: store.Key{Queue: 1, Seq: 1}}})})
			r.appendRecord(name, format, part{index: 1, data: store.EncodeOps(nil, []store.Op{put(1, 9, 10)})})
			r.reopen()
			r.store(put(1, 2, 10))
			r.reopen()
			r.takeCheckpoint()
			r.reopen()
		})
	}
}

func TestStuckMessagePinsOnlyItsOwnSegment(t *testing.T) {
	const count, stuck = 3 * maxBatch, maxBatch + 7
	r := newRig(t)
	puts, settles := []store.Op{define(1)}, []store.Op{}
	for seq := uint64(1); seq <= count; seq++ {
		puts = append(puts, put(1, seq, 10))
		if seq != stuck {
			settles = append(settles, &store.Settle{Key: store.Key{Queue: 1, Seq: seq}})
		}
	}
	r.store(puts...)
	r.takeCheckpoint()
	r.reopen()
	r.store(settles...)
	r.takeCheckpoint()
	if got := r.records(firstQueue); got > segmentMessages {
		t.Errorf("the stream keeps %d of %d records for one message", got, count)
	}
	r.reopen()

	r.store(&store.Settle{Key: store.Key{Queue: 1, Seq: stuck}}, put(1, count+1, 10))
	r.takeCheckpoint()
	if got := r.records(firstQueue); got != 1 {
		t.Errorf("the stream has %d records, want only the new message", got)
	}
	r.reopen()
}

func TestDroppedQueueLosesItsStream(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, 10), define(2), put(2, 1, 10))
	r.takeCheckpoint()
	r.store(put(1, 2, 10), &store.Drop{Queue: 1})
	r.takeCheckpoint()
	if r.hasStream(firstQueue) || !r.hasStream(queuePrefix+"2") || r.queueLogs.uncopiedBytes() != 0 {
		t.Fatal("the dropped queue should be gone from the disk and from memory, and the other remain")
	}
	r.store(&store.Drop{Queue: 2})
	r.reopen()
	r.takeCheckpoint()
	if r.hasStream(queuePrefix + "2") {
		t.Error("a restart left the stream behind")
	}
	r.reopen()
}

// Each case loses one message of four: two are in the queue's stream, and two
// have a journal record each.
func TestLossIsRefusedByNameUnlessFlushesArePeriodic(t *testing.T) {
	for name, loss := range map[string]struct {
		stream      string
		record, seq uint64
		words       string
	}{
		"queue message":       {firstQueue, 2, 2, firstQueue + " lacks 1 unsettled messages, from number 2 on, of the queue orders-1"},
		"journal record":      {journalStream, 2, 3, "records 2 to 2 of stream " + journalStream},
		"last journal record": {journalStream, 3, 4, "records 3 to 3 of stream " + journalStream},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.store(define(1), put(1, 1, 10), put(1, 2, 10))
			r.takeCheckpoint()
			r.store(put(1, 3, 10))
			r.store(put(1, 4, 10))
			r.must(r.stream(loss.stream).DeleteMsg(t.Context(), loss.record))
			r.expectRefusal("damaged", loss.words)

			r.flushInterval = time.Second
			r.want.Apply(&store.Settle{Key: store.Key{Queue: 1, Seq: loss.seq}})
			if loss.seq == 4 {
				r.want.Queues[1].LastSeq = 3
			}
			r.reopen()
			r.flushInterval = 0 // what was mended is no longer damage
			r.reopen()
		})
	}
}

func TestLostSnapshotIsRefused(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, 10))
	r.takeCheckpoint()
	r.must(r.stream(stateStream).Purge(t.Context()))
	r.expectRefusal("damaged")
}

func TestLaterFormatIsRefused(t *testing.T) {
	for _, name := range []string{journalStream, stateStream, firstQueue} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.store(define(1), put(1, 1, 10))
			r.takeCheckpoint()
			r.appendRecord(name, format+1, part{final: true})
			r.expectRefusal(name, fmt.Sprint("it has format ", format+1))
		})
	}
}

func TestUnknownChangeIsRefused(t *testing.T) {
	r := newRig(t)
	r.appendRecord(journalStream, format, part{final: true, data: []byte{127}})
	r.expectRefusal(journalStream, "change 127 is not known")
}

// While Append says that nothing is waiting, its caller does the work of
// AfterBatch itself, and the two must not meet.
func TestALateWakeUpWithNothingToWriteCallsNobody(t *testing.T) {
	r := newRig(t)
	calls := 0
	r.AfterBatch = func() { calls++ }
	for range 3 { // the third is taken only once the first has been dealt with
		r.journal.wake <- struct{}{}
	}
	r.close()
	if calls > 0 {
		t.Fatalf("AfterBatch ran %d times", calls)
	}
}
