package jetstream

import (
	"errors"
	"log/slog"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/storetest"
)

// master opens the rig's streams as a cluster's master does, beside whoever has them open.
func (r *rig) master() *Store {
	r.t.Helper()
	s, err := Open(r.t.Context(), Options{
		Connect: r.engine.ConnectStore, Space: UnseenSpace(), Cluster: &Cluster{Replicas: 1}, Logger: slog.New(slog.DiscardHandler),
	}, storetest.NewContents())
	r.must(err)
	r.t.Cleanup(func() { s.Close() })
	return s
}

// confirms reports whether an entry is stored, rather than the store failing.
func confirms(s *Store, ops ...store.Op) bool {
	stored := make(chan struct{})
	if !s.Append(store.Entry{Ops: ops, Urgent: true, Stored: func() { close(stored) }}) {
		return true
	}
	select {
	case <-stored:
		return true
	case <-s.Failed():
		return false
	}
}

func TestC3_ANewMasterFencesTheLastBeforeItHasWrittenAnything(t *testing.T) {
	r := newRig(t)
	r.close()
	for name, ops := range map[string][]store.Op{"a write": {&store.SetValue{Name: "name", Value: []byte("value")}}, "an answer that needs no write, after a freeze": nil} {
		old := r.master()
		if !confirms(old, &store.Beat{}) {
			t.Fatal(old.Err())
		}
		successor := r.master()
		old.journal.confirmed.Store(new(time.Now().Add(-2 * lease)))
		if confirms(old, ops...) || !errors.Is(old.Err(), errDeposed) {
			t.Errorf("%s: the old master confirmed it, or failed with %v", name, old.Err())
		}
		if !confirms(successor, &store.Beat{}) {
			t.Errorf("%s: the new master failed with %v", name, successor.Err())
		}
		r.must(successor.Close())
	}
}

func (r *rig) scratchStream(epoch string) *stream {
	conn, err := r.engine.ConnectStore()
	r.must(err)
	r.t.Cleanup(conn.Close)
	s := new(streamClient{conn, &Cluster{Replicas: 1}, epoch}.stream("SCRATCH"))
	r.must(s.create(r.t.Context()))
	return s
}

func (s *stream) nextRecord(subject string) *nats.Msg {
	return &nats.Msg{Subject: s.subject(subject), Data: newRecord(nil, s.last+1).Data()}
}

func TestAWriteWhoseAnswerWasLostIsToldFromAnotherMasters(t *testing.T) {
	r := newRig(t)
	ours, theirs := r.scratchStream("ours"), r.scratchStream("theirs")
	record := ours.nextRecord("a")
	r.must(ours.publish(t.Context(), record))
	r.must(ours.write(t.Context(), record))
	if err := theirs.write(t.Context(), record); !errors.Is(err, errDeposed) {
		t.Errorf("the same record from another master gave %v", err)
	}
}

func TestALatePurgeSparesWhatTheNextMasterAddedToTheSegment(t *testing.T) {
	r := newRig(t)
	s := r.scratchStream("ours")
	for _, segment := range []string{"first", "first", "second", "second", "second", "second"} {
		r.must(s.write(t.Context(), s.nextRecord(segment)))
	}
	r.must(s.purgeSubject(t.Context(), s.subject("second"), 4))
	var left []uint64
	r.must(s.read(t.Context(), 1, 9, func(read record) error { left = append(left, read.seq); return nil }))
	if !slices.Equal(left, []uint64{1, 2, 5, 6}) {
		t.Errorf("the records %v are left", left)
	}
}

func TestAPurgeOnAClusterSparesTheNewestRecordUntilThereIsAnother(t *testing.T) {
	for name, stuck := range map[string]uint64{"from the start": 0, "behind a stuck message": 1} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.cluster = &Cluster{Replicas: 1}
			r.reopen()
			ops := []store.Op{define(1)}
			for seq := range stuck {
				ops = append(ops, put(1, seq+1, 10))
			}
			r.store(ops...)
			r.takeCheckpoint()
			for round := range uint64(4) {
				first := stuck + 1 + 2*round
				r.store(put(1, first, 10), put(1, first+1, 10))
				r.takeCheckpoint()
				r.store(&store.Settle{Key: store.Key{Queue: 1, Seq: first}}, &store.Settle{Key: store.Key{Queue: 1, Seq: first + 1}})
				r.takeCheckpoint()
				if got := r.records(sharedStream); got != int(stuck)+1 || r.records(journalStream) == 0 {
					t.Fatalf("in round %d the queue has %d records, want %d, and the journal %d", round, got, stuck+1, r.records(journalStream))
				}
				if round == 1 {
					r.reopen()
				}
			}
		})
	}
}

func TestAPurgeAmongReplicasWaitsForTheirStreamsToBeFlushed(t *testing.T) {
	r := newRig(t)
	r.cluster = &Cluster{Replicas: 1, StreamFlush: time.Hour}
	r.reopen()
	r.store(define(1), put(1, 1, 10), put(1, 2, 10))
	r.takeCheckpoint()
	r.store(&store.Settle{Key: store.Key{Queue: 1, Seq: 1}}, &store.Settle{Key: store.Key{Queue: 1, Seq: 2}})
	r.takeCheckpoint()
	if queue, first := r.records(sharedStream), r.stream(journalStream).CachedInfo().State.FirstSeq; queue != 1 || first != 1 {
		t.Errorf("the queue has %d records, want 1, and the journal starts at %d, want 1", queue, first)
	}
}

// The last master may yet save a state that names a pack which this one found unused.
func TestANewMasterPurgesNoUnknownPackBeforeItHasSavedTheState(t *testing.T) {
	r := newRig(t)
	r.cluster = &Cluster{Replicas: 1}
	r.appendRecord(sharedStream, format, part{})
	r.appendRecord(sharedStream, format, part{})
	r.reopen()
	planned := make(chan int)
	r.checkpoints.idleTasks <- func() {
		work, _ := r.queueLogs.planReclaim(t.Context(), r.checkpoints.chain.hasSaved)
		planned <- len(work)
	}
	if got := <-planned; got > 0 {
		t.Errorf("it planned %d purges", got)
	}
}
