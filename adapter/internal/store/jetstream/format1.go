package jetstream

import (
	"context"
	"fmt"
	"math"

	"github.com/postbag/postbag/adapter/internal/ranges"
	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
)

// Format 1 has no index rows. Its snapshot is one entry, and each record of a queue's stream is one message. So the
// first recovery reads those records, and the next checkpoint saves their rows. The records stay until they are settled.

// readFormat1State returns the state, and the messages of the queues that a cluster had refused a stream.
func readFormat1State(c *codec.Coder) (s *store.State, carried []store.Message) {
	s = store.NewState()
	each := func(item func()) {
		var count uint64
		codec.Uint(c, &count)
		for ; count > 0 && c.Err() == nil; count-- {
			item()
		}
	}
	var number uint64
	var name string
	codec.Uint(c, &s.Position)
	codec.Uint(c, &s.LastQueue)
	each(func() {
		q := &store.QueueState{Histories: map[uint64]store.History{}}
		codec.Uint(c, &number)
		s.Queues[number] = q
		codeQueue(c, q)
		each(func() {
			var history store.History
			codec.Uint(c, &number)
			codec.String(c, &history.Encoded)
			q.Histories[number] = history
		})
	})
	each(func() {
		codec.String(c, &name)
		s.Connections[name] = &store.ConnectionState{Applied: new(ranges.Set)}
		codeConnection(c, s.Connections[name])
	})
	each(func() {
		var value []byte
		codec.String(c, &name)
		c.Bytes(&value)
		s.Values[name] = value
	})
	codec.Slice(c, &carried, math.MaxInt32, func(m *store.Message, c *codec.Coder) { store.CodeMessage(c, m) })
	return s, carried
}

// readFormat1Record returns a message, and the first record that had its subject.
func readFormat1Record(r record) (first uint64, m store.Message, err error) {
	codec.Uint(r.Coder, &first)
	store.CodeMessage(r.Coder, &m)
	return first, m, r.Err()
}

// indexFormat1 makes the rows of a queue's stream.
func (r *recovery) indexFormat1(ctx context.Context, id uint64) error {
	q, source := r.saved.Queues[id], r.queueLogs.streamOf(id)
	if err := r.recreateFormat1(ctx, source); err != nil || !source.created {
		return err
	}
	journalledThrough, copiedThrough := q.LastSeq, uint64(0)
	segments := map[uint64]*segment{}
	r.saved.segments[id] = segments
	p := new(pack)
	var rows []row
	endSegment := func() {
		if len(rows) > 0 {
			segments[rows[0].Seq] = &segment{first: rows[0].Seq, rows: encodeRows(rows)}
			rows = rows[:0]
		}
	}
	err := source.read(ctx, 1, source.last, func(read record) error {
		if read.format != firstFormat {
			return nil // an unfinished checkpoint of this version wrote it
		}
		first, m, err := readFormat1Record(read)
		if err != nil {
			return err
		}
		if first != p.first {
			endSegment()
			p = &pack{stream: source, first: first}
		}
		indexed := row{place: place{p, uint32(read.seq - first)}}
		indexed.Row, err = m.Row()
		p.last = read.seq
		p.records++
		p.bytes += indexed.weight()
		rows = append(rows, indexed)
		copiedThrough = m.Seq
		if m.Seq > journalledThrough {
			r.saved.Apply(&store.Put{Message: m})
		}
		return err
	})
	endSegment()
	if err == nil && copiedThrough > journalledThrough {
		err = r.gap("stream %s holds messages %d to %d, which the journal has lost", source.name, journalledThrough+1, copiedThrough)
	}
	return err
}

// recreateFormat1 does the work of findPacks for a queue that has messages from before the journal's.
func (r *recovery) recreateFormat1(ctx context.Context, source *packStream) error {
	firstJournalled := uint64(math.MaxUint64)
	if journalled := r.journalled[source.id]; len(journalled) > 0 {
		firstJournalled = journalled[0].seq
	}
	if !r.saved.Queues[source.id].Live.HasAny(0, firstJournalled-1) {
		return nil
	}
	return r.recreate(ctx, source)
}

// verifyFormat1 reads a pack's records. Each is one message, so a missing one costs no other.
// The subject may also have later records, which a deposed master wrote and no row names.
func (r *recovery) verifyFormat1(ctx context.Context, p *pack, lost lostBodies) error {
	left, last := new(ranges.Set), p.first
	err := p.stream.read(ctx, p.first, p.last, func(read record) error {
		if read.format == firstFormat {
			left.Add(read.seq - p.first)
			last = read.seq
		}
		return nil
	})
	if err == nil && left.Len() != p.records {
		lost[p] = left
		p.records, p.last = left.Len(), last
	}
	return err
}

// readFormat1 does the work of readRows.
func (logs *queueLogs) readFormat1(ctx context.Context, p *pack, rows []row, visit func(*row, []byte)) error {
	source := logs.stream(p.stream.name)
	for len(rows) > 0 {
		count := 1
		for count < len(rows) && rows[count].slot == rows[0].slot+uint32(count) {
			count++
		}
		first, found := p.first+uint64(rows[0].slot), 0
		err := source.read(ctx, first, first+uint64(count)-1, func(r record) error {
			_, m, err := readFormat1Record(r)
			if err == nil {
				visit(&rows[r.seq-first], m.Envelope)
				found++
			}
			return err
		})
		if err == nil && found < count {
			err = source.errorf("read", fmt.Errorf("a record from %d on: %w", first, errMissing))
		}
		if err != nil {
			return err
		}
		rows = rows[count:]
	}
	return nil
}
