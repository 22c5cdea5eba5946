package migrate

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"

	"github.com/postbag/postbag/internal/propertyfile"
)

var surrogatePair = regexp.MustCompile(`(?i)\\u(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})`)

func parseProperties(file *node, text string) error {
	for _, line := range propertyfile.Lines(trimLines(text)) {
		line.Text = joinSurrogates(line.Text)
		parsed, err := line.Parse()
		if err != nil {
			return errorAt(file.file, line.Number, `expected key=value, with \\ for a backslash and four hexadecimal digits after \u`)
		}
		for key, value := range parsed {
			if strings.ContainsRune(value, '\ufffd') {
				return errorAt(file.file, line.Number, `a \u escape is not a character`)
			}
			file.add(property, line.Number, strings.TrimSpace(key), value)
		}
	}
	return nil
}

// trimLines lets a backslash continue a line although spaces follow it.
func trimLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = strings.TrimSpace(line)
	}
	return strings.Join(lines, "\n")
}

// joinSurrogates reads the two escapes that Java writes for one rare character, which the library takes singly.
func joinSurrogates(line string) string {
	return surrogatePair.ReplaceAllStringFunc(line, func(escapes string) string {
		high, _ := strconv.ParseUint(escapes[2:6], 16, 16) // the pattern has checked both
		low, _ := strconv.ParseUint(escapes[8:], 16, 16)
		return string(utf16.DecodeRune(rune(high), rune(low)))
	})
}
