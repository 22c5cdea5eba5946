// Package storetest is the contract of [store.Store], as tests that every implementation runs.
package storetest

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
)

var walks = flag.Uint64("store.walks", 2, "how many seeds RestartFindsWhatWasStored tries")

// Backend is the storage under one store, empty at first.
type Backend struct {
	// Open is called again only after the last store was closed. The store must write by itself.
	Open store.Opener
	// Compact, if set, makes the open store do its background work now, such as a checkpoint.
	Compact func()
}

// Run checks the contract. It asks for a new Backend for each test.
func Run(t *testing.T, newBackend func(*testing.T) Backend) {
	run := func(name string, test func(*rig)) {
		t.Run(name, func(t *testing.T) { test(newRig(t, newBackend(t))) })
	}
	for seed := range *walks {
		run(fmt.Sprint("RestartFindsWhatWasStored/seed ", seed), func(r *rig) { restartFindsWhatWasStored(r, seed) })
	}
	run("EveryOpIsRecovered", everyOpIsRecovered)
	run("LoaderIsCalledInAFixedOrder", loaderIsCalledInAFixedOrder)
	run("QueuesThatShareAnEnvelopeEachKeepIt", queuesThatShareAnEnvelopeEachKeepIt)
	run("EmptyEntryIsDroppedByAnIdleStore", emptyEntryIsDroppedByAnIdleStore)
	run("CallbacksComeInOrderBeforeAfterBatch", callbacksComeInOrderBeforeAfterBatch)
	run("ReadFindsAMessageThatIsOnlyAppended", readFindsAMessageThatIsOnlyAppended)
	run("SnapshotKeepsWhatIsSettledLater", snapshotKeepsWhatIsSettledLater)
	run("CloseStoresWhatNobodyWaitedFor", closeStoresWhatNobodyWaitedFor)
	run("AbortIsReportedWithItsFirstCause", abortIsReportedWithItsFirstCause)
	run("CrashLosesOnlyWholeUnconfirmedEntriesFromTheEnd", crashLosesOnlyWholeUnconfirmedEntriesFromTheEnd)
	run("EmptyStoreHasRoom", emptyStoreHasRoom)
}

func key(queue, seq uint64) store.Key { return store.Key{Queue: queue, Seq: seq} }

func restartFindsWhatWasStored(r *rig, seed uint64) {
	random := rand.New(rand.NewPCG(seed, 0))
	for step := range uint64(300) {
		switch n := random.IntN(100); {
		case n < 2:
			r.reopen()
		case n < 8:
			r.compact()
			r.must(r.want.CheckReadable(r.Store))
		default:
			r.store(randomOp(random, r.want, step))
		}
	}
	r.reopen()
	r.compact()
	r.reopen()
}

// everyOp has each kind of op, and leaves a trace of each in the contents.
func everyOp() []store.Op {
	return []store.Op{
		Define(1), Define(2), Put(2, 1, 10), &store.Drop{Queue: 2},
		Put(1, 1, 10), Put(1, 2, 10), Put(1, 3, 10), Put(1, 5, 10), &store.Settle{Key: key(1, 2)},
		&store.MarkInFlight{Key: key(1, 1)}, &store.MarkInFlight{Key: key(1, 3)}, &store.MarkInFlight{Key: key(1, 5)},
		&store.Requeue{Key: key(1, 3)}, &store.SetHistory{Key: key(1, 5), History: store.History{Encoded: "failed", Detail: "why"}},
		&store.Reserve{Key: key(1, 9)}, &store.Reserve{Key: key(7, 0)},
		&store.TouchClient{Connection: "a", At: 4}, &store.TouchClient{Connection: "b", At: 5}, &store.ForgetClient{Connection: "b"},
		&store.RequestApplied{Connection: "a", Request: 3}, &store.RequestApplied{Connection: "a", Request: 6, Floor: 5},
		&store.SetValue{Name: "kept", Value: []byte("1")}, &store.SetValue{Name: "removed", Value: []byte("2")}, &store.SetValue{Name: "removed"},
		&store.Beat{},
	}
}

func everyOpIsRecovered(r *rig) {
	r.store(everyOp()...)
	r.reopen()
	r.compact()
	r.reopen()
}

