package configfile

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/agnivade/levenshtein"
)

// nearestName returns the known name that was most likely meant: one that is a slip or two away,
// else one that has a word more or less (data for data_dir), else the one with the fewest edits.
func nearestName(written string, known []string) string {
	const slips, longest = 2, 100
	written = lettersAndDigits(written[:min(len(written), longest)])
	rank := func(name string) (class, edits int) {
		name = lettersAndDigits(name)
		edits = levenshtein.ComputeDistance(written, name)
		switch {
		case edits <= min(slips, len(written)/3):
			return 0, edits
		case strings.Contains(written, name) || strings.Contains(name, written):
			return 1, edits
		}
		return 2, edits
	}
	return slices.MinFunc(known, func(a, b string) int {
		classA, editsA := rank(a)
		classB, editsB := rank(b)
		return cmp.Or(classA-classB, editsA-editsB)
	})
}

func lettersAndDigits(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return unicode.ToLower(r)
		}
		return -1
	}, name)
}
