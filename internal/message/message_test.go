package message_test

import (
	"bytes"
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/internal/codec/codectest"
	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

// sameBits tells -0 from 0, and holds a NaN equal to itself.
var sameBits = cmp.Options{
	cmp.Comparer(func(a, b float32) bool { return math.Float32bits(a) == math.Float32bits(b) }),
	cmp.Comparer(func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }),
}

var everyValue = []any{
	nil, true, int8(math.MinInt8), int16(math.MaxInt16), int32(math.MinInt32), int64(math.MaxInt64), -1,
	float32(0.1), math.NaN(), math.Copysign(0, -1), " é\r\n\xff", []byte{0, 1},
}

func sendable() *message.Envelope {
	return &message.Envelope{
		ID: "ID:1", Timestamp: 2, TTL: time.Hour, Delay: time.Second, Priority: 9, NonPersistent: true,
		Destination: message.Destination{Name: "orders"}, ReplyTo: message.Destination{Topic: true, Name: "replies"},
		CorrelationID: "correlation", Type: "type", Properties: message.EncodeMap(map[string]any{"a": 1, "b": "x"}),
		Kind: message.StreamBody, Body: message.EncodeStream(everyValue),
	}
}

func dead() *message.Envelope {
	e := sendable()
	e.OriginalID = "ID:0"
	e.Death = &message.Death{Cause: message.Expired, Subscription: "s", Detail: "d", Deliveries: 4, Time: 5, Expiration: 6}
	return e
}

func TestEnvelopeKeepsEveryField(t *testing.T) {
	got, err := message.Decode(dead().Encode())
	if diff := cmp.Diff(dead(), got); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestJ11_ValuesKeepTheirTypeAndBits(t *testing.T) {
	got, err := message.DecodeStream(message.EncodeStream(everyValue))
	if diff := cmp.Diff(everyValue, got, sameBits); err != nil || diff != "" {
		t.Error(err, diff)
	}
}

func TestDecodeRefusesAnotherFormatAndExtraOrMissingBytes(t *testing.T) {
	data := sendable().Encode()
	for name, data := range map[string][]byte{
		"later format": append([]byte{2}, data[1:]...),
		"extra byte":   append(bytes.Clone(data), 0),
		"missing byte": data[:len(data)-1],
	} {
		if _, err := message.Decode(data); !errors.Is(err, fault.MessageFormat) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestCheckRefusesWhatAClientMayNotSend(t *testing.T) {
	if err := sendable().Check(); err != nil {
		t.Fatal(err)
	}
	type envelope = message.Envelope
	for kind, changes := range map[fault.Kind]map[string]func(*envelope){
		fault.InvalidDestination: {
			"blank name":           func(e *envelope) { e.Destination.Name = " " },
			"unprintable reply-to": func(e *envelope) { e.ReplyTo.Name = "a\n" },
		},
		fault.LimitExceeded: {
			"body":       func(e *envelope) { e.Body = make([]byte, message.MaxBody+1) },
			"properties": func(e *envelope) { e.Type = string(make([]byte, message.MaxProperties)) },
		},
		fault.InvalidArgument: {
			"priority": func(e *envelope) { e.Priority = 10 },
			"TTL":      func(e *envelope) { e.TTL = -1 },
			"delay":    func(e *envelope) { e.Delay = -1 },
		},
		fault.MessageFormat: {
			"ID":             func(e *envelope) { e.ID = "1" },
			"timestamp":      func(e *envelope) { e.Timestamp = 0 },
			"kind":           func(e *envelope) { e.Kind = message.NullTextBody + 1 },
			"death":          func(e *envelope) { e.Death = new(message.Death) },
			"original ID":    func(e *envelope) { e.OriginalID = "ID:0" },
			"bytes property": func(e *envelope) { e.Properties = message.EncodeMap(map[string]any{"a": []byte{}}) },
			"cut properties": func(e *envelope) { e.Properties = e.Properties[:1] },
			"cut body":       func(e *envelope) { e.Body = e.Body[:2] },
		},
	} {
		for name, change := range changes {
			e := sendable()
			change(e)
			if !errors.Is(e.Check(), kind) {
				t.Errorf("%s: got %v, want %v", name, e.Check(), kind)
			}
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(sendable().Encode())
	f.Add(dead().Encode())
	f.Add([]byte{1, 0xff, 0xff, 0xff, 0x7f})
	f.Fuzz(func(t *testing.T, data []byte) {
		var e *message.Envelope
		var err, refusal error
		codectest.Frugal(t, data, func() {
			e, err = message.Decode(data)
			if err == nil {
				refusal = e.Check()
			}
		})
		if err != nil {
			return
		}
		if again, err := message.Decode(e.Encode()); err != nil || !reflect.DeepEqual(e, again) {
			t.Fatal(err, cmp.Diff(e, again))
		}
		if refusal == nil {
			checkReadable(t, e)
		}
	})
}

// checkReadable holds Check to its promise: whatever passes, every receiver can read.
func checkReadable(t *testing.T, e *message.Envelope) {
	properties, err := message.DecodeMap(e.Properties)
	if err != nil {
		t.Fatal(err)
	}
	for name, value := range properties {
		if !message.IsPropertyValue(value) || !bytes.Equal(message.EncodeStream([]any{value}), message.EncodeStream([]any{e.Property(name)})) {
			t.Fatalf("property %q is %#v to a receiver and %#v to a selector", name, value, e.Property(name))
		}
	}
	switch e.Kind {
	case message.MapBody:
		_, err = message.DecodeMap(e.Body)
	case message.StreamBody:
		_, err = message.DecodeStream(e.Body)
	}
	if err != nil {
		t.Fatal(err)
	}
	if e.DeliveryTime() < e.Timestamp || (e.TTL > 0 && e.Expiration() < e.Timestamp) {
		t.Fatalf("sent at %d, it is due at %d and expires at %d", e.Timestamp, e.DeliveryTime(), e.Expiration())
	}
}

func fuzzBody[T any](f *testing.F, decode func([]byte) (T, error), encode func(T) []byte) {
	f.Fuzz(func(t *testing.T, data []byte) {
		var body T
		var err error
		codectest.Frugal(t, data, func() { body, err = decode(data) })
		if err != nil {
			if !errors.Is(err, fault.MessageFormat) {
				t.Fatalf("%v is of another kind", err)
			}
			return
		}
		if again, err := decode(encode(body)); err != nil || !bytes.Equal(encode(body), encode(again)) {
			t.Fatalf("%#v came back as %#v (%v)", body, again, err)
		}
	})
}

func FuzzDecodeMap(f *testing.F) {
	for _, value := range everyValue {
		f.Add(message.EncodeMap(map[string]any{"": nil, "name": value, "list": []any{map[string]any{"": value}}}))
	}
	fuzzBody(f, message.DecodeMap, message.EncodeMap)
}

func FuzzDecodeStream(f *testing.F) {
	f.Add(message.EncodeStream(everyValue))
	f.Add(make([]byte, 50_000)) // the most values for its size
	fuzzBody(f, message.DecodeStream, message.EncodeStream)
}
