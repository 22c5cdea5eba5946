package jetstream

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/postbag/postbag/adapter/internal/store"
)

// Read returns the envelopes of a queue's messages. One that has been settled
// may be missing, and if the queue is dropped meanwhile the read may fail.
func (s *Store) Read(queue uint64, seqs []uint64) (map[uint64][]byte, error) {
	envelopes := make(map[uint64][]byte, len(seqs))
	err := s.readMessages(queue, seqs, func(m *store.Message) { envelopes[m.Seq] = m.Envelope })
	return envelopes, err
}

// readMessages visits those that exist, in no fixed order. A checkpoint may move a body
// during the read, so a pack counts as damaged only if its rows still name it afterwards.
// It uses the store's context, because readers of one pack share a request, and none may cancel it for the others.
func (s *Store) readMessages(queue uint64, seqs []uint64, visit func(*store.Message)) error {
	unreadable := map[*pack]error{}
	for len(seqs) > 0 {
		byPack := s.queueLogs.locate(queue, seqs, func(m tailMessage) {
			found := m.message(queue)
			if m.body.borrowed {
				found.Envelope = bytes.Clone(found.Envelope)
			}
			visit(found)
		})
		seqs = nil
		for _, p := range slices.SortedFunc(maps.Keys(byPack), comparePacks) {
			if err := unreadable[p]; err != nil {
				return s.noteIfDamaged(err)
			}
			rows := byPack[p]
			err := s.queueLogs.readRows(s.ctx, p, rows, func(r *row, envelope []byte) {
				visit(&store.Message{Key: store.Key{Queue: queue, Seq: r.Seq}, Arrived: r.Arrived, Expires: r.Expires, Envelope: envelope})
			})
			if err == nil {
				continue
			}
			if !s.queueLogs.isUnreadable(s.ctx, err) {
				return err
			}
			unreadable[p] = err
			for _, r := range rows {
				seqs = append(seqs, r.Seq)
			}
		}
	}
	return nil
}

// noteIfDamaged has the next recovery read every body, and so name what is lost.
func (s *Store) noteIfDamaged(err error) error {
	if !s.queueLogs.isUnreadable(s.ctx, err) {
		return err
	}
	s.Space.markDamaged()
	return fmt.Errorf("the store is damaged: %w", err)
}

func comparePacks(a, b *pack) int {
	return cmp.Or(cmp.Compare(a.stream.id, b.stream.id), cmp.Compare(a.first, b.first))
}

var errMissing = errors.New("it is missing")

// isUnreadable tells a record that is gone or garbled from a failure to reach the engine.
func (a streamClient) isUnreadable(ctx context.Context, err error) bool {
	return errors.Is(err, errMissing) || (a.cluster == nil && ctx.Err() == nil && !a.conn.IsClosed() && !errors.Is(err, context.DeadlineExceeded))
}

// locate visits the messages that are in memory, and returns the rows of the others.
func (logs *queueLogs) locate(queue uint64, seqs []uint64, visit func(tailMessage)) map[*pack][]row {
	type search struct {
		seq uint64
		in  encodedRows
	}
	searches := make([]search, 0, len(seqs))
	var inMemory []tailMessage
	seqs = slices.Sorted(slices.Values(seqs))
	logs.mu.Lock()
	ql := cmp.Or(logs.byQueue[queue], new(queueLog))
	for _, seq := range seqs {
		if i, found := searchTail(ql.tail, seq); found {
			inMemory = append(inMemory, ql.tail[i])
		} else if i := ql.segmentIndex(seq); i >= 0 && seq <= ql.segments[i].rows.last {
			searches = append(searches, search{seq, ql.segments[i].rows})
		}
	}
	logs.mu.Unlock()

	for _, m := range inMemory {
		visit(m)
	}
	byPack := map[*pack][]row{}
	var rows []row
	for _, s := range searches {
		if len(rows) == 0 || rows[len(rows)-1].Seq < s.seq {
			rows = s.in.appendTo(rows[:0])
		}
		if i, found := slices.BinarySearchFunc(rows, s.seq, compareSeq); found {
			byPack[rows[i].pack] = append(byPack[rows[i].pack], rows[i])
		}
	}
	return byPack
}

// readRows visits the bodies of rows that name one pack, and are in order.
func (logs *queueLogs) readRows(ctx context.Context, p *pack, rows []row, visit func(*row, []byte)) error {
	if p.isFormat1() {
		return logs.readFormat1(ctx, p, rows, visit)
	}
	bodies, err := logs.recent.get(p, func() ([][]byte, error) { return logs.readPack(ctx, p) })
	if err != nil {
		return err
	}
	for i := range rows {
		switch slot := int(rows[i].slot); {
		case slot >= len(bodies):
			return p.stream.errorf("read", fmt.Errorf("body %d of record %d: %w", slot, p.first, errMissing))
		case len(bodies) == 1:
			visit(&rows[i], bodies[0])
		default:
			visit(&rows[i], bytes.Clone(bodies[slot])) // or one message would keep its whole pack in memory
		}
	}
	return nil
}

func (logs *queueLogs) readPack(ctx context.Context, p *pack) (bodies [][]byte, err error) {
	source := logs.stream(p.stream.name)
	err = source.read(ctx, p.first, p.first, func(r record) error {
		codePack(r.Coder, &bodies)
		return nil
	})
	if err == nil && bodies == nil {
		err = source.errorf("read", fmt.Errorf("record %d: %w", p.first, errMissing))
	}
	return bodies, err
}

// packCache keeps the last packs that were read. So consecutive reads do not fetch one
// twice, and the subscriptions that want one large message share its memory.
type packCache struct {
	mu      sync.Mutex
	entries []cachedPack
	bytes   int64
}

type cachedPack struct {
	pack *pack
	read func() ([][]byte, error)
}

func (c *packCache) get(p *pack, read func() ([][]byte, error)) ([][]byte, error) {
	const maxBytes, maxEntries = 4 << 20, 64
	c.mu.Lock()
	i := slices.IndexFunc(c.entries, func(e cachedPack) bool { return e.pack == p })
	if i < 0 {
		for len(c.entries) == maxEntries || (len(c.entries) > 0 && c.bytes+p.bytes > maxBytes) {
			c.bytes -= c.entries[0].pack.bytes
			c.entries = slices.Delete(c.entries, 0, 1)
		}
		i = len(c.entries)
		c.entries = append(c.entries, cachedPack{p, sync.OnceValues(read)})
		c.bytes += p.bytes
	}
	read = c.entries[i].read
	c.mu.Unlock()

	bodies, err := read()
	if err != nil {
		c.clear()
	}
	return bodies, err
}

func (c *packCache) clear() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.entries = nil
	c.bytes = 0
}
