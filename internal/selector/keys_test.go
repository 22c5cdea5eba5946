package selector_test

import (
	"math"
	"slices"
	"testing"

	"github.com/postbag/postbag/internal/selector"
)

type everyField struct{ content any }

func (f everyField) Field(string) any { return f.content }

func TestAnIndexByKeysFindsEveryMatch(t *testing.T) {
	contents := []any{nil, true, "x", "y", "7", int8(7), int32(7), int64(7), 7, float32(7), 7.0, 0, math.Copysign(0, -1), float32(16777216), int64(16777217)}
	for text, want := range map[string]string{
		"a = 'x'": "a", "'x' = a": "a", "a IN ('x', 'y')": "a", "a = 'x' OR (a = 7 AND b > 0)": "a",
		"a = 7": "a", "a = 7L": "a", "a = 0": "a", "a = 16777217": "a",
		"type = 'x' AND JMSCorrelationID = 'x'": "JMSCorrelationID",
		"a = 'x' OR b = 'x'":                    "", "a = 'x' OR a > 1": "", "a > 1 OR a = 'x'": "", "NOT a = 'x'": "", "a NOT IN ('x')": "", "a <> 'x'": "", "a = b": "",
	} {
		s, err := selector.Compile(text)
		if err != nil {
			t.Fatal(err)
		}
		field, keys := s.Keys()
		if field != want {
			t.Errorf("%s has the field %q, want %q", text, field, want)
		}
		for _, content := range contents {
			if field != "" && s.Matches(everyField{content}) && !slices.Contains(keys, selector.KeyOf(content)) {
				t.Errorf("%s matches %T %v, whose key it lacks", text, content, content)
			}
		}
	}
}
