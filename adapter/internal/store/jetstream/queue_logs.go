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

// queueLogs holds every queue's log. The checkpoint changes the streams, the
// journal adds to the tails, and anyone reads.
type queueLogs struct {
	streamClient

	mu        sync.Mutex
	byQueue   map[uint64]*queueLog
	tailBytes int64
	// streamPending holds why the cluster has refused these queues a stream.
	streamPending map[*queueLog]error
	snapshots     []*snapshot
}

func (logs *queueLogs) init(a streamClient) {
	logs.streamClient = a
	logs.byQueue = map[uint64]*queueLog{}
	logs.streamPending = map[*queueLog]error{}
}

func (logs *queueLogs) logOf(queue uint64) *queueLog {
	ql := logs.byQueue[queue]
	if ql == nil {
		ql = &queueLog{stream: logs.stream(queuePrefix + strconv.FormatUint(queue, 10))}
		logs.byQueue[queue] = ql
	}
	return ql
}

func queueOf(stream string) (id uint64, ok bool) {
	suffix, ok := strings.CutPrefix(stream, queuePrefix)
	id, err := strconv.ParseUint(suffix, 10, 64)
	return id, ok && err == nil
}

// addToTails makes new messages readable, and returns their size with and
// without the copies that share an envelope.
func (logs *queueLogs) addToTails(ops []store.Op) (bytes, distinct int64) {
	var previous []byte
	logs.mu.Lock()
	defer logs.mu.Unlock()
	for _, op := range ops {
		if put, ok := op.(*store.Put); ok {
			ql := logs.logOf(put.Queue)
			ql.tail = append(ql.tail, &put.Message)
			ql.tailBytes += len(put.Envelope) + opOverhead
			bytes += int64(len(put.Envelope))
			if !store.SameBytes(put.Envelope, previous) {
				distinct += int64(len(put.Envelope))
				previous = put.Envelope
			}
		}
	}
	logs.tailBytes += bytes
	return bytes, distinct
}

// removeFromTail takes messages out of a tail, up to the index end. The caller holds mu.
func (logs *queueLogs) removeFromTail(ql *queueLog, end int, unwanted func(*store.Message) bool) {
	kept := slices.DeleteFunc(ql.tail[:end], func(m *store.Message) bool {
		if !unwanted(m) {
			return false
		}
		logs.tailBytes -= int64(len(m.Envelope))
		ql.tailBytes -= len(m.Envelope) + opOverhead
		return true
	})
	ql.tail = slices.Delete(ql.tail, len(kept), end)
	if len(ql.tail) == 0 {
		ql.tail = nil
	}
}

func everyMessage(*store.Message) bool { return true }

func (logs *queueLogs) uncopiedBytes() int64 {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	return logs.tailBytes
}

// copyJob is the messages to be copied to one queue's stream.
type copyJob struct {
	queueLog *queueLog
	messages []*store.Message
}

// nextCopies forgets the tails' settled messages. It returns the next round of the
// others, up to each queue's goal, and the size of all rounds.
func (logs *queueLogs) nextCopies(s *store.State, goal map[uint64]uint64) (work []copyJob, bytes int64) {
	const round = 2 * maxBatch
	logs.mu.Lock()
	defer logs.mu.Unlock()
	for id, last := range goal {
		ql, q := logs.byQueue[id], s.Queues[id]
		if ql == nil || q == nil {
			continue
		}
		known, _ := ql.tailIndex(last + 1)
		logs.removeFromTail(ql, known, func(m *store.Message) bool { return !q.Live.Has(m.Seq) && !logs.pinned(id, m.Seq, m.Seq) })
		known, _ = ql.tailIndex(last + 1)
		if known > 0 && !ql.createFailed {
			work = append(work, copyJob{ql, slices.Clone(ql.tail[:min(known, round)])})
		}
		for _, m := range ql.tail[:known] {
			bytes += int64(len(m.Envelope))
		}
	}
	return work, bytes
}

const fewRecords = 12

