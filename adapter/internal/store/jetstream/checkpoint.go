package jetstream

import (
	"errors"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
)

const (
	// A checkpoint starts when the journal has grown by checkpointBytes, or
	// checkpointDelay after it began to grow. The delay gives consumers time
	// to settle messages, which then need no copying.
	checkpointBytes = 12 << 20
	checkpointDelay = 2 * time.Second
	// maxUnapplied is where the journal waits for the checkpoint, which bounds
	// memory and the time to recover.
	maxUnapplied = 48 << 20
	// parallelStreams is how many queues are written at once.
	parallelStreams = 4
)

// checkpointer follows the journal. Only its goroutine touches the fields
// above mu.
type checkpointer struct {
	log      log
	state    *store.State
	cleanups []cleanup
	refusals rate.Sometimes
	wake     chan struct{}
	timer    *time.Timer
	// idleTasks run between two checkpoints.
	idleTasks chan func()
	// progress tells a waiting journal that unapplied has shrunk.
	progress chan struct{}

	mu       sync.Mutex
	entries  [][]store.Op
	position uint64
	// fresh is what the journal has grown by since the last checkpoint began.
	// unapplied includes it, and the checkpoint that is under way.
	fresh, unapplied int64
	// outOfSpace says that the disk has no room for a checkpoint.
	outOfSpace bool
}

// cleanup removes something from the disk, once what replaces it is flushed.
type cleanup struct {
	due time.Time
	run func() error
}

func (c *checkpointer) init(a streamClient) {
	c.log.stream = a.stream(stateStream)
	c.state = store.NewState()
	c.refusals.Interval = time.Minute
	c.wake = make(chan struct{}, 1)
	c.progress = make(chan struct{}, 1)
	c.idleTasks = make(chan func())
	// The first checkpoint takes in whatever recovery replayed.
	c.timer = time.AfterFunc(checkpointDelay, func() { signal(c.wake) })
}

// add hands over a stored entry, whose last record is at position.
func (c *checkpointer) add(ops []store.Op, position uint64, bytes int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fresh == 0 {
		c.timer.Reset(checkpointDelay)
	}
	c.entries = append(c.entries, ops)
	c.position = position
	c.fresh += bytes
	c.unapplied += bytes
	if c.fresh >= checkpointBytes {
		signal(c.wake)
	}
}

// awaitCheckpoint slows new messages down to the checkpoint's pace. A checkpoint that is
// out of space holds nothing up, because only acknowledgements can free space for it.
func (s *Store) awaitCheckpoint() bool {
	c := &s.checkpoints
	for {
		c.mu.Lock()
		behind := c.unapplied > maxUnapplied && !c.outOfSpace
		c.mu.Unlock()
		if !behind {
			return true
		}
		select {
		case <-c.progress:
		case <-s.ctx.Done():
			return false
		}
	}
}

func (s *Store) runCheckpoints() error {
	c := &s.checkpoints
	defer c.timer.Stop()
	for {
		var cleanupDue <-chan time.Time
		if len(c.cleanups) > 0 {
			cleanupDue = time.After(time.Until(c.cleanups[0].due))
		}
		var err error
		select {
		case <-s.ctx.Done():
			return nil
		case <-c.wake:
			err = s.checkpoint()
		case run := <-c.idleTasks:
			run()
		case <-cleanupDue:
			err = c.cleanups[0].run()
			c.cleanups = c.cleanups[1:]
		}
		if err != nil {
			return err
		}
	}
}

var errNoRoom = errors.New("the disk has no room for a checkpoint")

func (s *Store) checkpoint() error {
	if err := s.guard(); err != nil {
		return err
	}
	c := &s.checkpoints
	taken := c.begin()
	// Reclaiming comes first: on a full disk it makes the room for the rest.
	if err := s.afterFlush(s.queueLogs.planReclaim(s.ctx, c.state)); err != nil {
		return err
	}
	goal := map[uint64]uint64{}
	for id, q := range c.state.Queues {
		goal[id] = q.LastSeq
	}
	jobs, bytes := s.queueLogs.nextCopies(c.state, goal)
	err := errNoRoom
	if s.Space.fitsCheckpoint(bytes) {
		err = s.save(jobs, goal)
	}
	outOfSpace := errors.Is(err, errNoRoom)
	if outOfSpace {
		s.queueLogs.dropSnapshots()
		c.timer.Reset(checkpointDelay)
	} else if err != nil {
		return err
	}
	c.mu.Lock()
	c.unapplied -= taken
	c.outOfSpace = outOfSpace
	c.mu.Unlock()
	signal(c.progress)
	s.Space.KeepBallast()
	return nil
}

