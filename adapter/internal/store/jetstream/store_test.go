package jetstream

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/adapter/internal/store"
)

const firstQueue = queuePrefix + "1"

func TestCheckpointMovesUnsettledMessagesFromTheJournalToTheirStream(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, 10), put(1, 2, 10), put(1, 3, 10))
	r.takeCheckpoint()
	r.store(put(1, 4, 10), put(1, 5, 10), &store.Settle{Key: store.Key{Queue: 1, Seq: 4}})
	r.takeCheckpoint()
	got := []int{r.records(journalStream), r.records(stateStream), r.records(sharedStream), int(r.queueLogs.uncopiedBytes())}
	if want := []int{0, 2, 2, 0}; !slices.Equal(got, want) {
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

func settle(queue, seq uint64) store.Op { return &store.Settle{Key: store.Key{Queue: queue, Seq: seq}} }

func (r *rig) bytesIn(name string) uint64 { return r.stream(name).CachedInfo().State.Bytes }

func TestStuckMessagesMoveSoThatTheirNeighboursSpaceIsFreed(t *testing.T) {
	const count, stuckEvery = 3000, 400
	r := newRig(t)
	puts, settles := []store.Op{define(1)}, []store.Op{}
	for seq := uint64(1); seq <= count; seq++ {
		puts = append(puts, put(1, seq, 1000))
		if seq%stuckEvery != 0 {
			settles = append(settles, settle(1, seq))
		}
	}
	r.store(puts...)
	r.takeCheckpoint()
	r.reopen()
	r.store(settles...)
	r.takeCheckpoint()
	if own, shared := r.bytesIn(firstQueue), r.bytesIn(sharedStream); own > 0 || shared > 10_000 {
		t.Errorf("the queue's stream keeps %d bytes, and the shared one %d, for seven small messages", own, shared)
	}
	r.must(r.want.CheckReadable(r.Store))
	r.reopen()
}

func TestOnlyALargeBacklogGetsAStreamOfItsOwn(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, smallBacklog))
	for id := uint64(2); id < 100; id++ {
		r.store(define(id), put(id, 1, 10))
	}
	r.takeCheckpoint()
	if !r.hasStream(firstQueue) || r.hasStream(queuePrefix+"2") || r.records(sharedStream) != 1 {
		t.Errorf("the large queue should have a stream, and the others share one record, not %d", r.records(sharedStream))
	}
	r.reopen()
}

func TestATopicsBodyIsStoredOnceAndStaysForItsLastSubscription(t *testing.T) {
	const size, subscriptions = 2 << 20, 20
	r := newRig(t)
	published := put(1, 1, size)
	r.store(define(1))
	for id := uint64(2); id <= subscriptions; id++ {
		r.store(define(id))
		published.Copies = append(published.Copies, store.Copy{Key: store.Key{Queue: id, Seq: 1}})
	}
	r.store(published)
	for id := uint64(1); id <= subscriptions; id++ {
		r.takeCheckpoint()
		if got := r.bytesIn(topicsStream); got < size || got > size+1000 {
			t.Fatalf("before subscription %d has settled it, the stream has %d bytes", id, got)
		}
		r.store(settle(id, 1))
	}
	r.takeCheckpoint()
	if got := r.records(topicsStream); got != 0 {
		t.Errorf("the stream keeps %d records", got)
	}
}

func TestACheckpointDoesNotRewriteEarlierErrors(t *testing.T) {
	r := newRig(t)
	ops := []store.Op{define(1)}
	for seq := uint64(1); seq <= 500; seq++ {
		history := store.History{Encoded: "failed", Detail: fmt.Sprintf("%1000d", seq)}
		ops = append(ops, put(1, seq, 10), &store.SetHistory{Key: store.Key{Queue: 1, Seq: seq}, History: history})
	}
	r.store(ops...)
	r.takeCheckpoint()
	before := r.stream(stateStream).CachedInfo().State
	r.store(settle(1, 7))
	r.takeCheckpoint()
	if after := r.stream(stateStream).CachedInfo().State; after.FirstSeq != before.FirstSeq || after.Bytes > before.Bytes+500 {
		t.Errorf("the state's stream went from %+v to %+v", before, after)
	}
	r.reopen()
}

func TestTheChainOfChangesIsReplacedOnceItIsMostlyOutOfDate(t *testing.T) {
	r := newRig(t)
	for round := range 20 {
		r.store(&store.SetValue{Name: "large", Value: fmt.Appendf(nil, "%300000d", round)})
		r.takeCheckpoint()
	}
	if got := r.bytesIn(stateStream); got > 2<<20 {
		t.Errorf("the state's stream has %d bytes", got)
	}
	r.reopen()
}

func TestAMissingLinkOfTheChainIsRefused(t *testing.T) {
	r := newRig(t)
	for id := uint64(1); id <= 3; id++ {
		r.store(define(id), put(id, 1, 10))
		r.takeCheckpoint()
	}
	r.must(r.stream(stateStream).DeleteMsg(t.Context(), 2))
	r.expectRefusal("damaged", stateStream)
}

func TestAPackThatACrashLeftUnusedIsPurged(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, 10))
	r.takeCheckpoint()
	r.appendRecord(sharedStream, format, part{})
	r.reopen()
	r.takeCheckpoint()
	if got := r.records(sharedStream); got != 1 {
		t.Errorf("the stream has %d records, want 1", got)
	}
	r.reopen()
}

