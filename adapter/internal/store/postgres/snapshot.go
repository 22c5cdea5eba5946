package postgres

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/postbag/postbag/adapter/internal/store"
)

// snapshot is a transaction that stays open until its context ends.
type snapshot struct {
	master Master
	state  *store.State
	ctx    context.Context
	// mu keeps the session from being released during a read.
	mu      sync.Mutex
	session session
}

// Snapshot implements [store.Store].
func (s *Store) Snapshot(ctx context.Context) (store.Snapshot, error) {
	ctx, stop := context.WithCancelCause(ctx)
	forget := context.AfterFunc(s.ctx, func() { stop(s.Err()) })
	context.AfterFunc(ctx, func() { forget() })
	session, err := acquire(ctx, s.pool)
	if err != nil {
		stop(err)
		return nil, err
	}
	snap := &snapshot{master: s.Master, ctx: ctx, session: session}
	err = snap.begin()
	context.AfterFunc(ctx, snap.end)
	if err != nil {
		stop(err)
		return nil, err
	}
	return snap, nil
}

func (snap *snapshot) begin() error {
	c, err := snap.master.beginReading(snap.ctx, snap.session)
	if err != nil {
		return err
	}
	snap.state = c.log.State
	return snap.session.send(snap.ctx, snap.master.readIndex(c, func(index *indexReader) error {
		for _, id := range slices.Sorted(maps.Keys(snap.state.Queues)) {
			live := &snap.state.Queues[id].Live
			err := index.visitQueue(id, func(row *store.Row) error {
				live.Add(row.Seq)
				return nil
			})
			if err != nil {
				return err
			}
		}
		return nil
	}))
}

func (snap *snapshot) end() {
	snap.mu.Lock()
	defer snap.mu.Unlock()
	snap.session.release()
}

func (snap *snapshot) Queues(yield func(definition []byte, messages uint64) bool) {
	snap.state.Definitions(yield)
}

func (snap *snapshot) Entries(add func(entry []byte) error) error {
	return snap.state.WriteEntries(add, snap.read)
}

func (snap *snapshot) read(queue uint64, seqs []uint64, visit func(*store.Message) error) error {
	snap.mu.Lock()
	defer snap.mu.Unlock()
	if err := context.Cause(snap.ctx); err != nil {
		return err
	}
	missing := func() error { return fmt.Errorf("message %d of queue %d is missing", seqs[0], queue) }
	err := snap.session.send(snap.ctx, snap.master.readMessages(queue, seqs, func(m *store.Message) error {
		if m.Seq != seqs[0] {
			return missing()
		}
		seqs = seqs[1:]
		return visit(m)
	}))
	if err == nil && len(seqs) > 0 {
		return missing()
	}
	return cmp.Or(context.Cause(snap.ctx), err)
}
