package configfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/postbag/postbag/internal/propertyfile"
)

var (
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
		lists[name][number] = append(lists[name][number], entry{key: parts[3], written: parts[3], value: values[key]})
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
type numberedTables map[int][]entry

func readProperties(text string) (map[string]string, error) {
	values := map[string]string{}
	for _, line := range propertyfile.Lines(text) {
		parsed, err := line.Parse()
		if err != nil {
			return nil, fmt.Errorf("line %d: %w", line.Number, err)
		}
		for key, written := range parsed {
			if trailingComment.MatchString(line.Text) {
				return nil, fmt.Errorf(`line %d: %s: a comment needs its own line; write \# if the value has a #`, line.Number, key)
			}
			value, err := unquotedValue(written)
			if err != nil {
				return nil, fmt.Errorf("line %d: %s: %w", line.Number, key, err)
			}
			if earlier, repeated := values[key]; repeated && earlier != value {
				return nil, fmt.Errorf("line %d: %s is given twice, with different values", line.Number, key)
			}
			values[key] = value
		}
	}
	return values, nil
}
