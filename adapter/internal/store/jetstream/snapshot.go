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
	p := &snapshot{owner: s}
	p.ctx, p.stop = context.WithCancelCause(ctx)
	taken := make(chan struct{})
	// Between two checkpoints, nothing that the state calls live has been let go of.
	take := func() {
		s.checkpoints.fold()
		p.state = s.checkpoints.state.Clone()
		delete(p.state.Values, restoreValue)
		s.shelves.pin(p, true)
		context.AfterFunc(p.ctx, func() {
			s.shelves.pin(p, false)
			signal(s.checkpoints.wake)
		})
		close(taken)
	}
	select {
	case s.checkpoints.interludes <- take:
		<-taken
		return p, nil
	case <-s.ctx.Done():
		p.stop(s.Err())
	case <-p.ctx.Done():
	}
	return nil, context.Cause(p.ctx)
}

func (v *shelves) pin(p *snapshot, pinned bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.snapshots = slices.DeleteFunc(v.snapshots, func(other *snapshot) bool { return other == p })
	if pinned {
		v.snapshots = append(v.snapshots, p)
	}
}

// pinned reports whether a snapshot has any of a queue's messages from low to high. The caller holds mu.
func (v *shelves) pinned(queue, low, high uint64) bool {
	return slices.ContainsFunc(v.snapshots, func(p *snapshot) bool {
		q := p.state.Queues[queue]
		return q != nil && q.Live.HasAny(low, high)
	})
}

// dropSnapshots lets consumers free a full disk.
func (v *shelves) dropSnapshots() {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range v.snapshots {
		p.stop(fault.New(fault.Full, "the disk has no room to keep settled messages until they are backed up"))
	}
}

func (p *snapshot) Queues(yield func(definition []byte, messages uint64) bool) {
	p.state.Definitions(yield)
}

func (p *snapshot) Entries(add func(entry []byte) error) error {
	return p.state.WriteEntries(add, func(queue uint64, seqs []uint64, visit func(*store.Message) error) error {
		if err := p.visit(queue, seqs, visit); err != nil {
			return cmp.Or(context.Cause(p.ctx), err)
		}
		return nil
	})
}

// visit reads messages in order, without holding them all at once.
func (p *snapshot) visit(queue uint64, seqs []uint64, visit func(*store.Message) error) error {
	source, records, inMemory := p.owner.shelves.locate(queue, seqs)
	if len(records)+len(inMemory) != len(seqs) {
		return fmt.Errorf("messages of stream %s%d are missing", queuePrefix, queue)
	}
	read := 0
	err := source.readShelved(p.ctx, records, func(m *store.Message) error {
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
