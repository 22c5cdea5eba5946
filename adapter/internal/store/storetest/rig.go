package storetest

import (
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
)

const timeout = 30 * time.Second

// rig is an open store, and a model of what it should hold.
type rig struct {
	store.Store
	t          *testing.T
	backend    Backend
	afterBatch func()
	want       *Contents
}

func newRig(t *testing.T, backend Backend) *rig {
	r := &rig{t: t, backend: backend, want: NewContents()}
	t.Cleanup(r.close)
	r.reopen()
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) close() {
	r.t.Helper()
	if s := r.Store; s != nil {
		r.Store = nil
		r.must(s.Close())
	}
}

func (r *rig) open(into store.Loader) {
	r.t.Helper()
	r.close()
	s, err := r.backend.Open(r.t.Context(), into, r.afterBatch)
	r.must(err)
	r.Store = s
}

// reopen checks that a restart finds what was stored.
func (r *rig) reopen() {
	r.t.Helper()
	got := NewContents()
	r.open(got)
	r.expectContents("after a restart", got)
	r.must(r.want.CheckReadable(r.Store))
}

func (r *rig) expectContents(when string, got *Contents) {
	r.t.Helper()
	if diff := r.want.Diff(got); diff != "" {
		r.t.Fatalf("%s (-want +got):\n%s", when, diff)
	}
}

func (r *rig) compact() {
	if r.backend.Compact != nil {
		r.backend.Compact()
	}
}

func (r *rig) await(done <-chan struct{}) {
	r.t.Helper()
	select {
	case <-done:
	case <-time.After(timeout):
		r.t.Fatalf("the store does not answer; its error is %v", r.Err())
	}
}

func (r *rig) expect(ops ...store.Op) {
	for _, op := range ops {
		r.want.Apply(op)
	}
}

// store makes one entry durable.
func (r *rig) store(ops ...store.Op) {
	r.t.Helper()
	r.storeThen(func() {}, ops...)
}

// storeThen calls a function within the entry's Stored call. What that appends cannot be confirmed until it returns.
func (r *rig) storeThen(then func(), ops ...store.Op) {
	r.t.Helper()
	stored := make(chan struct{})
	r.expect(ops...)
	r.Append(store.Entry{Ops: ops, Urgent: true, Stored: func() {
		then()
		close(stored)
	}})
	r.await(stored)
}