func TestALargeStoreStartsWithoutItsBodiesAndNamesDamageOnceItIsRead(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, verifiedAtStart/2), put(1, 2, verifiedAtStart/2), put(1, 3, 10))
	r.takeCheckpoint()
	r.close()
	r.engine.Stop()
	file := filepath.Join(r.dir, "jetstream/STORE/streams", firstQueue, "msgs/1.blk")
	data, err := os.ReadFile(file)
	r.must(err)
	data[len(data)/2] ^= 1
	r.must(os.WriteFile(file, data, 0o600))

	_, err = r.open()
	r.must(err)
	if _, err := r.Read(1, []uint64{1, 2, 3}); err == nil || !strings.Contains(err.Error(), "damaged") {
		t.Fatalf("the read gave the error %v", err)
	}
	r.expectRefusal("damaged", firstQueue+" lacks 1 unsettled")
}

func TestB1_TheJournalNeverWaitsForACheckpoint(t *testing.T) {
	r := newRig(t)
	resume := make(chan struct{})
	r.checkpoints.idleTasks <- func() { <-resume }
	r.store(define(1))
	for seq := uint64(1); seq <= 8; seq++ {
		r.store(put(1, seq, easyLead/6))
	}
	paced := make(chan struct{})
	go func() {
		r.Pace(1 << 40)
		close(paced)
	}()
	r.Pace(100)
	select {
	case <-paced:
		t.Error("a heavy sender was not slowed")
	default:
	}
	close(resume)
	r.await(paced)
}

func TestDroppedQueueLosesItsStream(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, smallBacklog), define(2), put(2, 1, smallBacklog))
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

// Each case loses one message of four: two have a pack each, and two
// have a journal record each.
func TestLossIsRefusedByNameUnlessFlushesArePeriodic(t *testing.T) {
	for name, loss := range map[string]struct {
		stream      string
		record, seq uint64
		words       string
	}{
		"queue message":       {sharedStream, 1, 2, sharedStream + " lacks 1 unsettled messages, from number 2 on, of the queue orders-1"},
		"journal record":      {journalStream, 2, 3, "records 2 to 2 of stream " + journalStream},
		"last journal record": {journalStream, 3, 4, "records 3 to 3 of stream " + journalStream},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.store(define(1), put(1, 1, packBytes), put(1, 2, 10))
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
	for _, name := range []string{journalStream, stateStream} {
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

// Readers of one pack share a request, which therefore must not end with one of them.
func TestACancelledBackupDoesNotMakeAConsumersReadFail(t *testing.T) {
	r := newRig(t)
	r.store(define(1), put(1, 1, 100<<10))
	r.takeCheckpoint()
	for range 200 {
		ctx, cancel := context.WithCancel(t.Context())
		snap, err := r.Snapshot(ctx)
		r.must(err)
		r.queueLogs.recent.clear()
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			_ = snap.Entries(func([]byte) error { return nil }) // it may or may not finish first
		}()
		for isReading := false; !isReading; {
			select {
			case <-ended:
				isReading = true
			default:
				r.queueLogs.recent.mu.Lock()
				isReading = len(r.queueLogs.recent.entries) > 0
				r.queueLogs.recent.mu.Unlock()
			}
		}
		go cancel()
		r.must(r.want.CheckReadable(r.Store))
		<-ended
	}
}

// The engine miscounts a file that a purge from the start has emptied, if later records were purged before.
func TestAQueueThatWasEmptiedOutOfOrderKeepsItsLaterMessages(t *testing.T) {
	const size = packBytes * 3 / 4 // a pack each
	r := newRig(t)
	r.store(define(1), put(1, 1, size), put(1, 4, size), put(1, 7, size))
	r.takeCheckpoint()
	r.store(settle(1, 7))
	r.takeCheckpoint()
	r.store(settle(1, 1), settle(1, 4))
	r.takeCheckpoint()
	var settles []store.Op
	for seq := uint64(10); seq < 10+3*12; seq += 3 {
		r.store(put(1, seq, size))
		settles = append(settles, settle(1, seq))
	}
	r.takeCheckpoint()
	for _, op := range settles {
		r.store(op)
		r.takeCheckpoint()
		r.must(r.want.CheckReadable(r.Store))
	}
}

func TestALargeEntryIsNotConfirmedAfterAnotherWritersRecord(t *testing.T) {
	for _, parts := range []int{1, 2, 5} {
		r := newRig(t)
		r.store(define(1))
		r.appendRecord(journalStream, format, part{final: true})
		confirmed := make(chan struct{})
		r.Append(store.Entry{Ops: []store.Op{put(1, 1, parts*partBytes-1000)}, Urgent: true, Stored: func() { close(confirmed) }})
		select {
		case <-confirmed:
			t.Errorf("an entry of %d parts is confirmed", parts)
		case <-r.Failed():
		}
		if err := r.Close(); !hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence) {
			t.Errorf("it failed with %v", err)
		}
		r.Store = nil
		// The stream takes its requests in order, so this one follows all parts.
		r.appendRecord(journalStream, format, part{final: true})
		if got := r.records(journalStream); got != 3 {
			t.Errorf("%d of its %d parts are stored", got-3, parts)
		}
	}
}
