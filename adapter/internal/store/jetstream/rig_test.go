package jetstream

import (
	"errors"
	"fmt"
	"hash/crc32"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/adapter/internal/engine"
	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
)

const patience = 30 * time.Second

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
	want          *contents
}

func newRig(t *testing.T) *rig {
	r := &rig{t: t, dir: t.TempDir(), want: newContents()}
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
func (r *rig) open() (*contents, error) {
	r.close()
	r.engine.Stop()
	r.startEngine()
	got := newContents()
	var err error
	r.Store, err = Open(r.t.Context(), Options{
		Connect: r.engine.ConnectStore, Space: &Space{dir: r.dir, reserve: minReserve},
		FlushInterval: r.flushInterval, Cluster: r.cluster, Logger: slog.New(slog.DiscardHandler),
	}, got)
	if err == nil {
		r.checkpoints.timer.Stop()
	}
	return got, err
}

// reopen checks that a restart finds what was stored.
func (r *rig) reopen() {
	r.t.Helper()
	got, err := r.open()
	r.must(err)
	if diff := cmp.Diff(r.want, got); diff != "" {
		r.t.Fatalf("after a restart (-want +got):\n%s", diff)
	}
	r.expectReadable()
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

func (r *rig) expectReadable() {
	r.t.Helper()
	for id, q := range r.want.Queues {
		var seqs []uint64
		for _, m := range q.Messages {
			seqs = append(seqs, m.Seq)
		}
		envelopes, err := r.Read(id, seqs)
		r.must(err)
		for _, m := range q.Messages {
			if got := digest(envelopes[m.Seq]); got != m.Envelope {
				r.t.Fatalf("message %d of queue %d reads as %s, want %s", m.Seq, id, got, m.Envelope)
			}
		}
	}
}

func (r *rig) await(done <-chan struct{}) {
	r.t.Helper()
	select {
	case <-done:
	case <-r.Failed():
		r.t.Fatal(r.Err())
	case <-time.After(patience):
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
		r.want.apply(op)
	}
}

func (r *rig) takeCheckpoint() {
	r.t.Helper()
	c := &r.checkpoints
	select {
	case <-c.progress:
	default:
	}
	for behind := true; behind; {
		signal(c.wake)
		r.await(c.progress)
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

func define(queue uint64) store.Op {
	return &store.Define{Queue: queue, Definition: fmt.Appendf(nil, "orders-%d", queue)}
}

func put(queue, seq uint64, size int) store.Op {
	envelope := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(queue), byte(seq), byte(seq >> 8)}).Read(envelope)
	return &store.Put{Message: store.Message{Key: store.Key{Queue: queue, Seq: seq}, Arrived: int64(seq) + 100, Expires: int64(seq) + 200, Envelope: envelope}}
}

func digest(data []byte) string {
	return fmt.Sprintf("%d bytes with the CRC %08x", len(data), crc32.ChecksumIEEE(data))
}

// contents is what a store holds. It is both the model and the Loader.
type contents struct {
	LastQueue   uint64
	Queues      map[uint64]*heldQueue
	Connections map[string]*heldConnection
	Values      map[string]string
}

type heldQueue struct {
	Definition string
	LastSeq    uint64
	Messages   []*heldMessage
}

type heldMessage struct {
	Seq               uint64
	Arrived, Expires  int64
	Envelope, History string
	Out               bool
}

type heldConnection struct {
	Seen int64
	Done []uint64
}

func newContents() *contents {
	return &contents{Queues: map[uint64]*heldQueue{}, Connections: map[string]*heldConnection{}, Values: map[string]string{}}
}

func (c *contents) LoadQueue(id uint64, definition []byte, lastSeq uint64) error {
	c.Queues[id] = &heldQueue{string(definition), lastSeq, []*heldMessage{}}
	return nil
}

func (c *contents) LoadMessage(m *store.Message, history []byte, out bool) error {
	q := c.Queues[m.Queue]
	q.LastSeq = max(q.LastSeq, m.Seq)
	q.Messages = append(q.Messages, &heldMessage{m.Seq, m.Arrived, m.Expires, digest(m.Envelope), string(history), out})
	return nil
}

func (c *contents) LoadConnection(id string, seen int64, done *ranges.Set) {
	c.Connections[id] = &heldConnection{seen, slices.Collect(done.All)}
}

func (c *contents) LoadValue(name string, value []byte) error {
	c.Values[name] = string(value)
	return nil
}

func (c *contents) LoadLastQueue(id uint64) { c.LastQueue = id }

func (c *contents) index(k store.Key) int {
	return slices.IndexFunc(c.Queues[k.Queue].Messages, func(m *heldMessage) bool { return m.Seq == k.Seq })
}

func (c *contents) message(k store.Key) *heldMessage { return c.Queues[k.Queue].Messages[c.index(k)] }

func (c *contents) apply(op store.Op) {
	switch op := op.(type) {
	case *store.Define:
		if c.Queues[op.Queue] == nil {
			c.LastQueue, c.Queues[op.Queue] = op.Queue, &heldQueue{Messages: []*heldMessage{}}
		}
		c.Queues[op.Queue].Definition = string(op.Definition)
	case *store.Drop:
		delete(c.Queues, op.Queue)
	case *store.Put:
		_ = c.LoadMessage(&op.Message, nil, false)
	case *store.Settle:
		q, i := c.Queues[op.Queue], c.index(op.Key)
		q.Messages = slices.Delete(q.Messages, i, i+1)
	case *store.MarkInFlight:
		c.message(op.Key).Out = true
	case *store.Requeue:
		c.message(op.Key).Out = false
	case *store.SetHistory:
		m := c.message(op.Key)
		m.History, m.Out = string(op.History), false
	case *store.TouchClient:
		if c.Connections[op.Connection] == nil {
			c.Connections[op.Connection] = new(heldConnection)
		}
		c.Connections[op.Connection].Seen = op.At
	case *store.RequestApplied:
		held := c.Connections[op.Connection]
		held.Done = append(slices.DeleteFunc(held.Done, func(id uint64) bool { return id < op.Floor }), op.Request)
	case *store.SetValue:
		if c.Values[op.Name] = string(op.Value); len(op.Value) == 0 {
			delete(c.Values, op.Name)
		}
	case *store.ForgetClient:
		delete(c.Connections, op.Connection)
	}
}
