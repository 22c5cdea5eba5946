package selector

import (
	"slices"
	"strings"
	"unicode/utf8"
)

// searcher finds a segment that is not empty. Trying each alignment in turn
// would take many seconds for the largest pattern and property.
type searcher interface {
	// after returns the text that follows the first match.
	after(text string) (rest string, found bool)
}

func newSearcher(s segment) searcher {
	switch {
	// An invalid byte in the text reads as RuneError, which comparing bytes would miss.
	case !slices.Contains(s, anyCharacter) && !slices.Contains(s, utf8.RuneError):
		return substring(s)
	case len(s) <= wordBits:
		return newShiftAnd(s)
	default:
		return newFingerprinter(s)
	}
}

type substring string

func (s substring) after(text string) (string, bool) {
	_, rest, found := strings.Cut(text, string(s))
	return rest, found
}

const wordBits = 64

// shiftAnd searches for a short segment with wildcards, in one pass. Bit i of
// its state says that the text so far ends in the segment's first i+1 characters.
type shiftAnd struct {
	alphabet  []rune   // sorted
	positions []uint64 // where each character of the alphabet occurs
	wildcards uint64
	complete  uint64 // the bit of the last character
}

func newShiftAnd(s segment) *shiftAnd {
	alphabet := slices.Compact(slices.Sorted(slices.Values(s)))
	search := &shiftAnd{alphabet: alphabet, positions: make([]uint64, len(alphabet)), complete: 1 << (len(s) - 1)}
	for i, r := range s {
		search.positions[slices.Index(alphabet, r)] |= 1 << i
		if r == anyCharacter {
			search.wildcards |= 1 << i
		}
	}
	return search
}

func (s *shiftAnd) after(text string) (string, bool) {
	var state uint64
	for offset, r := range text {
		allowed := s.wildcards
		if i, ok := slices.BinarySearch(s.alphabet, r); ok {
			allowed |= s.positions[i]
		}
		state = (state<<1 | 1) & allowed
		if state&s.complete != 0 {
			_, size := utf8.DecodeRuneInString(text[offset:])
			return text[offset+size:], true
		}
	}
	return "", false
}
