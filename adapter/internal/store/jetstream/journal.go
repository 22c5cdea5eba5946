package jetstream

import (
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
)

const (
	// lazyDelay is how long an entry that no client waits for is delayed, so that it can share a flush.
	// Written at once, an acknowledgement's flush would delay the next send.
	lazyDelay = 5 * time.Millisecond
)

// journal is the group commit.
type journal struct {
	log    log
	wake   chan struct{}
	lazy   *time.Timer
	window commitWindow

	mu      sync.Mutex
	waiting batch
	// busy is true from a batch's first entry until its last callback returns.
	busy bool
	// awaited is how many callers the writer wants before it is woken.
	awaited int
	// unwrittenBytes counts the envelopes that the disk has yet to see.
	unwrittenBytes int64
	// confirmed is when the last write that was stored began.
	confirmed time.Time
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

func (j *journal) init(a streamClient) (err error) {
	j.log.stream = a.stream(journalStream)
	j.wake = make(chan struct{}, 1)
	j.lazy = time.AfterFunc(time.Hour, func() { signal(j.wake) })
	j.lazy.Stop()
	if a.cluster != nil {
		j.log.timeout = lease
		return nil
	}
	j.log.requester, err = newRequester(a.conn)
	return err
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func clearSignal(c chan struct{}) {
	select {
	case <-c:
	default:
	}
}

// Append queues an entry, and never blocks. It returns false, and drops the
// entry, when it has no changes and nothing is waiting to be stored: the
// caller can then go ahead at once.
func (s *Store) Append(e store.Entry) bool {
	bytes := s.queueLogs.addToTails(e.Ops)
	j := &s.journal
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(e.Ops) == 0 && !j.busy && !j.mayBeDeposed() {
		return false
	}
	first := len(j.waiting.ops) == 0 && len(j.waiting.stored) == 0
	j.busy = true
	j.waiting.ops = append(j.waiting.ops, e.Ops...)
	j.waiting.bytes += bytes
	j.unwrittenBytes += bytes
	if e.Stored != nil {
		j.waiting.stored = append(j.waiting.stored, e.Stored)
	}
	if e.Urgent {
		j.waiting.callers++
		if j.waiting.callers >= j.awaited {
			signal(j.wake)
		}
	} else if first && j.awaited == 0 {
		j.lazy.Reset(lazyDelay)
	}
	return true
}

// unwrittenBytes returns how many bytes of messages wait for the journal.
func (s *Store) unwrittenBytes() int64 {
	s.journal.mu.Lock()
	defer s.journal.mu.Unlock()
	return s.journal.unwrittenBytes
}

func (s *Store) writeJournal() error {
	j := &s.journal
	for {
		select {
		case <-s.ctx.Done():
			return nil
		case <-j.wake:
		}
		j.awaitCallers()
		b := j.take()
		began := time.Now()
		if len(b.ops) == 0 && len(b.stored) == 0 {
			continue // a timer fired late; the journal is not busy, so AfterBatch is not its to call
		}
		if len(b.ops) > 0 {
			size, err := s.appendGuarded(b.ops)
			if err != nil {
				return err
			}
			s.highWater.write(j.log.last)
			s.Space.wrote(size)
			if !b.isBeat() || j.log.last%beatsPerCheckpoint == 0 {
				s.checkpoints.add(b.ops, j.log.last, max(size, store.Weight(b.ops)))
			}
		}
		if len(b.ops) > 0 && b.callers > 0 {
			j.window.observe(b.callers+j.callers(), time.Since(began))
		}
		for _, stored := range b.stored {
			stored()
		}
		// A lone beat comes from no step of the broker, and a step may be releasing its own outputs just now.
		if s.AfterBatch != nil && len(b.stored) > 0 {
			s.AfterBatch()
		}
		j.finish(b, began)
	}
}

func (j *journal) callers() int {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.waiting.callers
}

// awaitCallers keeps the group-commit window open, from the first urgent entry until as many
// as expected have come or the timeout has passed.
func (j *journal) awaitCallers() {
	j.mu.Lock()
	if !j.window.awaitsMore(&j.waiting) {
		j.mu.Unlock()
		return
	}
	j.awaited = j.window.expected()
	clearSignal(j.wake)
	j.lazy.Reset(j.window.timeout())
	j.mu.Unlock()
	<-j.wake
}

func (j *journal) take() batch {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.awaited = 0
	j.lazy.Stop()
	b := j.waiting
	j.waiting = batch{}
	if len(b.ops) == 0 && len(b.stored) > 0 && j.mayBeDeposed() {
		b.ops = []store.Op{&store.Beat{}}
	}
	// A signal for this batch must not cut the next lazy entry's wait short.
	clearSignal(j.wake)
	return b
}

func (j *journal) finish(b batch, began time.Time) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(b.ops) > 0 {
		j.confirmed = began
	}
	j.unwrittenBytes -= b.bytes
	j.busy = len(j.waiting.ops) > 0 || len(j.waiting.stored) > 0
}
