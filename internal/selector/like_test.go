package selector_test

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestJ12_Like(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		want          bool
	}{
		{"''", "", true},
		{"'_'", "", false},
		{"'_'", "𠮷", true},
		{"'__'", "𠮷", false},
		{"'a_b%'", "a\nb\r\n", true},
		{"'a'", "a\n", false},
		{"'a'", "A", false},
		{"'ab%bc'", "abc", false},
		{"'%a_a%a'", "aba", false},
		{"'%a_c%'", "a\xffc", true},
		{`'\_'`, `\x`, true},
		{"'!%!_!!' ESCAPE '!'", "%_!", true},
		{"'!%' ESCAPE '!'", "x", false},
		{"'!!%' ESCAPE '!'", "!x", true},
		{"'!a!' ESCAPE '!'", "!a!", true},
		{"'𠮷_' ESCAPE '𠮷'", "_", true},
		{"'a%%' ESCAPE '%'", "a%", true},
		{"'a%%' ESCAPE '%'", "ab", false},
	} {
		if got := compile(t, "s LIKE "+c.pattern).Matches(fields{"s": c.text}); got != c.want {
			t.Errorf("%q LIKE %s is %t", c.text, c.pattern, got)
		}
	}
}

func checkAgainstRegexp(t *testing.T, r *rapid.T, pattern, text string) {
	t.Helper()
	translated := strings.NewReplacer("%", ".*", "_", ".").Replace(pattern)
	want := regexp.MustCompile("(?s)^" + translated + "$").MatchString(text)
	if got := compile(t, "s LIKE '"+pattern+"'").Matches(fields{"s": text}); got != want {
		r.Fatalf("%q LIKE %q is %t", text, pattern, got)
	}
}

func joined(pieces []string, most int) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most), func(s []string) string {
		return strings.Join(s, "")
	})
}

func TestJ12_LikeAgreesWithRegexp(t *testing.T) {
	patterns := joined([]string{"%", "_", "a", "あ", "%", "\n", "\ufffd"}, 7)
	texts := joined([]string{"a", "あ", "\n", "\xe3", "\x81"}, 8)
	rapid.Check(t, func(r *rapid.T) {
		for range 30 {
			checkAgainstRegexp(t, r, patterns.Draw(r, "pattern"), texts.Draw(r, "text"))
		}
	})
}

// Random text never matches a long segment, so this cuts the segment from the
// text, and then may spoil one character of it.
func TestJ12_LikeFindsLongSegments(t *testing.T) {
	rapid.Check(t, func(r *rapid.T) {
		length := rapid.SampledFrom([]int{63, 64, 65, 127, 128, 129, 200}).Draw(r, "length")
		start := rapid.IntRange(0, 700).Draw(r, "start")
		text := rapid.SliceOfN(rapid.SampledFrom([]rune("aあ")), start+length, start+length+70).Draw(r, "text")
		position := rapid.IntRange(0, length-1)
		for rare := range rune(5) {
			text[start+position.Draw(r, "rare")] = 'p' + rare
		}
		segment := append([]rune(nil), text[start:start+length]...)
		for range 5 {
			segment[position.Draw(r, "wildcard")] = '_'
		}
		if rapid.Bool().Draw(r, "spoil") {
			segment[position.Draw(r, "spoiled")] = rapid.SampledFrom([]rune("aあpz")).Draw(r, "with")
		}
		tail := rapid.SampledFrom([]string{"%", "%_%", "%a_%"}).Draw(r, "tail")
		checkAgainstRegexp(t, r, "%"+string(segment)+tail, string(text))
	})
}

// Each pattern nearly matches everywhere in a long run of a, and matches once
// a b is appended. Backtracking would never finish the first two.
var costlyPatterns = map[string]string{
	"percents":  repeat("%a", 32000) + "%b%",
	"segments":  repeat("%a_", 21000) + "%b%",
	"literal":   "%" + repeat("a", 65000) + "b%",
	"suffix":    "%" + repeat("a_", 32500) + "b",
	"wildcards": "%" + repeat("a_", 32500) + "b%",
	"sparse":    "%" + repeat("a"+repeat("_", 511), 126) + "b%",
}

var longText = repeat("a", 256<<10)

func TestJ12_LikeCopesWithTheLargestInput(t *testing.T) {
	for name, pattern := range costlyPatterns {
		s := compile(t, "s LIKE '"+pattern+"'")
		if s.Matches(fields{"s": longText}) || !s.Matches(fields{"s": longText + "b"}) {
			t.Errorf("%s: wrong answer", name)
		}
	}
}

func TestJ12_LikeFindsALongSegmentAtEveryOffset(t *testing.T) {
	s := compile(t, "s LIKE '%b"+repeat("_", 98)+"c%d%'")
	for offset := range 600 {
		text := repeat("あ", offset) + "b" + repeat("d", 98) + "c"
		if s.Matches(fields{"s": text}) || !s.Matches(fields{"s": text + "d"}) {
			t.Fatalf("wrong answer at offset %d", offset)
		}
	}
}

func BenchmarkLikeLargestInput(b *testing.B) {
	for name, pattern := range costlyPatterns {
		b.Run(name, func(b *testing.B) {
			s := compile(b, "s LIKE '"+pattern+"'")
			for b.Loop() {
				s.Matches(fields{"s": longText})
			}
		})
	}
}
