package jetstream

import (
	"errors"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/storetest"
)

const testTimeout = 30 * time.Second

// rig is a store on an engine of its own. It takes a checkpoint only when the
// test asks for one, or the journal grows large.
type rig struct {
	*Store
	t      *testing.T
	dir    string
	engine *engine.Engine
	js     jetstream.JetStream
	// flushInterval and cluster apply from the next open.
	flushInterval time.Duration
	cluster       *Cluster
	// readFree, if set, gives the disk's free bytes from the next open.
	readFree func() int64
	want     *storetest.Contents
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), want: storetest.NewContents()}
	r.startEngine()
	t.Cleanup(func() {
		r.close()
		r.engine.Stop()
	})
	r.reopen()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) startEngine() {
	var err error
	r.engine, err = engine.Start(engine.Options{Dir: r.dir, Logger: slog.New(slog.DiscardHandler)})
	r.must(err)
	conn, err := r.engine.ConnectStore()
	r.must(err)
	r.t.Cleanup(conn.Close)
	r.js, err = jetstream.New(conn)
	r.must(err)
}

func (r *rig) close() {
	if r.Store != nil {
		if err := r.Close(); err != nil {
			r.t.Error(err)
		}
		r.Store = nil
	}
}

// open restarts the engine and the store.
func (r *rig) open() (*storetest.Contents, error) {
	r.close()
	got := storetest.NewContents()
	return got, r.restart(got, nil)
}

// restart does the same once the store is closed.
func (r *rig) restart(into store.Loader, afterBatch func()) error {
	r.engine.Stop()
	r.startEngine()
	var err error
	r.Store, err = Open(r.t.Context(), Options{
		Connect: r.engine.ConnectStore, Space: &Space{dir: r.dir, reserve: minReserve, readFree: r.readFree},
		FlushInterval: r.flushInterval, Cluster: r.cluster, Logger: slog.New(slog.DiscardHandler),
		AfterBatch: afterBatch,
	}, into)
	if err == nil {
		r.checkpoints.timer.Stop()
		r.checkpoints.idleTasks <- func() { r.checkpoints.quietFor = 0 }
	}
	return err
}

// reopen checks that a restart finds what was stored.
func (r *rig) reopen() {
	r.t.Helper()
	got, err := r.open()
	r.must(err)
	if diff := r.want.Diff(got); diff != "" {
		r.t.Fatalf("after a restart (-want +got):\n%s", diff)
	}
	r.must(r.want.CheckReadable(r.Store))
}

func (r *rig) expectRefusal(words ...string) {
	r.t.Helper()
	_, err := r.open()
	for _, word := range words {
		if err == nil || !strings.Contains(err.Error(), word) {
			r.t.Fatalf("Open gave the error %v, want one that says %q", err, word)
		}
	}
}

func (r *rig) await(done <-chan struct{}) {
	r.t.Helper()
	select {
	case <-done:
	case <-r.Failed():
		r.t.Fatal(r.Err())
	case <-time.After(testTimeout):
		r.t.Fatal("the store does not answer")
	}
}

// store makes one entry durable.
func (r *rig) store(ops ...store.Op) {
	r.t.Helper()
	stored, timer := make(chan struct{}), r.checkpoints.timer
	r.Append(store.Entry{Ops: ops, Urgent: true, Stored: func() {
		timer.Stop()
		close(stored)
	}})
	r.await(stored)
	for _, op := range ops {
		r.want.Apply(op)
	}
}

func (r *rig) takeCheckpoint() {
	r.t.Helper()
	c := &r.checkpoints
	for behind := true; behind; {
		began := make(chan (<-chan struct{}), 1)
		c.idleTasks <- func() {
			_, progress := r.lead()
			began <- progress
			signal(c.wake)
		}
		r.await(<-began)
		c.mu.Lock()
		behind = c.unapplied > 0
		c.mu.Unlock()
	}
}

func (r *rig) stream(name string) jetstream.Stream {
	r.t.Helper()
	s, err := r.js.Stream(r.t.Context(), name)
	r.must(err)
	return s
}

func (r *rig) records(name string) int { return int(r.stream(name).CachedInfo().State.Msgs) }

func (r *rig) hasStream(name string) bool {
	_, err := r.js.Stream(r.t.Context(), name)
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		r.must(err)
	}
	return err == nil
}

var define, put = storetest.Define, storetest.Put
