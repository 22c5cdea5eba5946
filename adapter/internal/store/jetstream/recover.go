package jetstream

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
)

// recovery is one reading of the streams.
type recovery struct {
	*Store
	saved savedState
	// isFormat1 says that the saved state has no index rows.
	isFormat1 bool
	packs     map[packName]*pack
	// journalled holds the messages that the journal has a copy of.
	journalled map[uint64][]tailMessage
	// unanswered holds why a cluster's streams could not be looked up.
	unanswered map[uint64]error
	// lostFrom names a stream that lacks a pack, if there is one.
	lostFrom string
	// repaired says that the state no longer follows from what is on disk.
	repaired bool
	replayed int64
	// highWaterRecord is the last record that the journal is known to have had.
	highWaterRecord uint64
	// rows is scratch space.
	rows []row
}

func (s *Store) recover(ctx context.Context, loader store.Loader) error {
	r := &recovery{Store: s, saved: newSavedState(), packs: map[packName]*pack{}, journalled: map[uint64][]tailMessage{}, unanswered: map[uint64]error{}}
	var err error
	s.highWater, r.highWaterRecord, err = openHighWater(s.Space.dir)
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{r.findStreams, r.readState, r.replayJournal, r.checkStrayQueues, r.recoverRows} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if progress, ok := r.saved.Values[restoreValue]; ok {
		if err := json.Unmarshal(progress, &s.restored); err != nil {
			return err
		}
	}
	err = r.saved.Load(withoutRestoreValue{loader}, func(id uint64) error { return r.loadMessages(id, loader) })
	if err != nil {
		return err
	}
	s.checkpoints.state = r.saved.State
	s.checkpoints.position = s.journal.log.last
	s.highWater.write(s.journal.log.last)
	if r.repaired || r.isFormat1 {
		s.checkpoints.chain.last = 0
	}
	if r.repaired {
		err = s.checkpoint()
	}
	// Counted, or a broker that keeps crashing would let its journal grow for ever.
	s.checkpoints.add(nil, s.journal.log.last, r.replayed)
	if err == nil {
		s.Space.clearDamaged()
	}
	return err
}

// ErrIncomplete is a gap in a cluster's streams.
var ErrIncomplete = errors.New("the cluster's streams are incomplete")

// gap reports something that should be on the disk and is not. With every
// write flushed that is damage. Otherwise a power cut explains it, and the
// store carries on with what it has.
func (r *recovery) gap(format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	switch {
	case r.Cluster != nil && !r.Cluster.AcceptGaps:
		return fmt.Errorf("%w: %w", ErrIncomplete, err)
	case r.Cluster == nil && r.FlushInterval == 0:
		return fmt.Errorf("the store is damaged: %w", err)
	}
	r.Logger.Error("the store lost data that was not flushed (sync: periodic)", "gap", err)
	if r.OnGap != nil {
		r.OnGap(err)
	}
	r.repaired = true
	return nil
}

func (r *recovery) findStreams(ctx context.Context) error {
	js, err := jetstream.New(r.bulkConn, jetstream.WithDefaultTimeout(engineTimeout))
	if err != nil {
		return err
	}
	shared := r.queueLogs.streamOf(sharedID)
	shared.created = true
	missing := map[string]*stream{journalStream: &r.journal.log.stream, stateStream: &r.checkpoints.chain.log.stream, sharedStream: &shared.stream}
	list := listOnOneServer
	if r.Cluster != nil {
		if err := r.fence(ctx); err != nil {
			return err
		}
		delete(missing, journalStream)
		list = r.listFromLeaders
	}
	infos, err := list(ctx, js)
	if err != nil {
		return fmt.Errorf("list the streams: %w", err)
	}
	for _, info := range infos {
		if info == nil {
			continue // it has no leader, or the last master has just deleted it
		}
		if own := missing[info.Config.Name]; own != nil {
			own.last = info.State.LastSeq
			delete(missing, own.name)
		} else if id, ok := packStreamID(info.Config.Name); ok {
			found := r.queueLogs.streamOf(id)
			found.created = true
			found.last = info.State.LastSeq
		}
	}
	for _, own := range missing {
		if err := own.create(ctx); err != nil {
			return err
		}
	}
	return nil
}