// begin starts a checkpoint, and returns how much of the journal it covers.
func (c *checkpointer) begin() int64 {
	c.mu.Lock()
	taken := c.fresh
	c.fresh = 0
	clearSignal(c.wake)
	c.mu.Unlock()
	c.applyEntries()
	return taken
}

// applyEntries brings the state up to the journal. It reports whether consumers, and
// no senders, have been at work.
func (c *checkpointer) applyEntries() (draining bool) {
	c.mu.Lock()
	entries := c.entries
	c.entries = nil
	c.state.Position = c.position
	c.mu.Unlock()
	var sent bool
	for _, ops := range entries {
		for _, op := range ops {
			c.state.Apply(op)
			switch op.(type) {
			case *store.Put:
				sent = true
			case *store.Settle, *store.MarkInFlight:
				draining = true
			}
		}
	}
	return draining && !sent
}

// yieldToConsumers applies new entries, and waits while queues only drain, up to a time. Nothing is
// growing then, and each acknowledgement may save a copy.
func (s *Store) yieldToConsumers(until time.Time) {
	const step = 25 * time.Millisecond
	for s.checkpoints.applyEntries() && time.Now().Before(until) && s.unwrittenBytes() == 0 && s.ctx.Err() == nil {
		time.Sleep(step)
	}
}

// save writes the queues' streams, then the state, and only then trims the
// journal, so that a crash at any point leaves each message somewhere.
//
// It copies in rounds, and skips what has been settled in between. The state
// may then know of later messages, so the journal keeps those.
func (s *Store) save(jobs []copyJob, goal map[uint64]uint64) error {
	c := &s.checkpoints
	covered := c.state.Position
	yieldUntil := time.Now().Add(checkpointDelay)
	for len(jobs) > 0 {
		writers, ctx := errgroup.WithContext(s.ctx)
		writers.SetLimit(parallelStreams)
		for _, work := range jobs {
			writers.Go(func() error { return s.queueLogs.copyToStream(ctx, work, s.Space.batchBytes()) })
		}
		if err := writers.Wait(); err != nil {
			return err
		}
		s.yieldToConsumers(yieldUntil)
		jobs, _ = s.queueLogs.nextCopies(c.state, goal)
	}
	snapshot := codec.Writer(nil)
	olderSnapshots := c.log.last
	var refusal error
	c.state.Carried, refusal = s.queueLogs.messagesWithoutStream(goal)
	if len(c.state.Carried) > 0 {
		c.timer.Reset(retryCreateEvery)
		c.refusals.Do(func() {
			s.Logger.Warn("the cluster gives a queue no stream, so it can hold little; still asking", "error", refusal)
		})
	}
	c.state.Code(snapshot)
	c.state.Carried = nil
	if !s.Space.fitsCheckpoint(int64(len(snapshot.Data()))) {
		return errNoRoom
	}
	if err := c.log.append(s.ctx, snapshot.Data()); err != nil {
		return err
	}
	if s.queueLogs.sparesNewest() {
		covered = max(covered, 1) - 1
	}
	return s.afterFlush(func() error {
		journal := s.queueLogs.stream(journalStream)
		if err := journal.purgeThrough(s.ctx, covered); err != nil {
			return err
		}
		return c.log.purgeThrough(s.ctx, olderSnapshots)
	})
}

// afterFlush runs a removal once everything written so far is on the disk.
// Otherwise a power cut could keep the removal and lose what replaced it.
func (s *Store) afterFlush(remove func() error) error {
	interval := s.FlushInterval
	if s.Cluster != nil {
		interval = max(interval, s.Cluster.StreamFlush)
	}
	if interval == 0 {
		return remove()
	}
	c := &s.checkpoints
	c.cleanups = append(c.cleanups, cleanup{time.Now().Add(2 * interval), remove})
	return nil
}

// startEarly starts the next checkpoint now, if it has anything new to free.
func (c *checkpointer) startEarly() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.fresh > 0 {
		signal(c.wake)
	}
}
