package message

import (
	"slices"
	"strings"

	"github.com/postbag/postbag/internal/fault"
)

// Matches reports whether a destination's name fits a pattern. Of the
// dot-separated parts, * stands for any one, and a final > for one or more.
func Matches(pattern, name string) bool {
	for {
		wanted, restOfPattern, morePattern := strings.Cut(pattern, ".")
		part, restOfName, moreName := strings.Cut(name, ".")
		switch {
		case wanted == ">" && !morePattern:
			return true
		case (wanted != "*" && wanted != part) || morePattern != moreName:
			return false
		case !morePattern:
			return true
		}
		pattern, name = restOfPattern, restOfName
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
