package selector_test

import (
	"math"
	"strings"
	"sync"
	"testing"

	"github.com/postbag/postbag/internal/selector"
)

type fields map[string]any

func (f fields) Field(name string) any { return f[name] }

var sample = fields{
	"yes": true, "no": false,
	"b": int8(7), "sh": int16(300), "i": int32(10), "l": int64(10), "goInt": math.MaxInt32,
	"f": float32(2.5), "d": 2.5, "tenth": float32(0.1), "nan": math.NaN(),
	"imax": int32(math.MaxInt32), "imin": int32(math.MinInt32),
	"lmax": int64(math.MaxInt64), "lmin": int64(math.MinInt64),
	"s": "xyz", "s2": "abc", "digits": "10", "word": "true", "lines": "a\nb",
	"金額": int32(100), "xpath": int32(1), "ın": int32(1), "bytes": []byte("x"),
}

func compile(t testing.TB, text string) *selector.Selector {
	t.Helper()
	s, err := selector.Compile(text)
	if err != nil {
		t.Fatalf("Compile(%.80q): %v", text, err)
	}
	return s
}

// outcome tells false from unknown by whether the negation matches.
func outcome(t *testing.T, text string, message fields) string {
	t.Helper()
	s, err := selector.Compile(text)
	switch {
	case err != nil:
		return "invalid"
	case s.Matches(message):
		return "true"
	case compile(t, "NOT ("+text+")").Matches(message):
		return "false"
	default:
		return "unknown"
	}
}

func expect(t *testing.T, want string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if got := outcome(t, text, sample); got != want {
			t.Errorf("%q is %s, want %s", text, got, want)
		}
	}
}

func TestJ12_EmptySelectorMeansNone(t *testing.T) {
	for _, s := range []*selector.Selector{nil, compile(t, ""), compile(t, " \t\r\n\f")} {
		if !s.Empty() || !s.Matches(fields{}) {
			t.Errorf("Empty = %t, Matches = %t, want both true", s.Empty(), s.Matches(fields{}))
		}
	}
	if compile(t, "TRUE").Empty() {
		t.Error("TRUE is empty")
	}
}

func TestJ12_ThreeValuedLogic(t *testing.T) {
	expect(t, "true", "yes AND yes", "yes OR yes", "yes OR no", "no OR yes", "yes OR gone", "gone OR yes",
		"NOT no", "no OR gone OR yes", "gone IS NULL", "s IS NOT NULL", "(i = 10) = TRUE", "i NOT BETWEEN gone AND 5")
	expect(t, "false", "yes AND no", "no AND yes", "no AND no", "no AND gone", "gone AND no", "no OR no",
		"NOT yes", "yes AND gone AND no", "gone IS NOT NULL", "i BETWEEN gone AND 5")
	expect(t, "unknown", "yes AND gone", "gone AND yes", "gone AND gone", "no OR gone", "gone OR no", "gone OR gone",
		"NOT gone", "gone + 1 = 1", "-gone = 1", "gone IN ('a')", "gone NOT IN ('a')", "gone LIKE '%'",
		"gone NOT LIKE '%'", "i BETWEEN gone AND 20", "(gone = 1) = FALSE")
}

func TestJ12_NoConversionBetweenTypes(t *testing.T) {
	expect(t, "false", "digits = 10", "digits > 1", "i = '10'", "word = TRUE", "yes = 1", "1 = 'a'",
		"digits BETWEEN 1 AND 20", "digits NOT BETWEEN 1 AND 2", "i LIKE '%'",
		"s > s2", "s2 < s", "s >= s", "yes > no")
	expect(t, "true", "i NOT LIKE '%'", "bytes IS NULL")
	expect(t, "unknown", "i IN ('10')", "i NOT IN ('S', 'L')", "d NOT IN ('S')", "yes NOT IN ('true')")
	expect(t, "unknown", "digits + 1 = 11", "+digits = '10'", "-yes = 1", "word", "i", "NOT i", "i AND yes")
}

func TestJ12_NumericPromotion(t *testing.T) {
	expect(t, "true",
		"imax + 1 = imin", "2147483647 + 1 < 0", "imax + l > imax", "goInt + 1 > 0", "lmax + 1 = lmin",
		"imax + 1 + 0L = imin", "0L + imax + 1 > imax", "-imin = imin", "-lmin = lmin",
		"imin / -1 = imin", "lmin / -1 = lmin", "b * b * b = 343", "sh * sh = 90000", "-7 / 2 = -3", "7 / 2.0 = 3.5",
		"tenth = 0.1f", "tenth <> 0.1", "16777217 = 16777216f", "16777217 <> 16777216d",
		"16777216f + 1 = 16777216d", "16777216f + 1d = 16777217", "lmax <> lmax - 1", "lmax - 1 = lmax + 0.0",
		"0x1000001000000001 > 0x1p60f", "3e38f * 10 > 1e308", "nan <> nan")
	expect(t, "false", "nan = nan", "nan < 1", "nan >= 1", "nan BETWEEN 0 AND 1", "nan NOT BETWEEN 0 AND 1")
}

func TestJ12_DivisionByZero(t *testing.T) {
	expect(t, "unknown", "i / 0 = 0", "l / 0 = 0", "1 / (i - 10) + 1.0 > 0")
	expect(t, "true", "i / 0 = 0 OR yes", "d / 0 > 1e308", "i / 0f > 1e308", "1 / -0.0 < 0", "1 / -(0.0) < 0")
}

