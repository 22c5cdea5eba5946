package selector_test

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/postbag/postbag/internal/selector"
)

var errorShape = regexp.MustCompile(`^at position ([1-9][0-9]*): .{1,400}$`)

func FuzzSelector(f *testing.F) {
	for i, c := range readCorpus(f) {
		if i%10 == 0 {
			f.Add(c.Selector, "abc", int64(0), 2.5)
		}
	}
	f.Add(everyOperator, "xyz", int64(-1), 0.0)
	f.Add("-0x1.8p1f / l < 0b1_0L * 017 - .5e1d / i", "\xff", int64(1<<31), 1e300)

	f.Fuzz(func(t *testing.T, text, s string, l int64, d float64) {
		compiled, err := selector.Compile(text)
		if err != nil {
			checkError(t, text, err.Error())
			return
		}
		message := fields{"s": s, "l": l, "i": int32(l), "d": d, "f": float32(d), "yes": true, "no": false}
		matches := compiled.Matches(message)
		if compiled.Empty() {
			return
		}
		negation, err := selector.Compile("NOT (" + text + ")")
		if err != nil {
			if !strings.Contains(err.Error(), "than the limit") {
				t.Fatalf("the negation is refused: %v", err)
			}
			return
		}
		if negation.Matches(message) && matches {
			t.Fatal("both the selector and its negation match")
		}
	})
}

func checkError(t *testing.T, text, message string) {
	t.Helper()
	parts := errorShape.FindStringSubmatch(message)
	if parts == nil || strings.ContainsFunc(message, unicode.IsControl) || !utf8.ValidString(message) {
		t.Fatalf("malformed error %q", message)
	}
	if position, err := strconv.Atoi(parts[1]); err != nil || position > utf8.RuneCountInString(text)+1 {
		t.Fatalf("the position is outside the text: %s", message)
	}
}
