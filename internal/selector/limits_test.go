package selector_test

import (
	"fmt"
	"strings"
	"testing"
)

const maxBytes = 64 << 10

var repeat = strings.Repeat

func expectMatch(t *testing.T, text string) {
	t.Helper()
	if !compile(t, text).Matches(sample) {
		t.Errorf("%.60q does not match", text)
	}
}

func TestJ12_LengthLimit(t *testing.T) {
	longest := "yes" + repeat(" ", maxBytes-len("yes"))
	expectMatch(t, longest)
	expectError(t, longest+" ", "at position 65537: the selector is longer than the limit of 64 KiB")
	expectError(t, repeat(" ", maxBytes+1), "limit of 64 KiB")
	expectError(t, repeat("長", maxBytes/3+1), "at position 21846: the selector is longer than the limit of 64 KiB")
}

func TestJ12_NestingLimit(t *testing.T) {
	for _, shape := range []struct{ opener, core, closer, tail string }{
		{"(", "i > -1", ")", ""},
		{"(", "i", ")", " = 10"},
		{"NOT ", "yes", "", ""},
		{"NOT (", "yes", ")", ""},
		{"-", "i", "", " = 10"},
		{"-(", "i", ")", " = 10"},
		{"no OR yes AND (", "s IN ('xyz')", ")", ""},
	} {
		nest := func(depth int) string {
			return repeat(shape.opener, depth) + shape.core + repeat(shape.closer, depth) + shape.tail
		}
		expectMatch(t, nest(256))
		expectError(t, nest(257), "nested deeper than the limit of 256")
	}
	expectError(t, repeat("(", maxBytes), "at position 257: the selector is nested deeper than the limit of 256")
}

func TestJ12_FlatChainsAreNotNesting(t *testing.T) {
	for _, link := range []string{"i=1 OR ", "(i=1)OR", "NOT no AND ", "0+", "1*", "-0+"} {
		expectMatch(t, repeat(link, (maxBytes-len("(i)=10"))/len(link))+"(i)=10")
	}
	const terms = 32000
	expectMatch(t, fmt.Sprintf("%s1=%d", repeat("1+", terms-1), terms))
	expectMatch(t, "s IN ("+repeat("'a',", 16000)+"'xyz')")
}
