package message

import (
	"fmt"
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/fault"
)

// Matches reports whether a destination's name fits a pattern. Of the
// dot-separated parts, * stands for any one, and a final > for one or more. A name that
// is a pattern itself fits only one that covers it.
func Matches(pattern, name string) bool {
	for {
		wanted, restOfPattern, morePattern := strings.Cut(pattern, ".")
		part, restOfName, moreName := strings.Cut(name, ".")
		switch {
		case wanted == ">" && !morePattern:
			return true
		case (wanted != "*" && wanted != part) || morePattern != moreName || name == ">":
			return false
		case !morePattern:
			return true
		}
		pattern = restOfPattern
		name = restOfName
	}
}

// CheckPattern reports why a pattern would not do what its author meant.
func CheckPattern(pattern string) error {
	parts := strings.Split(pattern, ".")
	partial := slices.ContainsFunc(parts, func(part string) bool { return len(part) > 1 && strings.ContainsAny(part, "*>") })
	if partial || slices.Contains(parts[:len(parts)-1], ">") {
		return fault.New(fault.InvalidArgument, "in %.255q, * and > must be whole dot-separated parts, and > the last", pattern)
	}
	return CheckName(pattern)
}

// MatchesAny is Matches for patterns that may start with queue:// or topic://.
// One without either fits both.
func (d Destination) MatchesAny(patterns []string) bool {
	return slices.ContainsFunc(patterns, func(text string) bool {
		kind, pattern := SplitKind(text)
		return (kind == "" || (kind == "topic") == d.Topic) && Matches(pattern, d.Name)
	})
}

// SplitKind cuts queue:// or topic:// from a pattern. The kind is "" without either.
func SplitKind(text string) (kind, pattern string) {
	kind, pattern, found := strings.Cut(text, "://")
	kind = strings.ToLower(kind)
	if found && (kind == "queue" || kind == "topic") {
		return kind, pattern
	}
	return "", text
}

// CheckKindPattern is CheckPattern for MatchesAny.
func CheckKindPattern(text string) error {
	_, pattern := SplitKind(text)
	// Either would pass for a name, and match nothing.
	if kind, _, found := strings.Cut(strings.ToLower(pattern), ":"); (found && (kind == "queue" || kind == "topic")) || strings.Contains(pattern, ",") {
		return fmt.Errorf("%.255q is not one pattern, such as orders.> or queue://orders", text)
	}
	return CheckPattern(pattern)
}