// copyToStream copies messages to their stream, in atomic batches of one segment.
func (logs *queueLogs) copyToStream(ctx context.Context, work copyJob, batchBytes int) error {
	ql := work.queueLog
	if !ql.created {
		if err := logs.createStream(ctx, ql); !ql.created {
			return err
		}
	}
	for messages := work.messages; len(messages) > 0; {
		first := ql.stream.last + 1
		segmentID, records := ql.nextBatch(messages, batchBytes)
		// A batch costs the engine as many flushes as a handful of single records.
		if len(messages) <= fewRecords {
			records = records[:1]
		}
		if err := ql.stream.write(ctx, records...); err != nil {
			return err
		}
		logs.mu.Lock()
		for i, m := range messages[:len(records)] {
			ql.index(segmentID, first+uint64(i), m)
		}
		logs.removeFromTail(ql, len(records), everyMessage)
		logs.mu.Unlock()
		messages = messages[len(records):]
	}
	return nil
}

func (ql *queueLog) nextBatch(messages []*store.Message, batchBytes int) (segmentID uint64, records []*nats.Msg) {
	// A segment is named after its first record. It may run one batch over,
	// which saves a short batch, and its flushes, at each end.
	segmentID = ql.stream.last + 1
	if n := len(ql.segments); n > 0 && len(messages) < maxBatch {
		if open := ql.segments[n-1]; !open.isFull() && ql.record(open.lastSeq()) == ql.stream.last {
			segmentID = open.id
		}
	}
	subject := ql.subject(segmentID)
	for _, m := range messages {
		batchBytes -= len(m.Envelope)
		if len(records) == maxBatch || (batchBytes < 0 && len(records) > 0) {
			break
		}
		const recordHeader = 64
		c := newRecord(make([]byte, 0, recordHeader+len(m.Envelope)), ql.stream.last+1+uint64(len(records)))
		codeQueueRecord(c, &segmentID, m)
		records = append(records, &nats.Msg{Subject: subject, Data: c.Data()})
	}
	return segmentID, records
}

func codeQueueRecord(c *codec.Coder, segmentID *uint64, m *store.Message) {
	codec.Uint(c, segmentID)
	store.CodeMessage(c, m)
}

// Read returns the envelopes of a queue's messages. One that has been settled
// may be missing, and if the queue is dropped meanwhile the read may fail.
func (s *Store) Read(queue uint64, seqs []uint64) (map[uint64][]byte, error) {
	envelopes := make(map[uint64][]byte, len(seqs))
	source, records, inMemory := s.queueLogs.locate(queue, seqs)
	for _, m := range inMemory {
		envelopes[m.Seq] = m.Envelope
	}
	slices.Sort(records)
	err := source.readMessages(s.ctx, records, func(m *store.Message) error {
		envelopes[m.Seq] = m.Envelope
		return nil
	})
	return envelopes, err
}

// readMessages visits the messages of those records that exist, which are given in order.
func (s *stream) readMessages(ctx context.Context, records []uint64, visit func(*store.Message) error) error {
	for len(records) > 0 {
		count := 1
		for count < len(records) && records[count] == records[0]+uint64(count) {
			count++
		}
		err := s.read(ctx, records[0], records[count-1], func(_ uint64, c *codec.Coder) error {
			var segmentID uint64
			var m store.Message
			codeQueueRecord(c, &segmentID, &m)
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
func (logs *queueLogs) locate(queue uint64, seqs []uint64) (source stream, records []uint64, inMemory []*store.Message) {
	logs.mu.Lock()
	defer logs.mu.Unlock()
	ql := logs.byQueue[queue]
	if ql == nil {
		return stream{}, nil, nil
	}
	for _, seq := range seqs {
		if i, ok := ql.tailIndex(seq); ok {
			inMemory = append(inMemory, ql.tail[i])
		} else if record := ql.record(seq); record != 0 {
			records = append(records, record)
		}
	}
	return logs.stream(ql.stream.name), records, inMemory
}
