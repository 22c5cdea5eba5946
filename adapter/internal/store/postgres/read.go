package postgres

import (
	"bytes"
	"context"
	"sync"

	"github.com/postbag/postbag/adapter/internal/store"
)

// unstored holds the messages that are appended and not yet committed.
type unstored struct {
	mu   sync.Mutex
	puts map[store.Key]*store.Put
}

// add returns the size of the envelopes.
func (u *unstored) add(ops []store.Op) (bytes int64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, op := range ops {
		put, isPut := op.(*store.Put)
		if !isPut {
			continue
		}
		if u.puts == nil {
			u.puts = map[store.Key]*store.Put{}
		}
		bytes += int64(len(put.Envelope))
		for place := range put.All {
			u.puts[place.Key] = put
		}
	}
	return bytes
}

func (u *unstored) remove(ops []store.Op) {
	const largestKept = 4096 // a map never shrinks
	u.mu.Lock()
	defer u.mu.Unlock()
	wasLarge := len(u.puts) > largestKept
	for _, op := range ops {
		if put, isPut := op.(*store.Put); isPut {
			for place := range put.All {
				delete(u.puts, place.Key)
			}
		}
	}
	if wasLarge && len(u.puts) == 0 {
		u.puts = nil
	}
}

// find adds the envelopes that it has, and returns the numbers of the others.
func (u *unstored) find(queue uint64, seqs []uint64, into map[uint64][]byte) (others []uint64) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, seq := range seqs {
		switch put := u.puts[store.Key{Queue: queue, Seq: seq}]; {
		case put == nil:
			others = append(others, seq)
		case put.Borrowed:
			into[seq] = bytes.Clone(put.Envelope)
		default:
			into[seq] = put.Envelope
		}
	}
	return others
}

// Read waits out an outage.
func (s *Store) Read(queue uint64, seqs []uint64) (map[uint64][]byte, error) {
	envelopes := make(map[uint64][]byte, len(seqs))
	stored := s.unstored.find(queue, seqs, envelopes)
	if len(stored) == 0 {
		return envelopes, nil
	}
	keep := func(m *store.Message) error {
		envelopes[m.Seq] = m.Envelope
		return nil
	}
	err := s.retry(0, func(ctx context.Context, _ int) error {
		return s.transact(ctx, s.begin(), s.readMessages(queue, stored, keep))
	})
	return envelopes, err
}

const readMessages = `SELECT wanted.seq, m.arrived, m.headers, b.envelope
	FROM unnest($3) WITH ORDINALITY wanted (seq, position),
	LATERAL (SELECT * FROM postbag_store_message WHERE store = $1 AND queue = $2 AND seq = wanted.seq OFFSET 0) m,
	LATERAL (SELECT envelope FROM postbag_store_body
		WHERE store = $1 AND queue = coalesce(m.shared_queue, $2) AND seq = coalesce(m.shared_seq, m.seq) OFFSET 0) b
	ORDER BY wanted.position`

// readMessages returns the statement that visits those which exist, in the order of seqs.
func (m Master) readMessages(queue uint64, seqs []uint64, visit func(*store.Message) error) statement {
	wanted := make([]int64, len(seqs))
	for i, seq := range seqs {
		wanted[i] = int64(seq)
	}
	var seq, arrived int64
	var headers, envelope []byte
	decode := func() error {
		row := store.Row{Seq: uint64(seq)}
		if err := decodeHeaders(headers, queue, &row); err != nil {
			return err
		}
		return visit(&store.Message{Key: store.Key{Queue: queue, Seq: row.Seq}, Arrived: arrived, Expires: row.Expires, Envelope: envelope})
	}
	return sql(readMessages, m.id, int64(queue), wanted).forEachRow(decode, &seq, &arrived, &headers, &envelope)
}
