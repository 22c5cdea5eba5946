package jetstream

import (
	"errors"
	"sync"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
)

const (
	// A checkpoint starts when the journal has grown by checkpointBytes, or
	// checkpointDelay after it began to grow. The delay gives consumers time
	// to settle messages, which then need no copying.
	checkpointBytes = 8 << 20
	checkpointDelay = 2 * time.Second
)

// checkpointer follows the journal. Only its goroutine touches the fields
// above mu.
type checkpointer struct {
	chain    stateChain
	state    *store.State
	cleanups []cleanup
	// quietFor is how long a sparse pack must go unchanged before its messages are moved.
	quietFor time.Duration
	wake     chan struct{}
	timer    *time.Timer
	// idleTasks run between two checkpoints.
	idleTasks chan func()

	mu       sync.Mutex
	entries  [][]store.Op
	position uint64
	// fresh is what the journal has grown by since the last checkpoint began.
	// unapplied includes it, and the checkpoint that is under way.
	fresh, unapplied int64
	// outOfSpace says that the disk has no room for a checkpoint.
	outOfSpace bool
	// progress is closed, and replaced, after each checkpoint.
	progress chan struct{}
}

// cleanup removes something from the disk, once what replaces it is flushed.
type cleanup struct {
	due time.Time
	run func() error
}

func (c *checkpointer) init(a streamClient) {
	c.chain.log.stream = a.stream(stateStream)
	c.chain.changes = newStateChanges()
	c.state = store.NewState()
	c.quietFor = checkpointDelay / 2
	c.wake = make(chan struct{}, 1)
	c.progress = make(chan struct{})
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
	s.applyEntries()
	// Reclaiming comes first: on a full disk it makes the room for the rest.
	if err := s.reclaim(); err != nil {
		return err
	}

	copying := s.queueLogs.newCopier(c.state, s.Logger)
	err := errNoRoom
	if s.Space.fitsCheckpoint(copying.bytes) {
		err = s.save(copying)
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
	close(c.progress)
	c.progress = make(chan struct{})
	c.mu.Unlock()
	s.queueLogs.recent.clear()
	s.Space.KeepBallast()
	return nil
}

func (s *Store) reclaim() error {
	s.queueLogs.forgetSettled(s.checkpoints.state)
	work, more := s.queueLogs.planReclaim(s.ctx, s.checkpoints.chain.hasSaved)
	if more {
		signal(s.checkpoints.wake)
	}
	if len(work) == 0 {
		return nil
	}
	return s.afterFlush(work.run)
}

// begin starts a checkpoint, and returns how much of the journal it covers.
func (c *checkpointer) begin() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.fresh
	c.fresh = 0
	clearSignal(c.wake)
	return taken
}

// applyEntries brings the state up to the journal. It reports whether consumers, and
// no senders, have been at work.
func (s *Store) applyEntries() (draining bool) {
	c, logs := &s.checkpoints, &s.queueLogs
	c.mu.Lock()
	entries := c.entries
	c.entries = nil
	c.state.Position = c.position
	c.mu.Unlock()
	var sent bool
	var settledIn *queueLog
	for _, ops := range entries {
		for _, op := range ops {
			c.state.Apply(op)
			c.chain.changes.note(op)
			switch op := op.(type) {
			case *store.Put:
				sent = true
			case *store.MarkInFlight:
				draining = true
			case *store.Drop:
				logs.dropped = append(logs.dropped, op.Queue)
			case *store.Settle:
				draining = true
				if settledIn == nil || settledIn.id != op.Queue {
					settledIn = logs.existingLog(op.Queue)
				}
				if settledIn != nil {
					logs.noteSettled(settledIn, op.Seq)
				}
			}
		}
	}
	return draining && !sent
}

// yieldToConsumers applies new entries, and waits while queues only drain, up to a time. Nothing is
// growing then, and each acknowledgement may save a copy.
func (s *Store) yieldToConsumers(until time.Time) {
	const step = 25 * time.Millisecond
	for s.applyEntries() && time.Now().Before(until) && s.unwrittenBytes() == 0 && s.ctx.Err() == nil {
		time.Sleep(step)
	}
}

// save writes the packs, then the state, and only then trims the
// journal, so that a crash at any point leaves each message somewhere.
//
// It copies in rounds, and skips what has been settled in between. The state
// may then know of later messages, so the journal keeps those.
func (s *Store) save(copying *copier) error {
	c := &s.checkpoints
	covered := c.state.Position
	yieldUntil := time.Now().Add(checkpointDelay)
	for len(copying.jobs) > 0 {
		if err := copying.copyRound(s.ctx); err != nil {
			return err
		}
		if len(copying.jobs) > 0 {
			s.yieldToConsumers(yieldUntil)
		}
	}
	if err := s.relocate(copying); err != nil {
		return err
	}
	obsolete, err := s.saveState()
	if err != nil {
		return err
	}
	if s.queueLogs.sparesNewest() {
		covered = max(covered, 1) - 1
	}
	journal := s.queueLogs.stream(journalStream)
	trim := removal{
		func() error { return journal.purgeThrough(s.ctx, covered) },
		func() error { return c.chain.log.purgeThrough(s.ctx, obsolete) },
	}
	if err := s.afterFlush(trim.run); err != nil {
		return err
	}
	return s.reclaim()
}

// relocate moves the last messages out of packs that are mostly settled.
func (s *Store) relocate(copying *copier) error {
	c := &s.checkpoints
	room := s.Space.roomToRelocate() - s.queueLogs.uncopiedBytes()
	sparse, more := s.queueLogs.sparsePacks(time.Now().Add(-c.quietFor), room)
	if more {
		c.timer.Reset(checkpointDelay)
	}
	if len(sparse) == 0 {
		return nil
	}
	moved, err := copying.copyOutOf(s.ctx, sparse)
	if err != nil {
		return s.noteIfDamaged(err)
	}
	return s.afterFlush(func() error {
		s.queueLogs.finishRelocation(moved, c.state)
		c.timer.Reset(checkpointDelay)
		return nil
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
