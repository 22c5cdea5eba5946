package main

import (
	"bytes"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/postbag/postbag/internal/client"
	"github.com/postbag/postbag/internal/message"
)

var somewhere = message.Destination{Name: "orders"}

func exported(t testing.TB, e *message.Envelope) []byte {
	object, err := newMessageObject(jmsHook.Message(client.Stored{Envelope: e, Expires: e.Expiration(), Count: 1}))
	if err != nil {
		t.Fatal(err)
	}
	line, err := encodeJSON(object)
	if err != nil {
		t.Fatal(err)
	}
	return line
}

// FuzzImportedLine checks that whatever is accepted survives an export and another import.
func FuzzImportedLine(f *testing.F) {
	values := map[string]any{
		"t": true, "b": int8(-1), "s": int16(2), "i": int32(3), "l": int64(math.MaxInt64), "n": 5,
		"f": float32(0.1), "d": math.Copysign(0, -1), "inf": math.Inf(-1), "text": "7\x00\xff", "empty": "",
		"list": []any{nil, []byte{1}, []any{}, map[string]any{"a": uint16(1), "A": math.Inf(1)}},
	}
	seed := &message.Envelope{
		ID: "ID:1", Timestamp: 1, TTL: math.MaxInt64 - 1, Delay: 5, Destination: somewhere, ReplyTo: message.Destination{Topic: true, Name: "t"},
		Properties: message.EncodeMap(values), Kind: message.StreamBody, Body: message.EncodeStream([]any{nil, []byte{}, "null", 1}),
	}
	if got, err := parseMessage(exported(f, seed), somewhere, false, time.Now()); err != nil || !bytes.Equal(got.Encode(), seed.Encode()) {
		f.Fatalf("%s came back as %+v, %v", exported(f, seed), got, err)
	}
	f.Add(exported(f, seed))
	f.Add([]byte(`{"id":"1-1","message":{"kind":"bytes","body":"AQI="}}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		first, err := parseMessage(line, somewhere, false, time.Now())
		if err != nil {
			return
		}
		second, err := parseMessage(exported(t, first), somewhere, false, time.Now())
		if err != nil || !bytes.Equal(first.Encode(), second.Encode()) {
			t.Errorf("%+v came back as %+v, %v", first, second, err)
		}
	})
}

func TestALineThatCouldBeMisreadIsRefused(t *testing.T) {
	for line, cause := range map[string]string{
		`{"body":"a","body":"b"}`:   "given twice",
		`{"body":"a"} {"body":"b"}`: "one JSON object on each line",
		`[{"body":"a"}]`:            "not an array",
		` [`:                        "not an array",
		`{"body":"a","Body":"b"}`:   "given twice",
		`{"message":{"body":"a","priority":1,"PRIORITY":2}}`:                    "given twice",
		`{"body":"a","reply_to":{"kind":"queue","name":"a","Name":"b"}}`:        "given twice",
		`{"body":"a","properties":{"body":{"type":"int","value":1,"Value":2}}}`: "given twice",
		`{"kind":"stream","body":[{"type":"int","value":1,"Value":2}]}`:         "given twice",
		`{"body":"a","reply_to":{"kind":"queue"}}`:                              "reply_to: it has no name",
		`{"body":"a","reply_to":{"kind":"topic","name":""}}`:                    "reply_to: it has no name",
		`{"body":"a","reply_to":{}}`:                                            "reply_to: it has no name",
		`{"body":"\ud800"}`:                                                     `\ud800 is half`,
		`{"body":"\ud83d\u0041"}`:                                               `\ud83d is half`,
		`{"body":"a","type":"\\\uDC00"}`:                                        `\uDC00 is half`,
		`{"body":"a","delivery_time":1767600000}`:                               "delivery_time: expected a time",
		`{"boddy":"a"}`:                                    `unknown field "boddy"`,
		`{}`:                                               "there is none",
		"{\"body\":\"\x92\x8d\x95\xb6\"}":                  "not UTF-8",
		`{"body":{"order":1}}`:                             "text in quotes",
		`{"body":"a","priority":260}`:                      "between 0 and 9",
		`{"body":"a","priority":"9"}`:                      "priority",
		`{"body":"a","timestamp":"01/02/2026"}`:            "timestamp: expected a time",
		`{"body":"a","expiration":"9999-01-01T00:00:00Z"}`: "expiration: 9999",
		`{"body":"a","properties":{"n":7}}`:                "needs its type",
		`{"body":"a","properties":{"n":{"type":"int","value":1.5}}}`:  "fits the type int",
		`{"body":"a","properties":{"n":{"type":"string","value":7}}}`: "text in quotes",
		`{"body":"a","properties":{"n":{"type":"bytes","value":""}}}`: "has the type",
		`{"body":"not base64","kind":"bytes"}`:                        "base64",
	} {
		if _, err := parseMessage([]byte(line), somewhere, false, time.Now()); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s gave the error %v, want one that says %q", line, err, cause)
		}
	}
}

func TestWhatOnlyResemblesASlipIsImported(t *testing.T) {
	const names = `{"a":{"type":"int","value":1},"A":{"type":"int","value":2}}`
	line := `{"type":"\ud83d\ude00 \\ud800 \ufffd","reply_to":null,"properties":` + names + `,"kind":"map","Body":` + names + `}`
	e, err := parseMessage([]byte(line), somewhere, false, time.Now())
	if err != nil || e.Type != "😀 \\ud800 \ufffd" || e.Property("a") != int32(1) || e.Property("A") != int32(2) {
		t.Errorf("got %+v, %v", e, err)
	}
}
