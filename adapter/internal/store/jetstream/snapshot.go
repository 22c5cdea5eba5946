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
		s.checkpoints.applyEntries()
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
	}
}

// pinned reports whether a snapshot has any of a queue's messages from low to high. The caller holds mu.
func (logs *queueLogs) pinned(queue, low, high uint64) bool {
	return slices.ContainsFunc(logs.snapshots, func(snap *snapshot) bool {
		q := snap.state.Queues[queue]
		return q != nil && q.Live.HasAny(low, high)
	})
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
	source, records, inMemory := snap.owner.queueLogs.locate(queue, seqs)
	if len(records)+len(inMemory) != len(seqs) {
		return fmt.Errorf("messages of stream %s%d are missing", queuePrefix, queue)
	}
	read := 0
	err := source.readMessages(snap.ctx, records, func(m *store.Message) error {
		read++
		return visit(m)
	})
	if err == nil && read != len(records) {
		err = fmt.Errorf("the store is damaged: %d messages of stream %s cannot be read", len(records)-read, source.name)
	}
	for _, m := range inMemory { // they are the newest
		if err == nil {
			err = visit(m)
		}
	}
	return err
}
