package configfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// listKeys are the settings whose items have settings of their own.
var listKeys = listKeysOf(fileSettings)

// parseList reads a list of things that each have a name.
func (p Parsers) parseList(s setting, value any) ([]map[string]any, error) {
	tables, err := listedTables(s.item, value)
	if err != nil {
		return nil, err
	}
	// Removing the last user or peer must not open the broker to all.
	if len(tables) == 0 && s.empty != "" {
		return nil, fmt.Errorf("the list is empty; leave the key out to %s", s.empty)
	}
	var items []map[string]any
	for _, number := range slices.Sorted(maps.Keys(tables)) {
		description, named := describeItem(number, tables[number])
		item, err := p.parseTable(s.nested, tables[number])
		if err != nil {
			return nil, inSetting(description, err)
		}
		if !named {
			return nil, fmt.Errorf("%s has no name", description)
		}
		items = append(items, item)
	}
	return items, nil
}

func listedTables(noun string, value any) (numberedTables, error) {
	switch value := value.(type) {
	case nil: // what is left of a YAML list once every item is commented out
		return numberedTables{}, nil
	case numberedTables:
		return value, nil
	case []any:
		tables := numberedTables{}
		for i, item := range value {
			table, ok := item.(map[string]any)
			if !ok {
				return nil, fmt.Errorf("item %d: expected a %s's keys, such as name, found %s", i+1, noun, describeKind(item))
			}
			tables[i+1] = entriesOf(table)
		}
		return tables, nil
	}
	return nil, fmt.Errorf("expected a file's list of %ss, each with a name key, found %s", noun, describeKind(value))
}

// describeKind does not repeat text, which may be "name:password".
func describeKind(value any) string {
	if _, isText := value.(string); isText {
		return "text"
	}
	return describeValue(value)
}

func describeItem(number int, entries []entry) (description string, named bool) {
	for _, e := range entries {
		if strings.EqualFold(e.key, "name") && e.value != nil {
			name, _, _ := strings.Cut(describeValue(e.value), ":") // likewise
			return fmt.Sprintf("item %d (%s)", number, name), true
		}
	}
	return fmt.Sprintf("item %d", number), false
}
