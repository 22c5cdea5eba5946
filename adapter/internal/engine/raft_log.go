package engine

import (
	"encoding/binary"
	"errors"
	"time"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats-server/v2/server"
)

// nats-server exports no reader of its Raft logs. Their layout is also what its
// servers send each other, so it stays the same from one version to the next.
const (
	// raftLogPrefix starts the name of a stream's Raft group.
	raftLogPrefix = "S-"
	// raftHeaderSize covers the leader, its term, its commit, and the term and index before.
	raftHeaderSize = 5 * 8

	opRecord           = 4
	opCompressedRecord = 14
	opBatchRecord      = 16
	opBatchCommit      = 17
)

var errRaftLayout = errors.New("an entry is not laid out as this version expects")

// loggedRecord is a write to a stream.
type loggedRecord struct {
	subject string
	data    []byte
	time    time.Time
}

// raftReader finds the writes in one Raft log. It passes over purges, so nothing is lost to
// one that this replica has applied to a stream before it received the rest of a checkpoint.
type raftReader struct {
	// batch holds the start of an atomic batch, which counts only if its commit follows.
	batchID string
	batch   []loggedRecord
}

// read takes the log's next message, and returns the writes that it completes.
func (r *raftReader) read(message []byte) (records []loggedRecord, err error) {
	f := fields{data: message}
	f.take(raftHeaderSize)
	for range f.number(2) {
		entry := fields{data: f.take(f.number(4))}
		if server.EntryType(entry.number(1)) != server.EntryNormal {
			r.batch = nil
			continue
		}
		completed, err := r.readEntry(&entry)
		if err != nil {
			return nil, err
		}
		records = append(records, completed...)
	}
	return records, f.err
}

func (r *raftReader) readEntry(entry *fields) ([]loggedRecord, error) {
	op := entry.number(1)
	if op == opRecord || op == opCompressedRecord {
		r.batch = nil
		record, err := readRecord(op, entry.data)
		return []loggedRecord{record}, err
	}
	if op != opBatchRecord && op != opBatchCommit {
		r.batch = nil
		return nil, entry.err
	}
	id := string(entry.take(entry.number(2)))
	place := entry.uvarint()
	recordOp := entry.number(1)
	record, err := readRecord(recordOp, entry.data)
	if err != nil {
		return nil, err
	}
	if place == 1 {
		r.batchID = id
		r.batch = nil
	}
	if id != r.batchID || place != uint64(len(r.batch))+1 {
		r.batch = nil
		return nil, nil
	}
	r.batch = append(r.batch, record)
	if op == opBatchRecord {
		return nil, nil
	}
	whole := r.batch
	r.batch = nil
	return whole, nil
}

func readRecord(op uint64, data []byte) (record loggedRecord, err error) {
	if op == opCompressedRecord {
		data, err = s2.Decode(nil, data)
		if err != nil {
			return record, err
		}
	}
	f := fields{data: data}
	f.take(8) // the sequence before, which also counts refused writes
	record.time = time.Unix(0, int64(f.number(8)))
	record.subject = string(f.take(f.number(2)))
	f.take(f.number(2)) // the reply subject
	f.take(f.number(2)) // the headers
	record.data = f.take(f.number(4))
	return record, f.err
}

// fields reads from the start of data. After an error it returns zeros.
type fields struct {
	data []byte
	err  error
}

func (f *fields) take(size uint64) []byte {
	if size > uint64(len(f.data)) {
		f.data = nil
		f.err = errRaftLayout
		return nil
	}
	taken := f.data[:size]
	f.data = f.data[size:]
	return taken
}

// number reads a little-endian integer of up to eight bytes.
func (f *fields) number(size uint64) uint64 {
	var padded [8]byte
	copy(padded[:], f.take(size))
	return binary.LittleEndian.Uint64(padded[:])
}

func (f *fields) uvarint() uint64 {
	value, size := binary.Uvarint(f.data)
	if size <= 0 {
		f.data = nil
		f.err = errRaftLayout
		return 0
	}
	f.data = f.data[size:]
	return value
}
