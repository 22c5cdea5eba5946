package jetstream

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
)

// recovery is one reading of the streams.
type recovery struct {
	*Store
	state *store.State
	// journalled holds the messages that the journal has a copy of.
	journalled map[uint64][]*store.Message
	// repaired says that the state no longer follows from what is on disk.
	repaired bool
	replayed int64
	// highWaterRecord is the last record that the journal is known to have had.
	highWaterRecord uint64
}

func (s *Store) recover(ctx context.Context, loader store.Loader) error {
	r := &recovery{Store: s, journalled: map[uint64][]*store.Message{}}
	var err error
	s.highWater, r.highWaterRecord, err = openHighWater(s.Space.dir)
	if err != nil {
		return err
	}
	for _, step := range []func(context.Context) error{r.findStreams, r.readState, r.replayJournal, r.checkStrayQueues} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	if progress, ok := r.state.Values[restoreValue]; ok {
		if err := json.Unmarshal(progress, &s.restored); err != nil {
			return err
		}
	}
	err = r.state.Load(withoutRestoreValue{loader}, func(id uint64) error { return r.loadMessages(ctx, id, loader) })
	if err != nil {
		return err
	}
	s.checkpoints.state = r.state
	s.checkpoints.position = s.journal.log.last
	s.highWater.write(s.journal.log.last)
	if r.repaired {
		return s.checkpoint()
	}
	// Counted, or a broker that keeps crashing would let its journal grow for ever.
	s.checkpoints.add(nil, s.journal.log.last, r.replayed)
	return nil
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
	missing := map[string]*stream{journalStream: &r.journal.log.stream, stateStream: &r.checkpoints.log.stream}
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
		} else if id, ok := queueOf(info.Config.Name); ok {
			ql := r.queueLogs.logOf(id)
			ql.created = true
			ql.stream.last = info.State.LastSeq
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

// readState takes the newest whole snapshot. If that one is lost, the journal
// will not follow on from the one before.
func (r *recovery) readState(ctx context.Context) error {
	var newest []byte
	err := r.checkpoints.log.replay(ctx,
		func(e logEntry) error { newest = e.data; return nil },
		func(_, _ uint64) error { return nil })
	r.state = store.NewState()
	if err != nil || newest == nil {
		return err
	}
	c := codec.Reader(newest)
	r.state.Code(c)
	if c.Err() != nil {
		return fmt.Errorf("the store is damaged: stream %s: %w", stateStream, c.Err())
	}
	for _, m := range r.state.Carried {
		r.journalled[m.Queue] = append(r.journalled[m.Queue], &m)
	}
	r.state.Carried = nil
	return nil
}

func (r *recovery) replayJournal(ctx context.Context) error {
	saved := r.state.Position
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
				r.state.Apply(op)
			}
			// Older entries still count for their messages, whose copies may
			// not have been flushed.
			if put, ok := op.(*store.Put); ok && r.isLive(put.Key) {
				r.journalled[put.Queue] = append(r.journalled[put.Queue], &put.Message)
			}
		}
		return err
	}, absent)
}

func (r *recovery) isLive(k store.Key) bool {
	q := r.state.Queues[k.Queue]
	return q != nil && q.Live.Has(k.Seq)
}

// checkStrayQueues looks for streams whose creation the journal has lost.
func (r *recovery) checkStrayQueues(context.Context) error {
	for _, id := range slices.Sorted(maps.Keys(r.queueLogs.byQueue)) {
		if id > r.state.LastQueue {
			if err := r.gap("stream %s%d belongs to no queue that the journal knows", queuePrefix, id); err != nil {
				return err
			}
			r.state.LastQueue = id
		}
	}
	return nil
}

func (r *recovery) loadMessages(ctx context.Context, id uint64, loader store.Loader) error {
	q := r.state.Queues[id]
	ql := r.queueLogs.logOf(id)
	if err := r.recreateStream(ctx, id, ql); err != nil {
		return err
	}
	unseen := q.Live.Clone()
	load := func(m *store.Message) error {
		unseen.Remove(m.Seq)
		return loader.LoadMessage(m, q.Histories[m.Seq], q.InFlight.Has(m.Seq))
	}
	journalledThrough, copiedThrough := q.LastSeq, uint64(0)
	err := ql.stream.read(ctx, 1, ql.stream.last, func(record uint64, c *codec.Coder) error {
		var segmentID uint64
		var m store.Message
		codeQueueRecord(c, &segmentID, &m)
		if c.Err() != nil {
			return nil // read reports it
		}
		ql.index(segmentID, record, &m)
		copiedThrough = m.Seq
		if m.Seq > journalledThrough {
			r.state.Apply(&store.Put{Message: m})
		}
		if !q.Live.Has(m.Seq) {
			return nil
		}
		return load(&m)
	})
	if err == nil && copiedThrough > journalledThrough {
		err = r.gap("stream %s holds messages %d to %d, which the journal has lost", ql.stream.name, journalledThrough+1, copiedThrough)
	}
	if err != nil {
		return err
	}
	journalled := r.journalled[id]
	slices.SortStableFunc(journalled, func(a, b *store.Message) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, m := range journalled {
		if m.Seq <= copiedThrough || !unseen.Has(m.Seq) {
			continue
		}
		m.Envelope = bytes.Clone(m.Envelope) // lets go of the rest of its record
		r.queueLogs.addToTails([]store.Op{&store.Put{Message: *m}})
		if err := load(m); err != nil {
			return err
		}
	}
	// With sync: periodic, a message may have been passed over for a settlement
	// that the power cut then took. Its stream has no place for it but the end.
	for _, m := range journalled {
		if !unseen.Has(m.Seq) || (r.FlushInterval == 0 && r.Cluster == nil) {
			continue
		}
		unseen.Remove(m.Seq)
		r.state.Apply(&store.Settle{Key: m.Key})
		moved := &store.Put{Message: store.Message{Key: store.Key{Queue: id, Seq: q.LastSeq + 1}, Arrived: m.Arrived, Expires: m.Expires, Envelope: bytes.Clone(m.Envelope)}}
		r.state.Apply(moved)
		r.queueLogs.addToTails([]store.Op{moved})
		if err := cmp.Or(r.gap("message %d of stream %s is out of its order", m.Seq, ql.stream.name), load(&moved.Message)); err != nil {
			return err
		}
	}
	return r.settleLost(id, ql, unseen)
}

// recreateStream creates a stream that should be there. If only its description was
// damaged, the engine then finds its messages again.
func (r *recovery) recreateStream(ctx context.Context, id uint64, ql *queueLog) error {
	if ql.created || r.queueLogs.streamPending[ql] != nil || r.state.Queues[id].Live.Runs() == 0 {
		return nil
	}
	if journalled := r.journalled[id]; len(journalled) > 0 && !r.state.Queues[id].Live.HasAny(0, journalled[0].Seq-1) {
		return nil
	}
	ql.created = true
	return ql.stream.create(ctx)
}

func (r *recovery) settleLost(id uint64, ql *queueLog, lost *ranges.Set) error {
	var count, first uint64
	for seq := range lost.All {
		first = cmp.Or(first, seq)
		count++
		r.state.Apply(&store.Settle{Key: store.Key{Queue: id, Seq: seq}})
	}
	if count == 0 {
		return nil
	}
	if unanswered := r.queueLogs.streamPending[ql]; unanswered != nil {
		return unanswered
	}
	return r.gap("stream %s lacks %d unsettled messages, from number %d on, of the queue %s",
		ql.stream.name, count, first, r.state.Queues[id].Definition)
}
