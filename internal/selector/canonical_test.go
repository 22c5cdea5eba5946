package selector_test

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postbag/postbag/internal/selector"
)

func TestS1_NoSelectorHasAnEmptyCanonicalForm(t *testing.T) {
	for _, s := range []*selector.Selector{nil, {}, compile(t, " \t")} {
		if got := s.Canonical(); got != "" {
			t.Errorf("Canonical = %q", got)
		}
	}
}

func TestS1_CanonicalFormTellsSelectorsApart(t *testing.T) {
	// The selectors of one line are the same, and differ from those of every other line.
	lines := [][]string{
		{"region = 'eu' OR region = 'uk'", "region='eu' or region='uk'", "((region) = ('eu'))\r\n\tOr (region = 'uk')"},
		{"a OR b OR c", "(a OR b) OR c", "a OR (b OR c)"},
		{"a AND b AND c", "(a AND b) AND c", "a AND (b AND c)"},
		{"a OR b AND c", "a OR (b AND c)"},
		{"(a OR b) AND c"},
		{"NOT a AND b", "(not (a)) AND b"},
		{"NOT (a AND b)"},
		{"NOT a = b", "NOT (a = b)"},
		{"(NOT a) = b"},
		{"a - b - c = 0", "(a - b) - c = 0"},
		{"a - (b - c) = 0"},
		{"a + b + c = 0"},
		{"a + (b + c) = 0"}, // rounds and overflows differently
		{"a + b * c = 0", "a + (b * c) = 0"},
		{"(a + b) * c = 0"},
		{"a = -1", "a = -(1)", "a = - 1", "a = (-1)"},
		{"a + b = -2147483648"},
		{"a + b = -(2147483648)"}, // a long
		{"a + 1 > 0"}, {"a + 1L > 0"}, {"a + 1f > 0"}, {"a + 1.0 > 0"},
		{"a / 0.0 > 0"}, {"a / -0.0 > 0"},
		{"a = 1"}, {"A = 1"}, {"a = '1'"}, {"+a = '1'"},
		{"a = TRUE", "a = true"}, {"a = 'TRUE'"}, {"a = 'true'"},
		{"a = 'x y'"}, {"a = 'x  y'"},
		{"a IN ('x', 'y')", "a in('x','y')"}, {"a IN ('x'', ''y')"}, {"a NOT IN ('x', 'y')"},
		{"a LIKE 'x!%'"}, {"a LIKE 'x!%' ESCAPE '!'", "a like 'x!%' escape '!'"}, {"a = 'x!%'"},
		{"a BETWEEN 1 AND 2"}, {"a NOT BETWEEN 1 AND 2"}, {"NOT a BETWEEN 1 AND 2"},
		{"a IS NULL"}, {"a IS NOT NULL", "a is  not null"},
	}
	seen := map[string]string{}
	for _, line := range lines {
		want := compile(t, line[0]).Canonical()
		if other, taken := seen[want]; taken {
			t.Errorf("%q and %q are both %q", line[0], other, want)
		}
		seen[want] = line[0]
		for _, text := range line[1:] {
			if got := compile(t, text).Canonical(); got != want {
				t.Errorf("%q is %q, but %q is %q", text, got, line[0], want)
			}
		}
	}
}

// spellings is one selector written in two ways.
type spellings [2]string

// speller draws selectors, and gives each spelling its own spacing, case and extra brackets.
type speller struct{ t *rapid.T }

func (s speller) pick(choices ...string) string {
	return rapid.SampledFrom(choices).Draw(s.t, "choice")
}

func (s speller) exact(choices ...string) spellings {
	text := s.pick(choices...)
	return spellings{text, text}
}

func (s speller) keyword(choices ...string) spellings {
	text := s.pick(choices...)
	return spellings{s.pick(text, strings.ToLower(text)), s.pick(text, strings.ToLower(text))}
}

func (s speller) join(parts ...spellings) (joined spellings) {
	for _, part := range parts {
		for i := range joined {
			joined[i] += part[i] + s.pick(" ", "  ", "\r\n\t")
		}
	}
	return joined
}

