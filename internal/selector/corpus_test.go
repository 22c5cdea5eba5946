package selector_test

import (
	"bytes"
	"encoding/json"
	"os"
	"testing"
)

// corpusCase is a line of testdata/selectors.jsonl. Its expectation is both the
// specification's and ActiveMQ's.
type corpusCase struct {
	Selector   string
	Headers    map[string]json.RawMessage
	Properties map[string]struct {
		Type  string
		Value json.RawMessage
	}
	Expect string
}

func readCorpus(t testing.TB) []corpusCase {
	t.Helper()
	data, err := os.ReadFile("testdata/selectors.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	var cases []corpusCase
	for line := range bytes.Lines(data) {
		var c corpusCase
		if err := json.Unmarshal(line, &c); err != nil {
			t.Fatal(err)
		}
		cases = append(cases, c)
	}
	return cases
}

func decode[T any](t *testing.T, raw json.RawMessage) any {
	t.Helper()
	var v T
	if err := json.Unmarshal(raw, &v); err != nil {
		t.Fatal(err)
	}
	return v
}

var decoders = map[string]func(*testing.T, json.RawMessage) any{
	"boolean": decode[bool], "string": decode[string],
	"byte": decode[int8], "short": decode[int16], "int": decode[int32], "long": decode[int64],
	"float": decode[float32], "double": decode[float64],
}

func (c corpusCase) message(t *testing.T) fields {
	t.Helper()
	message := fields{}
	for name, raw := range c.Headers {
		switch name {
		case "JMSPriority":
			message[name] = decode[int32](t, raw)
		case "JMSTimestamp":
			message[name] = decode[int64](t, raw)
		default:
			message[name] = decode[string](t, raw)
		}
	}
	for name, property := range c.Properties {
		message[name] = decoders[property.Type](t, property.Value)
	}
	return message
}

func TestJ12_Corpus(t *testing.T) {
	cases := readCorpus(t)
	if len(cases) != 600 {
		t.Fatalf("read %d cases, want 600", len(cases))
	}
	verdicts := map[string]string{"true": "match", "false": "no-match", "unknown": "no-match", "invalid": "invalid"}
	for i, c := range cases {
		if got := outcome(t, c.Selector, c.message(t)); verdicts[got] != c.Expect {
			t.Errorf("line %d: %q is %s, want %s", i+1, c.Selector, got, c.Expect)
		}
	}
}
