package engine

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Position is a stream's last record, and when it was written.
type Position struct {
	Record uint64
	Time   time.Time
}

// replay is the state of one call of [Engine.Replay].
type replay struct {
	js        jetstream.JetStream
	numberOf  func(record []byte) uint64
	positions map[string]Position
}

// Replay opens the streams that [CopyStore] has copied from a replica, and adds the writes
// that only its Raft logs have. A write is confirmed once it is in a majority's logs, and
// reaches a replica's stream later. Each record must carry its own number, which numberOf reads.
func (e *Engine) Replay(ctx context.Context, dir string, numberOf func(record []byte) uint64) (map[string]Position, error) {
	conn, err := e.ConnectStore()
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	r := &replay{numberOf: numberOf, positions: map[string]Position{}}
	// Opening a stream reads all of it.
	r.js, err = jetstream.New(conn, jetstream.WithDefaultTimeout(time.Hour))
	if err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(streamsDir(dir))
	if err != nil && !os.IsNotExist(err) {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), raftLogPrefix) {
			err = r.applyLog(ctx, entry.Name())
		} else {
			_, err = r.open(ctx, entry.Name())
		}
		if err != nil {
			return nil, fmt.Errorf("read %s: %w", entry.Name(), err)
		}
	}
	return r.positions, nil
}

// open creates a stream, which finds the records that are in its directory.
func (r *replay) open(ctx context.Context, name string) (Position, error) {
	if position, isOpen := r.positions[name]; isOpen {
		return position, nil
	}
	stream, err := r.js.CreateStream(ctx, jetstream.StreamConfig{Name: name, Subjects: []string{name + ".*"}, AllowDirect: true, AllowAtomicPublish: true})
	if err != nil {
		return Position{}, err
	}
	r.positions[name] = positionOf(stream)
	return r.positions[name], nil
}

func positionOf(stream jetstream.Stream) Position {
	state := stream.CachedInfo().State
	return Position{state.LastSeq, state.LastTime}
}

func (r *replay) applyLog(ctx context.Context, name string) error {
	log, err := r.js.CreateStream(ctx, jetstream.StreamConfig{Name: name})
	if err != nil {
		return err
	}
	var reader raftReader
	state := log.CachedInfo().State
	for index := max(state.FirstSeq, 1); index <= state.LastSeq; index++ {
		message, err := log.GetMsg(ctx, index)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			continue // the store finds out whether it is missed
		}
		if err != nil {
			return err
		}
		records, err := reader.read(message.Data)
		if err != nil {
			return fmt.Errorf("entry %d: %w", index, err)
		}
		for _, record := range records {
			if err := r.apply(ctx, record); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *replay) apply(ctx context.Context, record loggedRecord) error {
	name, _, _ := strings.Cut(record.subject, ".")
	last, err := r.open(ctx, name)
	number := r.numberOf(record.data)
	if err != nil || number <= last.Record {
		return err
	}
	if err := r.skip(ctx, name, number-last.Record-1); err != nil {
		return err
	}
	_, err = r.js.Publish(ctx, record.subject, record.data, jetstream.WithExpectLastSequence(number-1))
	r.positions[name] = Position{number, record.time}
	return err
}

// skip uses up the numbers between a stream that a power cut has shortened and the start of its log.
func (r *replay) skip(ctx context.Context, name string, count uint64) error {
	if count == 0 {
		return nil
	}
	stream, err := r.js.Stream(ctx, name)
	if err != nil {
		return err
	}
	state := stream.CachedInfo().State
	if state.Msgs == 0 {
		return stream.Purge(ctx, jetstream.WithPurgeSequence(state.LastSeq+count+1))
	}
	filler := name + ".skipped"
	for range count {
		if _, err := r.js.Publish(ctx, filler, nil); err != nil {
			return err
		}
	}
	return stream.Purge(ctx, jetstream.WithPurgeSubject(filler))
}

// Position returns how far a stream has got.
func (e *Engine) Position(ctx context.Context, name string) (Position, error) {
	conn, err := e.ConnectStore()
	if err != nil {
		return Position{}, err
	}
	defer conn.Close()
	js, err := jetstream.New(conn)
	if err != nil {
		return Position{}, err
	}
	stream, err := js.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return Position{}, nil
	}
	if err != nil {
		return Position{}, err
	}
	return positionOf(stream), nil
}
