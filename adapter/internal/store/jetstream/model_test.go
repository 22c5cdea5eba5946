package jetstream

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/postbag/postbag/adapter/internal/store"
)

var modelSeeds = flag.Uint64("model.seeds", 6, "how many seeds TestPacksOutlastWhateverComesInAnyOrder tries")

// packModel does at random what fills, thins out and purges packs. The contract's own walk has too few messages for that.
type packModel struct {
	*rig
	random *rand.Rand
	// snapshot is nil, or one that endSnapshot ends.
	snapshot    store.Snapshot
	endSnapshot func()
}

func TestPacksOutlastWhateverComesInAnyOrder(t *testing.T) {
	for seed := range *modelSeeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			m := &packModel{random: rand.New(rand.NewPCG(seed, 8)), endSnapshot: func() {}}
			if seed%2 == 0 {
				m.rig = newFormat1Rig(t, 50, 3)
			} else {
				m.rig = newRig(t)
			}
			switch seed % 5 {
			case 1:
				m.flushInterval = 3 * time.Millisecond
			case 2:
				m.cluster = &Cluster{Replicas: 1}
			}
			m.reopen()
			for range 200 {
				m.step()
			}
			m.endSnapshot()
			m.expectNothingLeftOnceSettled()
		})
	}
}

func (m *packModel) step() {
	ids := slices.Sorted(maps.Keys(m.want.Queues))
	if len(ids) < 3 {
		m.store(define(m.want.LastQueue + 1))
		return
	}
	id := ids[m.random.IntN(len(ids))]
	switch n := m.random.IntN(100); {
	case n < 25:
		m.send(id, ids)
	case n < 55:
		m.settle(id, []int{2, 10, 100}[m.random.IntN(3)])
	case n < 58:
		m.store(&store.Drop{Queue: id})
	case n < 72:
		m.takeCheckpoint()
	case n < 86:
		signal(m.checkpoints.wake) // the reads race with it
		m.must(m.want.CheckReadable(m.Store))
	case n < 94:
		m.beginOrReadSnapshot()
	default:
		m.restartDuringCheckpoint()
	}
}

func (m *packModel) send(id uint64, all []uint64) {
	size, shared := []int{10, 3000, 40000}[m.random.IntN(3)], m.random.IntN(4) == 0
	var ops []store.Op
	for i := range uint64(1 + m.random.IntN(min(1500, 2_000_000/size))) {
		sent := put(id, m.want.Queues[id].LastSeq+1+i, size)
		for _, other := range all {
			if shared && other != id {
				sent.Copies = append(sent.Copies, store.Copy{Key: store.Key{Queue: other, Seq: m.want.Queues[other].LastSeq + 1 + i}})
			}
		}
		ops = append(ops, sent)
	}
	m.store(ops...)
}

// settle leaves about one message in so many, or with 0 none.
func (m *packModel) settle(id uint64, leaveOneIn int) {
	ops := []store.Op{&store.Beat{}}
	for _, message := range m.want.Queues[id].Messages {
		if leaveOneIn == 0 || m.random.IntN(leaveOneIn) != 0 {
			ops = append(ops, settle(id, message.Seq))
		}
	}
	m.store(ops...)
}

func (m *packModel) beginOrReadSnapshot() {
	if m.snapshot != nil {
		m.must(m.snapshot.Entries(func([]byte) error { return nil }))
		m.endSnapshot()
		m.snapshot = nil
		return
	}
	ctx, cancel := context.WithCancel(m.t.Context())
	snapshot, err := m.Snapshot(ctx)
	m.snapshot, m.endSnapshot = snapshot, cancel
	m.must(err)
}

func (m *packModel) restartDuringCheckpoint() {
	signal(m.checkpoints.wake)
	m.endSnapshot()
	m.snapshot = nil
	m.reopen()
}

func (m *packModel) expectNothingLeftOnceSettled() {
	for id := range m.want.Queues {
		m.settle(id, 0)
	}
	m.flushInterval = 0 // so that nothing is purged late
	m.reopen()
	m.takeCheckpoint()
	m.takeCheckpoint()
	for info := range m.js.ListStreams(m.t.Context()).Info() {
		if _, hasPacks := packStreamID(info.Config.Name); hasPacks && info.State.Msgs > 1 {
			m.t.Errorf("%s keeps %d records", info.Config.Name, info.State.Msgs)
		}
	}
	if bytes := m.queueLogs.uncopiedBytes(); bytes != 0 {
		m.t.Errorf("%d bytes stay in memory", bytes)
	}
}
