package jetstream

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/fault"
)

// snapshot is the store as it was at one instant. Until it is closed, its
// messages stay on the disk although they are settled.
type snapshot struct {
	owner *Store
	state *store.State
	// ctx ends, with the cause, when its messages are no longer kept.
	ctx  context.Context
	stop context.CancelCauseFunc
}

// Snapshot includes every entry that has been stored by now, and lasts until ctx ends.
func (s *Store) Snapshot(ctx context.Context) (store.Snapshot, error) {
	snap := &snapshot{owner: s}
	snap.ctx, snap.stop = context.WithCancelCause(ctx)
	taken := make(chan struct{})
	// Between two checkpoints, nothing that the state calls live has been let go of.
	take := func() {
		s.applyEntries()
		snap.state = s.checkpoints.state.Clone()
		delete(snap.state.Values, restoreValue)
		s.queueLogs.pin(snap, true)
		context.AfterFunc(snap.ctx, func() {
			s.queueLogs.pin(snap, false)
			signal(s.checkpoints.wake)
		})
		close(taken)
	}
	select {
	case s.checkpoints.idleTasks <- take:
		<-taken
		return snap, nil
	case <-s.ctx.Done():
		snap.stop(s.Err())
	case <-snap.ctx.Done():
	}
	return nil, context.Cause(snap.ctx)
}

func (logs *queueLogs) pin(snap *snapshot, pinned bool) {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	logs.snapshots = slices.DeleteFunc(logs.snapshots, func(other *snapshot) bool { return other == snap })
	if pinned {
		logs.snapshots = append(logs.snapshots, snap)
	} else {
		logs.unpinned = true
	}
}

func (logs *queueLogs) pinnedStates() (states []*store.State) {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	for _, snap := range logs.snapshots {
		states = append(states, snap.state)
	}
	return states
}

// isPinned reports whether a snapshot has a queue.
func (logs *queueLogs) isPinned(queue uint64) bool {
	return slices.ContainsFunc(logs.pinnedStates(), func(s *store.State) bool { return s.Queues[queue] != nil })
}

// takeUnpinned reports whether a snapshot has ended since the last call.
func (logs *queueLogs) takeUnpinned() bool {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	unpinned := logs.unpinned
	logs.unpinned = false
	return unpinned
}

// dropSnapshots lets consumers free a full disk.
func (logs *queueLogs) dropSnapshots() {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	for _, snap := range logs.snapshots {
		snap.stop(fault.New(fault.Full, "the disk has no room to keep settled messages until they are backed up"))
	}
}

func (snap *snapshot) Queues(yield func(definition []byte, messages uint64) bool) {
	snap.state.Definitions(yield)
}

func (snap *snapshot) Entries(add func(entry []byte) error) error {
	return snap.state.WriteEntries(add, func(queue uint64, seqs []uint64, visit func(*store.Message) error) error {
		if err := snap.visit(queue, seqs, visit); err != nil {
			return cmp.Or(context.Cause(snap.ctx), err)
		}
		return nil
	})
}

// visit reads messages in order, without holding them all at once.
func (snap *snapshot) visit(queue uint64, seqs []uint64, visit func(*store.Message) error) error {
	sizes := map[uint64]int64{}
	for _, rows := range snap.owner.queueLogs.locate(queue, seqs, func(m tailMessage) { sizes[m.seq] = int64(len(m.body.envelope)) }) {
		for _, r := range rows {
			sizes[r.Seq] = r.weight()
		}
	}
	for len(seqs) > 0 {
		if err := snap.ctx.Err(); err != nil {
			return err
		}
		count := 0
		for bytes := int64(0); count < len(seqs) && bytes < readBytes; count++ {
			bytes += sizes[seqs[count]]
		}
		found := map[uint64]*store.Message{}
		err := snap.owner.readMessages(queue, seqs[:count], func(m *store.Message) { found[m.Seq] = m })
		if err != nil {
			return err
		}
		for _, seq := range seqs[:count] {
			if found[seq] == nil {
				return fmt.Errorf("message %d of queue %d is missing", seq, queue)
			}
			if err := visit(found[seq]); err != nil {
				return err
			}
		}
		seqs = seqs[count:]
	}
	return nil
}
