package jms_test

import (
	"errors"
	"math"
	"reflect"
	"testing"
	"time"

	"github.com/postbag/postbag/jms"
)

// readAs returns the converted value, or nil for ErrMessageFormat.
func readAs[T jms.Primitive](value any) any {
	result, err := jms.As[T](value)
	switch {
	case errors.Is(err, jms.ErrMessageFormat):
		return nil
	case err != nil:
		return err
	}
	return result
}

func TestJ11_ConversionTable(t *testing.T) {
	conversions := map[string]func(any) any{
		"bool": readAs[bool], "int8": readAs[int8], "int16": readAs[int16], "int32": readAs[int32], "int64": readAs[int64],
		"int": readAs[int], "float32": readAs[float32], "float64": readAs[float64], "string": readAs[string],
	}
	// A value reads as what its row lists, and as no other type.
	for _, row := range []struct {
		value   any
		readsAs []any
	}{
		{true, []any{true, "true"}},
		{int8(-7), []any{int8(-7), int16(-7), int32(-7), int64(-7), -7, "-7"}},
		{int16(7), []any{int16(7), int32(7), int64(7), 7, "7"}},
		{int32(7), []any{int32(7), int64(7), 7, "7"}},
		{int64(7), []any{int64(7), 7, "7"}},
		{7, []any{int64(7), 7, "7"}},
		{float32(0.1), []any{float32(0.1), float64(float32(0.1)), "0.1"}},
		{1.5, []any{1.5, "1.5"}},
		{nil, []any{false, ""}},
		{[]byte("7"), nil},
		{uint8(7), nil},
		{time.Second, nil},

		{"-128", []any{false, int8(-128), int16(-128), int32(-128), int64(-128), -128, float32(-128), -128.0, "-128"}},
		{"128", []any{false, int16(128), int32(128), int64(128), 128, float32(128), 128.0, "128"}},
		{"+010", []any{false, int8(10), int16(10), int32(10), int64(10), 10, float32(10), 10.0, "+010"}},
		{"9223372036854775808", []any{false, float32(1 << 63), float64(1 << 63), "9223372036854775808"}},
		{" 7 ", []any{false, float32(7), 7.0, " 7 "}}, // Java trims only for floats
		{"1.5e1", []any{false, float32(15), 15.0, "1.5e1"}},
		{"-Infinity", []any{false, float32(math.Inf(-1)), math.Inf(-1), "-Infinity"}},
		{"tRUE", []any{true, "tRUE"}},
		{"0x10", []any{false, "0x10"}},
		{"", []any{false, ""}},
	} {
		want := map[string]any{}
		for _, result := range row.readsAs {
			want[reflect.TypeOf(result).Name()] = result
		}
		for target, convert := range conversions {
			if got := convert(row.value); got != want[target] {
				t.Errorf("%T %#v as %s: got %#v, want %#v", row.value, row.value, target, got, want[target])
			}
		}
	}
}

func TestJ11_PropertiesKeepTheirTypeAndText(t *testing.T) {
	var m jms.Message
	for _, value := range []any{true, int8(1), int16(1), int32(1), int64(1), 1, float32(1), 1.0, "", " é\r\n\xff "} {
		if err := m.SetProperty("p", value); err != nil || m.Property("p") != value {
			t.Errorf("%T %#v: got %#v and the error %v", value, value, m.Property("p"), err)
		}
	}
}

func TestJ11_PropertiesRefuseOtherTypes(t *testing.T) {
	var m jms.Message
	for _, value := range []any{nil, []byte{1}, uint(1), uint8(1), time.Second, jms.Queue("q"), new(string), []any{uint(1)}} {
		if err := m.SetProperty("p", value); !errors.Is(err, jms.ErrMessageFormat) || len(m.Properties()) > 0 {
			t.Errorf("%T: got %v and the error %v", value, m.Properties(), err)
		}
	}
}

func TestJ11_APropertyHasAnyNameButAHeaders(t *testing.T) {
	for want, names := range map[error][]string{
		nil:                    {"a", "注文", "jmsType", "JMSXGroupID", "JMS_vendor", "JMSCustom", "content-type", "x-request-id", "a.b", "a b", "1a", "and"},
		jms.ErrInvalidArgument: {"", "a\xff", "JMSType", "JMSCorrelationID", "JMSXDeliveryCount", "JMS_Postbag_IdempotencyKey"},
	} {
		for _, name := range names {
			var m jms.Message
			if err := m.SetProperty(name, 1); !errors.Is(err, want) || (m.Property(name) != nil) != (want == nil) {
				t.Errorf("%q: got %v and the error %v, want the error %v", name, m.Property(name), err, want)
			}
		}
	}
}

// expectCopies spoils what the message was made from, and then what it returns.
func expectCopies[T any](t *testing.T, body func() T, create func(T) *jms.Message, read func(*jms.Message) (T, error), spoil func(T)) {
	t.Helper()
	given := body()
	m := create(given)
	for range 2 {
		spoil(given)
		var err error
		given, err = read(m)
		if err != nil || !reflect.DeepEqual(given, body()) {
			t.Fatalf("got %#v and the error %v, want %#v", given, err, body())
		}
	}
}

func TestJ10_BodiesAreCopiedInAndOut(t *testing.T) {
	expectCopies(t, func() []byte { return []byte{1} }, jms.NewBytesMessage, (*jms.Message).Bytes, func(body []byte) { clear(body) })
	expectCopies(t,
		func() map[string]any { return map[string]any{"data": []byte{1}, "n": int16(2), "none": nil} },
		jms.NewMapMessage, (*jms.Message).Map,
		func(body map[string]any) { clear(body["data"].([]byte)); clear(body) })
	expectCopies(t,
		func() []any { return []any{[]byte{1}, float32(2), nil} },
		func(body []any) *jms.Message { return jms.NewStreamMessage(body) }, (*jms.Message).Stream,
		func(body []any) { clear(body[0].([]byte)); clear(body) })
}

func TestJ10_PropertiesReturnsACopy(t *testing.T) {
	var m jms.Message
	if err := m.SetProperty("p", 1); err != nil {
		t.Fatal(err)
	}
	clear(m.Properties())
	if m.Property("p") != 1 {
		t.Error("clearing the copy changed the message")
	}
}

func TestBodyReadsOnlyAsItsOwnKind(t *testing.T) {
	for m, readable := range map[*jms.Message]jms.Kind{
		new(jms.Message):                                jms.KindNone,
		jms.NewTextMessage(""):                          jms.KindText,
		jms.NewBytesMessage(nil):                        jms.KindBytes,
		jms.NewMapMessage(nil):                          jms.KindMap,
		jms.NewStreamMessage():                          jms.KindStream,
		jms.NewMapMessage(map[string]any{"n": uint(1)}): jms.KindNone,
		jms.NewStreamMessage(1, []any{2}):               jms.KindNone,
	} {
		errs := map[jms.Kind]error{}
		_, errs[jms.KindText] = m.Text()
		_, errs[jms.KindBytes] = m.Bytes()
		_, errs[jms.KindMap] = m.Map()
		_, errs[jms.KindStream] = m.Stream()
		for kind, err := range errs {
			if (kind == readable && err != nil) || (kind != readable && !errors.Is(err, jms.ErrMessageFormat)) {
				t.Errorf("a %s body as %s: got the error %v", m.Kind(), kind, err)
			}
		}
	}
}
