// Package display turns what users have sent into text that only shows itself.
package display

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Steers reports whether r would act on a terminal, or reorder a page, rather than show itself.
func Steers(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Escape writes control characters and invalid UTF-8 as Go would: \n, \x1b.
func Escape(text string) string { return EscapeExcept(text, "") }

// EscapeExcept is Escape, but leaves some characters as they are.
func EscapeExcept(text, kept string) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		if (Steers(r) && !strings.ContainsRune(kept, r)) || r == utf8.RuneError && size == 1 {
			character = strings.Trim(strconv.Quote(character), `"`)
		}
		escaped.WriteString(character)
		text = text[size:]
	}
	return escaped.String()
}

// TypeName returns Java's name for the type of a value, as --property takes it.
func TypeName(value any) string {
	switch value.(type) {
	case nil:
		return "null"
	case bool:
		return "boolean"
	case int8:
		return "byte"
	case int16:
		return "short"
	case int32:
		return "int"
	case int64, int:
		return "long"
	case float32:
		return "float"
	case float64:
		return "double"
	case string:
		return "string"
	case []byte:
		return "bytes"
	case uint16:
		return "char"
	case []any:
		return "list"
	case map[string]any:
		return "map"
	}
	return fmt.Sprintf("%T", value)
}

// Time is in UTC, and empty for the zero time.
func Time(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.UTC().Format(time.RFC3339)
}