func listOnOneServer(ctx context.Context, js jetstream.JetStream) (infos []*jetstream.StreamInfo, err error) {
	listing := js.ListStreams(ctx)
	for info := range listing.Info() {
		infos = append(infos, info)
	}
	return infos, listing.Err()
}

// readState follows the newest chain. If its last entries are lost, the journal will not follow on from it.
func (r *recovery) readState(ctx context.Context) error {
	chain := &r.checkpoints.chain
	var broken uint64
	err := chain.log.replay(ctx, func(e logEntry) error {
		c := codec.Reader(e.data)
		var header entryHeader
		if e.format != firstFormat {
			header.code(c)
		}
		if header.previous == 0 {
			r.saved = newSavedState()
			r.isFormat1 = e.format == firstFormat
			chain.wholeBytes, chain.bytes, broken = int64(len(e.data)), 0, 0
		} else if header.previous != chain.last {
			broken = header.previous
		}
		chain.last = e.last
		chain.bytes += int64(len(e.data))
		if e.format == firstFormat {
			r.applyFormat1(c)
		} else {
			r.saved.Position, r.saved.LastQueue = header.position, header.lastQueue
			r.saved.readItems(c, r.packNamed)
		}
		return c.Err()
	}, func(_, _ uint64) error { return nil })
	if err == nil && broken != 0 {
		err = r.gap("the entry of stream %s that ends at record %d is missing", stateStream, broken)
	}
	return err
}

// applyFormat1 keeps the carried messages for later entries too, whose packs a power cut may have taken.
func (r *recovery) applyFormat1(c *codec.Coder) {
	clear(r.journalled)
	var carried []store.Message
	r.saved.State, carried = readFormat1State(c)
	for _, m := range carried {
		r.noteJournalled(&store.Put{Message: m})
	}
}

func (r *recovery) packNamed(name packName) *pack {
	if r.packs[name] == nil {
		source := r.queueLogs.streamOf(name.stream)
		r.packs[name] = &pack{stream: source, first: name.first, last: name.last, records: name.records, tag: name.tag, bytes: name.bytes}
	}
	return r.packs[name]
}

func (r *recovery) replayJournal(ctx context.Context) error {
	saved := r.saved.Position
	absent := func(first, last uint64) error {
		if last <= saved {
			return nil
		}
		return r.gap("records %d to %d of stream %s are missing", max(first, saved+1), last, journalStream)
	}
	if last := r.journal.log.last; last < max(saved, r.highWaterRecord) {
		if err := r.gap("stream %s ends at record %d, but had reached %d", journalStream, last, max(saved, r.highWaterRecord)); err != nil {
			return err
		}
	}
	return r.journal.log.replay(ctx, func(e logEntry) error {
		r.replayed += int64(len(e.data))
		ops, err := store.DecodeOps(e.data)
		for _, op := range ops {
			if e.last > saved {
				r.saved.Apply(op)
				r.checkpoints.chain.changes.note(op)
			}
			// Older entries still count for their messages, whose copies may
			// not have been flushed.
			if put, ok := op.(*store.Put); ok {
				r.noteJournalled(put)
			}
		}
		return err
	}, absent)
}

func (r *recovery) noteJournalled(put *store.Put) {
	var b *body
	for added := range put.All {
		if q := r.saved.Queues[added.Queue]; q == nil || !q.Live.Has(added.Seq) {
			continue
		}
		if b == nil {
			b = bodyOf(put)
			b.envelope = bytes.Clone(b.envelope) // lets go of the rest of its entry
		}
		r.journalled[added.Queue] = append(r.journalled[added.Queue], tailMessage{added.Seq, added.Expires, b})
	}
}

// checkStrayQueues looks for streams whose queue is gone, or whose creation the journal has lost.
func (r *recovery) checkStrayQueues(context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(r.queueLogs.streams)) {
		if id == sharedID || id == topicsID || r.saved.Queues[id] != nil {
			continue
		}
		r.queueLogs.dropped = append(r.queueLogs.dropped, id)
		if id <= r.saved.LastQueue {
			continue
		}
		if err := r.gap("stream %s%d belongs to no queue that the journal knows", queuePrefix, id); err != nil {
			return err
		}
		r.saved.LastQueue = id
	}
	return nil
}
