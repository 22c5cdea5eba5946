package openwire

import (
	"bytes"
	"compress/zlib"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

var (
	orders   = Destination{Queue, "orders"}
	consumer = ConsumerID{SessionID{"ID:c", 1}, 2}
	sampleID = MessageID{Producer: ProducerID{"ID:c", 1, 2}, Sequence: 3}
	values   = []any{nil, true, int8(-1), uint16('注'), int16(-2), int32(-3), int64(-4), float32(1.5), 2.5, "\x00注📦", strings.Repeat("📦", 9000), []byte{1}}
)

func envelopes() []*message.Envelope {
	fields := map[string]any{}
	for i, value := range values {
		fields[string(rune('a'+i))] = value
	}
	fields["nested"] = map[string]any{"values": values, "empty": map[string]any{}}
	var all []*message.Envelope
	for kind, body := range [][]byte{
		message.NoBody: nil, message.TextBody: []byte("\x00注📦"), message.BytesBody: {0, 255}, message.MapBody: message.EncodeMap(fields),
		message.StreamBody: message.EncodeStream(values), message.ObjectBody: {0xac, 0xed}, message.NullTextBody: nil,
	} {
		all = append(all, &message.Envelope{
			ID: "ID:1", Timestamp: 5e6, Priority: 7, Destination: orders.Address(), ReplyTo: Destination{TemporaryTopic, "ID:c:1"}.Address(),
			CorrelationID: "📦", Type: "t", Kind: message.BodyKind(kind), Body: body,
			Properties: message.EncodeMap(map[string]any{"n": int16(1), "list": []any{"a", []any{}}, "s": "\x00📦", message.GroupProperty: "g", message.GroupSequenceProperty: int32(2)}),
		})
	}
	return all
}

func samples(t testing.TB) []Structure {
	tx := TransactionID{Number: 4, Connection: ConnectionID{"ID:c"}}
	all := []Structure{
		&WireFormatInfo{Version: Version, Silence: time.Second, MaxFrame: 100, Provider: "Postbag"}, &BrokerInfo{Broker: BrokerID{"b"}, Name: "b"}, &KeepAlive{}, &Shutdown{},
		&ConnectionInfo{Header: Header{-1, true}, Connection: tx.Connection, ClientID: "i", User: "u", Password: "p", Failover: true}, &ConnectionControl{},
		&SessionInfo{Session: consumer.SessionID}, &ProducerInfo{Producer: sampleID.Producer, Destination: orders, Window: 5}, &ProducerAck{Size: 1},
		&ConsumerInfo{Consumer: consumer, Destination: orders, Prefetch: 9, Selector: "a = 1", Subscription: "s", NoLocal: true}, &ConsumerControl{Consumer: consumer},
		&MessagePull{Consumer: consumer, Timeout: -1}, &MessageDispatch{Consumer: consumer}, &Unsubscribe{Name: "s"}, &RemoveInfo{Object: &consumer, LastSeen: 6},
		&MessageAck{Transaction: tx, Consumer: consumer, Type: Poison, First: sampleID, Last: sampleID, Count: 1, Cause: Exception{"c", "m"}},
		&TransactionInfo{Transaction: tx, Step: Commit}, &TransactionInfo{Transaction: TransactionID{XA: true}}, &DestinationInfo{Destination: orders, Remove: true},
		&Response{To: 1}, &Response{To: 1, Failure: &Exception{"c", "m"}}, &ConnectionError{Failure: Exception{"c", "m"}},
	}
	for _, e := range envelopes() {
		m, err := FromEnvelope(e)
		if err != nil {
			t.Fatal(err)
		}
		all = append(all, m, &MessageDispatch{Consumer: consumer, Message: m})
	}
	return all
}

func encode(t testing.TB, s Structure) []byte {
	t.Helper()
	frame, err := Append(nil, s, MaxFrame)
	if err != nil {
		t.Fatal(err)
	}
	return frame[4:]
}

func TestFramesComeBackAndCutOnesAreRefused(t *testing.T) {
	for _, s := range samples(t) {
		frame := encode(t, s)
		got, err := latest.Decode(frame)
		if diff := cmp.Diff(s, got); err != nil || diff != "" {
			t.Errorf("%T: %v\n%s", s, err, diff)
		}
		for size := range min(len(frame), 400) {
			if _, err := latest.Decode(frame[:size]); err == nil {
				t.Errorf("%T is accepted with %d of its %d bytes", s, size, len(frame))
			}
		}
		if _, err := latest.Decode(append(frame, 0)); err == nil {
			t.Errorf("%T is accepted with a byte too many", s)
		}
	}
}

func TestVersion9LacksThreeFields(t *testing.T) {
	nine := Format{Version: 9}
	// A flag for each of the client ID, the ID's text and the first of a group.
	for s, lacking := range map[Structure]int{&ConsumerInfo{Subscription: "s", Priority: -1}: 1, &Message{Kind: PlainMessage, MessageID: sampleID}: 2} {
		frame, _ := nine.Append(nil, s, MaxFrame)
		got, err := nine.Decode(frame[4:])
		if diff := cmp.Diff(s, got); err != nil || diff != "" || len(frame[4:])+lacking != len(encode(t, s)) {
			t.Errorf("%T has %d bytes, and %d in the latest version: %v\n%s", s, len(frame[4:]), len(encode(t, s)), err, diff)
		}
	}
}

func TestEnvelopesComeBack(t *testing.T) {
	for _, compressed := range []bool{false, true} {
		for _, e := range envelopes() {
			e.Compressed = compressed && e.Body != nil
			m, _ := FromEnvelope(e)
			got, err := m.Envelope(time.Now())
			if diff := cmp.Diff(e, got, cmpopts.EquateEmpty()); err != nil || diff != "" {
				t.Errorf("kind %d: %v\n%s", e.Kind, err, diff)
			}
		}
	}
}

func TestOnlyAJavaClientsIDIsParsed(t *testing.T) {
	if got, ok := ParseMessageID("ID:host-1-2-0:1:1:2:3"); !ok || got != (MessageID{Producer: ProducerID{"ID:host-1-2-0:1", 1, 2}, Sequence: 3}) {
		t.Errorf("got %+v", got)
	}
	for _, text := range []string{message.NewID(), "", "ID:1:2", ":1:2:3", "ID:c:1:2:03", "ID:c:1:+2:3", "ID:c:1:2:99999999999999999999"} {
		if got, ok := ParseMessageID(text); ok {
			t.Errorf("%q is read as %+v", text, got)
		}
	}
}

func TestAGoNameNeverBreaksTheClientsParser(t *testing.T) {
	for name, want := range map[string]string{"a,topic://b": "a,topic://b", "why?%": "why%3F%", "a,queue:// ,b": "a,queue%3A// ,b", "a,topic://": "a,topic%3A//"} {
		if got := ReadableAt(message.Destination{Name: name}).Name; got != want {
			t.Errorf("%q becomes %q, want %q", name, got, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	for words, want := range map[string]Verdict{
		"Delivery[7] exceeds redelivery policy limit:x": {Cause: message.MaxDeliveries, Deliveries: 7},
		"Exceeded ra redelivery policy limit:x":         {Cause: message.MaxDeliveries},
		"Duplicate delivery to a session":               {Cause: message.Rejected, Duplicate: true},
	} {
		want.Detail = words
		if got := ReadVerdict(words); got != want {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

// The encodings are those that java.io.DataInput specifies.
func TestModifiedUTF8(t *testing.T) {
	for text, encoded := range map[string]string{
		"a": "a", "\x00": "\xc0\x80", "é注": "é注", "\U0001F4E6": "\xed\xa0\xbd\xed\xb3\xa6", "\xed\xa0\xbd!": "\xed\xa0\xbd!",
	} {
		c := new(coder)
		if got, back := toJava(text), c.fromJava([]byte(encoded)); got != encoded || back != text || c.err != nil {
			t.Errorf("%q is written as %q, and read as %q (%v)", text, got, back, c.err)
		}
	}
	if c := new(coder); c.fromJava([]byte("\xe6\xb3")) != "" || c.err == nil {
		t.Error("half a character is accepted")
	}
}

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestAClaimedLengthAllocatesNothing(t *testing.T) {
	const huge = "\x7f\xff\xff\xff"
	for name, attempt := range map[string]func() error{
		"a frame past the limit": func() error { _, err := ReadSize(strings.NewReader(huge), MaxFrame); return err },
		"a frame that stops":     func() error { _, err := ReadFrame(strings.NewReader("\x0a"), MaxFrame); return err },
		"a block":                func() error { _, err := latest.Decode([]byte("\x01ActiveMQ\x00\x00\x00\x0c\x01" + huge)); return err },
		"a map":                  func() error { _, err := decodeMap([]byte("\x00\x0f\xff\xff")); return err },
		"a value":                func() error { _, err := decodeStream([]byte("\x0a" + huge)); return err },
	} {
		var err error
		if size := allocated(func() { err = attempt() }); err == nil || size > 1<<20 {
			t.Errorf("%s took %d bytes, and gave the error %v", name, size, err)
		}
	}
}

func TestNestingIsBounded(t *testing.T) {
	const removeInfo = "\x0c\x00\x00\x00\x00\x00\x01"
	if _, err := latest.Decode([]byte(strings.Repeat(removeInfo, 1000))); err == nil || !strings.Contains(err.Error(), "nested") {
		t.Errorf("got %v", err)
	}
	const listOfOne, listOfMany = "\x0c\x00\x00\x00\x01", "\x0c\x00\x08\x00\x01"
	for values, want := range map[string]string{strings.Repeat(listOfOne, 1000): "nested", listOfMany + listOfMany: "the limit is"} {
		if _, err := decodeMap([]byte("\x00\x00\x00\x01\x00\x01a" + values)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error about %q", err, want)
		}
	}
}

func packed(prefix []byte, content io.Reader) []byte {
	out := bytes.NewBuffer(prefix)
	w, _ := zlib.NewWriterLevel(out, zlib.BestSpeed)
	_, _ = io.Copy(w, content) // a buffer does not fail
	w.Close()
	return out.Bytes()
}

func TestCompressedBodies(t *testing.T) {
	m := &Message{Kind: BytesMessage, Destination: orders, Compressed: true, Content: packed(binary.BigEndian.AppendUint32(nil, 2), strings.NewReader("ab and the rest of a buffer"))}
	if e, err := m.Envelope(time.Now()); err != nil || string(e.Body) != "ab" {
		t.Errorf("got %+v and %v", e, err)
	}
	m.Kind, m.Content = ObjectMessage, packed(nil, bytes.NewReader(make([]byte, MaxFrame+1)))
	if _, err := m.Envelope(time.Now()); !errors.Is(err, fault.LimitExceeded) || !strings.Contains(err.Error(), "compressed") {
		t.Errorf("a body that inflates past the limit gives %v", err)
	}
}

func TestAgree(t *testing.T) {
	own := WireFormatInfo{Version: Version, Silence: time.Minute, MaxFrame: 100}
	if got, err := own.Agree(&WireFormatInfo{Version: 13, Silence: time.Second, MaxFrame: 50, Provider: "ActiveMQ"}); err != nil || got != (WireFormatInfo{Version, time.Second, 50, "ActiveMQ"}) {
		t.Errorf("got %+v and %v", got, err)
	}
	if got, err := own.Agree(&WireFormatInfo{Version: 9}); err != nil || got.Version != 9 {
		t.Errorf("got %+v and %v", got, err)
	}
	for _, first := range []Structure{&WireFormatInfo{Version: 8}, &KeepAlive{}} {
		if _, err := own.Agree(first); err == nil {
			t.Errorf("%+v is agreed to", first)
		}
	}
}

// FuzzDecode checks that whatever is accepted can be stored and delivered, and then stays the same.
func FuzzDecode(f *testing.F) {
	for _, s := range samples(f) {
		if frame := encode(f, s); len(frame) < 1000 {
			f.Add(frame)
		}
	}
	f.Add(encode(f, &Message{Kind: StreamMessage, Destination: orders, Content: encodeStream(values[:10])}))
	f.Add(encode(f, &Message{Kind: MapMessage, Destination: orders, Compressed: true, Content: packed(nil, strings.NewReader("\x00\x00\x00\x01\x00\x01a\x01\x01"))}))
	f.Fuzz(func(t *testing.T, frame []byte) {
		s, err := latest.Decode(frame)
		m, isMessage := s.(*Message)
		if err != nil || !isMessage {
			return
		}
		stored, err := m.Envelope(time.Unix(1, 0))
		if err != nil {
			return
		}
		delivered, err := FromEnvelope(stored)
		if err != nil {
			t.Fatal(err)
		}
		s, err = latest.Decode(encode(t, delivered))
		if err != nil {
			t.Fatal(err)
		}
		again, err := s.(*Message).Envelope(time.Unix(1, 0))
		if err != nil || again.Kind != stored.Kind || (stored.Kind != message.TextBody && !bytes.Equal(again.Body, stored.Body)) {
			t.Fatalf("%+v came back as %+v (%v)", stored, again, err)
		}
	})
}
