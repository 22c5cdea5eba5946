package engine

import (
	"encoding/binary"
	"errors"
	"log/slog"
	"slices"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
)

func TestC11_AReplayKeepsEachRecordAtItsNumber(t *testing.T) {
	e := must(Start(Options{Dir: t.TempDir(), Logger: slog.New(slog.DiscardHandler)}))(t)
	defer e.Stop()
	conn := must(e.ConnectStore())(t)
	defer conn.Close()
	r := &replay{js: must(jetstream.New(conn))(t), numberOf: func(record []byte) uint64 { return uint64(record[0]) }, positions: map[string]Position{}}
	// A gap before the first, a repeat, a write that was refused, and a gap between two.
	for _, number := range []byte{3, 4, 4, 2, 8} {
		if err := r.apply(t.Context(), loggedRecord{subject: "Q.1", data: []byte{number}}); err != nil {
			t.Fatal(err)
		}
	}
	stream := must(r.js.Stream(t.Context(), "Q"))(t)
	if count := stream.CachedInfo().State.Msgs; count != 3 {
		t.Errorf("the stream has %d records", count)
	}
	for _, number := range []uint64{3, 4, 8} {
		if data := must(stream.GetMsg(t.Context(), number))(t).Data; r.numberOf(data) != number {
			t.Errorf("record %d is %v", number, data)
		}
	}
}

// batchMessage returns a Raft log's message with one record of an atomic batch.
func batchMessage(op byte, batch string, place byte, data string) []byte {
	le := binary.LittleEndian
	entry := append(le.AppendUint16([]byte{0, op}, uint16(len(batch))), batch...)
	entry = append(entry, place, opRecord)
	entry = append(entry, make([]byte, 8+8+2+2+2)...)
	entry = append(le.AppendUint32(entry, uint32(len(data))), data...)
	return append(le.AppendUint32(le.AppendUint16(make([]byte, raftHeaderSize), 1), uint32(len(entry))), entry...)
}

func TestC11_OnlyWholeBatchesOfARaftLogCount(t *testing.T) {
	var reader raftReader
	var got []string
	for _, message := range [][]byte{
		batchMessage(opBatchCommit, "a", 2, "its start was trimmed"),
		batchMessage(opBatchRecord, "b", 1, "abandoned"),
		batchMessage(opBatchRecord, "c", 1, "first"),
		batchMessage(opBatchCommit, "c", 2, "second"),
		batchMessage(opBatchRecord, "d", 1, "cut short"),
	} {
		for _, record := range must(reader.read(message))(t) {
			got = append(got, string(record.data))
		}
		for size := range message {
			if _, err := new(raftReader).read(message[:size]); !errors.Is(err, errRaftLayout) {
				t.Fatalf("%d of a message's %d bytes gave %v", size, len(message), err)
			}
		}
	}
	if !slices.Equal(got, []string{"first", "second"}) {
		t.Errorf("the log gave %q", got)
	}
}
