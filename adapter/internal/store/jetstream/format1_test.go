package jetstream

import (
	"bytes"
	"math"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/postbag/postbag/adapter/internal/store"
	"github.com/postbag/postbag/internal/codec"
)

// newFormat1Rig has one queue in format 1. Its first messages are in its stream, and the snapshot carries the others.
func newFormat1Rig(t *testing.T, copied, carried uint64) *rig {
	r := newRig(t)
	r.must(new(r.queueLogs.stream(firstQueue)).create(t.Context()))
	r.close()
	r.want.Apply(define(1))
	q := &store.QueueState{Definition: []byte("orders-1"), LastSeq: copied + carried}
	var inSnapshot []store.Message
	for seq := uint64(1); seq <= q.LastSeq; seq++ {
		added := put(1, seq, 100)
		r.want.Apply(added)
		q.Live.Add(seq)
		if seq <= copied {
			r.appendFormat1Message(seq)
		} else {
			inSnapshot = append(inSnapshot, added.Message)
		}
	}
	c := codec.Writer([]byte{0, 1, 1, 1}) // the position, the last queue, the count of queues, and the first one's ID
	codeQueue(c, q)
	c = codec.Writer(append(c.Data(), 0, 0, 0)) // no histories, connections or values
	codec.Slice(c, &inSnapshot, math.MaxInt32, func(m *store.Message, c *codec.Coder) { store.CodeMessage(c, m) })
	r.appendRecord(stateStream, firstFormat, part{final: true, data: c.Data()})
	r.reopen()
	return r
}

// appendFormat1Message writes the record that has the message's own number.
func (r *rig) appendFormat1Message(seq uint64) {
	c := newRecord(nil, seq)
	codec.Uint(c, new(uint64(1)))
	store.CodeMessage(c, &put(1, seq, 100).Message)
	c.Data()[0] = firstFormat
	_, err := r.js.PublishMsg(r.t.Context(), &nats.Msg{Subject: firstQueue + ".1", Data: c.Data()})
	r.must(err)
}

func TestFormat1RecordsThatTheLastMasterAddsLateAreNoDamage(t *testing.T) {
	r := newFormat1Rig(t, 5, 0)
	r.appendFormat1Message(6)
	r.store(put(1, 6, 100))
	r.takeCheckpoint()
	r.reopen()
}

func TestADamagedFormat1RecordCostsOnlyItsOwnMessage(t *testing.T) {
	r := newFormat1Rig(t, 5, 0)
	r.store(settle(1, 2))
	r.takeCheckpoint()
	r.must(r.stream(firstQueue).DeleteMsg(t.Context(), 2))
	r.reopen()
	r.takeCheckpoint()

	r.close()
	r.engine.Stop()
	file := filepath.Join(r.dir, "jetstream/STORE/streams", firstQueue, "msgs/1.blk")
	data, err := os.ReadFile(file)
	r.must(err)
	data[bytes.Index(data, put(1, 4, 100).Envelope)+50] ^= 1
	r.must(os.WriteFile(file, data, 0o600))
	r.expectRefusal("damaged", "lacks 1 unsettled messages, from number 4 on")

	r.flushInterval = time.Second
	r.want.Apply(settle(1, 4))
	r.reopen()
	r.flushInterval = 0
	r.reopen()
}

func TestAPowerCutDuringTheMigrationLeavesTheMessagesThatTheOldSnapshotCarries(t *testing.T) {
	r := newFormat1Rig(t, 0, 3)
	r.flushInterval = time.Hour
	r.reopen()
	r.takeCheckpoint()
	r.must(r.stream(sharedStream).DeleteMsg(t.Context(), 1))
	r.reopen()
}
