package selector

import "unicode"

// wordLength returns the length in bytes of the identifier or keyword that
// starts text, or 0 if there is none.
func wordLength(text string) int {
	for i, r := range text {
		if !startsIdentifier(r) && (i == 0 || !continuesIdentifier(r)) {
			return i
		}
	}
	return len(text)
}

// startsIdentifier is Java's Character.isJavaIdentifierStart.
func startsIdentifier(r rune) bool {
	return unicode.IsLetter(r) || unicode.In(r, unicode.Pc, unicode.Sc, unicode.Nl)
}

// continuesIdentifier is what Character.isJavaIdentifierPart allows besides.
func continuesIdentifier(r rune) bool {
	ignorableControl := r <= 0x08 || 0x0E <= r && r <= 0x1B || 0x7F <= r && r <= 0x9F
	return ignorableControl || unicode.In(r, unicode.Nd, unicode.Mn, unicode.Mc, unicode.Cf)
}

var keywords = map[string]tokenKind{
	"AND":     tokenAnd,
	"BETWEEN": tokenBetween,
	"ESCAPE":  tokenEscape,
	"FALSE":   tokenFalse,
	"IN":      tokenIn,
	"IS":      tokenIs,
	"LIKE":    tokenLike,
	"NOT":     tokenNot,
	"NULL":    tokenNull,
	"OR":      tokenOr,
	"TRUE":    tokenTrue,
}

// classifyWord folds ASCII only: Unicode's folding would make keywords of
// identifiers such as "ın" and "iſ".
func classifyWord(word string) tokenKind {
	var upper [len("BETWEEN")]byte
	if len(word) > len(upper) {
		return tokenIdentifier
	}
	for i, c := range []byte(word) {
		if 'a' <= c && c <= 'z' {
			c -= 'a' - 'A'
		}
		upper[i] = c
	}
	if kind, ok := keywords[string(upper[:len(word)])]; ok {
		return kind
	}
	return tokenIdentifier
}
