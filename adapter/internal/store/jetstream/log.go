package jetstream

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
)

// partBytes is the most that one record of a log holds. A body of 1 MiB, with its headers, takes only one flush.
const partBytes = 1<<20 + 64<<10

// recordSlack is what a record needs beside its content, a death's details included.
const recordSlack = 16 << 10

// log is a stream of entries of any size. A large entry spans several records
// and counts only once the last is stored.
type log struct {
	stream
	// requester, if set, carries the writes.
	requester *requester
	// These are kept from one entry to the next.
	entryBuf, recordBuf []byte
}

type part struct {
	index uint64
	final bool
	data  []byte
}

func (p *part) code(c *codec.Coder) {
	codec.Uint(c, &p.index)
	c.Bool(&p.final)
	c.Bytes(&p.data)
}

// entryWriter writes one entry, part by part, so that a large one is never whole in memory.
type entryWriter struct {
	*codec.Coder
	ctx       context.Context
	log       *log
	partBytes int
	index     uint64
	size      int64
	err       error
}

func (l *log) newEntry(ctx context.Context) *entryWriter {
	return &entryWriter{Coder: codec.Writer(l.entryBuf[:0]), ctx: ctx, log: l, partBytes: min(partBytes, MaxMessage(l.conn.MaxPayload()))}
}

func (l *log) appendOps(ctx context.Context, ops []store.Op) (size int64, err error) {
	w := l.newEntry(ctx)
	for _, op := range ops {
		store.EncodeOp(w.Coder, op)
		w.sendFullParts()
	}
	return w.finish()
}

func (w *entryWriter) sendFullParts() {
	all := w.Data()
	if len(all) <= w.partBytes {
		return
	}
	rest := all
	for ; len(rest) > w.partBytes; rest = rest[w.partBytes:] {
		w.send(rest[:w.partBytes], false)
	}
	*w.Coder = *codec.Writer(append(all[:0], rest...))
}

func (w *entryWriter) finish() (size int64, err error) {
	w.sendFullParts()
	w.send(w.Data(), true)
	w.log.entryBuf = reusable(w.Data())
	return w.size, w.err
}

func (w *entryWriter) send(data []byte, final bool) {
	if w.err != nil {
		return
	}
	l := w.log
	record := newRecord(l.recordBuf[:0], l.last+1)
	(&part{w.index, final, data}).code(record)
	l.recordBuf = record.Data()
	w.err = l.writePart(w.ctx, &nats.Msg{Subject: l.subject("entry"), Data: record.Data()}, final)
	w.index++
	w.size += int64(len(data))
}

// writePart may return before a part is stored, unless that is the final one. Each part names the one
// before, and so fails with it, even if another writer's record has taken that one's number.
func (l *log) writePart(ctx context.Context, record *nats.Msg, final bool) error {
	if l.requester == nil {
		return l.write(ctx, record)
	}
	record.Header = l.expectLast()
	if l.requester.unanswered > 0 {
		record.Header.Set(jetstream.ExpectedLastMsgIDHeader, fmt.Sprint(l.epoch, l.last))
	}
	if !final {
		record.Header.Set(jetstream.MsgIDHeader, fmt.Sprint(l.epoch, l.last+1))
	}
	if err := l.requester.request(ctx, record, final); err != nil {
		return l.errorf("write", err)
	}
	l.last++
	return nil
}

// reusable keeps a buffer for the next write, unless a burst has made it large.
func reusable(buf []byte) []byte {
	if cap(buf) > 4*partBytes {
		return nil
	}
	return buf
}

// logEntry is a whole entry, with the number of its last record.
type logEntry struct {
	last   uint64
	format uint8
	data   []byte
}

// replay visits the whole entries in order, and reports each range of records
// that is absent, trimmed ones included.
func (l *log) replay(ctx context.Context, visit func(logEntry) error, absent func(first, last uint64) error) error {
	var parts [][]byte
	var previous, nextIndex uint64
	err := l.read(ctx, 1, l.last, func(r record) error {
		seq := r.seq
		var p part
		p.code(r.Coder)
		if r.Err() != nil {
			return nil // read reports it
		}
		if seq != previous+1 {
			if err := absent(previous+1, seq-1); err != nil {
				return err
			}
			nextIndex = 0
		}
		previous = seq
		switch p.index {
		case 0: // whatever came before it was cut short by a crash
			parts = [][]byte{p.data}
		case nextIndex:
			parts = append(parts, p.data)
		default:
			return nil
		}
		nextIndex = p.index + 1
		if !p.final {
			return nil
		}
		nextIndex = 0
		entry := p.data
		if len(parts) > 1 {
			entry = slices.Concat(parts...)
		}
		parts = nil
		return visit(logEntry{seq, r.format, entry})
	})
	if err == nil && previous < l.last {
		err = absent(previous+1, l.last)
	}
	return err
}
