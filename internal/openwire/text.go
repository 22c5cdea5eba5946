package openwire

import (
	"math"
	"unicode/utf16"
	"unicode/utf8"
)

// Java's strings are UTF-16, and it writes each unit as UTF-8 would, but for NUL, which takes two bytes.
// Half a surrogate pair keeps those three bytes in Go, so that it comes back to Java unchanged.

func isPlain[T string | []byte](text T) bool {
	for i := range len(text) {
		if text[i] == 0 || text[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func appendUnit(encoded []byte, unit rune) []byte {
	switch {
	case unit == 0:
		return append(encoded, 0xc0, 0x80)
	case utf16.IsSurrogate(unit):
		return append(encoded, 0xed, 0x80|byte(unit>>6)&0x3f, 0x80|byte(unit)&0x3f)
	}
	return utf8.AppendRune(encoded, unit)
}

// toJava replaces what is not UTF-8 with U+FFFD.
func toJava(text string) string {
	if isPlain(text) {
		return text
	}
	encoded := make([]byte, 0, len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if unit, width := nextUnit(text); size == 1 && utf16.IsSurrogate(unit) {
			r = unit
			size = width
		}
		if high, low := utf16.EncodeRune(r); r > math.MaxUint16 {
			encoded = appendUnit(appendUnit(encoded, high), low)
		} else {
			encoded = appendUnit(encoded, r)
		}
		text = text[size:]
	}
	return string(encoded)
}

// nextUnit has a width of 0 if the text does not start with one.
func nextUnit[T string | []byte](text T) (unit rune, width int) {
	follows := func(i int) bool { return i < len(text) && text[i]&0xc0 == 0x80 }
	switch {
	case len(text) == 0:
	case text[0] < utf8.RuneSelf:
		return rune(text[0]), 1
	case text[0]&0xe0 == 0xc0 && follows(1):
		return rune(text[0]&0x1f)<<6 | rune(text[1]&0x3f), 2
	case text[0]&0xf0 == 0xe0 && follows(1) && follows(2):
		return rune(text[0]&0x0f)<<12 | rune(text[1]&0x3f)<<6 | rune(text[2]&0x3f), 3
	}
	return 0, 0
}

func (c *coder) fromJava(encoded []byte) string {
	if isPlain(encoded) {
		return string(encoded)
	}
	text := make([]byte, 0, len(encoded))
	for len(encoded) > 0 {
		if _, size := utf8.DecodeRune(encoded); size == utf8.UTFMax { // as writeMapText has it
			text = append(text, encoded[:size]...)
			encoded = encoded[size:]
			continue
		}
		unit, width := nextUnit(encoded)
		if width == 0 {
			c.fail("a string is not in Java's modified UTF-8")
			return ""
		}
		low, lowWidth := nextUnit(encoded[width:])
		switch pair := utf16.DecodeRune(unit, low); {
		case pair != utf8.RuneError:
			text = utf8.AppendRune(text, pair)
			width += lowWidth
		case unit == 0:
			text = append(text, 0)
		default:
			text = appendUnit(text, unit)
		}
		encoded = encoded[width:]
	}
	return string(text)
}