func TestJ12_JavaLiterals(t *testing.T) {
	expect(t, "true",
		"0XaF = 175", "0x1e+1 = 31", "0x1f = 31", "017 = 15", "0b101 = 5", "1_000 = 1000", "0_7 = 7",
		"0xFFFFFFFF = -1", "037777777777 = -1", "0xFFFFFFFFL = 4294967295", "0x100000000 = 4294967296",
		"0xFFFFFFFFFFFFFFFFL = -1", "-0x80000000 = imin", "2147483648 - 1 = imax", "-2147483648 - 1 = imax",
		"-9223372036854775808 = lmin", "-9223372036854775808L = lmin", "9223372036854775807 = lmax",
		"7. = 7", ".5 = 0.5", "7E3 = 7000", "7.e+1 = 70", "25e-1F = f", "09.5 = 9.5", "09d = 9", "1f / 2 = .5",
		"0x1.8p1 = 3", "0x.fp4d = 15", "0e999 = 0", "0x0p0 = 0", "0f = 0", "4.9e-324 > 0", "i=10AND yes")
	expect(t, "invalid",
		"i = 9223372036854775808", "i = -9223372036854775809", "i = -(9223372036854775808)", "i = 0x10000000000000000",
		"i = 1e309", "i = 1e39f", "i = 1e-400", "i = 1e-50f", "i = 0xfp-9999", "i = 08", "i = 0x", "i = 0b2", "i = 1e",
		"i = 1_", "i = 1._5", "i = 1.5L", "i = 1LL", "i = 0x1.8", "i = .", "i = １")
}

func TestJ12_KeywordsAndIdentifiers(t *testing.T) {
	expect(t, "true", "i bEtWeEn 1 aNd 20 oR fAlSe", "s NoT lIkE 'a' EsCaPe '!'", "I IS NULL", "ın = 1")
	for _, name := range []string{"a", "_", "$a1", "€", "金額", "Ⅷ", "नाम", "می\u200cرود", "𠮷", "a٣", "ın", "iſ", "li\u212ae", "betweens", "JMSXGroupID"} {
		if !compile(t, name+" = 1").Matches(fields{name: 1}) {
			t.Errorf("%q does not find its field", name)
		}
	}
	keywords := strings.Fields("NULL true False not And or BETWEEN like In is escape")
	for _, name := range append(keywords, "", "1a", "\u0301a", "a b", "a-b", "a.b", "a:", "😀", "a\xff") {
		expect(t, "invalid", name+" IS NULL")
	}
}

func TestJ12_WrongTypesInTheTextAreRefused(t *testing.T) {
	expect(t, "invalid", "1", "'a'", "-i", "NOT 1", "1 AND yes", "yes OR 'a'", "'a' + 1 = 1", "1 * TRUE = 1", "-'a' = 1",
		"s < 'a'", "TRUE >= yes", "s BETWEEN 'a' AND 1", "i BETWEEN 1 AND 'b'", "'a' BETWEEN 1 AND 2", "i IN (1)",
		"s IN ()", "s = NULL", "yes = yes = yes", "s LIKE 'a' ESCAPE ''")
}

// Each case is one that ActiveMQ Classic 5.17 answers differently.
func TestJ12_SpecificationWinsOverActiveMQ(t *testing.T) {
	expect(t, "true",
		"NOT i = 1", "NOT s2 LIKE 'x%'",
		"10 / 4 = 2",
		"i > b", "l < sh", "7L = b", "d < b",
		"d = f", "3.0 > f",
		"2147483647 + 1L = 2147483648",
		"0 = -0.0",
		"0L = 0", "0xAL = 10", "012L = 10", "2.5f = f", "2.5D = d",
		"金額 = 100", "xpath = 1")
	expect(t, "false", "NOT s LIKE 'x%'", "10 / 4 = 2.5", "s <> 1", "i <> 'a'", "yes <> 1")
	expect(t, "unknown", "i <> gone", "gone = gone")
	expect(t, "invalid", "i % 2 = 0", "yes /* why */", "yes -- why", "REGEX('x.*', s)",
		"'a' LIKE 'a'", "(s) LIKE 'a'", "i + 1 IS NULL", "(i = 1) IS NULL")
}

const everyOperator = "s LIKE 'x%y%' AND lines LIKE '%a_b%' AND s IN ('xyz', 'a') AND gone IS NULL AND " +
	"NOT (-i * 2 + l / f > 1000 OR no) AND sh BETWEEN 1 AND 1e3"

func TestMatchesDoesNotAllocate(t *testing.T) {
	s := compile(t, everyOperator)
	allocations := testing.AllocsPerRun(100, func() {
		if !s.Matches(sample) {
			t.Error("no match, so some operators were not reached")
		}
	})
	if allocations != 0 {
		t.Errorf("Matches allocates %v times", allocations)
	}
}

func TestMatchesConcurrently(t *testing.T) {
	s := compile(t, everyOperator)
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			for range 500 {
				if !s.Matches(sample) || s.Matches(fields{"s": "xyz", "lines": "aaaa"}) {
					t.Error("wrong answer")
					return
				}
			}
		})
	}
	group.Wait()
}

func BenchmarkMatches(b *testing.B) {
	s := compile(b, "s = 'xyz' AND i > 5")
	for b.Loop() {
		s.Matches(sample)
	}
}
