package main

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// steersTerminal reports whether r would do something other than show itself.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// escapeControls writes control characters and invalid UTF-8 as Go would: \n, \x1b.
func escapeControls(text string) string {
	var escaped strings.Builder
	escaped.Grow(len(text))
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		if steersTerminal(r) || r == utf8.RuneError && size == 1 {
			character = strings.Trim(strconv.Quote(character), `"`)
		}
		escaped.WriteString(character)
		text = text[size:]
	}
	return escaped.String()
}

// encodeJSON returns one line that is safe for a terminal. Package json leaves
// DEL, the C1 controls and the direction marks as they are.
func encodeJSON(value any) (json.RawMessage, error) {
	var buffer bytes.Buffer
	encoder := json.NewEncoder(&buffer)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	line := make([]byte, 0, buffer.Len())
	for _, r := range strings.TrimSuffix(buffer.String(), "\n") {
		if steersTerminal(r) {
			line = fmt.Appendf(line, `\u%04x`, r)
		} else {
			line = utf8.AppendRune(line, r)
		}
	}
	return line, nil
}
