package names

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/postbag/postbag/internal/message"
)

// fits is the rule written the slow way.
func fits(pattern, name []string) bool {
	switch {
	case slices.Equal(pattern, []string{">"}):
		return true
	case len(pattern) == 0 || len(name) == 0:
		return len(pattern) == len(name)
	}
	return (pattern[0] == "*" || pattern[0] == name[0]) && fits(pattern[1:], name[1:])
}

// shareAName tries every name of up to four parts.
func shareAName(x, y, name []string) bool {
	if len(name) > 0 && fits(x, name) && fits(y, name) {
		return true
	}
	return len(name) < 4 && slices.ContainsFunc([]string{"a", "b", "", ">"}, func(part string) bool {
		return shareAName(x, y, append(slices.Clip(name), part))
	})
}

func TestA1_ASearchFindsEachOverlappingEntryOnce(t *testing.T) {
	anyName := rapid.Map(rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "", "*", ">"}), 1, 4), func(parts []string) string { return strings.Join(parts, ".") })
	rapid.Check(t, func(t *rapid.T) {
		var index Index[string]
		entries := rapid.SliceOfN(anyName, 1, 12).Draw(t, "entries")
		for _, entry := range entries {
			index.Add(entry, entry)
		}
		index.Remove(entries[0], entries[0])
		query := anyName.Draw(t, "query")
		var want []string
		for _, entry := range entries[1:] {
			overlaps := shareAName(strings.Split(entry, "."), strings.Split(query, "."), nil)
			if overlaps {
				want = append(want, entry)
			}
			if message.Overlap(entry, query) != overlaps {
				t.Fatalf("Overlap(%q, %q) is not %v", entry, query, overlaps)
			}
		}
		slices.Sort(want)
		if got := slices.Sorted(index.Matching(query)); !slices.Equal(got, want) || index.HasMatch(query) != (len(want) > 0) {
			t.Fatalf("found %q, want %q", got, want)
		}
		for _, entry := range entries[1:] {
			index.Remove(entry, entry)
		}
		if !index.IsEmpty() {
			t.Fatal("something is left")
		}
	})
}
