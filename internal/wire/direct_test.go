package wire

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"testing"
	"testing/iotest"

	"github.com/postbag/postbag/internal/fault"
)

func TestKeptPacketsOutlastTheBuffersOfTheirFrames(t *testing.T) {
	sizes := []int{1, 4000, 4096, 5000, maxFrameData - lengthSize, maxFrame - 100, maxFrame + 1, 1, 5000}
	sender := Stream{FrameSize: maxFrame - 50}
	var socket []byte
	for i, size := range sizes {
		sender.Write(Raw(bytes.Repeat([]byte{byte(i)}, size)))
		for sender.Ready() {
			socket = AppendWithLength(socket, sender.AppendFrame)
		}
	}
	var receiver Stream
	var kept [][]byte
	reader := bufio.NewReader(iotest.HalfReader(bytes.NewReader(socket)))
	var err error
	for err == nil {
		err = ReadFrame(reader, func(f Frame) error {
			packets, err := receiver.Accept(f, nil)
			for _, packet := range packets {
				kept = append(kept, Keep(packet))
			}
			return err
		})
	}
	if !errors.Is(err, io.EOF) || len(kept) != len(sizes) {
		t.Fatalf("%d packets came before %v", len(kept), err)
	}
	for i, size := range sizes {
		if !bytes.Equal(kept[i], bytes.Repeat([]byte{byte(i)}, size)) {
			t.Errorf("packet %d, of %d bytes, has changed", i, size)
		}
	}
}

func TestAFramePastTheLimitIsRefusedByItsLength(t *testing.T) {
	length := binary.BigEndian.AppendUint32(nil, maxFrame+1)
	if err := ReadFrame(bufio.NewReader(bytes.NewReader(length)), nil); !errors.Is(err, fault.LimitExceeded) {
		t.Errorf("got %v", err)
	}
}

func FuzzReadFrame(f *testing.F) {
	f.Add(AppendWithLength(nil, (&Frame{Offset: 1, Data: []byte("longer than the reader's buffer")}).Append))
	f.Add(AppendWithLength(nil, (&Frame{}).Append))
	f.Add(binary.BigEndian.AppendUint32(nil, maxFrame))
	f.Fuzz(func(t *testing.T, socket []byte) {
		reader := bufio.NewReaderSize(bytes.NewReader(socket), 16)
		for err := error(nil); err == nil; {
			err = ReadFrame(reader, func(frame Frame) error {
				if !bytes.Contains(socket, frame.Data) {
					t.Errorf("a frame has %q, which was never sent", frame.Data)
				}
				return nil
			})
		}
	})
}
