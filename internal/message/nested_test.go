package message_test

import (
	"errors"
	"math"
	"reflect"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/postbag/postbag/internal/fault"
	"github.com/postbag/postbag/internal/message"
)

func nestedIn(levels int) (value any) {
	for range levels {
		value = []any{value}
	}
	return value
}

func TestListsAndMapsKeepTheirValues(t *testing.T) {
	fields := map[string]any{"a": map[string]any{"all": everyValue, "none": []any{}}, "z": "last"}
	e := sendable()
	e.Properties = message.EncodeMap(fields)
	got, err := message.DecodeMap(e.Properties)
	if diff := cmp.Diff(fields, got, sameBits); err != nil || diff != "" {
		t.Error(err, diff)
	}
	if err := e.Check(); err != nil || e.Property("z") != "last" {
		t.Errorf("the property behind them is %v, and Check gives %v", e.Property("z"), err)
	}
}

func TestListsAndMapsAreBounded(t *testing.T) {
	deepest := map[string]any{"a": nestedIn(message.MaxNesting)}
	if got, err := message.DecodeMap(message.EncodeMap(deepest)); err != nil || !message.IsMapValue(deepest["a"]) || !reflect.DeepEqual(got, deepest) {
		t.Errorf("the deepest comes back as %v, with the error %v", got, err)
	}
	cycle := map[string]any{}
	cycle["self"] = cycle
	for name, value := range map[string]any{"too deep": nestedIn(message.MaxNesting + 1), "a cycle": cycle, "another type": []any{uint8(1)}} {
		if message.IsPropertyValue(value) || message.IsMapValue(value) {
			t.Errorf("%s is accepted", name)
		}
	}
	for name, c := range map[string]struct {
		kind message.BodyKind
		body []byte
	}{
		"too deep":    {message.MapBody, message.EncodeMap(map[string]any{"a": nestedIn(message.MaxNesting + 1)})},
		"too many":    {message.MapBody, message.EncodeMap(map[string]any{"a": make([]any, 1<<20), "b": []any{nil}})},
		"in a stream": {message.StreamBody, message.EncodeStream([]any{[]any{}})},
	} {
		e := sendable()
		e.Kind, e.Body = c.kind, c.body
		if err := e.Check(); !errors.Is(err, fault.MessageFormat) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestAReaderOfTheFirstVersionGetsListsAndMapsAsJSON(t *testing.T) {
	nested := message.EncodeMap(map[string]any{"n": int32(1), "list": []any{nil, math.NaN(), uint16('a'), map[string]any{"b": []byte{1}}}})
	flat := map[string]any{"n": int32(1), "list": `[null,"NaN","a",{"b":"AQ=="}]`}
	inProperties, inBody := sendable(), sendable()
	inProperties.Properties = nested
	inBody.Kind, inBody.Body = message.MapBody, nested
	for e, fieldsOf := range map[*message.Envelope]func(*message.Envelope) []byte{
		inProperties: func(e *message.Envelope) []byte { return e.Properties },
		inBody:       func(e *message.Envelope) []byte { return e.Body },
	} {
		data, err := message.ForReader(e.Encode(), 1)
		if err != nil || data[0] != 1 {
			t.Fatalf("it has the version %d, and the error %v", data[0], err)
		}
		old, _ := message.Decode(data)
		got, err := message.DecodeMap(fieldsOf(old))
		if diff := cmp.Diff(flat, got); err != nil || diff != "" {
			t.Error(err, diff)
		}
	}
}
