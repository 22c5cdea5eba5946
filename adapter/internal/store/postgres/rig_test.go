//go:build postgres

package postgres

import (
	"bytes"
	"context"
	"log/slog"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/adapter/internal/store/storetest"
	"github.com/postbag/postbag/internal/faultproxy"
	"github.com/postbag/postbag/internal/pgtest"
)

const timeout = time.Minute

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func freeAddress(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return listener.Addr().String()
}

func newServer(t *testing.T, settings ...string) *pgtest.Server {
	t.Parallel()
	return pgtest.Start(t, freeAddress(t), settings...)
}

// logBuffer is safe for concurrent use.
type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (l *logBuffer) Write(line []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(line)
}

func (l *logBuffer) has(text string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return bytes.Contains(l.text.Bytes(), []byte(text))
}

// node is one process of a broker, with its own way to the database.
type node struct {
	*Database
	t     *testing.T
	proxy *faultproxy.Proxy
	log   logBuffer
	// store is the last that it opened.
	store *Store
}

// newNode creates the broker's store if there is none. Nothing renews its lease.
func newNode(t *testing.T, address, broker string, lease time.Duration) *node {
	t.Helper()
	proxy, err := faultproxy.New(0)
	check(t, err)
	proxy.SetTarget(address)
	n := &node{t: t, proxy: proxy}
	o := Options{DSN: pgtest.DSN(proxy.Address()), Broker: broker, Lease: lease, Logger: slog.New(slog.NewTextHandler(&n.log, nil))}
	_, err = Init(t.Context(), o)
	check(t, err)
	n.Database, err = Open(t.Context(), o)
	check(t, err)
	t.Cleanup(func() {
		if n.store != nil {
			n.store.Abort(context.Canceled)
			_ = n.store.Close()
		}
		proxy.Close()
		n.Close()
	})
	return n
}

// open takes over as soon as the lease is free.
func (n *node) open(ctx context.Context, into store.Loader, afterBatch func()) (store.Store, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	for ; ctx.Err() == nil; time.Sleep(10 * time.Millisecond) {
		if _, err := n.ReadLease(ctx); err != nil {
			continue
		}
		master, taken, err := n.TakeOver(ctx, []byte("node"))
		if err != nil {
			return nil, err
		}
		if taken {
			opened, err := master.Opener(func() error { return nil })(ctx, into, afterBatch)
			n.store, _ = opened.(*Store)
			return opened, err
		}
	}
	return nil, ctx.Err()
}

// takeOver returns what the store holds.
func (n *node) takeOver() *storetest.Contents {
	n.t.Helper()
	if n.store != nil {
		_ = n.store.Close() // it may have failed
	}
	found := storetest.NewContents()
	_, err := n.open(n.t.Context(), found, nil)
	check(n.t, err)
	return found
}

// append returns a channel that is closed once the ops are confirmed.
func (n *node) append(ops ...store.Op) <-chan struct{} {
	stored := make(chan struct{})
	n.store.Append(store.Entry{Ops: ops, Urgent: true, Stored: func() { close(stored) }})
	return stored
}

// await returns the store's failure, if that comes first.
func (n *node) await(stored <-chan struct{}) error {
	n.t.Helper()
	select {
	case <-stored:
		return nil
	case <-n.store.Failed():
		return n.store.Err()
	case <-time.After(timeout):
		n.t.Fatal("the store does not answer")
		return nil
	}
}

func (n *node) write(ops ...store.Op) {
	n.t.Helper()
	check(n.t, n.await(n.append(ops...)))
}

func (n *node) expectMessages(queue uint64, want int) {
	n.t.Helper()
	if got := len(n.takeOver().Queues[queue].Messages); got != want {
		n.t.Errorf("queue %d has %d messages, want %d", queue, got, want)
	}
}

func puts(queue, first, last uint64, size int) (ops []store.Op) {
	for seq := first; seq <= last; seq++ {
		ops = append(ops, storetest.Put(queue, seq, size))
	}
	return ops
}

func settles(queue, first, last uint64) (ops []store.Op) {
	for seq := first; seq <= last; seq++ {
		ops = append(ops, &store.Settle{Key: store.Key{Queue: queue, Seq: seq}})
	}
	return ops
}
