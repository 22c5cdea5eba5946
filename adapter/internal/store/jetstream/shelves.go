package jetstream

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
)

// shelves holds every queue's shelf. The checkpoint changes the streams, the
// journal adds to the tails, and anyone reads.
type shelves struct {
	access

	mu        sync.Mutex
	byQueue   map[uint64]*shelf
	tailBytes int64
	// homeless holds why the cluster has refused these shelves a stream.
	homeless  map[*shelf]error
	snapshots []*snapshot
}

func (v *shelves) init(a access) {
	v.access = a
	v.byQueue = map[uint64]*shelf{}
	v.homeless = map[*shelf]error{}
}

func (v *shelves) shelf(queue uint64) *shelf {
	h := v.byQueue[queue]
	if h == nil {
		h = &shelf{stream: v.stream(queuePrefix + strconv.FormatUint(queue, 10))}
		v.byQueue[queue] = h
	}
	return h
}

func queueOf(stream string) (id uint64, ok bool) {
	suffix, ok := strings.CutPrefix(stream, queuePrefix)
	id, err := strconv.ParseUint(suffix, 10, 64)
	return id, ok && err == nil
}

// remember makes new messages readable, and returns their size with and
// without the copies that share an envelope.
func (v *shelves) remember(ops []store.Op) (bytes, distinct int64) {
	var previous []byte
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, op := range ops {
		if put, ok := op.(*store.Put); ok {
			h := v.shelf(put.Queue)
			h.tail = append(h.tail, &put.Message)
			h.tailBytes = h.tailBytes + len(put.Envelope) + opOverhead
			bytes += int64(len(put.Envelope))
			if !store.SameBytes(put.Envelope, previous) {
				distinct = distinct + int64(len(put.Envelope))
				previous = put.Envelope
			}
		}
	}
	v.tailBytes += bytes
	return bytes, distinct
}

// forget takes messages out of the first end of a tail. The caller holds mu.
func (v *shelves) forget(h *shelf, end int, unwanted func(*store.Message) bool) {
	kept := slices.DeleteFunc(h.tail[:end], func(m *store.Message) bool {
		if !unwanted(m) {
			return false
		}
		v.tailBytes -= int64(len(m.Envelope))
		h.tailBytes -= len(m.Envelope) + opOverhead
		return true
	})
	h.tail = slices.Delete(h.tail, len(kept), end)
	if len(h.tail) == 0 {
		h.tail = nil
	}
}

func everyMessage(*store.Message) bool { return true }

func (v *shelves) unshelvedBytes() int64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.tailBytes
}

// shelving is messages to be copied to one queue's stream.
type shelving struct {
	shelf    *shelf
	messages []*store.Message
}

// behind forgets the tails' settled messages. It returns the next round of the
// others, up to each queue's goal, and the size of all rounds.
func (v *shelves) behind(s *store.State, goal map[uint64]uint64) (work []shelving, bytes int64) {
	const round = 2 * maxBatch
	v.mu.Lock()
	defer v.mu.Unlock()
	for id, last := range goal {
		h, q := v.byQueue[id], s.Queues[id]
		if h == nil || q == nil {
			continue
		}
		known, _ := h.tailIndex(last + 1)
		v.forget(h, known, func(m *store.Message) bool { return !q.Live.Has(m.Seq) && !v.pinned(id, m.Seq, m.Seq) })
		known, _ = h.tailIndex(last + 1)
		if known > 0 && !h.passedOver {
			work = append(work, shelving{h, slices.Clone(h.tail[:min(known, round)])})
		}
		for _, m := range h.tail[:known] {
			bytes += int64(len(m.Envelope))
		}
	}
	return work, bytes
}

const fewRecords = 12

