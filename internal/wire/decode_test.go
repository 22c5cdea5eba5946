package wire

import (
	"bytes"
	"errors"
	"reflect"
	"testing"

	"github.com/postbag/postbag/internal/codec"
	"github.com/postbag/postbag/internal/codec/codectest"
	"github.com/postbag/postbag/internal/fault"
)

func encoded(p Packet) []byte {
	c := codec.Writer(nil)
	p.encode(c)
	return c.Data()
}

// filled sets every exported field that p leads to, so that a round trip
// notices one that its type's code method leaves out.
func filled[T any](p T) T {
	var last uint8
	var fill func(v reflect.Value)
	fill = func(v reflect.Value) {
		last++
		switch {
		case !v.CanSet():
		case v.CanInt():
			v.SetInt(-int64(last))
		case v.CanUint():
			v.SetUint(uint64(last))
		case v.Kind() == reflect.Bool:
			v.SetBool(true)
		case v.Kind() == reflect.String:
			v.SetString(string('あ' + rune(last)))
		case v.Kind() == reflect.Pointer:
			v.Set(reflect.New(v.Type().Elem()))
			fill(v.Elem())
		case v.Kind() == reflect.Slice:
			v.Set(reflect.MakeSlice(v.Type(), 2, 2))
			fill(v.Index(0))
			fill(v.Index(1))
		default:
			for i := range v.NumField() {
				if v.Type().Field(i).Tag.Get("json") != "-" { // those do not travel
					fill(v.Field(i))
				}
			}
		}
	}
	fill(reflect.ValueOf(p).Elem())
	return p
}

func everyRequest() (requests []*Request) {
	for _, command := range commands {
		empty := reflect.New(reflect.TypeOf(command).Elem()).Interface().(Command)
		requests = append(requests, &Request{ID: 300, Floor: 2, Command: filled(empty)})
	}
	return requests
}

// everyEvent asks the decoder which types there are: it returns an event, beside
// the error, for a number that it knows.
func everyEvent() (events []Event) {
	for number := range byte(64) {
		if e, _ := DecodeEvent([]byte{number}); e != nil {
			events = append(events, filled(e))
		}
	}
	return events
}

func decodeRequest(data []byte) (*Request, error) {
	r, err := DecodeRequest(data)
	return &r, err
}

func decodeFrame(data []byte) (*Frame, error) {
	f, err := DecodeFrame(data)
	return &f, err
}

func encodeFrame(f *Frame) []byte { return f.Append(nil) }

func expectDecodes[T any](t *testing.T, data []byte, decode func([]byte) (T, error), want T) {
	t.Helper()
	if got, err := decode(data); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("% x: got %s and the error %v, want %s", data, Result(got), err, Result(want))
	}
}

func TestEveryFieldCrossesTheWire(t *testing.T) {
	for _, r := range everyRequest() {
		expectDecodes(t, encoded(r), decodeRequest, r)
	}
	if events := everyEvent(); len(events) <= int(eventRecall) {
		t.Fatalf("only %d types of event were found", len(events))
	}
	for _, e := range everyEvent() {
		expectDecodes(t, encoded(e), DecodeEvent, e)
	}
	page, frame := filled(new(Page)), filled(new(Frame))
	expectDecodes(t, page.Encode(), DecodePage, page)
	expectDecodes(t, encodeFrame(frame), decodeFrame, frame)
}

func TestALaterVersionMayAddFieldsAndEvents(t *testing.T) {
	for _, r := range everyRequest() {
		expectDecodes(t, append(encoded(r), 1, 2), decodeRequest, r)
	}
	expectDecodes(t, []byte{99, 1, 2}, DecodeEvent, nil)
}

func TestMalformedRequestKeepsItsIDForTheReply(t *testing.T) {
	for name, data := range map[string][]byte{"unknown command": {7, 0, 127}, "cut short": {7, 0}, "bad JSON": {7, 0, 0, 1, '{'}} {
		if r, err := DecodeRequest(data); !errors.Is(err, fault.InvalidArgument) || r != (Request{ID: 7}) {
			t.Errorf("%s: got %+v and the error %v", name, r, err)
		}
	}
}

// fuzzDecoder checks that whatever decodes does so again once re-encoded, and
// that nothing changes on the way.
func fuzzDecoder[T comparable](f *testing.F, decode func([]byte) (T, error), encode func(T) []byte, seeds ...T) {
	for _, seed := range seeds {
		f.Add(encode(seed))
		_, _ = decode(encode(seed)) // encoding/json allocates as it first meets a type
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var value, none T
		var err error
		input := bytes.Clone(data)
		codectest.Frugal(t, data, func() { value, err = decode(input) })
		if err == nil && value != none {
			expectDecodes(t, encode(value), decode, value)
		}
		if !bytes.Equal(input, data) {
			t.Error("the input was changed")
		}
	})
}

func FuzzDecodeRequest(f *testing.F) {
	f.Add([]byte{1, 0, 3, 0xa0, 0x8d, 0x06}) // a commit that claims 100,000 sends
	fuzzDecoder(f, decodeRequest, func(r *Request) []byte { return encoded(r) }, everyRequest()...)
}

func FuzzDecodeEvent(f *testing.F) {
	fuzzDecoder(f, DecodeEvent, func(e Event) []byte { return encoded(e) }, everyEvent()...)
}

func FuzzDecodePage(f *testing.F) { fuzzDecoder(f, DecodePage, (*Page).Encode, filled(new(Page))) }

func FuzzDecodeFrame(f *testing.F) { fuzzDecoder(f, decodeFrame, encodeFrame, filled(new(Frame))) }