// callLog is a Loader that notes its calls.
type callLog []string

func (l *callLog) note(call ...any) error {
	*l = append(*l, fmt.Sprint(call...))
	return nil
}

func (l *callLog) LoadValue(name string, _ []byte) error         { return l.note("value ", name) }
func (l *callLog) LoadQueue(id uint64, _ []byte, _ uint64) error { return l.note("queue ", id) }
func (l *callLog) LoadMessage(queue uint64, r *store.Row, _ store.History, _ bool) error {
	return l.note("message ", key(queue, r.Seq))
}
func (l *callLog) LoadLastQueue(id uint64)                          { _ = l.note("last queue ", id) }
func (l *callLog) LoadConnection(id string, _ int64, _ *ranges.Set) { _ = l.note("connection ", id) }

func loaderIsCalledInAFixedOrder(r *rig) {
	const count = 12 // enough that a map's order does not pass by chance
	var values, queues, connections callLog
	for id := uint64(1); id <= count; id++ {
		name := string(rune('z' - id))
		r.store(&store.SetValue{Name: name, Value: []byte("v")}, &store.TouchClient{Connection: name}, Define(id), Put(id, 1, 10), Put(id, 2, 10))
		values = slices.Insert(values, 0, "value "+name)
		queues = append(queues, fmt.Sprint("queue ", id), fmt.Sprint("message ", key(id, 1)), fmt.Sprint("message ", key(id, 2)))
		connections = slices.Insert(connections, 0, "connection "+name)
	}
	var got callLog
	r.open(&got)
	want := slices.Concat(values, queues, callLog{fmt.Sprint("last queue ", count)}, connections)
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Errorf("the calls (-want +got):\n%s", diff)
	}
}

func queuesThatShareAnEnvelopeEachKeepIt(r *rig) {
	shared := Put(1, 1, 10)
	shared.Copies = []store.Copy{{Key: key(2, 1), Expires: 7}}
	r.store(Define(1), Define(2), shared, Put(2, 2, 10))
	r.store(&store.Settle{Key: shared.Key})
	r.reopen()
	r.compact()
	r.reopen()
}

func emptyEntryIsDroppedByAnIdleStore(r *rig) {
	var confirmed bool
	queued := r.Append(store.Entry{Urgent: true, Stored: func() { confirmed = true }})
	r.close()
	if queued || confirmed {
		r.t.Errorf("the entry was queued: %t, and confirmed: %t", queued, confirmed)
	}
}

func callbacksComeInOrderBeforeAfterBatch(r *rig) {
	var confirmed, released []uint64
	r.afterBatch = func() { released = slices.Clone(confirmed) }
	r.reopen()
	var want []uint64
	// The first has no ops, and must not overtake the Stored call that is under way.
	r.storeThen(func() {
		for seq := range uint64(20) {
			e := store.Entry{Urgent: seq%3 == 0, Stored: func() { confirmed = append(confirmed, seq) }}
			if seq%2 == 1 {
				e.Ops = []store.Op{Put(1, seq, 10)}
			}
			r.Append(e)
			want = append(want, seq)
		}
	}, Define(1))
	r.close()
	if !slices.Equal(released, want) {
		r.t.Errorf("the entries %v were confirmed, and %v of them before the last afterBatch; want %v", confirmed, released, want)
	}
}

func readFindsAMessageThatIsOnlyAppended(r *rig) {
	var err error
	r.storeThen(func() {
		appended := Put(1, 2, 10)
		r.Append(store.Entry{Ops: []store.Op{appended}})
		r.expect(appended)
		err = r.want.CheckReadable(r.Store)
	}, Define(1), Put(1, 1, 10))
	r.must(err)
	unknown, err := r.Read(1, []uint64{3})
	if err != nil || len(unknown) > 0 {
		r.t.Errorf("a number that no message has had gave %v and the error %v", unknown, err)
	}
}

