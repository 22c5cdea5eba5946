package groupcommit

import (
	"context"
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
)

const (
	// lazyDelay is how long an entry that no client waits for is delayed, so that it can share a flush.
	// Written at once, an acknowledgement's flush would delay the next send.
	lazyDelay = 5 * time.Millisecond
	// maxUnwritten bounds the messages that wait in memory for a slow store.
	maxUnwritten = 512 << 20
)

// Writer is one store's group commit. Its methods are safe for concurrent use.
type Writer struct {
	mayBeDeposed func() bool
	wake         chan struct{}
	lazy         *time.Timer
	window       window

	mu      sync.Mutex
	waiting batch
	// busy is true from a batch's first entry until its last callback returns.
	busy bool
	// awaited is how many callers Run wants before it is woken.
	awaited int
	// unwrittenBytes counts the envelopes that are not yet stored.
	unwrittenBytes int64
}

// batch is the entries that share one write.
type batch struct {
	ops    []store.Op
	stored []func()
	// callers counts the urgent entries.
	callers int
	// bytes is the size of the messages.
	bytes int64
}

func (b *batch) isEmpty() bool { return len(b.ops) == 0 && len(b.stored) == 0 }

// NewWriter takes a function that reports whether there may be a newer master, as after
// a freeze. While it does, even an entry without ops is confirmed only by a write.
func NewWriter(mayBeDeposed func() bool) *Writer {
	w := &Writer{mayBeDeposed: mayBeDeposed, wake: make(chan struct{}, 1)}
	w.lazy = time.AfterFunc(time.Hour, w.signal)
	w.lazy.Stop()
	return w
}

func (w *Writer) signal() {
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

func (w *Writer) clearSignal() {
	select {
	case <-w.wake:
	default:
	}
}

// Append does the work of [store.Store.Append], for an entry whose messages have so many bytes.
func (w *Writer) Append(e store.Entry, bytes int64) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(e.Ops) == 0 && !w.busy && !w.mayBeDeposed() {
		return false
	}
	first := w.waiting.isEmpty()
	w.busy = true
	w.waiting.ops = append(w.waiting.ops, e.Ops...)
	w.waiting.bytes += bytes
	w.unwrittenBytes += bytes
	if e.Stored != nil {
		w.waiting.stored = append(w.waiting.stored, e.Stored)
	}
	if e.Urgent {
		w.waiting.callers++
		if w.waiting.callers >= w.awaited {
			w.signal()
		}
	} else if first && w.awaited == 0 {
		w.lazy.Reset(lazyDelay)
	}
	return true
}

// BeatIfIdle causes a write, unless one is due anyway.
func (w *Writer) BeatIfIdle() {
	w.mu.Lock()
	idle := !w.busy
	w.mu.Unlock()
	if idle {
		w.Append(store.Entry{Ops: []store.Op{&store.Beat{}}}, 0)
	}
}

// Flush waits until what has been appended is stored, or the context ends.
func (w *Writer) Flush(ctx context.Context) {
	stored := make(chan struct{})
	if w.Append(store.Entry{Urgent: true, Stored: func() { close(stored) }}, 0) {
		select {
		case <-stored:
		case <-ctx.Done():
		}
	}
}

// UnwrittenBytes returns how many bytes of messages are appended and not yet stored.
func (w *Writer) UnwrittenBytes() int64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.unwrittenBytes
}

// CheckBacklog reports why no more messages may wait to be written.
func (w *Writer) CheckBacklog() error {
	if w.UnwrittenBytes() > maxUnwritten {
		return fault.New(fault.Full, "more than %d MiB are waiting for the disk", maxUnwritten>>20)
	}
	return nil
}

// Run writes batches until the context ends or a write fails. afterBatch, if
// not nil, follows the Stored calls of the entries that shared a write.
func (w *Writer) Run(ctx context.Context, write func([]store.Op) error, afterBatch func()) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-w.wake:
		}
		w.awaitCallers()
		b := w.take()
		if b.isEmpty() {
			continue // a timer fired late; the writer is not busy, so afterBatch is not its to call
		}
		if len(b.ops) > 0 {
			began := time.Now()
			if err := write(b.ops); err != nil {
				return err
			}
			if b.callers > 0 {
				w.window.observe(b.callers+w.callers(), time.Since(began))
			}
		}
		for _, stored := range b.stored {
			stored()
		}
		// A lone beat comes from no step of the broker, and a step may be releasing its own outputs just now.
		if afterBatch != nil && len(b.stored) > 0 {
			afterBatch()
		}
		w.finish(b)
	}
}

func (w *Writer) callers() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.waiting.callers
}

// awaitCallers keeps the group-commit window open, from the first urgent entry until as many
// as expected have come or the timeout has passed.
func (w *Writer) awaitCallers() {
	w.mu.Lock()
	if !w.window.awaitsMore(&w.waiting) {
		w.mu.Unlock()
		return
	}
	w.awaited = w.window.expected()
	w.clearSignal()
	w.lazy.Reset(w.window.timeout())
	w.mu.Unlock()
	<-w.wake
}

func (w *Writer) take() batch {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.awaited = 0
	w.lazy.Stop()
	b := w.waiting
	w.waiting = batch{}
	if len(b.ops) == 0 && len(b.stored) > 0 && w.mayBeDeposed() {
		b.ops = []store.Op{&store.Beat{}}
	}
	// A signal for this batch must not cut the next lazy entry's wait short.
	w.clearSignal()
	return b
}

func (w *Writer) finish(b batch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.unwrittenBytes -= b.bytes
	w.busy = !w.waiting.isEmpty()
}
