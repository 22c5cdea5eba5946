package jetstream

import (
	"context"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/internal/codec"
)

// partBytes is the most that one record of a log holds.
const partBytes = 4 << 20

// recordSlack is what a record needs beside its content, a death's details included.
const recordSlack = 16 << 10

// log is a stream of entries of any size. A large entry spans several records
// and counts only once the last is stored.
type log struct {
	stream
	scratch []byte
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

func (l *log) append(ctx context.Context, entry []byte) error {
	for p := (part{}); !p.final; p.index++ {
		size := min(len(entry), partBytes, MaxMessage(l.conn.MaxPayload()))
		p.data = entry[:size]
		entry = entry[size:]
		p.final = len(entry) == 0
		record := newRecord(l.scratch[:0], l.last+1)
		p.code(record)
		l.scratch = reusable(record.Data())
		if err := l.write(ctx, &nats.Msg{Subject: l.subject("entry"), Data: record.Data()}); err != nil {
			return err
		}
	}
	return nil
}

// reusable keeps a buffer for the next write, unless a burst has made it large.
func reusable(buf []byte) []byte {
	if cap(buf) > 1<<20 {
		return nil
	}
	return buf
}

// logEntry is a whole entry, with the number of its last record.
type logEntry struct {
	last uint64
	data []byte
}

// replay visits the whole entries in order, and reports each range of records
// that is absent, trimmed ones included.
func (l *log) replay(ctx context.Context, visit func(logEntry) error, absent func(first, last uint64) error) error {
	var entry []byte
	var previous, nextIndex uint64
	err := l.read(ctx, 1, l.last, func(seq uint64, c *codec.Coder) error {
		var p part
		p.code(c)
		if c.Err() != nil {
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
			entry = p.data
		case nextIndex:
			entry = append(entry, p.data...)
		default:
			return nil
		}
		nextIndex = p.index + 1
		if !p.final {
			return nil
		}
		nextIndex = 0
		return visit(logEntry{seq, entry})
	})
	if err == nil && previous < l.last {
		err = absent(previous+1, l.last)
	}
	return err
}
