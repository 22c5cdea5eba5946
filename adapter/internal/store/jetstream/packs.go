package jetstream

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"golang.org/x/sync/errgroup"

	"github.com/postbag/postbag/internal/codec"
)

// packBytes is where a pack ends, unless it has only one body.
const packBytes = 512 << 10

// The streams of bodies that are not one queue's own go by IDs that no queue has.
const (
	sharedID uint64 = 0
	topicsID uint64 = math.MaxUint64
)

// pack is one record with the bodies of many messages. It has a subject of its own, by which it is purged.
// In format 1 it is a run of records under one subject, each with one message.
type pack struct {
	stream *packStream
	// first and last are its records, of which it has so many.
	first, last, records uint64
	// tag is 0 in format 1.
	tag uint32
	// bytes is the weight of its bodies, and live that of the rows that name it.
	bytes, live int64
	// holds counts the reasons to keep it that are not rows.
	holds int
	// changedAt is when it was written, or last lost a row.
	changedAt time.Time
	// purgedAfter is the weight of the purged packs that followed it. The engine's file keeps their space.
	purgedAfter int64
}

func (p *pack) isFormat1() bool { return p.tag == 0 }

func (p *pack) subject() string {
	if p.isFormat1() {
		return p.stream.subject(strconv.FormatUint(p.first, 10))
	}
	return p.stream.subject(fmt.Sprintf("%d-%x", p.first, p.tag))
}

// packStream is a stream of packs.
type packStream struct {
	stream
	id      uint64
	created bool
	// packs are in the order of their records.
	packs []*pack
	// orphans are the subjects that recovery found no use for, up to the record orphansThrough.
	orphans                       []string
	orphansThrough, orphansPurged uint64
}

func (logs *queueLogs) streamOf(id uint64) *packStream {
	if logs.streams[id] == nil {
		name := queuePrefix + strconv.FormatUint(id, 10)
		switch id {
		case sharedID:
			name = sharedStream
		case topicsID:
			name = topicsStream
		}
		logs.streams[id] = &packStream{stream: logs.stream(name), id: id}
	}
	return logs.streams[id]
}

// packStreamID is the reverse of streamOf.
func packStreamID(name string) (id uint64, ok bool) {
	switch name {
	case sharedStream:
		return sharedID, true
	case topicsStream:
		return topicsID, true
	}
	suffix, ok := strings.CutPrefix(name, queuePrefix)
	id, err := strconv.ParseUint(suffix, 10, 64)
	return id, ok && err == nil
}

// packWriter gathers bodies into packs for one stream.
type packWriter struct {
	stream *packStream
	tag    uint32
	packs  []*unwrittenPack
}

type unwrittenPack struct {
	*pack
	bodies   [][]byte
	size     int
	priority uint8
}

// add keeps priorities apart, because a consumer reads one after the other.
func (w *packWriter) add(r *row, envelope []byte) {
	const lengthBytes, worthSplitting = 4, 64 << 10
	size := len(envelope) + lengthBytes
	var open *unwrittenPack
	if len(w.packs) > 0 {
		open = w.packs[len(w.packs)-1]
	}
	if open == nil || open.size+size > min(packBytes, MaxMessage(w.stream.conn.MaxPayload())) || (open.priority != r.Priority && open.size > worthSplitting) {
		open = &unwrittenPack{pack: &pack{stream: w.stream, records: 1, tag: w.tag}}
		w.packs = append(w.packs, open)
	}
	r.place = place{open.pack, uint32(len(open.bodies))}
	open.bodies = append(open.bodies, envelope)
	open.size += size
	open.priority = r.Priority
	open.bytes += r.weight()
}

func (w *packWriter) write(ctx context.Context) error {
	var buf []byte
	for _, p := range w.packs {
		const header = 32
		p.first = w.stream.last + 1
		p.last = p.first
		c := newRecord(slices.Grow(buf[:0], header+p.size), p.first)
		codePack(c, &p.bodies)
		buf = c.Data()
		if err := w.stream.write(ctx, &nats.Msg{Subject: p.subject(), Data: buf}); err != nil {
			return err
		}
		p.changedAt = time.Now()
		w.stream.packs = append(w.stream.packs, p.pack)
	}
	return nil
}

func codePack(c *codec.Coder, bodies *[][]byte) {
	codec.Slice(c, bodies, math.MaxInt32, func(body *[]byte, c *codec.Coder) { c.Bytes(body) })
}

// packWriters are those of one round of copying.
type packWriters map[*packStream]*packWriter

func (all packWriters) of(s *packStream, tag uint32) *packWriter {
	if all[s] == nil {
		all[s] = &packWriter{stream: s, tag: tag}
	}
	return all[s]
}

func (all packWriters) write(ctx context.Context) error {
	const parallelStreams = 4
	writers, ctx := errgroup.WithContext(ctx)
	writers.SetLimit(parallelStreams)
	for _, w := range all {
		writers.Go(func() error { return w.write(ctx) })
	}
	return writers.Wait()
}