// shelve copies messages to their stream, in atomic batches of one segment.
func (v *shelves) shelve(ctx context.Context, work shelving, batchBytes int) error {
	h := work.shelf
	if !h.created {
		if err := v.house(ctx, h); !h.created {
			return err
		}
	}
	for messages := work.messages; len(messages) > 0; {
		first := h.stream.last + 1
		segmentID, records := h.nextBatch(messages, batchBytes)
		// A batch costs the engine as many flushes as a handful of single records.
		if len(messages) <= fewRecords {
			records = records[:1]
		}
		if err := h.stream.write(ctx, records...); err != nil {
			return err
		}
		v.mu.Lock()
		for i, m := range messages[:len(records)] {
			h.index(segmentID, first+uint64(i), m)
		}
		v.forget(h, len(records), everyMessage)
		v.mu.Unlock()
		messages = messages[len(records):]
	}
	return nil
}

func (h *shelf) nextBatch(messages []*store.Message, batchBytes int) (segmentID uint64, records []*nats.Msg) {
	// A segment is named after its first record. It may run one batch over,
	// which saves a short batch, and its flushes, at each end.
	segmentID = h.stream.last + 1
	if n := len(h.segments); n > 0 && len(messages) < maxBatch {
		if open := h.segments[n-1]; !open.isFull() && h.record(open.lastSeq()) == h.stream.last {
			segmentID = open.id
		}
	}
	subject := h.subject(segmentID)
	for _, m := range messages {
		batchBytes -= len(m.Envelope)
		if len(records) == maxBatch || (batchBytes < 0 && len(records) > 0) {
			break
		}
		const recordHeader = 64
		c := newRecord(make([]byte, 0, recordHeader+len(m.Envelope)), h.stream.last+1+uint64(len(records)))
		codeShelved(c, &segmentID, m)
		records = append(records, &nats.Msg{Subject: subject, Data: c.Data()})
	}
	return segmentID, records
}

func codeShelved(c *codec.Coder, segmentID *uint64, m *store.Message) {
	codec.Uint(c, segmentID)
	store.CodeMessage(c, m)
}

// Read returns the envelopes of a queue's messages. One that has been settled
// may be missing, and if the queue is dropped meanwhile the read may fail.
func (s *Store) Read(queue uint64, seqs []uint64) (map[uint64][]byte, error) {
	envelopes := make(map[uint64][]byte, len(seqs))
	source, records, inMemory := s.shelves.locate(queue, seqs)
	for _, m := range inMemory {
		envelopes[m.Seq] = m.Envelope
	}
	slices.Sort(records)
	err := source.readShelved(s.ctx, records, func(m *store.Message) error {
		envelopes[m.Seq] = m.Envelope
		return nil
	})
	return envelopes, err
}

// readShelved visits the messages of those records that exist, which are given in order.
func (s *stream) readShelved(ctx context.Context, records []uint64, visit func(*store.Message) error) error {
	for len(records) > 0 {
		count := 1
		for count < len(records) && records[count] == records[0]+uint64(count) {
			count++
		}
		err := s.read(ctx, records[0], records[count-1], func(_ uint64, c *codec.Coder) error {
			var segmentID uint64
			var m store.Message
			codeShelved(c, &segmentID, &m)
			if c.Err() != nil {
				return nil // read reports it
			}
			return visit(&m)
		})
		if err != nil {
			return err
		}
		records = records[count:]
	}
	return nil
}

// locate returns the messages that are in memory, and the records of the others.
func (v *shelves) locate(queue uint64, seqs []uint64) (source stream, records []uint64, inMemory []*store.Message) {
	v.mu.Lock()
	defer v.mu.Unlock()
	h := v.byQueue[queue]
	if h == nil {
		return stream{}, nil, nil
	}
	for _, seq := range seqs {
		if i, ok := h.tailIndex(seq); ok {
			inMemory = append(inMemory, h.tail[i])
		} else if record := h.record(seq); record != 0 {
			records = append(records, record)
		}
	}
	return v.stream(h.stream.name), records, inMemory
}