func (s speller) maybeBracketed(inner spellings) spellings {
	for i, text := range inner {
		inner[i] = s.pick(text, "("+text+")")
	}
	return inner
}

func (s speller) bracketed(parts ...spellings) spellings {
	return s.maybeBracketed(s.join(s.exact("("), s.join(parts...), s.exact(")")))
}

func (s speller) number(depth int) spellings {
	if depth == 0 {
		return s.maybeBracketed(s.exact("a", "b", "0", "3", "3L", "0.1", "0.1f", "0.0", "2147483647", "0x80000000", "1e300"))
	}
	switch s.pick("leaf", "sign", "pair") {
	case "sign":
		return s.bracketed(s.exact("-", "+"), s.number(depth-1))
	case "pair":
		return s.bracketed(s.number(depth-1), s.exact("+", "-", "*", "/"), s.number(depth-1))
	default:
		return s.number(0)
	}
}

func (s speller) condition(depth int) spellings {
	kinds := []string{"leaf", "compare", "between", "in", "like", "null"}
	if depth > 0 {
		kinds = []string{"not", "pair", "chain", "equal", "simple"}
	}
	switch s.pick(kinds...) {
	case "leaf":
		return s.maybeBracketed(s.exact("a", "b", "TRUE"))
	case "compare":
		return s.bracketed(s.number(2), s.exact("=", "<>", "<", "<=", ">", ">="), s.number(2))
	case "between":
		return s.bracketed(s.number(1), s.keyword("BETWEEN", "NOT BETWEEN"), s.number(1), s.keyword("AND"), s.number(1))
	case "in":
		return s.bracketed(s.exact("a", "b"), s.keyword("IN", "NOT IN"), s.exact("('x')", "('it''s', 'x%')"))
	case "like":
		return s.bracketed(s.exact("a", "b"), s.keyword("LIKE", "NOT LIKE"), s.exact("'x%'", "'x''%' ESCAPE ''''"))
	case "null":
		return s.bracketed(s.exact("a", "b"), s.keyword("IS NULL", "IS NOT NULL"))
	case "not":
		return s.bracketed(s.keyword("NOT"), s.condition(depth-1))
	case "pair":
		return s.bracketed(s.condition(depth-1), s.keyword("AND", "OR"), s.condition(depth-1))
	case "equal":
		return s.bracketed(s.condition(depth-1), s.exact("=", "<>"), s.condition(depth-1))
	case "chain":
		op, a, b, c := s.keyword("AND", "OR"), s.condition(depth-1), s.condition(0), s.condition(0)
		left := s.bracketed(s.maybeBracketed(s.join(a, op, b)), op, c)
		right := s.bracketed(a, op, s.maybeBracketed(s.join(b, op, c)))
		return spellings{left[0], right[1]}
	default:
		return s.condition(0)
	}
}

// The canonical form selects what its selector does, so two selectors that share one select alike.
func TestS1_CanonicalFormKeepsTheMeaningAndDropsTheSpelling(t *testing.T) {
	values := []any{nil, true, false, "x", "x%", "it's", int32(0), int32(3), int32(math.MaxInt32), int64(-3), float32(0.1), 0.1, math.NaN()}
	rapid.Check(t, func(r *rapid.T) {
		texts := speller{r}.condition(3)
		canonical := compile(t, texts[0]).Canonical()
		if other := compile(t, texts[1]).Canonical(); other != canonical {
			r.Fatalf("%q is %q, but %q is %q", texts[0], canonical, texts[1], other)
		}
		if again := compile(t, canonical).Canonical(); again != canonical {
			r.Fatalf("%q becomes %q", canonical, again)
		}
		for _, prefix := range []string{"(", "NOT ("} {
			original, rewritten := compile(t, prefix+texts[0]+")"), compile(t, prefix+canonical+")")
			for _, a := range values {
				for _, b := range values {
					message := fields{"a": a, "b": b}
					if original.Matches(message) != rewritten.Matches(message) {
						r.Fatalf("%q and %q differ on %v", texts[0], canonical, message)
					}
				}
			}
		}
	})
}
