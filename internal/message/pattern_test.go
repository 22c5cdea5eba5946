package message

import "testing"

func TestPatternsMatchWholeParts(t *testing.T) {
	for _, c := range []struct {
		pattern, name string
		want          bool
	}{
		{"a", "a", true}, {"a", "A", false}, {"a", "ab", false}, {"a", "a.b", false}, {"a.b", "a", false},
		{">", "a.b", true}, {"a.>", "a.b.c", true}, {"a.>", "a", false}, {"a.>", "ab.c", false},
		{"*", "a b", true}, {"*", "a.b", false}, {"a.*.c", "a.注文.c", true}, {"a.*.c", "a.c", false}, {"a.b", "a.*", false},
	} {
		if got := Matches(c.pattern, c.name); got != c.want || CheckPattern(c.pattern) != nil {
			t.Errorf("Matches(%q, %q) = %v", c.pattern, c.name, got)
		}
	}
	for _, pattern := range []string{"", "a*", "a.>.b", ">>"} {
		if CheckPattern(pattern) == nil {
			t.Errorf("%q passes", pattern)
		}
	}
}
