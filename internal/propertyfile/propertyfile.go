// Package propertyfile reads Java's .properties format one setting at a time.
// Over a whole file, the library keeps neither line numbers nor a repeated key.
package propertyfile

import (
	"errors"
	"regexp"
	"strings"

	"github.com/magiconair/properties"
)

var lineEnd = regexp.MustCompile(`\r\n|\r|\n`)

// Line is one setting, with its escapes as they were written.
type Line struct {
	// Number is that of the first line of the file that it takes, from 1.
	Number int
	Text   string
}

// Lines drops comments, and joins the lines that a backslash continues.
func Lines(text string) []Line {
	var lines []Line
	var joined strings.Builder
	continued := false
	for i, line := range lineEnd.Split(text, -1) {
		line = strings.TrimLeft(line, " \t\f")
		if !continued {
			if line == "" || line[0] == '#' || line[0] == '!' {
				continue
			}
			lines = append(lines, Line{Number: i + 1})
			joined.Reset()
		}
		backslashes := len(line) - len(strings.TrimRight(line, `\`))
		continued = backslashes%2 == 1
		if continued {
			line = line[:len(line)-1]
		}
		joined.WriteString(line)
		lines[len(lines)-1].Text = joined.String()
	}
	return lines
}

// Parse returns the line's key with its value, or nothing if the line is blank.
func (l Line) Parse() (map[string]string, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes([]byte(l.Text))
	if err != nil {
		return nil, errors.New(strings.TrimPrefix(err.Error(), "properties: Line 1: "))
	}
	return parsed.Map(), nil
}