func snapshotKeepsWhatIsSettledLater(r *rig) {
	r.store(everyOp()...)
	r.compact()
	r.store(Put(1, 10, 10))
	snapshot, err := r.Snapshot(r.t.Context())
	r.must(err)
	taken := r.want
	r.want = NewContents() // what follows must not change that model
	r.store(&store.Drop{Queue: 1}, Define(8))
	r.compact()

	counts := map[string]uint64{}
	for definition, messages := range snapshot.Queues {
		counts[string(definition)] = messages
	}
	if diff := cmp.Diff(map[string]uint64{"orders-1": 4}, counts); diff != "" {
		r.t.Errorf("the snapshot's queues (-want +got):\n%s", diff)
	}
	restored := NewContents()
	r.must(snapshot.Entries(func(entry []byte) error {
		ops, err := store.DecodeOps(entry)
		for _, op := range ops {
			restored.Apply(op)
		}
		return err
	}))
	r.want = taken
	r.expectContents("restored from the snapshot", restored)

	errRefused := errors.New("the backup's disk is full")
	if err := snapshot.Entries(func([]byte) error { return errRefused }); !errors.Is(err, errRefused) {
		r.t.Errorf("a refused entry gave the error %v", err)
	}
}

func closeStoresWhatNobodyWaitedFor(r *rig) {
	var order []int
	for i, op := range []store.Op{Define(1), Put(1, 1, 10), Put(1, 2, 10)} {
		r.Append(store.Entry{Ops: []store.Op{op}, Stored: func() { order = append(order, i) }})
		r.expect(op)
	}
	r.reopen()
	if !slices.Equal(order, []int{0, 1, 2}) {
		r.t.Errorf("the entries were confirmed in the order %v", order)
	}
}

var errCrash = errors.New("a crash")

// closeCrashed expects Close to report the failure.
func (r *rig) closeCrashed() {
	r.t.Helper()
	r.await(r.Failed())
	crashed := r.Store
	r.Store = nil
	if err := crashed.Close(); !errors.Is(err, errCrash) || !errors.Is(crashed.Err(), errCrash) {
		r.t.Errorf("Close gave %v and Err %v, want the cause of the abort", err, crashed.Err())
	}
}

func abortIsReportedWithItsFirstCause(r *rig) {
	r.store(Define(1))
	r.must(r.Err())
	crashed := r.Store
	r.Abort(errCrash)
	r.Abort(errors.New("a later cause"))
	r.closeCrashed()
	if !crashed.Append(store.Entry{Ops: []store.Op{Put(1, 1, 10)}, Urgent: true}) {
		r.t.Error("a failed store let its caller go ahead")
	}
	r.reopen()
}

func crashLosesOnlyWholeUnconfirmedEntriesFromTheEnd(r *rig) {
	const entries = 40
	// Each entry moves a message to another queue, so half of one would lose or double that message.
	move := func(seq uint64) []store.Op { return []store.Op{&store.Settle{Key: key(1, seq)}, Put(2, seq, 10)} }
	r.store(Define(1), Define(2))
	for seq := uint64(1); seq <= entries; seq++ {
		r.store(Put(1, seq, 10))
	}
	var confirmed uint64
	s := r.Store
	appendMoves := func(first, last uint64, then func()) {
		for seq := first; seq <= last; seq++ {
			s.Append(store.Entry{Ops: move(seq), Urgent: true, Stored: func() {
				confirmed = seq
				if seq == last {
					then()
				}
			}})
		}
	}
	appendMoves(1, entries/2, func() {
		appendMoves(entries/2+1, entries, func() {})
		s.Abort(errCrash)
	})
	r.closeCrashed()

	got := NewContents()
	r.open(got)
	recovered := uint64(len(got.Queues[2].Messages))
	if recovered < confirmed {
		r.t.Fatalf("%d entries were confirmed, and only %d recovered", confirmed, recovered)
	}
	for seq := uint64(1); seq <= recovered; seq++ {
		r.expect(move(seq)...)
	}
	r.expectContents("after the crash", got)
}

func emptyStoreHasRoom(r *rig) {
	const bytes = 1 << 10
	r.store(Define(1))
	r.must(errors.Join(r.AdmitSend(bytes, false), r.AdmitSettling(bytes)))
	if r.MaxMessage() < bytes {
		r.t.Errorf("the largest message has %d bytes", r.MaxMessage())
	}
}
