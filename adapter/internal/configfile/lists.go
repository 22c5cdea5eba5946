package configfile

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// listKeys are the settings whose items have settings of their own.
var listKeys = listKeysOf(fileSettings)

// parseList reads a list of things that are each named by their first key.
func (p Parsers) parseList(s setting, value any) ([]map[string]any, error) {
	nameKey := s.nested[0].key
	tables, err := listedTables(s.item, nameKey, value)
	if err != nil {
		return nil, err
	}
	// Removing the last user or peer must not open the broker to all.
	if len(tables) == 0 && s.empty != "" {
		return nil, fmt.Errorf("the list is empty; leave the key out to %s", s.empty)
	}
	var items []map[string]any
	for _, number := range slices.Sorted(maps.Keys(tables)) {
		description, named := describeItem(number, nameKey, tables[number])
		item, err := p.parseTable(s.nested, tables[number])
		if err != nil {
			return nil, inSetting(description, err)
		}
		if !named {
			return nil, fmt.Errorf("%s has no %s", description, nameKey)
		}
		items = append(items, item)
	}
	return items, nil
}

// itemKey is the key of an item's setting in a flat source, such as forward.0.to.
var itemKey = regexp.MustCompile(`^([^.]+)\.([0-9]{1,9})\.(.+)$`)

// gatherLists turns such keys into one entry for each list. It finds the lists inside the items of another.
func gatherLists(settings []setting, entries []entry) (gathered []entry) {
	lists := map[string]numberedTables{}
	for _, e := range entries {
		parts := itemKey.FindStringSubmatch(e.key)
		if parts == nil || !slices.ContainsFunc(settings, func(s setting) bool { return s.isList() && s.isSpelt(parts[1]) }) {
			gathered = append(gathered, e)
			continue
		}
		name := strings.ToLower(parts[1])
		number, _ := strconv.Atoi(parts[2]) // it has at most nine digits
		if lists[name] == nil {
			lists[name] = numberedTables{}
		}
		lists[name][number] = append(lists[name][number], entry{key: parts[3], written: parts[3], value: e.value})
	}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		gathered = append(gathered, entry{key: name, written: name, value: lists[name]})
	}
	return gathered
}

func listedTables(noun, nameKey string, value any) (numberedTables, error) {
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
				return nil, fmt.Errorf("item %d: expected a %s's keys, such as %s, found %s", i+1, noun, nameKey, describeKind(item))
			}
			tables[i+1] = entriesOf(table)
		}
		return tables, nil
	}
	return nil, fmt.Errorf("expected a file's list of %s, each with a %s key, found %s", english.PluralWord(2, noun, ""), nameKey, describeKind(value))
}

// describeKind does not repeat text, which may be "name:password".
func describeKind(value any) string {
	if _, isText := value.(string); isText {
		return "text"
	}
	return describeValue(value)
}

func describeItem(number int, nameKey string, entries []entry) (description string, named bool) {
	for _, e := range entries {
		if !strings.EqualFold(e.key, nameKey) || e.value == nil {
			continue
		}
		name := describeValue(e.value)
		if nameKey == "name" { // likewise
			name, _, _ = strings.Cut(name, ":")
		}
		return fmt.Sprintf("item %d (%s)", number, name), true
	}
	return fmt.Sprintf("item %d", number), false
}
