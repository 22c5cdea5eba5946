package selector

import "unicode/utf8"

// Neither is a character, so no text contains them.
const (
	noEscape     rune = -1
	anyCharacter rune = -2
)

// segment is a stretch of a LIKE pattern without %. It matches a fixed number
// of characters.
type segment []rune

// pattern is a LIKE pattern, split at each %. The earliest match of a middle
// segment leaves the most text for the rest, so matching never backtracks.
type pattern struct {
	prefix segment
	open   bool // there is a %; otherwise prefix is the whole pattern
	middle []searcher
	suffix segment
}

func compilePattern(text string, escape rune) *pattern {
	segments := splitPattern([]rune(text), escape)
	p := &pattern{prefix: segments[0], open: len(segments) > 1}
	if !p.open {
		return p
	}
	last := len(segments) - 1
	p.suffix = segments[last]
	for _, s := range segments[1:last] {
		if len(s) > 0 {
			p.middle = append(p.middle, newSearcher(s))
		}
	}
	return p
}

func splitPattern(text []rune, escape rune) []segment {
	var segments []segment
	var current segment
	escapable := func(r rune) bool { return r == '%' || r == '_' || r == escape }
	for i := 0; i < len(text); i++ {
		switch r := text[i]; {
		case r == escape && i+1 < len(text) && escapable(text[i+1]):
			i++
			current = append(current, text[i])
		case r == '%':
			segments = append(segments, current)
			current = nil
		case r == '_':
			current = append(current, anyCharacter)
		default:
			current = append(current, r)
		}
	}
	return append(segments, current)
}

func (p *pattern) matches(text string) bool {
	text, ok := p.prefix.cutPrefix(text)
	if !ok || !p.open {
		return ok && text == ""
	}
	text, ok = p.suffix.cutSuffix(text)
	if !ok {
		return false
	}
	for _, s := range p.middle {
		text, ok = s.after(text)
		if !ok {
			return false
		}
	}
	return true
}

func (s segment) cutPrefix(text string) (rest string, ok bool) {
	for _, want := range s {
		got, size := utf8.DecodeRuneInString(text)
		if size == 0 || want != got && want != anyCharacter {
			return "", false
		}
		text = text[size:]
	}
	return text, true
}

func (s segment) cutSuffix(text string) (rest string, ok bool) {
	for i := len(s) - 1; i >= 0; i-- {
		got, size := utf8.DecodeLastRuneInString(text)
		if size == 0 || s[i] != got && s[i] != anyCharacter {
			return "", false
		}
		text = text[:len(text)-size]
	}
	return text, true
}
