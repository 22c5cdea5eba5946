package openwire

import (
	"bytes"
	"runtime"
	"slices"
	"testing"

	"github.com/postbag/postbag/adapter/internal/frontend"
	"github.com/postbag/postbag/internal/message"
	"github.com/postbag/postbag/internal/openwire"
)

var latest = openwire.Format{Version: openwire.Version}

func largeEnvelope(kind message.BodyKind, size int) []byte {
	e := message.Envelope{ID: message.NewID(), Destination: message.Destination{Topic: true, Name: "a"}, Kind: kind, Body: bytes.Repeat([]byte("é"), size/2)}
	return e.Encode()
}

func TestALargeBodyIsNotCopiedForEachSubscriber(t *testing.T) {
	const size, subscribers = 1 << 20, 50
	for _, kind := range []message.BodyKind{message.BytesBody, message.TextBody} {
		envelope := largeEnvelope(kind, size)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range subscribers {
			m, err := convert(envelope, true)
			if err != nil || m.Redeliveries != 0 {
				t.Fatalf("got the error %v, or another subscriber's headers", err)
			}
			m.Redeliveries++
			if err := (frameWriter{new(frontend.Outbox), latest, openwire.MaxFrame}).send(&openwire.MessageDispatch{Message: m}); err != nil {
				t.Fatal(err)
			}
		}
		runtime.ReadMemStats(&after)
		if used := after.TotalAlloc - before.TotalAlloc; used > 8*size {
			t.Errorf("a body of kind %d took %d MiB", kind, used>>20)
		}
	}
}

func TestASharedFrameHasTheSameBytesAndLimit(t *testing.T) {
	const size = 1 << 20
	m, err := convert(largeEnvelope(message.BytesBody, size), false)
	if err != nil {
		t.Fatal(err)
	}
	command := &openwire.MessageDispatch{Message: m}
	want, _ := openwire.Append([]byte("earlier"), command, openwire.MaxFrame)
	parts, tail, err := latest.AppendShared([]byte("earlier"), command, openwire.MaxFrame)
	if got := append(slices.Concat(parts...), tail...); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes and the error %v, want %d bytes", len(got), err, len(want))
	}
	if _, _, err := latest.AppendShared(nil, command, size); err == nil {
		t.Error("a frame past the limit was accepted")
	}
}
