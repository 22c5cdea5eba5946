package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/wire"
)

const (
	// JournalStream has its leader on the master of a replicated group.
	JournalStream = journalStream
	// lease is how long a master on a cluster goes on without a confirmed write. Raft
	// elects no successor sooner.
	lease     = 4 * time.Second
	beatEvery = time.Second
	// beatsPerCheckpoint keeps an idle master from saving its state after each.
	beatsPerCheckpoint = 256
)

// CreateJournal makes the stream whose leader decides who is master.
func CreateJournal(ctx context.Context, conn *nats.Conn, replicas int) error {
	journal := stream{name: journalStream, streamClient: streamClient{conn: conn, cluster: &Cluster{Replicas: replicas}}}
	return journal.create(ctx)
}

// fence writes this master's first record. From then on the last master cannot
// write to the journal, so all that it has confirmed is there to be read.
func (r *recovery) fence(ctx context.Context) error {
	journal := &r.journal.log
	bulk := r.queueLogs.stream(journalStream)
	for deadline := time.Now().Add(engineTimeout); ; {
		info, err := bulk.info(ctx)
		if err == nil && info == nil {
			err = bulk.create(ctx)
		} else if err == nil {
			bulk.last = info.State.LastSeq
		}
		// Checked here as well, or repeated fences would make up for what is missing.
		journal.last = bulk.last
		if err == nil && journal.last < r.highWaterRecord {
			err = r.gap("stream %s ends at record %d, but had reached %d", journalStream, journal.last, r.highWaterRecord)
		}
		if err == nil {
			_, err = journal.appendOps(ctx, []store.Op{&store.Beat{}})
		}
		if !errors.Is(err, errDeposed) || time.Now().After(deadline) {
			return err
		}
	}
}

// appendGuarded is the fence of a shared directory. The first check keeps this master
// from writing over its successor, and the second from confirming what that one has not read.
func (s *Store) appendGuarded(ops []store.Op) (size int64, err error) {
	if err := s.guard(); err != nil {
		return 0, err
	}
	size, err = s.journal.log.appendOps(s.ctx, ops)
	if err != nil {
		return 0, err
	}
	return size, s.guard()
}

func (s *Store) guard() error {
	if s.Guard == nil {
		return nil
	}
	return s.Guard()
}

// keepBeating finds out soon, even when nothing else is written, that this master
// is deposed or cut off.
func (s *Store) keepBeating() {
	ticker := time.NewTicker(beatEvery)
	defer ticker.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticker.C:
		}
		s.journal.writer.BeatIfIdle()
	}
}

// mayBeDeposed reports whether there may be a newer master, as after a freeze.
func (j *journal) mayBeDeposed() bool {
	return j.log.cluster != nil && time.Since(*j.confirmed.Load()) > min(lease, cmp.Or(j.log.cluster.Lease, lease))
}

func isBeat(ops []store.Op) bool {
	_, beat := ops[0].(*store.Beat)
	return beat && len(ops) == 1
}

// Replicas describes the copies of the journal, or is empty on a single server.
func (s *Store) Replicas(ctx context.Context) ([]wire.ReplicaInfo, error) {
	if s.Cluster == nil {
		return nil, nil
	}
	info, err := new(s.queueLogs.stream(journalStream)).info(ctx)
	switch {
	case err != nil:
		return nil, err
	case info == nil:
		return nil, fmt.Errorf("stream %s is gone", journalStream)
	case info.Cluster == nil:
		return nil, nil
	}
	replicas := []wire.ReplicaInfo{{Node: info.Cluster.Leader, Leader: true, Online: true, Current: true}}
	for _, peer := range info.Cluster.Replicas {
		// The engine takes minutes to call a killed peer offline.
		online := !peer.Offline && peer.Active > 0 && peer.Active < lease
		replicas = append(replicas, wire.ReplicaInfo{Node: peer.Name, Online: online, Current: online && peer.Current, Lag: peer.Lag})
	}
	return replicas, nil
}
