package adapter

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/magiconair/properties"
)

var (
	propertyLineEnd = regexp.MustCompile(`\r\n|\r|\n`)
	trailingComment = regexp.MustCompile(`\s#`)
	listedProperty  = regexp.MustCompile(`^(?i)(` + strings.ReplaceAll(strings.Join(listKeys, "|"), ".", `\.`) + `)\.([0-9]+)\.(.+)$`)
)

// decodeProperties reads Java's .properties format. Keys such as queues.0.name
// become the list that the other formats spell out.
func decodeProperties(text []byte) (map[string]any, error) {
	values, err := readProperties(string(text))
	if err != nil {
		return nil, err
	}
	table := map[string]any{}
	lists := map[string]numberedTables{}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		parts := listedProperty.FindStringSubmatch(key)
		if parts == nil {
			table[key] = values[key]
			continue
		}
		number, err := strconv.Atoi(parts[2])
		if err != nil {
			return nil, fmt.Errorf("%s: the item's number is too large", key)
		}
		name := strings.ToLower(parts[1])
		if lists[name] == nil {
			lists[name] = numberedTables{}
		}
		lists[name][number] = append(lists[name][number], configEntry{key: parts[3], written: parts[3], value: values[key]})
	}
	for name, list := range lists {
		// A plain queues=... stays, to be refused as the wrong kind of value.
		if _, taken := table[name]; !taken {
			table[name] = list
		}
	}
	return table, nil
}

// numberedTables is a list whose items carry the numbers that the file gave
// them, so that errors point at the right lines even when the numbers have gaps.
type numberedTables map[int][]configEntry

// readProperties gives the library one line at a time, because over a whole
// file it lets a repeated key replace the earlier one without a word.
func readProperties(text string) (map[string]string, error) {
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	values := map[string]string{}
	for _, line := range propertyLines(text) {
		parsed, err := loader.LoadBytes([]byte(line.text))
		if err != nil {
			cause := strings.TrimPrefix(err.Error(), "properties: Line 1: ")
			return nil, fmt.Errorf("line %d: %s", line.number, cause)
		}
		for key, value := range parsed.Map() {
			if trailingComment.MatchString(line.text) {
				return nil, fmt.Errorf(`line %d: %s: a comment needs its own line; write \# if the value has a #`, line.number, key)
			}
			if value, err = unquotedValue(value); err != nil {
				return nil, fmt.Errorf("line %d: %s: %w", line.number, key, err)
			}
			if earlier, repeated := values[key]; repeated && earlier != value {
				return nil, fmt.Errorf("line %d: %s is given twice, with different values", line.number, key)
			}
			values[key] = value
		}
	}
	return values, nil
}

type propertyLine struct {
	number int
	text   string
}

// propertyLines drops comments and joins the lines that a backslash continues.
func propertyLines(text string) []propertyLine {
	var lines []propertyLine
	continued := false
	for i, line := range propertyLineEnd.Split(text, -1) {
		line = strings.TrimLeft(line, " \t\f")
		if !continued {
			if line == "" || line[0] == '#' || line[0] == '!' {
				continue
			}
			lines = append(lines, propertyLine{number: i + 1})
		}
		backslashes := len(line) - len(strings.TrimRight(line, `\`))
		if continued = backslashes%2 == 1; continued {
			line = line[:len(line)-1]
		}
		lines[len(lines)-1].text += line
	}
	return lines
}
